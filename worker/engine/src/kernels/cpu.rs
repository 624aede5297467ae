//! The tuned CPU kernels, each written once over a vector type.
//!
//! A vector's lanes are images, so no count of maps wastes a lane, and a convolution is a sum of
//! small matrix products. `docs/engine.md` has the layouts.
//!
//! Invariant: work is divided by shape, and sums are taken in an order that the shape decides. So
//! the number of threads changes no bit of any result.

mod average;
mod batch;
mod board;
mod buffer;
mod conv;
pub mod crew;
mod denormals;
pub mod isa;
mod maps;
mod norm;
mod pairs;
mod param;
mod pool;
mod product;
mod slide;
mod sums;
mod team;
mod vector;

use std::sync::{Arc, Mutex, Weak};

use fearless_simd::Simd;
use swarmtune_shared::images::Shape;
use swarmtune_shared::network::Window;
use swarmtune_shared::plan::Precision;

use self::conv::{Conv, Workspace};
use self::crew::Crew;
use self::maps::{Layout, Maps};
use self::norm::Norm;
use self::pairs::Pairs;
use self::param::Param;
use self::pool::Pool;
use self::team::Team;
use super::feed::HostFeed as Feed;
use super::{ConvParams, ConvShape, Dropout, Kernels, Mode, NormParams, Part, Store, Verdict};
use crate::Samples;
use crate::error::Result;
use crate::samples::Pick;
use crate::solver::{Cue, Rule};

/// The kernels for one instruction set, with one slot's threads.
pub struct Cpu<S: Simd> {
    team: Team<S>,
    /// Present if bfloat16 is allowed, and the processor has it.
    pairs: Option<Pairs<S>>,
    /// Shared by the convolutions of one trial, and freed with the last of them.
    workspace: Weak<Mutex<Workspace<S>>>,
}

impl<S: Simd> Cpu<S> {
    /// Kernels that run on the caller's thread, with the help that `crew` can spare.
    pub fn new(simd: S, crew: Arc<Crew>) -> Cpu<S> {
        Cpu { team: Team::new(simd, crew), pairs: None, workspace: Weak::new() }
    }
}

impl<S: Simd> Kernels for Cpu<S> {
    type Maps = Maps<S>;
    type Param = Param<S>;
    type Conv = Conv<S>;
    type Pool = Pool<S>;
    type Norm = Norm;
    type Samples<'a> = Samples<'a>;
    type Feed = Feed;
    type Replay = ();

    const IS_HOST: bool = true;

    fn set_precision(&mut self, precision: Precision) {
        self.pairs = Pairs::new(self.team.simd).filter(|_| precision == Precision::Bf16);
    }

    fn maps(&mut self, batch: usize, shape: Shape) -> Result<Maps<S>> {
        Ok(Maps::new(self.team.simd, batch, shape))
    }

    fn conv(&mut self, batch: usize, shape: ConvShape) -> Result<Conv<S>> {
        let fresh = || Arc::new(Mutex::new(Workspace::new(&self.team)));
        let workspace = self.workspace.upgrade().unwrap_or_else(fresh);
        self.workspace = Arc::downgrade(&workspace);
        Ok(Conv::new(batch, shape, self.pairs, workspace))
    }

    fn pool(&mut self, batch: usize, input: Shape, window: Window) -> Result<Pool<S>> {
        Ok(Pool { window, winners: self.maps(batch, window.output(input, input.channels))? })
    }

    fn norm(&mut self, _batch: usize, _shape: Shape) -> Result<Norm> {
        Ok(Norm::default())
    }

    fn filter(&mut self, conv: &Conv<S>, rule: Rule) -> Result<Param<S>> {
        Ok(Param::new(self.team.simd, conv.filter(), Some(rule)))
    }

    fn vector(&mut self, maps: usize, rule: Option<Rule>) -> Result<Param<S>> {
        Ok(Param::new(self.team.simd, param::Matrix::new::<S>(1, 1, maps), rule))
    }

