//! Every tuned kernel agrees with the reference on random shapes, on each instruction set.

use std::ops::Range;

use swarmtune_shared::random::Seed;

use super::{Body, on_each_instruction_set};
use crate::check::cases::{self, Case, Kind, Limits};
use crate::check::{self, disagreement, trace};
use crate::kernels::Kernels;

#[derive(Clone, Copy)]
struct Agrees<'a> {
    limits: Limits,
    seeds: &'a Range<u64>,
}

impl Body for Agrees<'_> {
    fn run<K: Kernels>(self, mut kernels: K, name: &str) {
        for seed in self.seeds.clone() {
            for kind in Kind::ALL {
                let case = cases::random(kind, self.limits, Seed(seed));
                let mut failures = check::failures(&mut kernels, &case);
                failures.extend(in_bf16(&mut kernels, &case));
                assert!(failures.is_empty(), "{name}, seed {seed}: {failures:#?}\n{case:?}");
            }
        }
    }
}

/// A case's numbers are exact in bfloat16, so the CPU's results must be as close as in f32.
fn in_bf16<K: Kernels>(kernels: &mut K, case: &Case) -> Vec<String> {
    let exact = trace::of(kernels, case).unwrap();
    let found = trace::of(kernels, &case.clone().in_bf16()).unwrap();
    let describe = |((name, found), (_, exact)): (trace::Array, trace::Array)| {
        Some(format!("in bf16, {name} {}", disagreement(&found, &exact, 1e-4)?))
    };
    found.into_iter().zip(exact).filter_map(describe).collect()
}

fn agree(limits: Limits, seeds: Range<u64>) {
    on_each_instruction_set(Agrees { limits, seeds: &seeds });
}

#[test]
fn tiny_layers_agree() {
    agree(Limits { batch: 3, side: 4, maps: 3 }, 100..200);
}

#[test]
fn layers_of_1_to_100_maps_agree() {
    agree(Limits { batch: 18, side: 7, maps: 100 }, 200..216);
}

#[test]
fn images_of_many_tiles_agree() {
    agree(Limits { batch: 5, side: 29, maps: 20 }, 300..316);
}

#[test]
fn batches_of_several_groups_agree() {
    agree(Limits { batch: 200, side: 8, maps: 13 }, 400..412);
}

#[test]
fn the_comparison_notices_small_errors_nan_and_missing_values() {
    let expected = [1.0, -10.0, 0.0];
    assert_eq!(disagreement(&[1.0, -10.0, 0.0009], &expected, 1e-4), None);
    for wrong in [&[1.0, -10.0, 0.0011][..], &[f32::NAN, -10.0, 0.0], &[1.0, -10.0]] {
        assert!(disagreement(wrong, &expected, 1e-4).is_some(), "{wrong:?}");
    }
}
