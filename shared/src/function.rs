//! Test functions: objectives that exercise a cluster or an algorithm without training anything.

use std::f64::consts::{E, TAU};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A function of any number of coordinates, whose lowest value is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Function {
    /// One bowl around the origin.
    Sphere,
    /// A bowl covered in a grid of local minima.
    Rastrigin,
    /// A narrow, curved valley that leads to (1, 1, …).
    Rosenbrock,
    /// A rippled plain with one deep hole at the origin.
    Ackley,
}

impl Function {
    /// The value at `x`.
    pub fn at(self, x: &[f64]) -> f64 {
        let sum = |term: fn(f64) -> f64| x.iter().copied().map(term).sum::<f64>();
        let square = |x: f64| x * x;
        match self {
            Function::Sphere => sum(square),
            // `libm` gives the same bits on every system, which the system's own library need not.
            Function::Rastrigin => sum(|x| x * x + 10.0 - 10.0 * libm::cos(TAU * x)),
            Function::Rosenbrock => {
                x.windows(2).map(|x| 100.0 * square(x[1] - square(x[0])) + square(1.0 - x[0])).sum()
            }
            Function::Ackley => {
                let n = x.len() as f64;
                let bowl = libm::exp(-0.2 * (sum(square) / n).sqrt());
                let ripple = libm::exp(sum(|x| libm::cos(TAU * x)) / n);
                20.0 * (1.0 - bowl) + (E - ripple)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Function::*;

    #[test]
    fn values_match_arithmetic() {
        let cases = [
            (Sphere, [3.0, -4.0], 25.0),
            // (1 + 10 - 10) + (0.25 + 10 + 10)
            (Rastrigin, [1.0, 0.5], 21.25),
            // 100 * (1 - 4)^2 + (1 - 2)^2
            (Rosenbrock, [2.0, 1.0], 901.0),
            (Rosenbrock, [1.0, 1.0], 0.0),
            // Both cosines are 1, so only 20 * (1 - e^-0.2) is left.
            (Ackley, [1.0, -1.0], 3.625_384_938_440_363),
            (Ackley, [0.0, 0.0], 0.0),
        ];
        for (function, x, expected) in cases {
            assert!((function.at(&x) - expected).abs() < 1e-12, "{function:?} at {x:?}");
        }
    }
}
