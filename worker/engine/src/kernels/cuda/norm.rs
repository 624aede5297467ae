//! Batch normalisation: each pass sums two numbers for each map, then rewrites the maps.

use swarmtune_shared::images::Shape;

use super::launches::{
    NormBackward, NormForward, NormGradients, NormMoments, NormStatistics, Step,
};
use super::machine::Machine;
use super::maps::{Extent, Maps, Quad};
use super::memory::{Buffer, In};
use super::param::Param;
use super::sums::{FAN_IN, Sums};
use crate::error::Result;
use crate::kernels::{Mode, NORM_EPSILON, NORM_MOMENTUM, NormParams, Store};

pub struct Norm {
    /// The table that the sums start in, and the items that fill it.
    pairs: Buffer,
    items: u32,
    sums: Sums,
    /// What the last forward pass normalised each map by.
    scaling: Buffer,
}

impl Norm {
    pub fn new(machine: &mut impl Machine, batch: usize, shape: Shape) -> Result<Norm> {
        let extent = Extent::new(batch, shape)?;
        let (rows, width) = (extent.pixels().div_ceil(FAN_IN), 2 * extent.depth);
        Ok(Norm {
            pairs: Buffer::zeros::<Quad>(machine, (rows * width) as usize)?,
            items: rows * extent.depth,
            sums: Sums::new(machine, rows, width, 1)?,
            scaling: Buffer::zeros::<Quad>(machine, width as usize)?,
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
            Mode::Inference => In::NONE,
            Mode::Training => {
                machine.launch(self.items, NormMoments { x, sums: self.pairs.write() })?;
                self.sums.fold(machine, self.pairs.read())?
            }
        };
        let statistics = NormStatistics {
            x,
            totals,
            running_mean: params.mean.value.write(),
            running_variance: params.variance.value.write(),
            scaling: self.scaling.write(),
            momentum: NORM_MOMENTUM,
            epsilon: NORM_EPSILON,
        };
        machine.launch(x.extent.depth, statistics)?;
        let (scale, shift) = (params.scale.value.read(), params.shift.value.read());
        let scaling = self.scaling.read();
        machine.launch(y.quads(), NormForward { x, scaling, scale, shift, y: y.write(), store })
    }

    pub fn backward(
        &mut self,
        machine: &mut impl Machine,
        params: &mut NormParams<Param>,
        step: Step,
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (dy, scaling, sums) = (dy.read(), self.scaling.read(), self.pairs.write());
        machine.launch(self.items, NormGradients { x: x.read(), dy, scaling, sums })?;
        let totals = self.sums.fold(machine, self.pairs.read())?;
        let half = totals.bytes() / 2;
        let (d_shift, d_scale) = (totals.slice(0..half), totals.slice(half..2 * half));

        let (items, scale, x) = (x.quads(), params.scale.value.read(), x.write());
        machine.launch(items, NormBackward { dy, scaling, scale, d_shift, d_scale, x, store })?;
        params.scale.learn(machine, d_scale, step)?;
        params.shift.learn(machine, d_shift, step)
    }
}
