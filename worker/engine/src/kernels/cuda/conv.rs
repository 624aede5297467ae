//! Convolutions, their transposes and dense layers: a library's products, and the kernels around
//! them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::geometry::{Geometry, Method};
use super::launches::{Finish, Outlet, Refold, Unfold};
use super::lessons::Lessons;
use super::machine::Machine;
use super::maps::{Divisor, Maps, View};
use super::memory::{Buffer, In, Out};
use super::param::Param;
use super::product::{Epilogue, Operands, Pass, Product};
use super::sums::{FAN_IN, Sums, Table};
use crate::error::{Error, Result};
use crate::kernels::{ConvParams, Store};

/// Memory that holds nothing between two calls, so that all layers of a network share it.
#[derive(Default)]
pub struct Scratch {
    /// Maps that a product has made, before they are stored.
    product: Buffer,
    /// The libraries' own.
    workspace: Buffer,
}

pub struct Conv<M: Machine> {
    pub geometry: Geometry,
    tf32: bool,
    /// Each product that has been asked for, and how to compute it.
    plans: Vec<(Product, Option<M::Plan>)>,
    /// The covered maps, if they are unfolded.
    patches: Buffer,
    /// The gradient of the filter.
    gradient: Buffer,
    bias_sums: Sums,
    scratch: Arc<Mutex<Scratch>>,
}

impl<M: Machine> Conv<M> {
    /// Grows `scratch` to what this layer needs.
    pub fn new(
        machine: &mut M,
        geometry: Geometry,
        tf32: bool,
        scratch: Arc<Mutex<Scratch>>,
    ) -> Result<Conv<M>> {
        lock(&scratch).product.reserve(machine, geometry.product_bytes())?;
        lock(&scratch).workspace.reserve(machine, geometry.workspace())?;
        let (covered, places) = (geometry.convolution.covered, geometry.convolution.places);
        let output = if geometry.transposed { covered } else { places };
        let patches = if let Method::Unfolded(of) = geometry.method { of.bytes() } else { 0 };
        Ok(Conv {
            geometry,
            tf32,
            plans: Vec::new(),
            patches: Buffer::zeros::<u8>(machine, patches)?,
            gradient: Buffer::zeros::<u8>(machine, geometry.filter.extent.bytes())?,
            // The solver adds up the last rows itself, which saves a launch.
            bias_sums: Sums::new(machine, output.pixels(), output.depth, 2 * FAN_IN)?,
            scratch,
        })
    }

    pub fn forward(
        &mut self,
        machine: &mut M,
        ConvParams { filter, bias }: &ConvParams<Param>,
        x: &Maps,
        y: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let (pass, x) = match self.geometry.transposed {
            false => (Pass::Gather, self.unfold(machine, x)?),
            true => (Pass::Scatter, x.buffer.clone()),
        };
        self.store(machine, pass, [filter.operand(), x.read()], Some(bias), y, store)
    }

    pub fn backward(
        &mut self,
        machine: &mut M,
        ConvParams { filter, bias }: &ConvParams<Param>,
        lessons: &mut Lessons,
        dy: &Maps,
        x: &mut Maps,
        store: Option<Store>,
    ) -> Result<()> {
        let element = dy.extent.element;
        // First, while the cache still holds what the layer above has written.
        let table = Table { buffer: dy.buffer.clone(), element };
        lessons.add(bias, self.bias_sums.fold(machine, table)?);

        let (pass, covered, places) = match (self.geometry.transposed, self.geometry.method) {
            (true, _) => (Pass::Gather, self.unfold(machine, dy)?, x.buffer.clone()),
            // The forward pass has left these.
            (false, Method::Unfolded(_)) => {
                (Pass::Scatter, self.patches.clone(), dy.buffer.clone())
            }
            (false, _) => (Pass::Scatter, x.buffer.clone(), dy.buffer.clone()),
        };
        let mut buffer = self.gradient.clone();
        self.compute(machine, Pass::Correlate, [covered.read(), places.read()], buffer.write())?;
        lessons.add(filter, Table { buffer, element });

        let Some(store) = store else { return Ok(()) };
        let dy = if pass == Pass::Gather { covered } else { places };
        self.store(machine, pass, [filter.operand(), dy.read()], None, x, store)
    }

