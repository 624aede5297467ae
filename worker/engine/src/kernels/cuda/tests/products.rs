//! Works out what is asked of cuDNN and cuBLAS from its definition.

use crate::kernels::cuda::maps::Extent;
use crate::kernels::cuda::product::{Convolution, Epilogue, Gemm, Operation, Pass, Product};

pub fn compute(product: Product, a: &[f32], b: &[f32], bias: &[f32]) -> Vec<f32> {
    let mut result = vec![0.0; product.bytes()[3] / product.element.bytes()];
    match product.operation {
        Operation::Convolve(convolution, pass) => convolve(convolution, pass, a, b, &mut result),
        Operation::Multiply(gemm) => multiply(gemm, a, b, &mut result),
    }
    result.iter_mut().zip(bias.iter().cycle()).for_each(|(number, bias)| *number += bias);
    if product.epilogue == Epilogue::BiasAndRelu {
        result.iter_mut().for_each(|number| *number = number.max(0.0));
    }
    result
}

fn multiply(gemm: Gemm, a: &[f32], b: &[f32], c: &mut [f32]) {
    let Gemm { transposed: [turn_a, turn_b], m, n, k, .. } = gemm;
    let [lda, ldb, ldc] = gemm.stored().map(|[.., pitch]| pitch);
    let at = |row: u32, column: u32, leading: u32, turned: bool| match turned {
        false => (row + column * leading) as usize,
        true => (column + row * leading) as usize,
    };
    for (row, column) in grid(m, n) {
        let term = |i| a[at(row, i, lda, turn_a)] * b[at(i, column, ldb, turn_b)];
        c[at(row, column, ldc, false)] = (0..k).map(term).sum();
    }
}

fn convolve(convolution: Convolution, pass: Pass, a: &[f32], b: &[f32], result: &mut [f32]) {
    let Convolution { filter, covered, places, stride, before, .. } = convolution;
    let pixel = |of: Extent, image, (row, column)| {
        (((image * of.height + row) * of.width + column) * of.lanes()) as usize
    };
    let taps = |place| grid(filter.height, filter.width).map(move |tap| (place, tap));
    for (place, tap) in grid(places.height, places.width).flat_map(taps) {
        let row = (place.0 * stride[0] + tap.0).wrapping_sub(before[0]);
        let column = (place.1 * stride[1] + tap.1).wrapping_sub(before[1]);
        if row >= covered.height || column >= covered.width {
            continue;
        }
        for (image, map) in grid(places.images, places.lanes()) {
            let (w, x) = (pixel(filter, map, tap), pixel(covered, image, (row, column)));
            let y = pixel(places, image, place) + map as usize;
            for lane in 0..covered.lanes() as usize {
                let ([i, j], to) = pass.roles(w + lane, x + lane, y);
                result[to] += a[i] * b[j];
            }
        }
    }
}

fn grid(rows: u32, columns: u32) -> impl Iterator<Item = (u32, u32)> {
    (0..rows).flat_map(move |row| (0..columns).map(move |column| (row, column)))
}
