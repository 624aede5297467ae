//! The reference kernels: candle's stock operations on `[image][channel][pixel]` tensors, on any
//! candle device. They are written to be obvious, and allocate as they go.
//!
//! Gradients are spelled out, because candle's own are wrong for max-pooling and for ReLU at zero.

mod param;
mod windows;

use candle_core::{DType, Device, Tensor};
use swarmtune_shared::images::Shape;
use swarmtune_shared::network::Window;

use self::param::Param;
use self::windows::Windows;
use super::feed::HostFeed as Feed;
use super::{ConvParams, ConvShape, Dropout, Kernels, Mode, NormParams, Part, Store, Verdict};
use super::{NORM_EPSILON, NORM_MOMENTUM};
use crate::Samples;
use crate::error::Result;
use crate::samples::Pick;
use crate::solver::{Cue, Rule};

/// The reference kernels on one candle device.
pub struct Portable {
    device: Device,
}

impl Portable {
    /// The kernels on `device`.
    pub fn new(device: Device) -> Portable {
        Portable { device }
    }

    /// The kernels that all others are compared with.
    pub fn on_cpu() -> Portable {
        Portable::new(Device::Cpu)
    }

    fn zeros(&self, shape: impl Into<candle_core::Shape>) -> Result<Tensor> {
        Ok(Tensor::zeros(shape, DType::F32, &self.device)?)
    }

    /// For each pixel of `large`, the pixel of the upsampled maps that it copies.
    fn sources(&self, [rows, columns]: [usize; 2], large: Shape) -> Result<Tensor> {
        let width = large.width.div_ceil(columns);
        let source = |at| (at / large.width / rows * width + at % large.width / columns) as u32;
        Ok(Tensor::from_iter((0..large.height * large.width).map(source), &self.device)?)
    }
}

pub struct Maps {
    shape: Shape,
    values: Tensor,
}

impl Maps {
    fn store(&mut self, result: &Tensor, store: Store) -> Result<()> {
        let result = result.reshape(self.values.shape())?;
        let zeros = result.zeros_like()?;
        self.values = match store {
            Store::Plain => result,
            Store::Relu => result.lt(0.0)?.where_cond(&zeros, &result)?,
            Store::Gated => self.values.gt(0.0)?.where_cond(&result, &zeros)?,
        };
        Ok(())
    }
}

pub struct Conv {
    shape: ConvShape,
    windows: Windows,
}

impl Conv {
    /// Applies the filter to each window of `maps`.
    fn gather(&self, filter: &Tensor, maps: &Tensor) -> Result<Tensor> {
        Ok(filter.broadcast_matmul(&self.windows.unfold(maps, 0.0)?.flatten(1, 2)?)?)
    }

    /// The transpose of [`Conv::gather`].
    fn scatter(&self, filter: &Tensor, maps: &Tensor) -> Result<Tensor> {
        self.windows.fold(&filter.t()?.broadcast_matmul(maps)?)
    }
}

pub struct Pool {
    windows: Windows,
    /// `[image][channel][1][place]`: the winner's place within its window.
    winners: Tensor,
}

pub struct Norm {
    normalised: Tensor,
    deviation: Tensor,
}

/// Sums over images and pixels, to `[channel][1]`.
fn sum_per_map(maps: &Tensor) -> Result<Tensor> {
    Ok(maps.sum_keepdim(2)?.sum(0)?)
}

/// How many values [`sum_per_map`] adds up.
fn values_per_map(maps: &Tensor) -> Result<f64> {
    Ok((maps.dim(0)? * maps.dim(2)?) as f64)
}

impl Kernels for Portable {
    type Maps = Maps;
    type Param = Param;
    type Conv = Conv;
    type Pool = Pool;
    type Norm = Norm;
    type Samples<'a> = Samples<'a>;
    type Feed = Feed;
    type Replay = ();

    fn maps(&mut self, batch: usize, shape: Shape) -> Result<Maps> {
        Ok(Maps { shape, values: self.zeros((batch, shape.channels, shape.height * shape.width))? })
    }

    fn conv(&mut self, _batch: usize, shape: ConvShape) -> Result<Conv> {
        Ok(Conv { shape, windows: Windows::new(shape.sides().0, shape.window, &self.device)? })
    }

    fn pool(&mut self, _batch: usize, input: Shape, window: Window) -> Result<Pool> {
        Ok(Pool { windows: Windows::new(input, window, &self.device)?, winners: self.zeros(())? })
    }

    fn norm(&mut self, _batch: usize, _shape: Shape) -> Result<Norm> {
        Ok(Norm { normalised: self.zeros(())?, deviation: self.zeros(())? })
    }

