//! A position's decoded settings: what users see as `params`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::network::Block;

/// Something to train, or to evaluate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Candidate {
    /// An auto-encoder's architecture.
    Block(Block),
    /// A dropout rate.
    Rate(Rate),
    /// A test function's coordinates.
    Point(Point),
}

/// A candidate of the dropout search.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rate {
    /// The share of units dropped.
    pub rate: f64,
}

/// A candidate for a test function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Point {
    /// The coordinates.
    pub x: Vec<f64>,
}

/// A short form for people, with one line for each layer of an architecture.
impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Candidate::Block(block) => {
                let conv = block
                    .conv
                    .iter()
                    .map(|c| format!("conv {0}×{0}, {1} maps, L2 {2}", c.kernel, c.maps, c.l2));
                let pool = block.pool.iter().map(|p| format!("max-pool {0}×{0}", p.size));
                f.write_str(&conv.chain(pool).collect::<Vec<_>>().join("\n"))
            }
            Candidate::Rate(Rate { rate }) => write!(f, "rate {rate}"),
            Candidate::Point(Point { x }) => {
                const SHOWN: usize = 6;
                let shown: Vec<_> = x.iter().take(SHOWN).map(|x| format!("{x:.4}")).collect();
                write!(f, "({}{})", shown.join(", "), if x.len() > SHOWN { ", …" } else { "" })
            }
        }
    }
}
