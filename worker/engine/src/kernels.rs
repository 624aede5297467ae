//! What a device must compute: the one trait that differs between CPU and GPU.
//!
//! Invariant: all memory is allocated before the first step, and the calls of a step are the same
//! every time. What changes from step to step is read from a [`Kernels::Feed`], so a GPU can
//! capture one step and replay it.
//!
//! A gradient has no buffer of its own. The backward pass of a layer is given the gradient of its
//! output, and replaces its input by that input's gradient.

pub mod cpu;
#[cfg(any(feature = "cuda", test))]
pub mod cuda;
mod dropout;
mod feed;
pub mod portable;

use swarmtune_shared::images::Shape;
use swarmtune_shared::network::{Layer, Stage, Window};
use swarmtune_shared::plan::Precision;

pub use self::dropout::Dropout;
use crate::Samples;
use crate::error::Result;
use crate::samples::Pick;
use crate::solver::{Cue, Rule};

/// The ε that batch normalisation adds to a variance.
pub const NORM_EPSILON: f32 = 1e-5;
/// The share of a batch's statistics in the running ones.
pub const NORM_MOMENTUM: f32 = 0.1;

/// How a kernel stores each result over the old value. This is how ReLU is fused, in both passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Store {
    /// As it is. The old value is not read.
    Plain,
    /// Zero if it is negative. NaN stays NaN, so that divergence reaches the loss.
    Relu,
    /// Zero unless the old value is positive: a gradient on its way back through a ReLU.
    Gated,
}

/// Whether a forward pass is part of a training step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// A backward pass follows.
    Training,
    /// Nothing is dropped, and batch normalisation uses its running statistics.
    Inference,
}

/// A convolution or its transpose. A dense layer is a convolution whose window is its whole input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvShape {
    /// What the layer reads.
    pub input: Shape,
    /// What it writes.
    pub output: Shape,
    /// Slides over the input or, if the layer is transposed, over the output.
    pub window: Window,
    /// Whether this is the transpose of the convolution from `output` to `input`.
    pub transposed: bool,
}

impl ConvShape {
    /// The convolution that a layer is, if it has a filter.
    pub fn of(Stage { layer, input, output }: Stage) -> Option<ConvShape> {
        let (window, transposed) = match *layer {
            Layer::Conv { window, .. } => (window, false),
            Layer::ConvTranspose { window, .. } => (window, true),
            Layer::Dense { .. } => (Window::whole(input), false),
            _ => return None,
        };
        Some(ConvShape { input, output, window, transposed })
    }

    /// The maps that the window slides over, and those with a pixel for each of its places.
    /// The filter is `[second.channels][first.channels][row][column]`, as in PyTorch.
    pub fn sides(self) -> (Shape, Shape) {
        if self.transposed { (self.output, self.input) } else { (self.input, self.output) }
    }
}

/// One of the arrays of a [`Kernels::Param`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The weights themselves.
    Value,
    /// One of the solver's [`Rule::moments`] for each weight.
    Moment(usize),
}

/// The weights of a convolution.
pub struct ConvParams<P> {
    /// From [`Kernels::filter`].
    pub filter: P,
    /// One for each output map.
    pub bias: P,
}

/// The weights and statistics of batch normalisation, one of each for a map.
pub struct NormParams<P> {
    /// γ.
    pub scale: P,
    /// β.
    pub shift: P,
    /// The running mean.
    pub mean: P,
    /// The running variance. As in PyTorch it takes `n / (n − 1)` times that of the batch, with a
    /// divisor of at least 1.
    pub variance: P,
}

/// How the network did on one image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Verdict {
    /// The image's own loss.
    pub loss: f32,
    /// The first of the largest outputs. 0 for a reconstruction.
    pub guess: u32,
}

