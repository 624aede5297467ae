//! Convolutions, their transposes and dense layers: a library's product between two fused kernels.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::geometry::{Convolution, Pass};
use super::launches::{Finish, Frame, Step};
use super::machine::Machine;
use super::maps::{Extent, Maps, View};
use super::memory::{Buffer, In, Out};
use super::param::Param;
use super::sums::{FAN_IN, Sums};
use crate::error::Result;
use crate::kernels::{ConvParams, ConvShape, Store};
use crate::solver::Rule;

/// Memory that holds nothing between two calls, so that all layers of a network share it.
#[derive(Default)]
pub struct Scratch {
    /// The covered maps in their frame.
    framed: Buffer,
    /// Maps that a product has made, before they are cropped and stored.
    product: Buffer,
    /// The gradient of the filter.
    gradient: Buffer,
    /// cuDNN's own.
    workspace: Buffer,
}

pub struct Conv<M: Machine> {
    products: Products<M>,
    transposed: bool,
    bias_sums: Sums,
    scratch: Arc<Mutex<Scratch>>,
}

/// The three products of one layer.
struct Products<M: Machine> {
    convolution: Convolution,
    /// A dense layer needs none.
    plan: Option<M::Plan>,
}

impl<M: Machine> Conv<M> {
    /// Grows `scratch` to what this layer needs.
    pub fn new(
        machine: &mut M,
        batch: usize,
        shape: ConvShape,
        tf32: bool,
        scratch: Arc<Mutex<Scratch>>,
    ) -> Result<Conv<M>> {
        let convolution = Convolution::new(batch, shape, tf32)?;
        let Convolution { filter, covered, places, .. } = convolution;
        let planned = (!convolution.is_dense()).then(|| machine.plan(convolution)).transpose()?;
        let (plan, workspace) = planned.unzip();
        let output = Extent::new(batch, shape.output)?;
        {
            let mut room = lock(&scratch);
            if covered != Extent::new(batch, shape.sides().0)? {
                room.framed.reserve(machine, covered.bytes())?;
            }
            room.product.reserve(machine, covered.bytes().max(places.bytes()))?;
            room.gradient.reserve(machine, filter.bytes())?;
            room.workspace.reserve(machine, workspace.unwrap_or(0))?;
        }
        Ok(Conv {
            products: Products { convolution, plan },
            transposed: shape.transposed,
            // The solver adds up the last few rows itself, which saves a launch.
            bias_sums: Sums::new(machine, output.pixels(), output.depth, FAN_IN)?,
            scratch,
        })
    }

    pub fn filter(&self, machine: &mut M, rule: Rule) -> Result<Param> {
        let Convolution { filter, places, .. } = self.products.convolution;
        Param::new(machine, filter, places.channels, Some(rule))
    }

    pub fn forward(
        &mut self,
        machine: &mut M,
        ConvParams { filter, bias }: &ConvParams<Param>,
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let Scratch { framed, product, workspace, .. } = &mut *lock(&self.scratch);
        let (pass, x) = match self.transposed {
            false => (Pass::Gather, self.products.frame(machine, x, framed)?),
            true => (Pass::Scatter, x.buffer.read()),
        };
        self.products.run(machine, pass, [filter.value.read(), x], product.write(), workspace)?;
        self.products.finish(machine, pass, product, bias.value.read(), y, store)
    }

    pub fn backward(
        &mut self,
        machine: &mut M,
        ConvParams { filter, bias }: &mut ConvParams<Param>,
        step: Step,
        dy: &Maps,
        x: &mut Maps,
        store: Option<Store>,
    ) -> Result<()> {
        let Conv { products, transposed, bias_sums, scratch } = self;
        let Scratch { framed, product, gradient, workspace } = &mut *lock(scratch);
        let (covered, places) = if *transposed { (dy, &*x) } else { (&*x, dy) };
        let (covered, places) = (products.frame(machine, covered, framed)?, places.buffer.read());
        products.run(machine, Pass::Correlate, [covered, places], gradient.write(), workspace)?;
        if let Some(store) = store {
            let (pass, dy) =
                if *transposed { (Pass::Gather, covered) } else { (Pass::Scatter, places) };
            products.run(machine, pass, [filter.value.read(), dy], product.write(), workspace)?;
            products.finish(machine, pass, product, In::NONE, x, store)?;
        }
        filter.learn(
            machine,
            gradient.read().slice(0..products.convolution.filter.bytes()),
            step,
        )?;
        let bias_gradient = bias_sums.fold(machine, dy.buffer.read())?;
        bias.learn(machine, bias_gradient, step)
    }
}

impl<M: Machine> Products<M> {
    /// The covered `maps` as a product reads them. They are copied only if they need a frame.
    fn frame<'a>(&self, machine: &mut M, maps: &'a Maps, room: &'a mut Buffer) -> Result<In<'a>> {
        let Convolution { covered: extent, corner, .. } = self.convolution;
        if maps.extent == extent {
            return Ok(maps.buffer.read());
        }
        let to = View { quads: room.write(), extent };
        machine.launch(extent.quads(), Frame { from: maps.read(), to, corner })?;
        Ok(room.read())
    }

    fn run(
        &self,
        machine: &mut M,
        pass: Pass,
        operands: [In; 2],
        result: Out,
        workspace: &mut Buffer,
    ) -> Result<()> {
        match &self.plan {
            Some(plan) => machine.convolve(plan, pass, operands, result, workspace.write()),
            None => machine.multiply(self.convolution.gemm(pass), operands, result),
        }
    }

    /// Stores the `product` of `pass` in `to`, without its frame and with `bias`.
    fn finish(
        &self,
        machine: &mut M,
        pass: Pass,
        product: &Buffer,
        bias: In,
        to: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let Convolution { covered, places, corner, .. } = self.convolution;
        let (extent, corner) =
            if pass == Pass::Scatter { (covered, corner) } else { (places, [0; 2]) };
        let from = View { quads: product.read(), extent };
        machine.launch(to.quads(), Finish { from, bias, to: to.write(), corner, store })
    }
}

/// A panic cannot leave the scratch memory inconsistent, since it holds nothing between calls.
fn lock(scratch: &Mutex<Scratch>) -> MutexGuard<'_, Scratch> {
    scratch.lock().unwrap_or_else(PoisonError::into_inner)
}
