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
mod images;
mod launches;
mod lessons;
mod machine;
mod maps;
mod memory;
mod norm;
mod param;
mod product;
mod replay;
pub mod start;
mod sums;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, Weak};

use swarmtune_shared::images::Shape;
use swarmtune_shared::network::Window;
use swarmtune_shared::plan::{GPU_IMAGES, Precision};

use self::conv::{Conv, Scratch};
use self::feed::Feed;
use self::geometry::{Geometry, axes};
use self::images::Images;
use self::launches::{AverageBackward, AverageForward, Centre, Mask};
use self::launches::{PoolBackward, PoolForward, UpsampleBackward, UpsampleForward};
use self::lessons::Lessons;
use self::machine::Machine;
use self::maps::{Divisor, Element, Extent, LANES, Maps, word};
use self::memory::Buffer;
use self::norm::Norm;
use self::param::{Layout, Param};
use self::replay::Replay;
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
    lessons: Lessons,
    element: Element,
    tf32: bool,
    /// Samples of more bytes than this are streamed.
    most_resident: usize,
}

impl<M> Cuda<M> {
    pub fn new(machine: M) -> Cuda<M> {
        Cuda {
            machine,
            scratch: Weak::new(),
            lessons: Lessons::default(),
            element: Element::F32,
            tf32: true,
            most_resident: GPU_IMAGES,
        }
    }
}

pub struct Pool {
    window: [launches::Axis; 2],
    /// For each output, the winner's place within its window.
    winners: Buffer,
}

impl<M: Machine> Kernels for Cuda<M> {
    type Maps = Maps;
    type Param = Param;
    type Conv = Conv<M>;
    type Pool = Pool;
    type Norm = Norm;
    type Samples<'a> = Images<'a>;
    type Feed = Feed;
    type Replay = Replay<M>;

    fn set_precision(&mut self, precision: Precision) {
        self.element = match precision {
            Precision::F32 => Element::F32,
            Precision::Bf16 => Element::Bf16,
        };
    }

    fn allow_tf32(&mut self, allow: bool) {
        self.tf32 = allow;
    }

    fn maps(&mut self, batch: usize, shape: Shape) -> Result<Maps> {
        Maps::new(&mut self.machine, Extent::new(batch, shape, self.element)?)
    }

    fn conv(&mut self, batch: usize, shape: ConvShape) -> Result<Conv<M>> {
        let scratch = self.scratch.upgrade().unwrap_or_default();
        self.scratch = Arc::downgrade(&scratch);
        Conv::new(&mut self.machine, Geometry::new(batch, shape, self.element)?, self.tf32, scratch)
    }

    fn pool(&mut self, batch: usize, input: Shape, window: Window) -> Result<Pool> {
        let packs = Extent::new(batch, window.output(input, input.channels), self.element)?.packs();
        let winners = Buffer::zeros::<[u8; LANES as usize]>(&mut self.machine, packs as usize)?;
        Ok(Pool { window: axes(window)?, winners })
    }

    fn norm(&mut self, batch: usize, shape: Shape) -> Result<Norm> {
        Norm::new(&mut self.machine, Extent::new(batch, shape, self.element)?)
    }

    fn filter(&mut self, conv: &Conv<M>, rule: Rule) -> Result<Param> {
        Param::new(&mut self.machine, conv.geometry.filter, Some(rule))
    }

    fn vector(&mut self, maps: usize, rule: Option<Rule>) -> Result<Param> {
        let extent = Extent::new(1, Shape { channels: maps, height: 1, width: 1 }, self.element)?;
        Param::new(&mut self.machine, Layout { extent, images: 1, mirrored: false }, rule)
    }

    fn samples<'a>(&mut self, samples: Samples<'a>, picks: usize) -> Result<Images<'a>> {
        Images::new(&mut self.machine, samples, picks, self.most_resident)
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
        maps.set(&mut self.machine, values)
    }

    fn read_maps(&mut self, maps: &Maps) -> Result<Vec<f32>> {
        maps.get(&mut self.machine)
    }

    fn stage(&mut self, images: &mut Images, picks: &mut [Pick]) -> Result<()> {
        images.stage(&mut self.machine, picks)
    }

    fn begin_stretch(&mut self, feed: &mut Feed, cues: &[Cue], picks: &[Pick]) -> Result<()> {
        // A step that failed may have left some.
        self.lessons = Lessons::default();
        feed.load(&mut self.machine, cues, picks)
    }

    fn repeat(
        &mut self,
        replay: &mut Replay<M>,
        times: usize,
        step: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        replay.repeat(self, times, step)
    }

    fn end_stretch(&mut self, feed: &mut Feed) -> Result<Vec<Verdict>> {
        feed.verdicts(&mut self.machine)
    }

    fn begin_step(&mut self, feed: &mut Feed, images: &Images, input: &mut Maps) -> Result<()> {
        feed.fetch(&mut self.machine, images, input)
    }

    fn end_step(&mut self, feed: &mut Feed) -> Result<()> {
        std::mem::take(&mut self.lessons).learn(&mut self.machine, feed)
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
        _feed: &Feed,
        dy: &Maps,
        x: &mut Maps,
        store: Option<Store>,
    ) -> Result<()> {
        conv.backward(&mut self.machine, params, &mut self.lessons, dy, x, store)
    }

    fn pool_forward(
        &mut self,
        pool: &mut Pool,
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (x, winners, window) = (x.read(), pool.winners.write(), pool.window);
        self.machine.launch(y.packs(), PoolForward { x, y: y.write(), winners, window, store })
    }

    fn pool_backward(
        &mut self,
        pool: &mut Pool,
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (dy, winners, window) = (dy.read(), pool.winners.read(), pool.window);
        self.machine.launch(x.packs(), PoolBackward { dy, winners, x: x.write(), window, store })
    }

    fn average_forward(
        &mut self,
        window: Window,
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (x, window) = (x.read(), axes(window)?);
        self.machine.launch(y.packs(), AverageForward { x, y: y.write(), window, store })
    }

    fn average_backward(
        &mut self,
        window: Window,
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (dy, window) = (dy.read(), axes(window)?);
        self.machine.launch(x.packs(), AverageBackward { dy, x: x.write(), window, store })
    }

    fn centre(&mut self, mean: &Param, x: &Maps, y: &mut Maps, store: Store) -> Result<()> {
        let (mean, x) = (mean.value.read(), x.read());
        self.machine.launch(y.packs(), Centre { mean, x, y: y.write(), store })
    }

    fn upsample_forward(
        &mut self,
        [rows, columns]: [usize; 2],
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (x, factors) = (x.read(), [word(rows)?, word(columns)?].map(Divisor::new));
        self.machine.launch(y.packs(), UpsampleForward { x, y: y.write(), factors, store })
    }

    fn upsample_backward(
        &mut self,
        [rows, columns]: [usize; 2],
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (dy, factors) = (dy.read(), [word(rows)?, word(columns)?].map(Divisor::new));
        self.machine.launch(x.packs(), UpsampleBackward { dy, x: x.write(), factors, store })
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
        _feed: &Feed,
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        norm.backward(&mut self.machine, params, &mut self.lessons, dy, x, store)
    }

    fn dropout(
        &mut self,
        Dropout { threshold, scale, salt }: Dropout,
        feed: &Feed,
        from: &Maps,
        to: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (items, from, to, now) = (to.packs(), from.read(), to.write(), feed.now.read());
        self.machine.launch(items, Mask { from, to, now, threshold, scale, salt, store })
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