    fn samples<'a>(&mut self, samples: Samples<'a>, _: usize) -> Result<Samples<'a>> {
        Ok(samples)
    }

    fn feed(&mut self, batch: usize, _steps: usize) -> Result<Feed> {
        Ok(Feed::new(batch))
    }

    fn write(&mut self, param: &mut Param<S>, part: Part, values: &[f32]) -> Result<()> {
        param.write(part, values);
        Ok(())
    }

    fn read(&mut self, param: &Param<S>, part: Part) -> Result<Vec<f32>> {
        Ok(param.read(part))
    }

    fn write_maps(&mut self, maps: &mut Maps<S>, values: &[f32]) -> Result<()> {
        let Layout { shape, .. } = maps.layout;
        maps.fill(&self.team, &Vec::from_iter(values.chunks(shape.values())), |value| value);
        Ok(())
    }

    fn read_maps(&mut self, maps: &Maps<S>) -> Result<Vec<f32>> {
        Ok(maps.read())
    }

    fn begin_stretch(&mut self, feed: &mut Feed, cues: &[Cue], picks: &[Pick]) -> Result<()> {
        feed.begin_stretch(cues, picks);
        Ok(())
    }

    fn end_stretch(&mut self, feed: &mut Feed) -> Result<Vec<Verdict>> {
        Ok(std::mem::take(&mut feed.verdicts))
    }

    fn begin_step(
        &mut self,
        feed: &mut Feed,
        samples: &Samples,
        input: &mut Maps<S>,
    ) -> Result<()> {
        let images = feed.begin_step(samples);
        let images = Vec::from_iter(images.iter().map(|image| &**image));
        input.fill(&self.team, &images, |pixel| f32::from(pixel) * (1.0 / 255.0));
        Ok(())
    }

    fn end_step(&mut self, feed: &mut Feed) -> Result<()> {
        feed.end_step();
        Ok(())
    }

    fn conv_forward(
        &mut self,
        conv: &mut Conv<S>,
        params: &ConvParams<Param<S>>,
        x: &Maps<S>,
        y: &mut Maps<S>,
        store: Store,
    ) -> Result<()> {
        conv.forward(&self.team, params, x, y, store);
        Ok(())
    }

    fn conv_backward(
        &mut self,
        conv: &mut Conv<S>,
        params: &mut ConvParams<Param<S>>,
        feed: &Feed,
        dy: &Maps<S>,
        x: &mut Maps<S>,
        store: Option<Store>,
    ) -> Result<()> {
        conv.backward(&self.team, params, feed.cue(), dy, x, store);
        Ok(())
    }

    fn pool_forward(
        &mut self,
        pool: &mut Pool<S>,
        x: &Maps<S>,
        y: &mut Maps<S>,
        store: Store,
    ) -> Result<()> {
        pool.forward(&self.team, x, y, store);
        Ok(())
    }

    fn pool_backward(
        &mut self,
        pool: &mut Pool<S>,
        dy: &Maps<S>,
        x: &mut Maps<S>,
        store: Store,
    ) -> Result<()> {
        pool.backward(&self.team, dy, x, store);
        Ok(())
    }

    fn average_forward(
        &mut self,
        window: Window,
        x: &Maps<S>,
        y: &mut Maps<S>,
        store: Store,
    ) -> Result<()> {
        average::forward(&self.team, window, x, y, store);
        Ok(())
    }

    fn average_backward(
        &mut self,
        window: Window,
        dy: &Maps<S>,
        x: &mut Maps<S>,
        store: Store,
    ) -> Result<()> {
        average::backward(&self.team, window, dy, x, store);
        Ok(())
    }

    fn centre(
        &mut self,
        mean: &Param<S>,
        x: &Maps<S>,
        y: &mut Maps<S>,
        store: Store,
    ) -> Result<()> {
        average::centre(&self.team, mean, x, y, store);
        Ok(())
    }

    fn upsample_forward(
        &mut self,
        factors: [usize; 2],
        x: &Maps<S>,
        y: &mut Maps<S>,
        store: Store,
    ) -> Result<()> {
        pool::upsample_forward(&self.team, factors, x, y, store);
        Ok(())
    }

    fn upsample_backward(
        &mut self,
        factors: [usize; 2],
        dy: &Maps<S>,
        x: &mut Maps<S>,
        store: Store,
    ) -> Result<()> {
        pool::upsample_backward(&self.team, factors, dy, x, store);
        Ok(())
    }

    fn norm_forward(
        &mut self,
        norm: &mut Norm,
        params: &mut NormParams<Param<S>>,
        mode: Mode,
        x: &Maps<S>,
        y: &mut Maps<S>,
        store: Store,
    ) -> Result<()> {
        norm.forward(&self.team, params, mode, x, y, store);
        Ok(())
    }

    fn norm_backward(
        &mut self,
        norm: &mut Norm,
        params: &mut NormParams<Param<S>>,
        feed: &Feed,
        dy: &Maps<S>,
        x: &mut Maps<S>,
        store: Store,
    ) -> Result<()> {
        norm.backward(&self.team, params, feed.cue(), dy, x, store);
        Ok(())
    }

    fn dropout(
        &mut self,
        dropout: Dropout,
        feed: &Feed,
        from: &Maps<S>,
        to: &mut Maps<S>,
        store: Store,
    ) -> Result<()> {
        batch::dropout(&self.team, dropout, feed.cue().key, from, to, store);
        Ok(())
    }

    fn cross_entropy(&mut self, feed: &mut Feed, logits: &mut Maps<S>, store: Store) -> Result<()> {
        feed.verdicts.extend(batch::cross_entropy(&self.team, &feed.labels, logits, store));
        Ok(())
    }

    fn squared_error(
        &mut self,
        feed: &mut Feed,
        target: &Maps<S>,
        output: &mut Maps<S>,
        store: Store,
    ) -> Result<()> {
        feed.verdicts.extend(batch::squared_error(&self.team, target, output, store));
        Ok(())
    }
}
