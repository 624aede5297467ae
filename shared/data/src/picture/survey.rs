//! What a look at all of a set's pictures tells, and the size and range that follow from it.

use serde::{Deserialize, Serialize};

/// The longest side by default. Time grows with the area, and the papers' sets have 16 to 96.
const LONGEST_SIDE: usize = 64;
/// A side that is scaled is rounded to this, so that it can be halved three times.
const SIDE_STEP: usize = 8;
/// LeNet takes no shorter side.
const SHORTEST_SIDE: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    /// The rows and columns of each picture.
    pub sizes: Vec<(usize, usize)>,
    /// The most channels that any picture needs.
    pub channels: usize,
    /// Of the values in arrays, and in files of over 8 bits.
    pub extent: Option<Extent>,
}

impl Survey {
    pub fn join(mut self, other: Survey) -> Survey {
        self.sizes.extend(other.sizes);
        let extent = self.extent.into_iter().chain(other.extent).reduce(Extent::join);
        Survey { sizes: self.sizes, channels: self.channels.max(other.channels), extent }
    }

    /// The median rows and columns, scaled down together if that is large.
    pub fn usual_size(&self) -> (usize, usize) {
        let (mut heights, mut widths): (Vec<_>, Vec<_>) = self.sizes.iter().copied().unzip();
        let [height, width] = [&mut heights, &mut widths].map(|sides| {
            sides.sort_unstable();
            sides.get(sides.len() / 2).copied().unwrap_or(1)
        });
        let longest = height.max(width);
        if longest <= LONGEST_SIDE {
            return (height, width);
        }
        let scaled = |side: usize| {
            let steps = (side * LONGEST_SIDE + longest * SIDE_STEP / 2) / (longest * SIDE_STEP);
            (steps * SIDE_STEP).max(SHORTEST_SIDE).min(side)
        };
        (scaled(height), scaled(width))
    }
}

/// The least and the greatest of some finite values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub min: f64,
    pub max: f64,
    pub is_whole: bool,
}

impl Extent {
    /// Widens `extent` to take in those of `values` that are finite.
    pub fn include(extent: &mut Option<Extent>, values: &[f64]) {
        let mut finite = values.iter().copied().filter(|value| value.is_finite());
        let (mut min, mut max) = (f64::INFINITY, f64::NEG_INFINITY);
        for value in finite.clone() {
            // Unlike `f64::min`, these are one instruction each.
            min = if value < min { value } else { min };
            max = if value > max { value } else { max };
        }
        if min <= max {
            let is_whole = finite.all(|value| value == value as i64 as f64);
            let own = Extent { min, max, is_whole };
            *extent = Some(extent.map_or(own, |extent| extent.join(own)));
        }
    }

    pub fn join(self, other: Extent) -> Extent {
        let is_whole = self.is_whole && other.is_whole;
        Extent { min: self.min.min(other.min), max: self.max.max(other.max), is_whole }
    }

    /// The values for black and white: a customary scale if these fit one, since then the same
    /// pictures give the same bytes in any dtype, and else their own ends.
    pub fn range(self) -> [f64; 2] {
        /// Resizing in floating point overshoots by about this.
        const SLACK: f64 = 1e-3;
        let Extent { min, max, is_whole } = self;
        let fits = |black: f64, white: f64| min >= black - SLACK && max <= white + SLACK;
        if fits(0.0, 1.0) {
            [0.0, 1.0]
        } else if fits(-1.0, 1.0) {
            [-1.0, 1.0]
        } else if fits(0.0, 255.0) && (is_whole || max > 127.0) {
            [0.0, 255.0]
        } else if is_whole && min >= 0.0 && (min < max / 2.0 || min == max) {
            // All the bits that are in use: 4095 for 12.
            [0.0, (u64::MAX >> (max as u64).leading_zeros()) as f64]
        } else {
            [min, if min < max { max } else { min + min.abs() }]
        }
    }
}