/// The computations of one slot. Layouts are each implementation's own: numbers enter and leave
/// in PyTorch's order.
///
/// The same calls must give the same bits, whatever else the device is doing. The calls of a step
/// may return before their work is done; those that return numbers wait for it.
pub trait Kernels: Send + Sized + 'static {
    /// A batch of maps, or of their gradients.
    type Maps;
    /// An array of weights, with its solver's rule and moments.
    type Param;
    /// What a convolution prepares once: descriptors, tables, workspaces.
    type Conv;
    /// A pooling layer's geometry, and the winners of its last forward pass.
    type Pool;
    /// The statistics of the last batch that a layer normalised.
    type Norm;
    /// Images and labels where the device can read them.
    type Samples<'a>;
    /// The cues and picks of a stretch of steps, a cursor into them, and the steps' verdicts.
    type Feed;
    /// A recording of a step. It is dropped before the buffers that the step uses.
    type Replay: Default;

    /// Whether maps are in the host's memory, so that reading and writing them in a step is cheap.
    const IS_HOST: bool = false;

    // Setting up, and moving numbers in and out.

    /// Sets the precision of all that is made from now on. At first it is `f32`. Kernels may be
    /// more exact than they are asked to be.
    fn set_precision(&mut self, _precision: Precision) {}
    /// Whether the convolutions prepared from now on may round to TF32. At first they may.
    fn allow_tf32(&mut self, _allow: bool) {}
    /// Room for `batch` images of `shape`.
    fn maps(&mut self, batch: usize, shape: Shape) -> Result<Self::Maps>;
    /// Prepares a convolution.
    fn conv(&mut self, batch: usize, shape: ConvShape) -> Result<Self::Conv>;
    /// Prepares max-pooling.
    fn pool(&mut self, batch: usize, input: Shape, window: Window) -> Result<Self::Pool>;
    /// Prepares batch normalisation.
    fn norm(&mut self, batch: usize, shape: Shape) -> Result<Self::Norm>;
    /// The filter of `conv`, with all parts zero.
    fn filter(&mut self, conv: &Self::Conv, rule: Rule) -> Result<Self::Param>;
    /// One number for each of `maps`, with all parts zero. Running statistics have no rule.
    fn vector(&mut self, maps: usize, rule: Option<Rule>) -> Result<Self::Param>;
    /// Makes `samples` ready for stretches of up to `picks` picks. Their labels may be absent.
    fn samples<'a>(&mut self, samples: Samples<'a>, picks: usize) -> Result<Self::Samples<'a>>;
    /// Room for stretches of up to `steps` steps.
    fn feed(&mut self, batch: usize, steps: usize) -> Result<Self::Feed>;

    /// Sets one part of `param`.
    fn write(&mut self, param: &mut Self::Param, part: Part, values: &[f32]) -> Result<()>;
    /// Gets one part of `param`.
    fn read(&mut self, param: &Self::Param, part: Part) -> Result<Vec<f32>>;
    /// Sets `maps` from `[image][channel][row][column]`.
    fn write_maps(&mut self, maps: &mut Self::Maps, values: &[f32]) -> Result<()>;
    /// Gets `maps` as `[image][channel][row][column]`.
    fn read_maps(&mut self, maps: &Self::Maps) -> Result<Vec<f32>>;

    // A stretch of steps.

    /// Makes the images of a stretch's `picks` readable. It may give them other numbers.
    fn stage(&mut self, _samples: &mut Self::Samples<'_>, _picks: &mut [Pick]) -> Result<()> {
        Ok(())
    }
    /// Loads a stretch and puts the cursor on its first step. Each step has one cue, and a batch of
    /// `picks`.
    fn begin_stretch(&mut self, feed: &mut Self::Feed, cues: &[Cue], picks: &[Pick]) -> Result<()>;
    /// Has the effect of calling `step` `times` times. `step` makes the same calls on the same
    /// buffers whenever it comes with this `replay`.
    fn repeat(
        &mut self,
        _replay: &mut Self::Replay,
        times: usize,
        step: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        (0..times).try_for_each(|_| step(self))
    }
    /// Waits for the stretch, and gives a verdict for each of its picks.
    fn end_stretch(&mut self, feed: &mut Self::Feed) -> Result<Vec<Verdict>>;

    // One step.

    /// Fills `input` with the step's images, divided by 255, and keeps their labels in `feed`.
    fn begin_step(
        &mut self,
        feed: &mut Self::Feed,
        samples: &Self::Samples<'_>,
        input: &mut Self::Maps,
    ) -> Result<()>;
    /// Ends a step that has had its loss, and moves the cursor on. Weights need not change before
    /// this call.
    fn end_step(&mut self, feed: &mut Self::Feed) -> Result<()>;

    /// `y = filter ∗ x + bias`.
    fn conv_forward(
        &mut self,
        conv: &mut Self::Conv,
        params: &ConvParams<Self::Param>,
        x: &Self::Maps,
        y: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;
    /// Moves filter and bias by their rules. Given a `store`, it also replaces `x` by its gradient,
    /// which is taken at the filter as it was.
    fn conv_backward(
        &mut self,
        conv: &mut Self::Conv,
        params: &mut ConvParams<Self::Param>,
        feed: &Self::Feed,
        dy: &Self::Maps,
        x: &mut Self::Maps,
        store: Option<Store>,
    ) -> Result<()>;

    /// Takes the largest value of each window. Of equals, the first in reading order wins.
    fn pool_forward(
        &mut self,
        pool: &mut Self::Pool,
        x: &Self::Maps,
        y: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;
    /// Replaces each value of `x` by the sum of `dy` over the windows that it won.
    fn pool_backward(
        &mut self,
        pool: &mut Self::Pool,
        dy: &Self::Maps,
        x: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;

    /// Takes the mean of each window's pixels that are inside `x`.
    fn average_forward(
        &mut self,
        window: Window,
        x: &Self::Maps,
        y: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;
    /// Replaces each value of `x` by the sum of its shares of `dy`.
    fn average_backward(
        &mut self,
        window: Window,
        dy: &Self::Maps,
        x: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;

    /// `y = 255·x − mean`, where `mean` is a vector of `[channel][row][column]`.
    fn centre(
        &mut self,
        mean: &Self::Param,
        x: &Self::Maps,
        y: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;

    /// `y[row][column] = x[row / factors[0]][column / factors[1]]`.
    fn upsample_forward(
        &mut self,
        factors: [usize; 2],
        x: &Self::Maps,
        y: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;
    /// Replaces each value of `x` by the sum of `dy` over its copies.
    fn upsample_backward(
        &mut self,
        factors: [usize; 2],
        dy: &Self::Maps,
        x: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;

    /// `y = scale · (x − mean) / √(variance + ε) + shift`. Training uses the batch's statistics,
    /// and updates the running ones.
    fn norm_forward(
        &mut self,
        norm: &mut Self::Norm,
        params: &mut NormParams<Self::Param>,
        mode: Mode,
        x: &Self::Maps,
        y: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;
    /// Replaces `x` by its gradient, then moves scale and shift by their rules.
    fn norm_backward(
        &mut self,
        norm: &mut Self::Norm,
        params: &mut NormParams<Self::Param>,
        feed: &Self::Feed,
        dy: &Self::Maps,
        x: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;

    /// Stores `from` times the step's [mask](Dropout::factor) in `to`. It serves both passes.
    fn dropout(
        &mut self,
        dropout: Dropout,
        feed: &Self::Feed,
        from: &Self::Maps,
        to: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;

    /// Records the step's verdicts, and replaces `logits` by the gradient of their mean loss.
    fn cross_entropy(
        &mut self,
        feed: &mut Self::Feed,
        logits: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;
    /// Records each image's summed squared error, and replaces `output` by the gradient of the mean.
    fn squared_error(
        &mut self,
        feed: &mut Self::Feed,
        target: &Self::Maps,
        output: &mut Self::Maps,
        store: Store,
    ) -> Result<()>;
}
