//! Statistics over searches, and what is drawn of them. Nothing here does I/O.

mod comparison;
mod history;
mod sample;
pub(crate) mod views;
mod wilcoxon;

pub use comparison::{Comparison, Measure, Pair, Row, Standing};
pub(crate) use history::{Spread, history};
pub(crate) use sample::Sample;
pub use wilcoxon::signed_rank_test;
