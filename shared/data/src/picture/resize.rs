//! Stretches a picture with a triangle filter, and parts its channels.
//!
//! Invariant: the bytes are those of the `image` crate's `resize`, which name stored results. That
//! goes pixel by pixel. Here each pass blends whole rows, which the compiler can vectorise.

use super::Raster;

/// The picture at so many rows and columns, as `[channel][row][column]`.
pub fn planes(from: &Raster, height: usize, width: usize) -> Vec<u8> {
    if (from.height, from.width) == (height, width) {
        return transposed(&from.values, from.height * from.width);
    }
    let by_column = transposed(&blend_rows(&from.values, from.height, height), height);
    // In `f32`, the sum could be rounded up to the next whole number.
    let nearest = |value: f32| (f64::from(value) + 0.5) as u8;
    let blended = blend_rows(&by_column, from.width, width);
    transposed(&Vec::from_iter(blended.into_iter().map(nearest)), width)
}

/// Makes `new_rows` out of a matrix of `rows`.
fn blend_rows<T: Copy + Into<f32>>(values: &[T], rows: usize, new_rows: usize) -> Vec<f32> {
    let (length, step) = (values.len() / rows, rows as f32 / new_rows as f32);
    let (reach, mut blended) = (step.max(1.0), vec![0.0; new_rows * length]);
    for (index, sums) in blended.chunks_mut(length).enumerate() {
        let middle = (index as f32 + 0.5) * step;
        let first = ((middle - reach) as usize).min(rows - 1);
        let near = first..((middle + reach).ceil() as usize).clamp(first + 1, rows);
        let weight = |row: usize| (1.0 - ((row as f32 - (middle - 0.5)) / reach).abs()).max(0.0);
        let total: f32 = near.clone().map(weight).sum();
        for row in near {
            let share = weight(row) / total;
            for (sum, &value) in sums.iter_mut().zip(&values[row * length..]) {
                *sum += value.into() * share;
            }
        }
    }
    blended
}

/// The columns of a matrix of `rows`, one after another.
fn transposed<T: Copy>(values: &[T], rows: usize) -> Vec<T> {
    let (length, mut columns) = (values.len() / rows, Vec::with_capacity(values.len()));
    for column in 0..length {
        columns.extend(values.chunks_exact(length).map(|row| row[column]));
    }
    columns
}

#[cfg(test)]
mod tests {
    use image::imageops::{FilterType, resize};
    use image::{GrayImage, Luma};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use swarmtune_shared::random::Seed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_plane_is_what_the_image_crate_makes_of_it(
            [height, width, new_height, new_width] in prop::array::uniform4(1..100_usize),
            channels in 1..=4_usize,
            seed: u64,
        ) {
            let mut values = Vec::from_iter((0..height * width * channels).map(|at| at as u8));
            Seed(seed).stream().shuffle(&mut values);
            let expected = Vec::from_iter((0..channels).flat_map(|channel| {
                let at = |x, y| (y as usize * width + x as usize) * channels + channel;
                let plane =
                    GrayImage::from_fn(width as _, height as _, |x, y| Luma([values[at(x, y)]]));
                resize(&plane, new_width as _, new_height as _, FilterType::Triangle).into_raw()
            }));
            let raster = Raster { height, width, channels, values };
            prop_assert_eq!(planes(&raster, new_height, new_width), expected);
        }
    }
}
