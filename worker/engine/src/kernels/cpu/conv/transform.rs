//! The transforms of Winograd's minimal filtering (Lavin and Gray, 2016), all derived from one table
//! of points.
//!
//! With eight points, a filter `g` of `r` taps gives `m = 9 − r` outputs from eight inputs `d`:
//! `y = Aᵀ[(S·A·g) ⊙ (Bᵀ·d)]`. `A` evaluates a polynomial at the points, the columns of `B` are the
//! polynomials that vanish at all points but one, and the diagonal `S` scales those to 1 there.

use fearless_simd::prelude::*;

use crate::kernels::cpu::vector::{Vector, splat};

/// How many points there are: 0, each of [`PAIRS`] with both signs, and infinity, in that order.
pub const POINTS: usize = 8;
const PAIRS: [f32; 3] = [1.0, 2.0, 0.5];
/// The place of the point 1, where `Aᵀ` has a column of ones.
pub const UNIT_POINT: usize = 1;

/// The `[s, t]` of `x⁴ + s·x² + t`, which vanishes at every pair but this one.
const fn others(pair: usize) -> [f32; 2] {
    let (p, q) = (PAIRS[(pair + 1) % 3], PAIRS[(pair + 2) % 3]);
    [-(p * p + q * q), p * p * q * q]
}

/// The `[a, b, c]` of `x⁶ + a·x⁴ + b·x² + c`, which vanishes at every pair.
const ALL: [f32; 3] = {
    let ([s, t], square) = (others(0), PAIRS[0] * PAIRS[0]);
    [s - square, t - s * square, -t * square]
};

/// The diagonal of `S`.
const SCALES: [f32; POINTS] = {
    let mut scales = [1.0 / ALL[2], 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0];
    let mut pair = 0;
    while pair < PAIRS.len() {
        let ([s, t], square) = (others(pair), PAIRS[pair] * PAIRS[pair]);
        scales[1 + 2 * pair] = 1.0 / (2.0 * square * ((square + s) * square + t));
        scales[2 + 2 * pair] = scales[1 + 2 * pair];
        pair += 1;
    }
    scales
};

/// `[pair][exponent]`.
const POWERS: [[f32; POINTS]; 3] = {
    let mut powers = [[1.0; POINTS]; 3];
    let mut at = 0;
    while at < 3 * (POINTS - 1) {
        powers[at % 3][at / 3 + 1] = powers[at % 3][at / 3] * PAIRS[at % 3];
        at += 1;
    }
    powers
};

/// `x·factor + sum`. The factor is a constant once inlined, and a plain addition has more ports.
#[inline(always)]
fn add<S: Simd, V: SimdFloat<S, Element = f32>>(sum: V, x: V, factor: f32) -> V {
    match factor {
        1.0 => sum + x,
        -1.0 => sum - x,
        _ => x.mul_add(factor, sum),
    }
}

/// A linear map along one axis, between the points and `N` values.
pub trait Transform {
    /// How many values it reads, given `N`.
    fn inputs(n: usize) -> usize;
    /// How many values it writes, given `N`.
    fn outputs(n: usize) -> usize;
    /// The values beyond its inputs and outputs mean nothing.
    fn apply<S: Simd, const N: usize>(x: [Vector<S>; POINTS]) -> [Vector<S>; POINTS];
}

/// `Bᵀ`, from eight overlapping inputs to the points.
pub struct Spread;
/// `A`, from `N` coefficients to the points.
pub struct Evaluate;
/// `Aᵀ`, from the points to `N` results.
pub struct Collect;
/// `S·A`, from `N` taps to the points.
pub struct EvaluateFilter;
/// `Aᵀ·S`, from the points to the gradient of `N` taps.
pub struct CollectFilter;

impl Transform for Spread {
    fn inputs(_: usize) -> usize {
        POINTS
    }

    fn outputs(_: usize) -> usize {
        POINTS
    }

    #[inline(always)]
    fn apply<S: Simd, const N: usize>(d: [Vector<S>; POINTS]) -> [Vector<S>; POINTS] {
        let mut y = d;
        for (point, i) in [(0, 0), (POINTS - 1, 1)] {
            y[point] = add(add(add(d[i + 6], d[i], ALL[2]), d[i + 2], ALL[1]), d[i + 4], ALL[0]);
        }
        for pair in 0..PAIRS.len() {
            let [s, t] = others(pair);
            let even = add(add(d[6], d[2], t), d[4], s);
            let odd = add(add(d[5], d[1], t), d[3], s);
            y[1 + 2 * pair] = add(even, odd, PAIRS[pair]);
            y[2 + 2 * pair] = add(even, odd, -PAIRS[pair]);
        }
        y
    }
}

impl Transform for Evaluate {
    fn inputs(n: usize) -> usize {
        n
    }

    fn outputs(_: usize) -> usize {
        POINTS
    }

