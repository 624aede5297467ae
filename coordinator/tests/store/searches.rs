//! A search from its spec to its result: advancing, extending and steering.

use serde_json::json;
use swarmtune_coordinator::search::Swarm;
use swarmtune_coordinator::store::Store;
use swarmtune_proto::{Action, Submitted};
use swarmtune_shared::function::Function;
use swarmtune_shared::lease::Event;
use swarmtune_shared::status::{Counts, SearchState, Waiting};
use swarmtune_shared::task::Outcome;

use crate::rig::*;

on_both!(
    a_stored_search_makes_the_moves_of_a_swarm_in_memory,
    plain_sql_reads_each_particles_position_velocity_and_best,
    an_extended_search_equals_one_that_asked_for_it_all,
    a_changed_final_reruns_only_the_final_training,
    more_generations_spare_the_final_trainings_that_have_begun,
    a_first_generation_with_no_fitness_stops_the_search_until_it_is_resumed,
    pausing_holds_new_trials_and_cancelling_revokes_running_ones,
    another_releases_database_or_search_is_refused,
    wide_searches_come_in_pages_and_names_stay_text,
);

const SPHERE: &str =
    "name = 's'\nruns = 2\nfunction.name = 'sphere'\nsearch = { population = 5, generations = 6 }";

async fn a_stored_search_makes_the_moves_of_a_swarm_in_memory(rig: Rig) {
    rig.submit(SPHERE, &[]).await.unwrap();
    rig.finish().await;

    let definition = define(SPHERE, &[]);
    let (spec, status, mut expected) = (definition.spec(), rig.status("s").await, Vec::new());
    for run in 0..2 {
        let mut swarm = Swarm::new(definition.run_seed(run).derive("swarm", 0));
        for _ in 0..6 {
            let points = swarm
                .ask(&spec.objective().space(), &spec.search)
                .iter()
                .map(|p| &p.position.0[0][0]);
            expected.extend(points.map(|x| (json!({"x": x}), Some(Function::Sphere.at(x)))));
            let results: Vec<_> = expected[expected.len() - 5..].iter().map(|e| e.1).collect();
            swarm.tell(&results, &spec.search);
        }
        assert_eq!(
            status.runs[run].best.as_ref().unwrap().fitness,
            Some(swarm.best().unwrap().fitness)
        );
    }
    assert_eq!(rig.results("s").await, expected);
    assert_eq!((status.state, status.evaluations.done), (SearchState::Finished, 60));
}

async fn plain_sql_reads_each_particles_position_velocity_and_best(rig: Rig) {
    rig.submit(SPHERE, &["function.dimensions=1"]).await.unwrap();
    rig.finish().await;
    let rows = rig.sql(
        "SELECT position, velocity, best_position, best_fitness FROM particles
         WHERE search = 's' AND run = 1 AND particle = 3 ORDER BY generation",
    );
    assert_eq!(rows.len(), 6);
    let (mut last, mut best) = (None, f64::MAX);
    for row in rows {
        let numbers: Vec<f64> =
            row.split('|').map(|text| text.trim_matches(['[', ']']).parse().unwrap()).collect();
        let [x, v, best_x, best_fitness] = numbers[..] else { panic!("{row}") };
        assert_eq!(x, last.map_or(x, |last: f64| (last + v).clamp(-5.12, 5.12)));
        (last, best) = (Some(x), if x.abs() < best.abs() { x } else { best });
        assert_eq!((best_x, best_fitness), (best, best * best));
    }
}

async fn an_extended_search_equals_one_that_asked_for_it_all(rig: Rig) {
    rig.submit(SPHERE, &["runs=1", "search.generations=2"]).await.unwrap();
    rig.finish().await;
    assert_eq!(
        rig.submit(SPHERE, &["runs=1", "search.generations=4"]).await,
        Ok(Submitted::Changed)
    );
    // Once more, while a generation is under way.
    assert_eq!(rig.submit(SPHERE, &[]).await, Ok(Submitted::Changed));
    rig.finish().await;
    assert_eq!(rig.submit(SPHERE, &["runs=1"]).await, Ok(Submitted::Unchanged));
    let refusal = rig.submit(SPHERE, &["search.population=6"]).await.unwrap_err().to_string();
    assert!(refusal.contains("`search.population` was 5, and is now 6"), "{refusal}");

    let whole = Rig::sqlite().await;
    whole.submit(SPHERE, &[]).await.unwrap();
    whole.finish().await;
    assert_eq!(rig.results("s").await, whole.results("s").await);
    assert_eq!(rig.status("s").await, whole.status("s").await);
}

async fn a_changed_final_reruns_only_the_final_training(rig: Rig) {
    let only_best = "final.baselines=[]";
    rig.submit(RATES, &[only_best]).await.unwrap();
    rig.finish().await;
    rig.submit(RATES, &[only_best, "final.repeats=3"]).await.unwrap();
    assert_eq!(rig.status("s").await.runs[0].test, None);
    let started = rig.lease().await;
    assert_eq!(started.len(), 2, "repeat 0 is done already");

    // The third repeat is no longer wanted, and the second goes on.
    rig.submit(RATES, &[only_best, "final.repeats=2"]).await.unwrap();
    let attempts: Vec<_> = started.iter().map(|lease| lease.attempt).collect();
    let wanted =
        rig.store.renew(&[heartbeat(&offer("cpu", 1, 1), &attempts)], TERMS).await.unwrap();
    assert_eq!(wanted, [attempts[0]].into());
    rig.report(&started[0], finished(1.0)).await;
    assert!(rig.finish().await.is_empty());
    let status = rig.status("s").await;
    assert_eq!(
        (status.state, status.runs[0].test.as_ref().unwrap().repeats.len()),
        (SearchState::Finished, 2)
    );
}

