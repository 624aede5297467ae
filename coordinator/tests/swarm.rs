//! The algorithms on their own, with no database.

use proptest::prelude::*;
use swarmtune_coordinator::search::Swarm;
use swarmtune_shared::candidate::Candidate;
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
            swarm.tell(&results);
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
    swarm.tell(&[None, Some(f64::NEG_INFINITY), Some(2.0), Some(2.0)]);
    positions(&mut swarm, &spec);
    swarm.tell(&[Some(2.0), Some(f64::NAN), None, Some(3.0)]);
    assert_eq!(swarm.best().unwrap().position, first[2]);
}

const FCAE: &str = "data.name = 'mnist'\nfcae.pool_layers = [1, 2]\nsearch.population = 8";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn particles_keep_their_lengths_and_ranges_and_survive_being_saved(
        seed: u64,
        generations in prop::collection::vec(prop::collection::vec(prop::option::of(0.0..1.0), 8), 1..12),
    ) {
        let spec = spec(FCAE);
        let (mut unbroken, mut restored) = (Swarm::new(Seed(seed)), Swarm::new(Seed(seed)));
        let mut born_with = None;
        for results in generations {
            let moved = positions(&mut unbroken, &spec);
            prop_assert_eq!(&moved, &positions(&mut restored, &spec));
            let mut lengths = Vec::new();
            for position in &moved {
                for (x, axis) in position.numbers().zip(spec.objective().space().axes(position)) {
                    prop_assert!((axis.min..=axis.max).contains(&x));
                }
                let Candidate::Block(block) = spec.objective().decode(position) else { unreachable!() };
                prop_assert!(block.conv.iter().all(|c| (2..=5).contains(&c.kernel) && (20..=100).contains(&c.maps)));
                lengths.push((block.conv.len(), block.pool.len()));
            }
            prop_assert_eq!(born_with.get_or_insert_with(|| lengths.clone()), &lengths);
            restored = serde_json::from_str(&serde_json::to_string(&restored).unwrap()).unwrap();
            unbroken.tell(&results);
            restored.tell(&results);
        }
    }
}
