//! Numbers as people read them.

use std::fmt::Display;

/// "1 file", "2 files".
pub fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

/// `real`, rounded to four significant digits.
pub(crate) fn four_digits(real: f64) -> f64 {
    format!("{real:.3e}").parse().unwrap_or(real)
}
