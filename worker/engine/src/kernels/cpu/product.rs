//! The one matrix product behind every convolution and dense layer:
//! `c[row][column] = Σ a[row][step] · b[step][column]`, with scalars in `a` and vectors in `b` and `c`.
//!
//! Each sum is taken in the order of its steps, so the tiling changes no bit.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;

use super::vector::{Vector, lanes, prefetch, put, splat};
use crate::kernels::Store;

/// What the numbers of the factors are. An instruction set by itself stands for f32.
pub trait Arithmetic<S: Simd>: Copy + Sync {
    /// Whether any processor does this with `S`. If none does, its tiles are not compiled.
    const POSSIBLE: bool = true;

    fn simd(self) -> S;
    /// One step of a sum.
    fn step(self, a: Vector<S>, b: Vector<S>, sum: Vector<S>) -> Vector<S>;
}

impl<S: Simd> Arithmetic<S> for S {
    #[inline(always)]
    fn simd(self) -> S {
        self
    }

    #[inline(always)]
    fn step(self, a: Vector<S>, b: Vector<S>, sum: Vector<S>) -> Vector<S> {
        a.mul_add(b, sum)
    }
}

/// The left factor. Strides are in scalars.
#[derive(Clone, Copy)]
pub struct Left<'a> {
    pub values: &'a [f32],
    pub rows: usize,
    pub row_stride: usize,
    pub step_stride: usize,
}

/// The right factor. A step's columns are adjacent. Strides are in vectors.
#[derive(Clone, Copy)]
pub struct Right<'a, V> {
    pub values: &'a [V],
    pub columns: usize,
    /// From one step to the next, and from one row of the result to the next.
    pub stride: usize,
}

/// Consecutive steps of the sum, and where they start in each factor.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub left: usize,
    pub right: usize,
    pub steps: usize,
}

impl Run {
    /// A whole sum of `steps` steps.
    pub fn whole(steps: usize) -> [Run; 1] {
        [Run { left: 0, right: 0, steps }]
    }
}

/// What becomes of the sums.
#[derive(Clone, Copy)]
pub enum Finish<'a> {
    /// They are added to the result.
    Add,
    /// They are stored, after each row has got its bias if there are any.
    Store(Option<&'a [f32]>, Store),
}

impl Finish<'_> {
    pub const OVERWRITE: Finish<'static> = Finish::Store(None, Store::Plain);

    /// For a sum that is taken in several products.
    pub fn accumulate(first: bool) -> Finish<'static> {
        if first { Finish::OVERWRITE } else { Finish::Add }
    }
}

/// Multiplies `a` by `b` into `c`.
#[inline(always)]
pub fn multiply<S: Simd>(
    arithmetic: impl Arithmetic<S>,
    a: Left,
    b: Right<Vector<S>>,
    runs: &[Run],
    c: &mut [Vector<S>],
    finish: Finish,
) {
    multiply_fetching(arithmetic, a, b, runs, c, finish, &[]);
}

/// Like [`multiply`], and meanwhile brings `ahead` into the cache, a little with each tile.
pub fn multiply_fetching<S: Simd, A: Arithmetic<S>>(
    arithmetic: A,
    a: Left,
    b: Right<Vector<S>>,
    runs: &[Run],
    c: &mut [Vector<S>],
    finish: Finish,
    ahead: &[Vector<S>],
) {
    if const { !A::POSSIBLE } {
        unreachable!("no processor has this arithmetic");
    }
    // Tiles read and write unchecked, within what these assertions cover.
    assert!(a.rows > 0 && b.columns > 0 && (a.rows - 1) * b.stride + b.columns <= c.len());
    assert!(!matches!(finish, Finish::Store(Some(bias), _) if bias.len() < a.rows));
    for &Run { left, right, steps } in runs {
        assert!(steps > 0 && right + (steps - 1) * b.stride + b.columns <= b.values.len());
        assert!(left + (a.rows - 1) * a.row_stride + (steps - 1) * a.step_stride < a.values.len());
    }

    let pace = if ahead.is_empty() { 0 } else { ahead.len().div_ceil(a.rows * b.columns) };
    let mut product = Product { arithmetic, a, b, runs, c, finish, ahead, pace };
    let mut column = 0;
    for (columns, count) in evenly(b.columns, widest::<S>()) {
        for _ in 0..count {
            let mut row = 0;
            for (rows, count) in evenly(a.rows, tallest::<S>(columns)) {
                if count > 0 {
                    product.tiles_of(rows, columns, Strip { row, column, count });
                }
                row += rows * count;
            }
            column += columns;
        }
    }
}

