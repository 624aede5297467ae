//! Statistics over finished searches. Nothing here does I/O.

mod comparison;
mod wilcoxon;

pub use comparison::{Comparison, Measure, Pair, Row, Standing};
pub use wilcoxon::signed_rank_test;
