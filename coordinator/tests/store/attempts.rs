//! Leases, and what becomes of a trial when its attempts go wrong.

use std::collections::HashSet;
use std::time::Duration;

use swarmtune_coordinator::store::{Fairness, Terms};
use swarmtune_proto::Action;
use swarmtune_shared::ids::AttemptId;
use swarmtune_shared::lease::{Event, Heartbeat, Lease};
use swarmtune_shared::status::{EvaluationState, SearchState, Waiting};
use swarmtune_shared::task::Task;

use crate::rig::*;

on_both!(
    offers_made_at_once_never_get_one_trial_twice,
    an_offer_made_again_gets_the_same_trials,
    a_heartbeat_renews_only_what_it_lists_and_a_farewell_returns_all,
    the_first_result_wins_and_a_superseded_attempt_does_no_harm,
    a_crash_is_blamed_only_on_a_trial_that_was_alone,
    five_lost_leases_fail_a_trial_unless_it_makes_progress,
    a_failed_final_training_stops_the_search_until_it_is_resumed,
    the_longest_trials_go_first_and_only_where_they_fit,
    a_gpu_takes_training_over_from_processors,
);

const FCAE: &str =
    "name = 's'\ndata.name = 'usps'\nfcae = {}\nsearch = { population = 8, generations = 1 }";

fn crashed(alone: bool) -> Event {
    Event::Crashed { cause: "out of memory".into(), alone }
}

fn task(lease: &Lease) -> Task {
    serde_json::from_str(&lease.task).unwrap()
}

async fn offers_made_at_once_never_get_one_trial_twice(rig: Rig) {
    rig.submit(ONE, &["search.population=60", "function.delay=1s"]).await.unwrap();
    let mut asking = tokio::task::JoinSet::new();
    for _ in 0..6 {
        let (store, offer) = (rig.store.clone(), offer("cpu", 10, 1));
        asking.spawn(async move {
            store.lease(&[&offer], TERMS, &mut Fairness::default()).await.unwrap()
        });
    }
    let leases: Vec<_> =
        asking.join_all().await.into_iter().flat_map(|granted| granted.leases).flatten().collect();
    assert_eq!(leases.iter().map(|lease| lease.trial).collect::<HashSet<_>>().len(), 60);
    assert_eq!(leases.len(), 60);
}

async fn an_offer_made_again_gets_the_same_trials(rig: Rig) {
    rig.submit(RATES, &[]).await.unwrap();
    let (old, new) = (offer("cpu", 2, u64::MAX), offer("cpu", 2, u64::MAX));
    let leases = rig.grant(&old, TERMS).await;
    assert_eq!(leases.len(), 2);
    assert_eq!(
        rig.store.replay(&[&old, &new]).await.unwrap(),
        [(old.first_attempt, leases)].into()
    );
}

async fn a_heartbeat_renews_only_what_it_lists_and_a_farewell_returns_all(rig: Rig) {
    rig.submit(ONE, &["search.population=3"]).await.unwrap();
    let worker = offer("cpu", 3, 1);
    let leases = rig.grant(&worker, Terms { lease: Duration::ZERO, only: None }).await;
    let listed = [leases[0].attempt, leases[2].attempt, AttemptId(7)];
    let wanted = rig.store.renew(&[heartbeat(&worker, &listed)], TERMS).await.unwrap();
    assert_eq!(wanted, [listed[0], listed[1]].into());
    assert_eq!(rig.store.expire(None, 0.0).await.unwrap(), 0, "none had run out in 1970");
    assert_eq!(rig.expire(None).await, 1);
    assert_eq!(rig.store.workers().await.unwrap()[0].trials, 2);

    rig.store
        .renew(&[Heartbeat { devices: Vec::new(), ..heartbeat(&worker, &[]) }], TERMS)
        .await
        .unwrap();
    assert_eq!(
        rig.sql("SELECT ending FROM attempts ORDER BY id"),
        ["returned", "lost", "returned"]
    );
    assert_eq!(rig.status("s").await.waiting, Some(Waiting::Workers));
}

async fn the_first_result_wins_and_a_superseded_attempt_does_no_harm(rig: Rig) {
    rig.submit(ONE, &[]).await.unwrap();
    let (late, live) = (rig.lease_and_lose().await, rig.lease().await.remove(0));
    for event in [crashed(true), Event::Returned, Event::Checkpoint(rig.put(b"stale").await)] {
        rig.report(&late, event).await;
    }
    rig.report(&Lease { attempt: AttemptId(7), ..live.clone() }, finished(0.0)).await;
    assert_eq!(rig.sql("SELECT state, crashes, checkpoint FROM trials"), ["running|0|"]);
    assert!(rig.sql("SELECT hash FROM blobs").is_empty());

    for (lease, event) in [
        (&late, finished(1.0)),
        (&live, finished(2.0)),
        (&late, finished(3.0)),
        (&live, crashed(true)),
    ] {
        rig.report(lease, event).await;
    }
    assert_eq!(rig.sql("SELECT state, fitness, attempts FROM trials"), ["done|1|2"]);
    assert_eq!(rig.sql("SELECT ending FROM attempts ORDER BY id"), ["finished", "superseded"]);
}