/// Divides `total` into the fewest pieces of at most `most`, as two sizes with their counts.
#[inline(always)]
fn evenly(total: usize, most: usize) -> [(usize, usize); 2] {
    // Small products are frequent, and a division takes as long as several of their steps.
    if total <= most {
        return [(total, 1), (total, 0)];
    }
    let pieces = total.div_ceil(most);
    let (size, larger) = (total / pieces, total % pieces);
    [(size + 1, larger), (size, pieces - larger)]
}

/// Whether there are 32 vector registers. AVX2 and SSE have 16.
pub const fn roomy<S: Simd>() -> bool {
    lanes::<S>() == 16 || cfg!(target_arch = "aarch64")
}

/// The most columns in a tile.
const fn widest<S: Simd>() -> usize {
    if roomy::<S>() { 4 } else { 2 }
}

/// The most rows in a tile: its sums, one step of `b` and a splat must all fit in registers.
const fn tallest<S: Simd>(columns: usize) -> usize {
    if columns == widest::<S>() { 6 } else { 8 }
}

/// `count` tiles, one below the other.
#[derive(Clone, Copy)]
struct Strip {
    row: usize,
    column: usize,
    count: usize,
}

/// Factors whose bounds [`multiply`] has checked.
struct Product<'a, S: Simd, A> {
    arithmetic: A,
    a: Left<'a>,
    b: Right<'a, Vector<S>>,
    runs: &'a [Run],
    c: &'a mut [Vector<S>],
    finish: Finish<'a>,
    /// What is still to be fetched, and how many of its vectors go with each result.
    ahead: &'a [Vector<S>],
    pace: usize,
}

impl<S: Simd, A: Arithmetic<S>> Product<'_, S, A> {
    #[inline(always)]
    fn tiles_of(&mut self, rows: usize, columns: usize, strip: Strip) {
        match columns {
            1 => self.tiles_with::<1>(rows, strip),
            2 => self.tiles_with::<2>(rows, strip),
            3 if const { roomy::<S>() } => self.tiles_with::<3>(rows, strip),
            4 if const { roomy::<S>() } => self.tiles_with::<4>(rows, strip),
            _ => unreachable!("no tile is wider than `widest`"),
        }
    }

    #[inline(always)]
    fn tiles_with<const COLUMNS: usize>(&mut self, rows: usize, strip: Strip) {
        match rows {
            1 => self.tiles::<1, COLUMNS>(strip),
            2 => self.tiles::<2, COLUMNS>(strip),
            3 => self.tiles::<3, COLUMNS>(strip),
            4 => self.tiles::<4, COLUMNS>(strip),
            5 => self.tiles::<5, COLUMNS>(strip),
            6 => self.tiles::<6, COLUMNS>(strip),
            7 if const { tallest::<S>(COLUMNS) >= 7 } => self.tiles::<7, COLUMNS>(strip),
            8 if const { tallest::<S>(COLUMNS) >= 8 } => self.tiles::<8, COLUMNS>(strip),
            _ => unreachable!("no tile is taller than `tallest`"),
        }
    }

    fn tiles<const ROWS: usize, const COLUMNS: usize>(&mut self, strip: Strip) {
        let Product { arithmetic, a, b, runs, ref mut c, finish, ref mut ahead, pace } = *self;
        let c: &mut [Vector<S>] = c;
        assert!(strip.row + strip.count * ROWS <= a.rows && strip.column + COLUMNS <= b.columns);
        arithmetic.simd().vectorize(
            #[inline(always)]
            move || {
                for row in (0..strip.count).map(|tile| strip.row + tile * ROWS) {
                    let due = ahead.split_off(..ahead.len().min(pace * ROWS * COLUMNS));
                    for line in due.unwrap_or_default().chunks(16 / lanes::<S>()) {
                        prefetch(line.as_ptr());
                    }
                    // SAFETY: the tile is within the rows and columns that `multiply` checked.
                    unsafe {
                        let sums =
                            sum::<S, ROWS, COLUMNS>(arithmetic, a, b, runs, row, strip.column);
                        let corner = c.as_mut_ptr().add(row * b.stride + strip.column);
                        store::<S, ROWS, COLUMNS>(sums, corner, b.stride, row, finish);
                    }
                }
            },
        );
    }
}

