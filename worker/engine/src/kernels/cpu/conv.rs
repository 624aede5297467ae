//! Convolutions, their transposes and dense layers: picks an algorithm for each pass, by shape.
//!
//! A filter joins two sets of maps: those that its window *covers*, and those with a pixel for each
//! of its *places*. A convolution gathers from the first into the second, and its gradient scatters
//! back. A transposed convolution does the same in the other order.

mod dense;
mod direct;
mod square;
mod thin;
mod transform;
mod winograd;

use std::sync::{Arc, Mutex, PoisonError};

use fearless_simd::Simd;
use swarmtune_shared::network::Window;

use super::buffer::Scratch;
use super::crew::Shift;
use super::maps::{Layout, Maps};
use super::param::{Matrix, Param};
use super::sums;
use super::team::Team;
use super::vector::Vector;
use crate::kernels::{ConvParams, ConvShape, Store};
use crate::solver::Cue;

/// The most parts that a sum is divided into, which is also the most threads that can share it.
const MAX_PARTS: usize = 16;

/// Memory that the convolutions of a trial use in turn, and the trial's share of the cores.
pub struct Workspace<S: Simd> {
    shared: Scratch<S>,
    /// One for each thread.
    private: Vec<Scratch<S>>,
    _shift: Shift,
}

impl<S: Simd> Workspace<S> {
    pub fn new(team: &Team<S>) -> Workspace<S> {
        let private = (0..team.most()).map(|_| Scratch::new(team.simd)).collect();
        Workspace { shared: Scratch::new(team.simd), private, _shift: team.begin_shift() }
    }
}

/// Which way a pass goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Direction {
    /// From the covered maps to the places.
    Gather,
    /// From the places to the covered maps.
    Scatter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Algorithm {
    Dense,
    Direct,
    Winograd,
}

/// One of a layer's two passes.
#[derive(Clone, Copy, Debug)]
struct Pass {
    direction: Direction,
    window: Window,
    filter: Matrix,
    covered: Layout,
    places: Layout,
}

impl Pass {
    /// The maps that it reads and those that it writes, given the covered ones and the places.
    /// The same swap takes them back.
    fn orient<T>(self, covered: T, places: T) -> (T, T) {
        match self.direction {
            Direction::Gather => (covered, places),
            Direction::Scatter => (places, covered),
        }
    }

    /// About how many cycles the direct algorithm takes, at two multiply-adds in each.
    fn cycles(self) -> usize {
        self.places.len() * self.filter.rows() / 2
    }
}

/// What a pass does with its sums.
#[derive(Clone, Copy)]
struct Output<'a> {
    bias: Option<&'a [f32]>,
    store: Store,
}

/// The forward and the backward pass of a layer, each with the algorithm that should be fastest.
fn passes<S: Simd>(batch: usize, shape: ConvShape) -> [(Pass, Algorithm); 2] {
    let ((covered, places), window) = (shape.sides(), shape.window);
    let taps = window.rows.size * window.columns.size;
    let filter = Matrix::new::<S>(taps, covered.channels, places.channels);
    let dense = !shape.transposed && window == Window::whole(covered);
    let [covered, places] = [covered, places].map(|shape| Layout::new::<S>(batch, shape));
    let [gather, scatter] = [Direction::Gather, Direction::Scatter].map(|direction| {
        let pass = Pass { direction, window, filter, covered, places };
        match winograd::cycles(pass) {
            _ if dense => (pass, Algorithm::Dense),
            Some(cycles) if cycles < pass.cycles() => (pass, Algorithm::Winograd),
            _ => (pass, Algorithm::Direct),
        }
    });
    if shape.transposed { [scatter, gather] } else { [gather, scatter] }
}

pub struct Conv<S: Simd> {
    forward: (Pass, Algorithm),
    backward: (Pass, Algorithm),
    workspace: Arc<Mutex<Workspace<S>>>,
}

impl<S: Simd> Conv<S> {
    pub fn new(batch: usize, shape: ConvShape, workspace: Arc<Mutex<Workspace<S>>>) -> Conv<S> {
        let [forward, backward] = passes::<S>(batch, shape);
        Conv { forward, backward, workspace }
    }

    pub fn filter(&self) -> Matrix {
        self.forward.0.filter
    }

    pub fn forward(
        &self,
        team: &Team<S>,
        ConvParams { filter, bias }: &ConvParams<Param<S>>,
        x: &Maps<S>,
        y: &mut Maps<S>,
        store: Store,
    ) {
        let workspace = &mut self.workspace.lock().unwrap_or_else(PoisonError::into_inner);
        let (pass, algorithm) = self.forward;
        let apply = match algorithm {
            Algorithm::Dense => dense::forward,
            Algorithm::Direct => direct::forward,
            Algorithm::Winograd => winograd::forward,
        };
        let output = Output { bias: Some(bias.scalars()), store };
        apply(Job { team, workspace, pass }, &filter.values, x, y, output);
    }

    pub fn backward(
        &self,
        team: &Team<S>,
        ConvParams { filter, bias }: &mut ConvParams<Param<S>>,
        cue: Cue,
        dy: &Maps<S>,
        x: &mut Maps<S>,
        store: Option<Store>,
    ) {
        let gradients: &[Vector<S>] = &dy.values;
        let sums = sums::per_map(
            team,
            dy.layout,
            #[inline(always)]
            move |_, at| [gradients[at]],
        );
        bias.learn_per_map(team, cue, sums.into_iter().flatten());

        let workspace = &mut self.workspace.lock().unwrap_or_else(PoisonError::into_inner);
        let (pass, algorithm) = self.backward;
        let learn = match algorithm {
            Algorithm::Dense => dense::backward,
            Algorithm::Direct => direct::backward,
            Algorithm::Winograd => winograd::backward,
        };
        learn(Job { team, workspace, pass }, filter, cue, dy, x, store);
    }
}

/// A pass, and the means to do it.
struct Job<'a, S: Simd> {
    team: &'a Team<S>,
    workspace: &'a mut Workspace<S>,
    pass: Pass,
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::check::Depth;
    use crate::check::cases::{self, Case};
    use crate::kernels::cpu::isa::{self, Isa};

    /// The ways in which the start-up check's layers compute their backward passes.
    struct Paths;

    impl isa::Job for Paths {
        type Output = BTreeSet<&'static str>;

        fn run<S: Simd>(self, _: S) -> Self::Output {
            let path = |case| {
                let Case::Layer(case) = &case else { return None };
                let shape = ConvShape::of(case.stage())?;
                let [_, (pass, algorithm)] = passes::<S>(case.setting.batch, shape);
                Some(match algorithm {
                    Algorithm::Dense if dense::is_scant::<S>(pass.places) => "scant dense",
                    Algorithm::Dense => "dense",
                    Algorithm::Direct if thin::suits(pass) => "thin",
                    Algorithm::Direct => "direct",
                    Algorithm::Winograd => "winograd",
                })
            };
            cases::all(Depth::StartUp).into_iter().filter_map(path).collect()
        }
    }

    #[test]
    fn the_start_up_check_takes_every_path() {
        for isa in Isa::all() {
            let paths = Vec::from_iter(isa.run(Paths));
            assert_eq!(paths, ["dense", "direct", "scant dense", "thin", "winograd"], "{isa:?}");
        }
    }
}