async fn a_crash_is_blamed_only_on_a_trial_that_was_alone(rig: Rig) {
    rig.submit(ONE, &[]).await.unwrap();
    for (attempt, was_alone) in [false, false, true, true, true].into_iter().enumerate() {
        let lease = rig.lease().await.remove(0);
        assert_eq!(lease.alone, attempt > 0);
        // A report that is sent twice counts once.
        rig.report(&lease, crashed(was_alone)).await;
        rig.report(&lease, crashed(was_alone)).await;
    }
    let evaluation = rig.evaluations("s").await.remove(0);
    assert_eq!(evaluation.state, EvaluationState::Failed);
    assert_eq!(evaluation.error.unwrap(), "it crashed 3 times: out of memory");
}

async fn five_lost_leases_fail_a_trial_unless_it_makes_progress(rig: Rig) {
    rig.submit(ONE, &[]).await.unwrap();
    for _ in 0..4 {
        rig.lease_and_lose().await;
    }
    let lease = rig.lease().await.remove(0);
    rig.report(&lease, Event::Checkpoint(rig.put(b"older").await)).await;
    let checkpoint = rig.put(b"newer").await;
    rig.report(&lease, Event::Checkpoint(checkpoint)).await;
    rig.report(&lease, Event::Returned).await;
    assert_eq!(rig.sql("SELECT hash FROM blobs"), [checkpoint.hash.to_string()]);

    for _ in 0..5 {
        assert_eq!(rig.lease_and_lose().await.checkpoint, Some(checkpoint));
    }
    assert_eq!(
        rig.sql("SELECT state, error FROM trials"),
        ["failed|its worker was lost 5 times with no progress"]
    );
    assert!(rig.sql("SELECT hash FROM chunks").is_empty());
}

async fn a_failed_final_training_stops_the_search_until_it_is_resumed(rig: Rig) {
    rig.submit(RATES, &["final.repeats=0"]).await.unwrap();
    rig.finish().await;
    rig.submit(RATES, &["final.baselines=[]"]).await.unwrap();
    for _ in 0..3 {
        rig.report(&rig.lease().await[0], crashed(true)).await;
    }
    rig.advance().await;
    let status = rig.status("s").await;
    assert_eq!(status.state, SearchState::Failed);
    assert_eq!(status.error.unwrap(), "a final training failed: it crashed 3 times: out of memory");

    rig.submit(RATES, &["final.baselines=[]", "final.repeats=2"]).await.unwrap();
    rig.store.steer("s", Action::Resume).await.unwrap();
    assert_eq!(rig.finish().await.len(), 2);
    assert_eq!(rig.status("s").await.runs[0].test.as_ref().unwrap().accuracy, Some(0.5));
}

async fn the_longest_trials_go_first_and_only_where_they_fit(rig: Rig) {
    rig.submit(FCAE, &[]).await.unwrap();
    let memories: Vec<u64> = rig
        .sql("SELECT memory FROM trials ORDER BY memory")
        .iter()
        .map(|m| m.parse().unwrap())
        .collect();
    let small = offer("cpu", 8, memories[4]);
    let tasks: Vec<Task> = rig.grant(&small, TERMS).await.iter().map(task).collect();
    assert_eq!(tasks.len(), 5);
    assert!(tasks.iter().all(|task| task.memory() <= memories[4]));
    assert!(tasks.is_sorted_by(|a, b| a.cost() > b.cost()));

    rig.store.renew(&[heartbeat(&small, &[])], TERMS).await.unwrap();
    assert_eq!(
        rig.status("s").await.waiting,
        Some(Waiting::Memory { needed: memories[7], largest: memories[4] })
    );
}

async fn a_gpu_takes_training_over_from_processors(rig: Rig) {
    rig.submit(FCAE, &["search.population=3"]).await.unwrap();
    let begun = rig.grant(&offer("cpu", 1, u64::MAX), TERMS).await.remove(0);
    let gpu = || offer("cuda:0", 2, 1 << 40);
    rig.store.renew(&[heartbeat(&gpu(), &[])], TERMS).await.unwrap();
    assert!(rig.lease().await.is_empty(), "a processor leaves the queue to the GPU");

    assert_eq!(rig.grant(&gpu(), TERMS).await.len(), 2);
    let idle = gpu();
    assert!(rig.grant(&idle, TERMS).await.is_empty());
    assert_eq!(rig.grant(&idle, TERMS).await[0].trial, begun.trial);
    assert_eq!(rig.sql("SELECT ending FROM attempts WHERE device = 'cpu'"), ["superseded"]);

    rig.submit(ONE, &["name=function"]).await.unwrap();
    assert_eq!(rig.lease().await.len(), 1, "a processor still takes what is no training");
}
