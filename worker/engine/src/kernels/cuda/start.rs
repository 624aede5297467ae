//! Chooses the kernels that a GPU trains with.

use crate::check::{self, Depth};
use crate::error::{Error, Result};
use crate::kernels::Kernels;
use crate::{Device, Slot};

/// Makes `count` slots of `tuned` kernels or, if those fail their start-up check, of `portable`
/// ones with a warning that says so. It fails only if both do.
pub fn slots<T: Kernels, P: Kernels>(
    device: Device,
    count: usize,
    tuned: impl FnMut() -> Result<T>,
    portable: impl FnMut() -> Result<P>,
) -> Result<(Vec<Slot>, Vec<String>)> {
    let mut failures = match checked(count, tuned) {
        Ok(slots) => return Ok((slots, Vec::new())),
        Err(failures) => failures,
    };
    match checked(count, portable) {
        Ok(slots) => {
            let warning = format!(
                "{device} trains on the portable kernels, which are much slower and round \
                 differently, because the tuned ones failed their start-up check:\n  {}",
                failures.join("\n  ")
            );
            Ok((slots, vec![warning]))
        }
        Err(more) => {
            failures.extend(more.iter().map(|failure| format!("portable kernels: {failure}")));
            Err(Error::Check { device, failures })
        }
    }
}

/// Checks the first two of the kernels before it makes the others, which are alike.
fn checked<K: Kernels>(
    count: usize,
    mut make: impl FnMut() -> Result<K>,
) -> Result<Vec<Slot>, Vec<String>> {
    let mut make = || make().map_err(|error| vec![error.to_string()]);
    let (mut first, mut second) = (make()?, make()?);
    let mut failures = check::run(&mut first, Depth::StartUp).failures;
    failures.extend(check::repeats::failures(&mut first, &mut second));
    if !failures.is_empty() {
        return Err(failures);
    }
    let all = [Ok(first), Ok(second)].into_iter().chain(std::iter::repeat_with(make));
    all.take(count).map(|kernels| kernels.map(Slot::new)).collect()
}
