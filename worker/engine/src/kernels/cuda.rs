//! The kernels of an NVIDIA GPU: cuDNN's convolutions, cuBLAS's matrix products, and the fused
//! kernels of `cuda/cu/` for everything else.
//!
//! Invariant: the calls of a step only queue work on the slot's stream. They allocate nothing, copy
//! nothing from the host and wait for nothing, and their arguments are the same in every step.
//!
//! Only `gpu` needs CUDA. The rest is also compiled for the tests, which run it on the host.

mod conv;
mod feed;
mod geometry;
#[cfg(feature = "cuda")]
pub mod gpu;
mod launches;
mod machine;
mod maps;
mod memory;
mod norm;
mod param;
pub mod start;
mod sums;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, Weak};

use swarmtune_shared::images::Shape;
use swarmtune_shared::network::{Axis, Window};

use self::conv::{Conv, Scratch};
use self::feed::{Feed, Resident};
use self::launches::{AverageBackward, AverageForward, Centre, Mask};
use self::launches::{PoolBackward, PoolForward, UpsampleBackward, UpsampleForward};
use self::machine::Machine;
use self::maps::{Extent, Maps, word};
use self::memory::Buffer;
use self::norm::Norm;
use self::param::Param;
use super::{ConvParams, ConvShape, Dropout, Kernels, Mode, NormParams, Part, Store, Verdict};
use crate::Samples;
use crate::error::Result;
use crate::samples::Pick;
use crate::solver::{Cue, Rule};

/// The kernels of one slot.
pub struct Cuda<M> {
    machine: M,
    /// A network's layers own it, so that it is freed with them.
    scratch: Weak<Mutex<Scratch>>,
    tf32: bool,
}

impl<M> Cuda<M> {
    pub fn new(machine: M) -> Cuda<M> {
        Cuda { machine, scratch: Weak::new(), tf32: true }
    }
}

pub struct Pool {
    window: [launches::Axis; 2],
    /// For each output, the winner's place within its window.
    winners: Buffer,
}

fn axes(window: Window) -> Result<[launches::Axis; 2]> {
    let axis = |Axis { size, stride, before, .. }| -> Result<_> {
        Ok(launches::Axis { size: word(size)?, stride: word(stride)?, before: word(before)? })
    };
    Ok([axis(window.rows)?, axis(window.columns)?])
}

impl<M: Machine> Kernels for Cuda<M> {
    type Maps = Maps;
    type Param = Param;
    type Conv = Conv<M>;
    type Pool = Pool;
    type Norm = Norm;
    type Samples<'a> = Resident;
    type Feed = Feed;
    type Replay = ();

    fn allow_tf32(&mut self, allow: bool) {
        self.tf32 = allow;
    }

    fn maps(&mut self, batch: usize, shape: Shape) -> Result<Maps> {
        Maps::new(&mut self.machine, batch, shape)
    }

    fn conv(&mut self, batch: usize, shape: ConvShape) -> Result<Conv<M>> {
        let scratch = self.scratch.upgrade().unwrap_or_default();
        self.scratch = Arc::downgrade(&scratch);
        Conv::new(&mut self.machine, batch, shape, self.tf32, scratch)
    }

    fn pool(&mut self, batch: usize, input: Shape, window: Window) -> Result<Pool> {
        let quads = Extent::new(batch, window.output(input, input.channels))?.quads();
        let winners = Buffer::zeros::<[u8; 4]>(&mut self.machine, quads as usize)?;
        Ok(Pool { window: axes(window)?, winners })
    }

    fn norm(&mut self, batch: usize, shape: Shape) -> Result<Norm> {
        Norm::new(&mut self.machine, batch, shape)
    }

    fn filter(&mut self, conv: &Conv<M>, rule: Rule) -> Result<Param> {
        conv.filter(&mut self.machine, rule)
    }

    fn vector(&mut self, maps: usize, rule: Option<Rule>) -> Result<Param> {
        let extent = Extent::new(1, Shape { channels: maps, height: 1, width: 1 })?;
        Param::new(&mut self.machine, extent, 1, rule)
    }

    fn samples(&mut self, samples: Samples) -> Result<Resident> {
        Resident::new(&mut self.machine, samples)
    }

    fn feed(&mut self, batch: usize, steps: usize) -> Result<Feed> {
        Feed::new(&mut self.machine, batch, steps)
    }

    fn write(&mut self, param: &mut Param, part: Part, values: &[f32]) -> Result<()> {
        param.set(&mut self.machine, part, values)
    }

    fn read(&mut self, param: &Param, part: Part) -> Result<Vec<f32>> {
        param.get(&mut self.machine, part)
    }

