//! Sums the columns of a table by folding it, in an order that its shape alone decides.

use super::launches::{self, Fold};
use super::machine::Machine;
use super::maps::{Element, Pack};
use super::memory::Buffer;
use crate::error::Result;

/// The most numbers that one item adds up. More would leave too few items to fill a GPU.
pub const FAN_IN: u32 = 64;

/// Rows of packs that are only ever added up.
#[derive(Clone)]
pub struct Table {
    pub buffer: Buffer,
    pub element: Element,
}

impl Table {
    pub fn of_f32(buffer: Buffer) -> Table {
        Table { buffer, element: Element::F32 }
    }

    pub fn read(&self) -> launches::Table<'_> {
        launches::Table { memory: self.buffer.read(), element: self.element }
    }
}

/// The ever shorter tables of one sum.
pub struct Sums {
    folds: Vec<Buffer>,
}

impl Sums {
    /// Prepares to fold `rows` rows of `width` packs into at most `leave` rows.
    pub fn new(machine: &mut impl Machine, mut rows: u32, width: u32, leave: u32) -> Result<Sums> {
        let mut folds = Vec::new();
        while rows > leave {
            rows = rows.div_ceil(FAN_IN);
            folds.push(Buffer::zeros::<Pack>(machine, (rows * width) as usize)?);
        }
        Ok(Sums { folds })
    }

    /// Gives the last table, whose columns have the same sums as those of `table`.
    pub fn fold(&mut self, machine: &mut impl Machine, mut table: Table) -> Result<Table> {
        for fold in &mut self.folds {
            let (from, to) = (table.read(), fold.write());
            machine.launch((to.bytes() / size_of::<Pack>()) as u32, Fold { from, to })?;
            table = Table::of_f32(fold.clone());
        }
        Ok(table)
    }
}
