//! A batch of CIFAR-10's binary version: records of a label and three colour planes.

use super::{Flaw, Labelled, byte_labels};

const CLASSES: usize = 10;
const RECORD: usize = 1 + 3 * 32 * 32;

pub fn read(content: &[u8]) -> Result<Labelled, Flaw> {
    let (records, rest) = content.as_chunks::<RECORD>();
    if !rest.is_empty() {
        return Err(Flaw(format!(
            "its {} bytes are not whole records of {RECORD}, so it is cut off or is not CIFAR-10's \
             binary version",
            content.len()
        )));
    }
    let labels = byte_labels(records.iter().map(|record| record[0]), 0, CLASSES)?;
    let planes: Vec<_> = records.iter().map(|record| &record[1..]).collect();
    Ok(Labelled { pixels: planes.concat(), labels })
}
