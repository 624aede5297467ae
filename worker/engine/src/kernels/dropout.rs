//! Dropout masks as a function of a counter, so that every device draws the same ones and the
//! backward pass need not keep them.

/// One dropout layer's masks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dropout {
    /// A value is kept if the top 24 bits of its hash are at least this.
    pub threshold: u32,
    /// What a kept value is multiplied by.
    pub scale: f32,
    /// Sets this layer's masks apart from another's.
    pub salt: u32,
}

impl Dropout {
    /// Keeps every value as it is.
    pub const NONE: Dropout = Dropout { threshold: 0, scale: 1.0, salt: 0 };

    /// The masks of the `layer`th layer, which drops a share of `rate`.
    pub fn new(rate: f64, layer: usize) -> Dropout {
        Dropout {
            threshold: (rate * f64::from(1 << 24)).round() as u32,
            scale: if rate < 1.0 { (1.0 / (1.0 - rate)) as f32 } else { 0.0 },
            salt: mix(layer as u32),
        }
    }

    /// The mask in the step with `key`. `index` counts through `[image][channel][row][column]`,
    /// and wraps around.
    #[inline(always)]
    pub fn factor(self, key: u32, index: u32) -> f32 {
        let hash = mix(mix(index.wrapping_add(self.salt)) ^ key);
        if hash >> 8 >= self.threshold { self.scale } else { 0.0 }
    }
}

/// The finaliser of MurmurHash3: each bit of `x` reaches every bit of the result.
#[inline(always)]
fn mix(x: u32) -> u32 {
    let x = (x ^ (x >> 16)).wrapping_mul(0x85eb_ca6b);
    let x = (x ^ (x >> 13)).wrapping_mul(0xc2b2_ae35);
    x ^ (x >> 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DRAWS: u32 = 100_000;

    fn share(holds: impl Fn(u32) -> bool) -> f64 {
        (0..DRAWS).filter(|&index| holds(index)).count() as f64 / f64::from(DRAWS)
    }

    #[test]
    fn the_dropped_share_is_the_rate() {
        let dropped = |rate| share(|index| Dropout::new(rate, 3).factor(7, index) == 0.0);
        assert_eq!(dropped(0.0), 0.0);
        assert_eq!(dropped(1.0), 1.0);
        // Four standard deviations of a binomial share are under 0.006.
        assert!((dropped(0.3) - 0.3).abs() < 0.006);
        assert_eq!(Dropout::new(0.75, 3).scale, 4.0);
    }

    #[test]
    fn masks_of_other_steps_layers_and_neighbours_are_unrelated() {
        let mask = |layer, key, index| Dropout::new(0.5, layer).factor(key, index);
        for (layer, key, shift) in [(3, 8, 0), (4, 7, 0), (3, 7, 1)] {
            let alike = share(|index| mask(3, 7, index) == mask(layer, key, index + shift));
            assert!((alike - 0.5).abs() < 0.0064, "{alike}");
        }
    }
}
