//! Batch normalisation: each pass sums two numbers for each map, then rewrites the maps.

use super::launches::{NormBackward, NormForward, NormGradients, NormMoments, NormStatistics};
use super::lessons::Lessons;
use super::machine::Machine;
use super::maps::{Extent, Maps, Pack};
use super::memory::Buffer;
use super::param::Param;
use super::sums::{Sums, Table};
use crate::error::Result;
use crate::kernels::{Mode, NORM_EPSILON, NORM_MOMENTUM, NormParams, Store};

/// The pixels that one item starts a sum with.
const PIXELS: u32 = 16;

pub struct Norm {
    /// The table that the sums start in, and the items that fill it.
    pairs: Buffer,
    items: u32,
    sums: Sums,
    /// What the last forward pass normalised each map by.
    scaling: Buffer,
}

impl Norm {
    pub fn new(machine: &mut impl Machine, extent: Extent) -> Result<Norm> {
        let (rows, width) = (extent.pixels().div_ceil(PIXELS), 2 * extent.depth);
        Ok(Norm {
            pairs: Buffer::zeros::<Pack>(machine, (rows * width) as usize)?,
            items: rows * extent.depth,
            sums: Sums::new(machine, rows, width, 1)?,
            scaling: Buffer::zeros::<Pack>(machine, width as usize)?,
        })
    }

    pub fn forward(
        &mut self,
        machine: &mut impl Machine,
        params: &mut NormParams<Param>,
        mode: Mode,
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let x = x.read();
        let totals = match mode {
            Mode::Inference => Buffer::default(),
            Mode::Training => {
                machine.launch(self.items, NormMoments { x, sums: self.pairs.write() })?;
                self.sums.fold(machine, Table::of_f32(self.pairs.clone()))?.buffer
            }
        };
        let statistics = NormStatistics {
            x,
            totals: totals.read(),
            running_mean: params.mean.value.write(),
            running_variance: params.variance.value.write(),
            scaling: self.scaling.write(),
            momentum: NORM_MOMENTUM,
            epsilon: NORM_EPSILON,
        };
        machine.launch(x.extent.depth, statistics)?;
        let (scale, shift) = (params.scale.value.read(), params.shift.value.read());
        let scaling = self.scaling.read();
        machine.launch(y.packs(), NormForward { x, scaling, scale, shift, y: y.write(), store })
    }

    pub fn backward(
        &mut self,
        machine: &mut impl Machine,
        params: &NormParams<Param>,
        lessons: &mut Lessons,
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (dy, scaling, sums) = (dy.read(), self.scaling.read(), self.pairs.write());
        machine.launch(self.items, NormGradients { x: x.read(), dy, scaling, sums })?;
        let totals = self.sums.fold(machine, Table::of_f32(self.pairs.clone()))?.buffer;
        let half = totals.read().bytes() / 2;
        let (d_shift, d_scale) = (totals.part(0..half), totals.part(half..2 * half));
        lessons.add(&params.shift, Table::of_f32(d_shift.clone()));
        lessons.add(&params.scale, Table::of_f32(d_scale.clone()));

        let (d_shift, d_scale) = (d_shift.read(), d_scale.read());
        let (items, scale, x) = (x.packs(), params.scale.value.read(), x.write());
        machine.launch(items, NormBackward { dy, scaling, scale, d_shift, d_scale, x, store })
    }
}
