//! Convolutions, their transposes and dense layers: picks an algorithm for each pass, by shape.
//!
//! A filter joins two sets of maps: those that its window *covers*, and those with a pixel for each
//! of its *places*. A convolution gathers from the first into the second, and its gradient scatters
//! back. A transposed convolution does the same in the other order.

mod dense;
mod direct;
mod paired;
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
use super::pairs::Pairs;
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
    /// Factors in bfloat16.
    packed: Scratch<S>,
    /// One for each thread.
    private: Vec<Scratch<S>>,
    _shift: Shift,
}

impl<S: Simd> Workspace<S> {
    pub fn new(team: &Team<S>) -> Workspace<S> {
        let scratch = || Scratch::new(team.simd);
        let private = (0..team.most()).map(|_| scratch()).collect();
        Workspace { shared: scratch(), packed: scratch(), private, _shift: team.begin_shift() }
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

#[derive(Clone, Copy)]
enum Algorithm<S> {
    Dense(Option<Pairs<S>>),
    Direct,
    Paired(Pairs<S>),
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

/// A layer's passes, and what decides their algorithms.
#[derive(Clone, Copy)]
struct Passes<S> {
    forward: Pass,
    backward: Pass,
    dense: bool,
    /// Present where bfloat16 may be used.
    pairs: Option<Pairs<S>>,
}

impl<S: Simd> Passes<S> {
    fn new(batch: usize, shape: ConvShape, pairs: Option<Pairs<S>>) -> Passes<S> {
        let ((covered, places), window) = (shape.sides(), shape.window);
        let taps = window.rows.size * window.columns.size;
        let filter = Matrix::new::<S>(taps, covered.channels, places.channels);
        let dense = !shape.transposed && window == Window::whole(covered);
        let [covered, places] = [covered, places].map(|shape| Layout::new::<S>(batch, shape));
        let [gather, scatter] = [Direction::Gather, Direction::Scatter].map(|direction| Pass {
            direction,
            window,
            filter,
            covered,
            places,
        });
        let [forward, backward] =
            if shape.transposed { [scatter, gather] } else { [gather, scatter] };
        // The filter's gradient pairs images.
        let pairs = pairs.filter(|_| batch.is_multiple_of(2) && !dense::is_scant::<S>(places));
        Passes { forward, backward, dense, pairs }
    }

    /// The algorithm that should be fastest for `pass`, which may need to write no maps.
    fn algorithm(self, pass: Pass, writes: bool) -> Algorithm<S> {
        let (exact, cycles) = match winograd::cycles(pass) {
            _ if self.dense => return Algorithm::Dense(self.pairs),
            // Beside pairs, its transforms were measured to cost a third more than it expects.
            Some(cycles) if cycles < pass.cycles() => (Algorithm::Winograd, cycles + cycles / 3),
            _ => (Algorithm::Direct, pass.cycles()),
        };
        let faster = if writes {
            paired::cycles(pass) < cycles
        } else {
            pass.cycles() / 2 < cycles && !thin::suits(pass)
        };
        self.pairs.filter(|_| faster).map_or(exact, Algorithm::Paired)
    }
}

pub struct Conv<S: Simd> {
    passes: Passes<S>,
    workspace: Arc<Mutex<Workspace<S>>>,
}

impl<S: Simd> Conv<S> {
    pub fn new(
        batch: usize,
        shape: ConvShape,
        pairs: Option<Pairs<S>>,
        workspace: Arc<Mutex<Workspace<S>>>,
    ) -> Conv<S> {
        Conv { passes: Passes::new(batch, shape, pairs), workspace }
    }

    pub fn filter(&self) -> Matrix {
        self.passes.forward.filter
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
        let pass = self.passes.forward;
        let (job, filter) = (Job { team, workspace, pass }, &filter.values);
        let output = Output { bias: Some(bias.scalars()), store };
        match self.passes.algorithm(pass, true) {
            Algorithm::Dense(pairs) => dense::forward(pairs, job, filter, x, y, output),
            Algorithm::Direct => direct::forward(job, filter, x, y, output),
            Algorithm::Paired(pairs) => paired::forward(pairs, job, filter, x, y, output),
            Algorithm::Winograd => winograd::forward(job, filter, x, y, output),
        }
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
        let pass = self.passes.backward;
        let job = Job { team, workspace, pass };
        match self.passes.algorithm(pass, store.is_some()) {
            Algorithm::Dense(pairs) => dense::backward(pairs, job, filter, cue, dy, x, store),
            Algorithm::Direct => direct::backward(job, filter, cue, dy, x, store),
            Algorithm::Paired(pairs) => paired::backward(pairs, job, filter, cue, dy, x, store),
            Algorithm::Winograd => winograd::backward(job, filter, cue, dy, x, store),
        }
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

    use swarmtune_shared::plan::Precision;

    use super::*;
    use crate::check::Depth;
    use crate::check::cases::{self, Case};
    use crate::kernels::cpu::isa::{self, Isa};

    struct TakesEveryPath;

    impl isa::Job for TakesEveryPath {
        type Output = ();

        fn run<S: Simd>(self, simd: S) {
            let path = |case| {
                let Case::Layer(case) = &case else { return None };
                let pairs = Pairs::new(simd).filter(|_| case.setting.precision == Precision::Bf16);
                let passes = Passes::new(case.setting.batch, ConvShape::of(case.stage())?, pairs);
                let pass = passes.backward;
                Some(match passes.algorithm(pass, true) {
                    Algorithm::Dense(_) if dense::is_scant::<S>(pass.places) => "scant dense",
                    Algorithm::Dense(None) => "dense",
                    Algorithm::Dense(Some(_)) => "paired dense",
                    Algorithm::Direct if thin::suits(pass) => "thin",
                    Algorithm::Direct => "direct",
                    Algorithm::Paired(_) => "paired",
                    Algorithm::Winograd => "winograd",
                })
            };
            let paths =
                BTreeSet::from_iter(cases::all(Depth::StartUp).into_iter().filter_map(path));
            let mut all = BTreeSet::from(["dense", "direct", "scant dense", "thin", "winograd"]);
            if Pairs::new(simd).is_some() {
                all.extend(["paired", "paired dense"]);
            }
            assert_eq!(paths, all, "{simd:?}");
        }
    }

    #[test]
    fn the_start_up_check_takes_every_path() {
        for isa in Isa::all() {
            isa.run(TakesEveryPath);
        }
    }
}