async fn more_generations_spare_the_final_trainings_that_have_begun(rig: Rig) {
    let fixed = ["dropout.rate=0.25", "final.repeats=2"];
    rig.submit(RATES, &fixed).await.unwrap();
    rig.report(&rig.lease().await[0], finished(1.0)).await;
    rig.advance().await;
    let begun = rig.grant(&offer("cpu", 3, u64::MAX), TERMS).await;
    rig.submit(RATES, &[fixed[0], fixed[1], "search.generations=5"]).await.unwrap();
    assert_eq!(rig.status("s").await.evaluations.done, 30, "they hold no generation up");
    for lease in &begun {
        rig.report(lease, result_of(lease)).await;
    }
    // Three candidates have two repeats each.
    assert_eq!((begun.len(), rig.finish().await.len()), (3, 3));
    assert_eq!(rig.status("s").await.state, SearchState::Finished);
}

async fn a_first_generation_with_no_fitness_stops_the_search_until_it_is_resumed(rig: Rig) {
    rig.submit(SPHERE, &["runs=1"]).await.unwrap();
    for lease in rig.lease().await {
        rig.report(&lease, Event::Finished(Outcome::Invalid("it diverged".into()))).await;
    }
    rig.advance().await;
    let status = rig.status("s").await;
    assert_eq!((status.state, status.evaluations.failed), (SearchState::Failed, 5));
    assert!(status.error.unwrap().ends_with("it diverged"));

    rig.store.steer("s", Action::Resume).await.unwrap();
    // One failure among results is only a bad candidate.
    for (index, lease) in rig.lease().await.iter().enumerate() {
        rig.report(lease, if index == 0 { finished(f64::NAN) } else { result_of(lease) }).await;
    }
    rig.finish().await;
    let status = rig.status("s").await;
    let Counts { done, failed, .. } = status.evaluations;
    assert_eq!((status.state, status.error, done, failed), (SearchState::Finished, None, 30, 1));
}

async fn pausing_holds_new_trials_and_cancelling_revokes_running_ones(rig: Rig) {
    rig.submit(SPHERE, &["function.delay=1s"]).await.unwrap();
    let worker = offer("cpu", 1, 1);
    let lease = rig.grant(&worker, TERMS).await.remove(0);
    let is_wanted = async || {
        !rig.store.renew(&[heartbeat(&worker, &[lease.attempt])], TERMS).await.unwrap().is_empty()
    };

    rig.store.steer("s", Action::Pause).await.unwrap();
    rig.submit(SPHERE, &["function.delay=1s", "runs=3"]).await.unwrap();
    assert_eq!((rig.lease().await.len(), is_wanted().await), (0, true));
    rig.store.steer("s", Action::Cancel).await.unwrap();
    assert_eq!((rig.lease().await.len(), is_wanted().await), (0, false));
    rig.report(&lease, Event::Returned).await;

    rig.store.steer("s", Action::Resume).await.unwrap();
    rig.finish().await;
    assert_eq!(rig.status("s").await.evaluations.done, 90);
    let refusal = rig.store.steer("s", Action::Pause).await.unwrap_err();
    assert_eq!(refusal.to_string(), "`s` is finished, not running");
}

async fn another_releases_database_or_search_is_refused(rig: Rig) {
    rig.submit(SPHERE, &[]).await.unwrap();
    rig.sql("UPDATE searches SET training_version = 999");
    assert!(rig.finish().await.is_empty());
    assert_eq!(rig.status("s").await.waiting, Some(Waiting::Release { training_version: 999 }));
    assert!(
        rig.submit(SPHERE, &[]).await.unwrap_err().to_string().contains("training version 999")
    );

    rig.sql(
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
         SELECT 999, description, success, checksum, 0 FROM _sqlx_migrations WHERE version = 1",
    );
    let refusal = Store::open(&rig.url.parse().unwrap()).await.err().unwrap().to_string();
    assert!(refusal.contains("written by a newer release"), "{refusal}");
}

async fn wide_searches_come_in_pages_and_names_stay_text(rig: Rig) {
    let name = "a'); DROP TABLE runs; -- ? $1 {rows} é";
    let wide = [
        "function.dimensions=400",
        "search.population=150",
        "search.generations=1",
        &format!("name={name}"),
    ];
    rig.submit(SPHERE, &wide).await.unwrap();
    rig.finish().await;
    assert!(rig.store.evaluations(name, None).await.unwrap().len() < 150);
    let places: Vec<_> = rig.evaluations(name).await.iter().map(|e| (e.run, e.particle)).collect();
    assert_eq!(places, (0..300).map(|n| (n / 150, n % 150)).collect::<Vec<_>>());
    assert_eq!(rig.status(name).await.name, name);
}