    #[inline(always)]
    fn apply<S: Simd, const N: usize>(x: [Vector<S>; POINTS]) -> [Vector<S>; POINTS] {
        let mut y = x;
        y[POINTS - 1] = x[N - 1];
        for pair in 0..PAIRS.len() {
            // The even terms, and the odd terms with one factor of the point taken out.
            let mut halves = [x[0], x[1]];
            for i in 2..N {
                halves[i % 2] = add(halves[i % 2], x[i], POWERS[pair][i - i % 2]);
            }
            y[1 + 2 * pair] = add(halves[0], halves[1], PAIRS[pair]);
            y[2 + 2 * pair] = add(halves[0], halves[1], -PAIRS[pair]);
        }
        y
    }
}

impl Transform for Collect {
    fn inputs(_: usize) -> usize {
        POINTS
    }

    fn outputs(n: usize) -> usize {
        n
    }

    #[inline(always)]
    fn apply<S: Simd, const N: usize>(x: [Vector<S>; POINTS]) -> [Vector<S>; POINTS] {
        const { assert!(PAIRS[0] == 1.0) };
        let halves =
            [[x[1] + x[2], x[3] + x[4], x[5] + x[6]], [x[1] - x[2], x[3] - x[4], x[5] - x[6]]];
        let mut y = x;
        for i in 0..N {
            let [unit, second, third] = halves[i % 2];
            y[i] = add(add(unit, second, POWERS[1][i]), third, POWERS[2][i]);
        }
        y[0] += x[0];
        y[N - 1] += x[POINTS - 1];
        y
    }
}

impl Transform for EvaluateFilter {
    fn inputs(n: usize) -> usize {
        n
    }

    fn outputs(_: usize) -> usize {
        POINTS
    }

    #[inline(always)]
    fn apply<S: Simd, const N: usize>(taps: [Vector<S>; POINTS]) -> [Vector<S>; POINTS] {
        scaled::<S>(Evaluate::apply::<S, N>(taps))
    }
}

impl Transform for CollectFilter {
    fn inputs(_: usize) -> usize {
        POINTS
    }

    fn outputs(n: usize) -> usize {
        n
    }

    #[inline(always)]
    fn apply<S: Simd, const N: usize>(x: [Vector<S>; POINTS]) -> [Vector<S>; POINTS] {
        Collect::apply::<S, N>(scaled::<S>(x))
    }
}

#[inline(always)]
fn scaled<S: Simd>(mut x: [Vector<S>; POINTS]) -> [Vector<S>; POINTS] {
    for point in 0..POINTS {
        x[point] *= SCALES[point];
    }
    x
}

/// How many squares are transformed together.
pub const CHUNK: usize = 4;

/// `[column][row][square]`, between the two axes' transforms.
pub type Between<S> = [[[Vector<S>; CHUNK]; POINTS]; POINTS];

/// Applies `T` along both axes of up to [`CHUNK`] squares, with `N` from `sizes` for rows and for
/// columns. `load` and `store` take a place as `row · POINTS + column`, and a square.
#[inline(always)]
pub fn squares<S: Simd, T: Transform>(
    simd: S,
    [rows, columns]: [usize; 2],
    count: usize,
    between: &mut Between<S>,
    load: impl Fn(usize, usize) -> Vector<S>,
    store: impl Fn(usize, usize, Vector<S>),
) {
    lines::<S, T>(
        simd,
        columns,
        [T::inputs(rows), count],
        #[inline(always)]
        |row, column, square| load(row * POINTS + column, square),
        #[inline(always)]
        |row, column, square, value| between[column][row][square] = value,
    );
    lines::<S, T>(
        simd,
        rows,
        [T::outputs(columns), count],
        #[inline(always)]
        |column, row, square| between[column][row][square],
        #[inline(always)]
        |column, row, square, value| store(row * POINTS + column, square, value),
    );
}

/// Applies `T` to lines of squares. `load` and `store` take a line, a place in it and a square.
#[inline(always)]
fn lines<S: Simd, T: Transform>(
    simd: S,
    n: usize,
    [lines, squares]: [usize; 2],
    load: impl Fn(usize, usize, usize) -> Vector<S>,
    mut store: impl FnMut(usize, usize, usize, Vector<S>),
) {
    macro_rules! for_sizes {
        ($($n:literal)*) => {
            match n {
                $($n => for line in 0..lines.min(POINTS) {
                    for square in 0..squares.min(CHUNK) {
                        let mut x = [splat(simd, 0.0); POINTS];
                        for (place, x) in x.iter_mut().enumerate().take(T::inputs($n)) {
                            *x = load(line, place, square);
                        }
                        let y = T::apply::<S, $n>(x);
                        for (place, &y) in y.iter().enumerate().take(T::outputs($n)) {
                            store(line, place, square, y);
                        }
                    }
                })*
                _ => unreachable!("filters and tiles have 2 to 7 taps"),
            }
        };
    }
    for_sizes!(2 3 4 5 6 7);
}