    /// The `covered` maps as a product reads them.
    fn unfold(&mut self, machine: &mut M, covered: &Maps) -> Result<Buffer> {
        let Geometry { method: Method::Unfolded(extent), window, .. } = self.geometry else {
            return Ok(covered.buffer.clone());
        };
        let kernel = Unfold {
            covered: covered.read(),
            patches: View { memory: self.patches.write(), extent },
            window,
            taps: Divisor::new(window[0].size * window[1].size),
            taps_in_a_row: Divisor::new(window[1].size),
        };
        machine.launch(extent.packs(), kernel).map(|()| self.patches.clone())
    }

    /// Stores the product of `pass`, and any `bias`, in `to`. The library does all that if it can.
    fn store(
        &mut self,
        machine: &mut M,
        pass: Pass,
        [filter, maps]: [In; 2],
        bias: Option<&Param>,
        to: &mut Maps,
        store: Store,
    ) -> Result<()> {
        let refolded = match self.geometry.method {
            Method::Unfolded(patches) if pass == Pass::Scatter => Some(patches),
            _ => None,
        };
        let epilogue = match (pass, bias, store) {
            (_, None, Store::Plain) if refolded.is_none() => Some(Epilogue::Nothing),
            (Pass::Gather, Some(_), Store::Plain) => Some(Epilogue::Bias),
            (Pass::Gather, Some(_), Store::Relu) => Some(Epilogue::BiasAndRelu),
            _ => None,
        };
        if let Some(epilogue) = epilogue {
            let (bias, result) = (bias.map_or(In::NONE, Param::operand), to.buffer.write());
            if self.try_compute(machine, pass, epilogue, [filter, maps], bias, result)? {
                return Ok(());
            }
        }

        let (mut product, items, extent) =
            (lock(&self.scratch).product.clone(), to.packs(), to.extent);
        let bias = bias.map_or(In::NONE, |bias| bias.value.read());
        let outlet = Outlet { bias, to: to.write(), store };
        if let Some(extent) = refolded {
            self.compute(machine, pass, [maps, filter], product.write())?;
            let (window, pitch) = (self.geometry.window, self.geometry.pitch());
            let patches = View { memory: product.read(), extent };
            machine.launch(items, Refold { patches, outlet, window, pitch })
        } else {
            self.compute(machine, pass, [filter, maps], product.write())?;
            machine
                .launch(items, Finish { product: View { memory: product.read(), extent }, outlet })
        }
    }

    fn compute(&mut self, machine: &mut M, pass: Pass, factors: [In; 2], to: Out) -> Result<()> {
        if self.try_compute(machine, pass, Epilogue::Nothing, factors, In::NONE, to)? {
            return Ok(());
        }
        let operation = self.geometry.operation(pass);
        Err(Error::Device(format!("NVIDIA's libraries have no repeatable way to do {operation:?}")))
    }

    /// Says whether the libraries could do it.
    fn try_compute(
        &mut self,
        machine: &mut M,
        pass: Pass,
        epilogue: Epilogue,
        factors: [In; 2],
        bias: In,
        result: Out,
    ) -> Result<bool> {
        let (operation, element) =
            (self.geometry.operation(pass), self.geometry.filter.extent.element);
        let product = Product { operation, epilogue, element, tf32: self.tf32 };
        let known = self.plans.iter().position(|(known, _)| *known == product);
        let place = known.unwrap_or(self.plans.len());
        if known.is_none() {
            self.plans.push((product, machine.plan(product, self.geometry.workspace())?));
        }
        let Some(plan) = &self.plans[place].1 else { return Ok(false) };
        let mut scratch = lock(&self.scratch);
        let workspace = scratch.workspace.write();
        machine.compute(plan, Operands { factors, bias, result, workspace }).map(|()| true)
    }
}

/// A panic cannot leave the scratch memory inconsistent, since it holds nothing between calls.
fn lock(scratch: &Mutex<Scratch>) -> MutexGuard<'_, Scratch> {
    scratch.lock().unwrap_or_else(PoisonError::into_inner)
}