    fn write_maps(&mut self, maps: &mut Maps, values: &[f32]) -> Result<()> {
        maps.extent.upload(&mut self.machine, &mut maps.buffer, values)
    }

    fn read_maps(&mut self, maps: &Maps) -> Result<Vec<f32>> {
        maps.extent.download(&mut self.machine, &maps.buffer)
    }

    fn begin_stretch(&mut self, feed: &mut Feed, cues: &[Cue], picks: &[Pick]) -> Result<()> {
        feed.load(&mut self.machine, cues, picks)
    }

    fn end_stretch(&mut self, feed: &mut Feed) -> Result<Vec<Verdict>> {
        feed.verdicts(&mut self.machine)
    }

    fn begin_step(&mut self, feed: &mut Feed, samples: &Resident, input: &mut Maps) -> Result<()> {
        feed.fetch(&mut self.machine, samples, input)
    }

    fn end_step(&mut self, feed: &mut Feed) -> Result<()> {
        feed.advance(&mut self.machine)
    }

    fn conv_forward(
        &mut self,
        conv: &mut Conv<M>,
        params: &ConvParams<Param>,
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        conv.forward(&mut self.machine, params, x, y, store)
    }

    fn conv_backward(
        &mut self,
        conv: &mut Conv<M>,
        params: &mut ConvParams<Param>,
        feed: &Feed,
        dy: &Maps,
        x: &mut Maps,
        store: Option<Store>,
    ) -> Result<()> {
        conv.backward(&mut self.machine, params, feed.clock.step(), dy, x, store)
    }

    fn pool_forward(
        &mut self,
        pool: &mut Pool,
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (x, winners, window) = (x.read(), pool.winners.write(), pool.window);
        self.machine.launch(y.quads(), PoolForward { x, y: y.write(), winners, window, store })
    }

    fn pool_backward(
        &mut self,
        pool: &mut Pool,
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (dy, winners, window) = (dy.read(), pool.winners.read(), pool.window);
        self.machine.launch(x.quads(), PoolBackward { dy, winners, x: x.write(), window, store })
    }

    fn average_forward(
        &mut self,
        window: Window,
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (x, window) = (x.read(), axes(window)?);
        self.machine.launch(y.quads(), AverageForward { x, y: y.write(), window, store })
    }

    fn average_backward(
        &mut self,
        window: Window,
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (dy, window) = (dy.read(), axes(window)?);
        self.machine.launch(x.quads(), AverageBackward { dy, x: x.write(), window, store })
    }

    fn centre(&mut self, mean: &Param, x: &Maps, y: &mut Maps, store: Store) -> Result<()> {
        let (mean, x) = (mean.value.read(), x.read());
        self.machine.launch(y.quads(), Centre { mean, x, y: y.write(), store })
    }

    fn upsample_forward(
        &mut self,
        [rows, columns]: [usize; 2],
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (x, factors) = (x.read(), [word(rows)?, word(columns)?]);
        self.machine.launch(y.quads(), UpsampleForward { x, y: y.write(), factors, store })
    }

    fn upsample_backward(
        &mut self,
        [rows, columns]: [usize; 2],
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (dy, factors) = (dy.read(), [word(rows)?, word(columns)?]);
        self.machine.launch(x.quads(), UpsampleBackward { dy, x: x.write(), factors, store })
    }

    fn norm_forward(
        &mut self,
        norm: &mut Norm,
        params: &mut NormParams<Param>,
        mode: Mode,
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        norm.forward(&mut self.machine, params, mode, x, y, store)
    }

    fn norm_backward(
        &mut self,
        norm: &mut Norm,
        params: &mut NormParams<Param>,
        feed: &Feed,
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        norm.backward(&mut self.machine, params, feed.clock.step(), dy, x, store)
    }

    fn dropout(
        &mut self,
        Dropout { threshold, scale, salt }: Dropout,
        feed: &Feed,
        from: &Maps,
        to: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (items, from, to, step) = (to.quads(), from.read(), to.write(), feed.clock.step());
        self.machine.launch(items, Mask { from, to, step, threshold, scale, salt, store })
    }

    fn cross_entropy(&mut self, feed: &mut Feed, logits: &mut Maps, store: Store) -> Result<()> {
        feed.cross_entropy(&mut self.machine, logits, store)
    }

    fn squared_error(
        &mut self,
        feed: &mut Feed,
        target: &Maps,
        output: &mut Maps,
        store: Store,
    ) -> Result<()> {
        feed.squared_error(&mut self.machine, target, output, store)
    }
}