    fn filter(&mut self, conv: &Conv, rule: Rule) -> Result<Param> {
        let (covered, places) = conv.shape.sides();
        let zeros = self.zeros((places.channels, covered.channels * conv.windows.taps()))?;
        Ok(Param::new(zeros, Some(rule)))
    }

    fn vector(&mut self, maps: usize, rule: Option<Rule>) -> Result<Param> {
        Ok(Param::new(self.zeros((maps, 1))?, rule))
    }

    fn samples<'a>(&mut self, samples: Samples<'a>, _: usize) -> Result<Samples<'a>> {
        Ok(samples)
    }

    fn feed(&mut self, batch: usize, _steps: usize) -> Result<Feed> {
        Ok(Feed::new(batch))
    }

    fn write(&mut self, param: &mut Param, part: Part, values: &[f32]) -> Result<()> {
        param.set(part, Tensor::from_slice(values, param.value.shape(), &self.device)?);
        Ok(())
    }

    fn read(&mut self, param: &Param, part: Part) -> Result<Vec<f32>> {
        Ok(param.get(part).flatten_all()?.to_vec1()?)
    }

    fn write_maps(&mut self, maps: &mut Maps, values: &[f32]) -> Result<()> {
        maps.store(&Tensor::new(values, &self.device)?, Store::Plain)
    }

    fn read_maps(&mut self, maps: &Maps) -> Result<Vec<f32>> {
        Ok(maps.values.flatten_all()?.to_vec1()?)
    }

    fn begin_stretch(&mut self, feed: &mut Feed, cues: &[Cue], picks: &[Pick]) -> Result<()> {
        feed.begin_stretch(cues, picks);
        Ok(())
    }

    fn end_stretch(&mut self, feed: &mut Feed) -> Result<Vec<Verdict>> {
        Ok(std::mem::take(&mut feed.verdicts))
    }

    fn begin_step(&mut self, feed: &mut Feed, samples: &Samples, input: &mut Maps) -> Result<()> {
        let pixels = feed.begin_step(samples).concat().into_iter();
        self.write_maps(input, &Vec::from_iter(pixels.map(|pixel| f32::from(pixel) / 255.0)))
    }

    fn end_step(&mut self, feed: &mut Feed) -> Result<()> {
        feed.end_step();
        Ok(())
    }

    fn conv_forward(
        &mut self,
        conv: &mut Conv,
        ConvParams { filter, bias }: &ConvParams<Param>,
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let apply = if conv.shape.transposed { Conv::scatter } else { Conv::gather };
        y.store(&apply(conv, &filter.value, &x.values)?.broadcast_add(&bias.value)?, store)
    }

    fn conv_backward(
        &mut self,
        conv: &mut Conv,
        ConvParams { filter, bias }: &mut ConvParams<Param>,
        feed: &Feed,
        dy: &Maps,
        x: &mut Maps,
        store: Option<Store>,
    ) -> Result<()> {
        let (covered, places) = if conv.shape.transposed { (dy, &*x) } else { (&*x, dy) };
        let windows = conv.windows.unfold(&covered.values, 0.0)?.flatten(1, 2)?;
        let gradient = places.values.matmul(&windows.t()?)?.sum(0)?;
        if let Some(store) = store {
            let undo = if conv.shape.transposed { Conv::gather } else { Conv::scatter };
            x.store(&undo(conv, &filter.value, &dy.values)?, store)?;
        }
        filter.learn(&gradient, feed.cue())?;
        bias.learn(&sum_per_map(&dy.values)?, feed.cue())
    }

    fn pool_forward(
        &mut self,
        pool: &mut Pool,
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let windows = pool.windows.unfold(&x.values, f32::NEG_INFINITY)?;
        // On a GPU, `argmax` may name any of equal values. The smallest winning tap is unique.
        let largest = windows.max_keepdim(2)?;
        let taps = pool.windows.tap_numbers()?.broadcast_as(windows.shape())?;
        let beyond = (&taps + pool.windows.taps() as f64)?;
        pool.winners =
            windows.broadcast_eq(&largest)?.where_cond(&taps, &beyond)?.min_keepdim(2)?;
        y.store(&largest, store)
    }

    fn pool_backward(
        &mut self,
        pool: &mut Pool,
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let won = pool.winners.broadcast_eq(&pool.windows.tap_numbers()?)?.to_dtype(DType::F32)?;
        x.store(&pool.windows.fold(&won.broadcast_mul(&dy.values.unsqueeze(2)?)?)?, store)
    }

    fn average_forward(
        &mut self,
        window: Window,
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let windows = Windows::new(x.shape, window, &self.device)?;
        y.store(&windows.unfold(&x.values, 0.0)?.broadcast_mul(&windows.shares()?)?.sum(2)?, store)
    }

    fn average_backward(
        &mut self,
        window: Window,
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let windows = Windows::new(x.shape, window, &self.device)?;
        x.store(&windows.fold(&dy.values.unsqueeze(2)?.broadcast_mul(&windows.shares()?)?)?, store)
    }

    fn centre(&mut self, mean: &Param, x: &Maps, y: &mut Maps, store: Store) -> Result<()> {
        y.store(&(x.values.flatten_from(1)? * 255.0)?.broadcast_sub(&mean.value.t()?)?, store)
    }

    fn upsample_forward(
        &mut self,
        factors: [usize; 2],
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        y.store(&x.values.index_select(&self.sources(factors, y.shape)?, 2)?, store)
    }

    fn upsample_backward(
        &mut self,
        factors: [usize; 2],
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let sources = self.sources(factors, dy.shape)?;
        x.store(&x.values.zeros_like()?.index_add(&sources, &dy.values, 2)?, store)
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
        let (mut mean, mut variance) = (params.mean.value.clone(), params.variance.value.clone());
        if mode == Mode::Training {
            let count = values_per_map(&x.values)?;
            mean = (sum_per_map(&x.values)? / count)?;
            variance = (sum_per_map(&x.values.broadcast_sub(&mean)?.sqr()?)? / count)?;
            let unbiased = (&variance * (count / (count - 1.0).max(1.0)))?;
            for (running, seen) in [(&mut params.mean, &mean), (&mut params.variance, &unbiased)] {
                let change = ((seen - &running.value)? * f64::from(NORM_MOMENTUM))?;
                running.value = (&running.value + change)?;
            }
        }
        norm.deviation = (variance + f64::from(NORM_EPSILON))?.sqrt()?;
        norm.normalised = x.values.broadcast_sub(&mean)?.broadcast_div(&norm.deviation)?;
        let scaled = norm.normalised.broadcast_mul(&params.scale.value)?;
        y.store(&scaled.broadcast_add(&params.shift.value)?, store)
    }

    fn norm_backward(
        &mut self,
        norm: &mut Norm,
        NormParams { scale, shift, .. }: &mut NormParams<Param>,
        feed: &Feed,
        dy: &Maps,
        x: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let d_shift = sum_per_map(&dy.values)?;
        let d_scale = sum_per_map(&(&dy.values * &norm.normalised)?)?;
        let through_statistics =
            norm.normalised.broadcast_mul(&d_scale)?.broadcast_add(&d_shift)?;
        let centred = (&dy.values - (through_statistics / values_per_map(&dy.values)?)?)?;
        x.store(&centred.broadcast_mul(&(&scale.value / &norm.deviation)?)?, store)?;
        scale.learn(&d_scale, feed.cue())?;
        shift.learn(&d_shift, feed.cue())
    }

    fn dropout(
        &mut self,
        dropout: Dropout,
        feed: &Feed,
        from: &Maps,
        to: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let factor = |index| dropout.factor(feed.cue().key, index as u32);
        let mask = Tensor::from_iter((0..from.values.elem_count()).map(factor), &self.device)?;
        to.store(&(from.values.flatten_all()? * mask)?, store)
    }

    fn cross_entropy(&mut self, feed: &mut Feed, logits: &mut Maps, store: Store) -> Result<()> {
        let (scores, batch) = (logits.values.squeeze(2)?, feed.labels.len());
        let logs = candle_nn::ops::log_softmax(&scores, 1)?;
        let labels = Tensor::from_slice(&feed.labels, (batch, 1), &self.device)?;
        let losses = logs.gather(&labels, 1)?.neg()?.flatten_all()?.to_vec1()?;
        let guesses: Vec<u32> = scores.to_device(&Device::Cpu)?.argmax(1)?.to_vec1()?;
        feed.verdicts
            .extend(losses.into_iter().zip(guesses).map(|(loss, guess)| Verdict { loss, guess }));

        let classes = Tensor::arange(0, logits.shape.channels as u32, &self.device)?;
        let targets = labels.broadcast_eq(&classes)?.to_dtype(DType::F32)?;
        logits.store(&((logs.exp()? - targets)? / batch as f64)?, store)
    }

    fn squared_error(
        &mut self,
        feed: &mut Feed,
        target: &Maps,
        output: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (error, batch) = ((&output.values - &target.values)?, feed.labels.len());
        let losses = error.sqr()?.flatten_from(1)?.sum(1)?.to_vec1()?;
        feed.verdicts.extend(losses.into_iter().map(|loss| Verdict { loss, guess: 0 }));
        output.store(&(error * (2.0 / batch as f64))?, store)
    }
}