/// The sums of the tile at `row` and `column`.
///
/// # Safety
/// Every step of `runs` must be within the factors, for all of the tile's rows and columns.
#[inline(always)]
unsafe fn sum<S: Simd, const ROWS: usize, const COLUMNS: usize>(
    arithmetic: impl Arithmetic<S>,
    a: Left,
    b: Right<Vector<S>>,
    runs: &[Run],
    row: usize,
    column: usize,
) -> [[Vector<S>; COLUMNS]; ROWS] {
    let simd = arithmetic.simd();
    let mut sums = [[splat(simd, 0.0); COLUMNS]; ROWS];
    for run in runs {
        let mut left = a.values.as_ptr().wrapping_add(run.left + row * a.row_stride);
        let mut right = b.values.as_ptr().wrapping_add(run.right + column);
        for _ in 0..run.steps {
            // SAFETY: the caller vouches for these columns of this step.
            let vectors = unsafe { right.cast::<[Vector<S>; COLUMNS]>().read() };
            for (row, sums) in sums.iter_mut().enumerate() {
                // SAFETY: the caller vouches for this row of this step.
                let scalar = splat(simd, unsafe { left.add(row * a.row_stride).read() });
                for column in 0..COLUMNS {
                    sums[column] = arithmetic.step(scalar, vectors[column], sums[column]);
                }
            }
            left = left.wrapping_add(a.step_stride);
            right = right.wrapping_add(b.stride);
        }
    }
    sums
}

/// Finishes the tile whose first row is `first` and whose first result is at `corner`.
///
/// # Safety
/// The tile's results must be valid to read and write, and a bias must reach its last row.
#[inline(always)]
unsafe fn store<S: Simd, const ROWS: usize, const COLUMNS: usize>(
    mut sums: [[Vector<S>; COLUMNS]; ROWS],
    corner: *mut Vector<S>,
    stride: usize,
    first: usize,
    finish: Finish,
) {
    /// Runs `$body` with the sum and the slot of each result. Branching first keeps it unrolled.
    macro_rules! for_each {
        (|$row:pat_param, $sum:ident, $slot:pat_param| $body:expr) => {
            for row in 0..ROWS {
                for column in 0..COLUMNS {
                    // SAFETY: the caller vouches for the tile, and this is the only reference to it.
                    let $slot = unsafe { &mut *corner.add(row * stride + column) };
                    let ($row, $sum) = (row, &mut sums[row][column]);
                    $body;
                }
            }
        };
    }
    if let Finish::Store(Some(bias), _) = finish {
        let bias = &bias[first..][..ROWS];
        for_each!(|row, sum, _| *sum += bias[row]);
    }
    match finish {
        Finish::Add => for_each!(|_, sum, slot| *slot += *sum),
        Finish::Store(_, Store::Plain) => for_each!(|_, sum, slot| *slot = *sum),
        Finish::Store(_, Store::Relu) => {
            for_each!(|_, sum, slot| put::<S>(Store::Relu, slot, *sum))
        }
        Finish::Store(_, Store::Gated) => {
            for_each!(|_, sum, slot| put::<S>(Store::Gated, slot, *sum));
        }
    }
}
