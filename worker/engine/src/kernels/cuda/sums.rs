//! Sums the columns of a table by folding it, in an order that its shape alone decides.

use super::launches::Fold;
use super::machine::Machine;
use super::maps::Quad;
use super::memory::{Buffer, In};
use crate::error::Result;

/// The most numbers that one item adds up. More would leave too few items to fill a GPU.
pub const FAN_IN: u32 = 32;

/// The ever shorter tables of one sum.
pub struct Sums {
    folds: Vec<Buffer>,
}

impl Sums {
    /// Prepares to fold `rows` rows of `width` quads into at most `leave` rows.
    pub fn new(machine: &mut impl Machine, mut rows: u32, width: u32, leave: u32) -> Result<Sums> {
        let mut folds = Vec::new();
        while rows > leave {
            rows = rows.div_ceil(FAN_IN);
            folds.push(Buffer::zeros::<Quad>(machine, (rows * width) as usize)?);
        }
        Ok(Sums { folds })
    }

    /// Gives the last table, whose columns have the same sums as those of `table`.
    pub fn fold<'a>(&'a mut self, machine: &mut impl Machine, mut table: In<'a>) -> Result<In<'a>> {
        for fold in &mut self.folds {
            let to = fold.write();
            machine.launch((to.bytes() / size_of::<Quad>()) as u32, Fold { from: table, to })?;
            table = fold.read();
        }
        Ok(table)
    }
}
