//! Compares a set of kernels with the reference.

pub mod cases;
#[cfg(any(feature = "cuda", test))]
pub mod repeats;
pub mod trace;

use swarmtune_shared::plan::Precision;

use self::cases::Case;
use crate::kernels::Kernels;
use crate::kernels::portable::Portable;

/// How far results may be from the reference, as a share of an array's largest value.
fn tolerance(precision: Precision) -> f32 {
    match precision {
        Precision::F32 => 1e-4,
        // Four roundings, each of up to 2⁻⁸.
        Precision::Bf16 => 1.0 / 64.0,
    }
}

/// What a check found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// How many cases it ran.
    pub cases: usize,
    /// Every disagreement with the reference, each on one line.
    pub failures: Vec<String>,
}

/// How long a check may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Each kernel once or twice.
    StartUp,
    /// Random shapes too.
    Thorough,
}

/// Runs all cases, whatever fails.
pub fn run<K: Kernels>(kernels: &mut K, depth: Depth) -> Report {
    let cases = cases::all(depth);
    let failures = cases.iter().flat_map(|case| failures(kernels, case)).collect();
    Report { cases: cases.len(), failures }
}

/// The arrays of `case` in which `kernels` and the reference disagree.
pub fn failures<K: Kernels>(kernels: &mut K, case: &Case) -> Vec<String> {
    // A single layer's numbers are exact in TF32. In a whole network its rounding flips some ReLUs,
    // and any tolerance that allowed for that would allow for mistakes too.
    kernels.allow_tf32(!matches!(case, Case::Training(_)));
    let found = trace::of(kernels, case);
    kernels.allow_tf32(true);
    match (found, trace::of(&mut Portable::on_cpu(), case)) {
        (Ok(found), Ok(expected)) => {
            let describe = |((name, found), (_, expected)): (trace::Array, trace::Array)| {
                let how = disagreement(&found, &expected, tolerance(case.precision()))?;
                Some(format!("{case}: {name} {how}"))
            };
            found.into_iter().zip(expected).filter_map(describe).collect()
        }
        (Err(error), _) => vec![format!("{case}: {error}")],
        (_, Err(error)) => vec![format!("{case}: in the reference, {error}")],
    }
}

/// Describes the worst difference, if it exceeds `tolerance` times the largest expected value.
pub fn disagreement(found: &[f32], expected: &[f32], tolerance: f32) -> Option<String> {
    /// An array whose true values cancel to zero holds only rounding errors, and gives no scale.
    const SMALLEST_SCALE: f32 = 0.01;

    if found.len() != expected.len() {
        return Some(format!("has {} values instead of {}", found.len(), expected.len()));
    }
    let scale = expected.iter().fold(SMALLEST_SCALE, |scale, value| scale.max(value.abs()));
    let errors = found.iter().zip(expected).map(|(found, expected)| (found - expected).abs());
    // `total_cmp` puts NaN above every number.
    let (at, worst) = errors.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let wrong = worst.is_nan() || worst > tolerance * scale;
    wrong.then(|| format!("is {} at {at}, where the reference has {}", found[at], expected[at]))
}
