//! The algorithms on their own, with no database.

use proptest::prelude::*;
use swarmtune_coordinator::search::Swarm;
use swarmtune_shared::random::Seed;
use swarmtune_shared::space::Position;
use swarmtune_shared::spec::{Objective, Source, Spec};

fn spec(text: &str) -> Spec {
    Source::new("test", format!("name = 'test'\n{text}").as_bytes(), &[]).unwrap().parse().unwrap()
}

fn positions(swarm: &mut Swarm, spec: &Spec) -> Vec<Position> {
    let particles = swarm.ask(&spec.objective().space(), &spec.search);
    particles.iter().map(|particle| particle.position.clone()).collect()
}

/// The median over 51 seeds of the best that 20 particles find in 50 generations.
fn median_best(function: &str, algorithm: &str) -> f64 {
    let spec = spec(&format!(
        "function.name = '{function}'\nsearch = {{ algorithm = '{algorithm}', population = 20 }}"
    ));
    let Objective::Function(objective) = spec.objective() else { unreachable!() };
    let best = |seed| {
        let mut swarm = Swarm::new(Seed(seed));
        for _ in 0..50 {
            let value = |position: &Position| Some(objective.name.at(&position.0[0][0]));
            let results: Vec<_> = positions(&mut swarm, &spec).iter().map(value).collect();
            swarm.tell(&results, &spec.search);
        }
        swarm.best().unwrap().fitness
    };
    let mut bests: Vec<f64> = (0..51).map(best).collect();
    bests.sort_by(f64::total_cmp);
    bests[25]
}

/// The expected medians are those of the same algorithms in NumPy: see `docs/methods.md`. A median
/// of 51 varies little between sets of seeds, except near zero, where it varies by a factor.
#[test]
fn the_algorithms_reach_what_an_independent_implementation_does() {
    for (function, algorithm, expected, factor) in [
        ("sphere", "pso", 3e-4, 10.0),
        ("rastrigin", "pso", 7.3, 1.4),
        ("sphere", "random", 2.9, 1.3),
        ("rastrigin", "random", 26.0, 1.2),
    ] {
        let median = median_best(function, algorithm);
        assert!(
            (expected / factor..expected * factor).contains(&median),
            "{algorithm} on {function}: {median}"
        );
    }
}

#[test]
fn a_tie_goes_to_the_earlier_and_a_failure_is_never_best() {
    let spec = spec("function.name = 'sphere'\nsearch = { algorithm = 'random', population = 4 }");
    let mut swarm = Swarm::new(Seed(0));
    let first = positions(&mut swarm, &spec);
    swarm.tell(&[None, Some(f64::NEG_INFINITY), Some(2.0), Some(2.0)], &spec.search);
    positions(&mut swarm, &spec);
    swarm.tell(&[Some(2.0), Some(f64::NAN), None, Some(3.0)], &spec.search);
    assert_eq!(swarm.best().unwrap().position, first[2]);
}

#[test]
fn every_swarm_beats_random_search_on_the_sphere() {
    let random = median_best("sphere", "random");
    for algorithm in ["bat", "cuckoo", "firefly"] {
        let median = median_best("sphere", algorithm);
        assert!(median < random, "{algorithm} reached {median}, and random {random}");
    }
}

const OBJECTIVES: [&str; 3] = [
    "data.name = 'mnist'\nfcae = { pool_layers = [1, 2], l2 = { min = 1e-6, max = 0.1, scale = 'log' } }",
    "data.name = 'usps'\ndropout = {}",
    "function.name = 'ackley'",
];

fn lengths(position: &Position) -> Vec<usize> {
    position.0.iter().map(Vec::len).collect()
}

fn restore(swarm: &Swarm) -> Swarm {
    serde_json::from_str(&serde_json::to_string(swarm).unwrap()).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_algorithm_keeps_its_budget_and_ranges_through_failures_and_restarts(
        seed: u64,
        algorithm in prop::sample::select(&["pso", "bat", "cuckoo", "firefly", "random"]),
        reference in prop::sample::select(&["x", "gbest"]),
        objective in prop::sample::select(&OBJECTIVES),
        generations in prop::collection::vec(
            prop::collection::vec(prop::option::weighted(0.7, 0.0..1.0), 6),
            1..8,
        ),
    ) {
        let search = format!("population = 6, algorithm = '{algorithm}', reference = '{reference}'");
        let spec = spec(&format!("{objective}\nsearch = {{ {search} }}"));
        let space = spec.objective().space();
        let (mut unbroken, mut restored) = (Swarm::new(Seed(seed)), Swarm::new(Seed(seed)));
        let (mut before, mut lowest) = (Vec::new(), None);
        for results in generations {
            let best = unbroken.best().map(|best| lengths(&best.position));
            let moved = positions(&mut unbroken, &spec);
            prop_assert_eq!(&moved, &positions(&mut restored, &spec));
            prop_assert_eq!(moved.len(), 6);
            for position in &moved {
                for (x, axis) in position.numbers().zip(space.axes(position)) {
                    prop_assert!((axis.min..=axis.max).contains(&x));
                }
                let params = serde_json::json!(spec.objective().decode(position, &[]));
                prop_assert!(spec.candidate("params", &params).is_ok());
            }
            // The other two draw particles afresh, lengths and all.
            let now: Vec<_> = moved.iter().map(lengths).collect();
            if let Some(best) = best.filter(|_| !["cuckoo", "random"].contains(&algorithm)) {
                prop_assert_eq!(&now, &if reference == "x" { before } else { vec![best; 6] });
            }
            before = now;

            restored = restore(&restored);
            unbroken.tell(&results, &spec.search);
            restored.tell(&results, &spec.search);
            restored = restore(&restored);
            lowest = results.into_iter().chain([lowest]).flatten().min_by(f64::total_cmp);
            prop_assert_eq!(unbroken.best().map(|best| best.fitness), lowest);
        }
    }
}
