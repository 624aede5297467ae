//! No candidate is trained twice.

use std::collections::HashSet;
use std::time::Duration;

use swarmtune_coordinator::store::Terms;
use swarmtune_shared::lease::Event;
use swarmtune_shared::status::{Counts, SearchState};

use crate::rig::*;

on_both!(
    evaluations_of_one_candidate_share_a_trial,
    a_search_that_was_done_before_needs_no_worker,
    searches_that_run_together_train_each_candidate_once,
    a_candidates_own_failure_is_copied_and_no_other,
    runs_share_no_trial,
    a_coordinator_of_one_search_expires_the_twins_that_it_waits_for,
);

async fn evaluations_of_one_candidate_share_a_trial(rig: Rig) {
    rig.submit(RATES, &["final.repeats=0"]).await.unwrap();
    let trained = rig.finish().await.len() as u64;
    let mut seen = HashSet::new();
    for evaluation in rig.evaluations("s").await {
        assert_eq!(evaluation.reused, !seen.insert(evaluation.params.to_string()));
    }
    assert_eq!(trained, seen.len() as u64);
    let expected = Counts { total: 18, done: 18, trained, reused: 18 - trained, failed: 0 };
    assert_eq!(rig.status("s").await.evaluations, expected);
}

async fn a_search_that_was_done_before_needs_no_worker(rig: Rig) {
    rig.submit(RATES, &[]).await.unwrap();
    rig.finish().await;
    rig.submit(RATES, &["name=again"]).await.unwrap();
    let again = rig.status("again").await;
    assert_eq!((again.state, again.evaluations.reused), (SearchState::Finished, 18));
    assert_eq!(again.runs, rig.status("s").await.runs);

    rig.submit(RATES, &["name=other", "seed=1"]).await.unwrap();
    assert_eq!(rig.status("other").await.evaluations.done, 0, "another seed is another training");
}

async fn searches_that_run_together_train_each_candidate_once(rig: Rig) {
    rig.submit(RATES, &[]).await.unwrap();
    rig.submit(RATES, &["name=random", "search.algorithm=random"]).await.unwrap();
    let first = rig.lease().await;
    assert!(rig.lease().await.is_empty(), "a trial waits for its running twin");
    for lease in &first {
        rig.report(lease, result_of(lease)).await;
    }
    let trained: Vec<_> =
        first.into_iter().map(|lease| lease.task).chain(rig.finish().await).collect();
    assert_eq!(trained.iter().collect::<HashSet<_>>().len(), trained.len());
    assert_eq!(rig.sql("SELECT state FROM searches"), ["finished", "finished"]);
}

async fn a_candidates_own_failure_is_copied_and_no_other(rig: Rig) {
    let two = ["search.population=2", "function.delay=1s"];
    rig.submit(ONE, &two).await.unwrap();
    rig.report(&rig.grant(&offer("cpu", 1, 1), TERMS).await[0], finished(f64::INFINITY)).await;
    for _ in 0..3 {
        rig.report(
            &rig.lease().await[0],
            Event::Crashed { cause: "a bad node".into(), alone: true },
        )
        .await;
    }
    rig.submit(ONE, &[two[0], two[1], "name=again"]).await.unwrap();
    let states = "SELECT state, error FROM particles WHERE search = 'again' ORDER BY particle";
    assert_eq!(rig.sql(states), ["failed|the fitness is inf", "queued|"]);
}

async fn runs_share_no_trial(rig: Rig) {
    rig.submit(ONE, &["runs=3", "function.x=1"]).await.unwrap();
    assert_eq!(rig.finish().await.len(), 3);
}

async fn a_coordinator_of_one_search_expires_the_twins_that_it_waits_for(rig: Rig) {
    rig.submit(ONE, &["search.population=2"]).await.unwrap();
    rig.grant(&offer("cpu", 2, 1), Terms { lease: Duration::ZERO, only: None }).await;
    rig.submit(ONE, &["name=twin"]).await.unwrap();
    assert_eq!(rig.expire(rig.store.search_id("twin").await.ok()).await, 1);
}
