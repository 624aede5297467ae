//! Trainings that wait for another's model: stacked blocks and pre-training.

use swarmtune_coordinator::direct_client;
use swarmtune_proto::Action;
use swarmtune_shared::lease::{Event, Lease};
use swarmtune_shared::status::SearchState;
use swarmtune_shared::task::{Measurement, Outcome, Task, Training};

use crate::rig::*;

on_both!(
    an_encoder_that_fails_stops_the_search_and_resume_tries_it_alone_again,
    the_run_that_is_shown_is_the_fittest_only_where_runs_can_be_compared,
    classifiers_wait_for_their_pre_training_and_share_it,
    a_pre_training_that_diverges_leaves_its_classifiers_a_cause,
);

const STACK: &str = "name = 's'\ndata.name = 'usps'\nfcae.blocks = 2\nfinal.repeats = 0
                     search = { population = 2, generations = 1 }";
const PRETRAINED: &str = "name = 's'\ndata.name = 'usps'\nfinal = { pretrain = true, repeats = 2 }
    fcae.architecture = [{ conv = [{ kernel = 3, maps = 4, l2 = 0 }], pool = [{ size = 2 }] }]";

fn training(lease: &Lease) -> Training {
    serde_json::from_str::<Task>(&lease.task).unwrap().training().unwrap().clone()
}

fn diverged() -> Event {
    Event::Finished(Outcome::Invalid("it diverged".into()))
}

async fn next<const N: usize>(rig: &Rig) -> [Lease; N] {
    rig.advance().await;
    rig.lease().await.try_into().unwrap()
}

/// Ends a training that keeps its model, and checks that the next `N` start from that.
async fn finish_with_model<const N: usize>(rig: &Rig, lease: &Lease) -> [Lease; N] {
    let model = Some(rig.put(b"weights").await);
    rig.report(lease, Event::Finished(Measurement { model, ..Measurement::default() }.into()))
        .await;
    let leases = next(rig).await;
    assert!(
        training(lease).keep_model && leases.iter().all(|lease| training(lease).start == model)
    );
    leases
}

async fn an_encoder_that_fails_stops_the_search_and_resume_tries_it_alone_again(rig: Rig) {
    rig.submit(STACK, &[]).await.unwrap();
    let [good, bad] = next(&rig).await;
    rig.report(&good, finished(1.0)).await;
    rig.report(&bad, diverged()).await;
    let [encoder] = next(&rig).await;
    assert_eq!(training(&encoder).plan, training(&good).plan);
    rig.report(&encoder, diverged()).await;
    rig.advance().await;
    let error = rig.status("s").await.error.unwrap();
    assert_eq!(error, "the encoder under block 1 of run 0 failed: it diverged");

    rig.store.steer("s", Action::Resume).await.unwrap();
    let [again] = next(&rig).await;
    assert_eq!(again.task, encoder.task);
    // The second block's fitness is on a scale of its own, so a higher one is still its best.
    for (lease, fitness) in finish_with_model::<2>(&rig, &again).await.iter().zip([7.0, 5.0]) {
        rig.report(lease, finished(fitness)).await;
    }
    rig.advance().await;
    let status = rig.status("s").await;
    assert_eq!(
        (status.state, status.evaluations.done, status.evaluations.failed),
        (SearchState::Finished, 4, 1)
    );
    assert_eq!(status.runs[0].best.as_ref().unwrap().fitness, Some(5.0));
}

async fn the_run_that_is_shown_is_the_fittest_only_where_runs_can_be_compared(rig: Rig) {
    for (fitness, run, best) in [("reconstruction", 0, 7.0), ("validation", 1, 5.0)] {
        let (name, fitness_key) = (format!("name={fitness}"), format!("fcae.fitness={fitness}"));
        let keys = [&name, &fitness_key, "runs=2", "search.population=1", "data.validation=100"];
        rig.submit(STACK, &keys).await.unwrap();
        rig.finish().await;
        rig.sql("UPDATE trials SET fitness = 7 - 2 * run");
        let chapter = direct_client(&rig.store).chapter(fitness).await.unwrap();
        let expected = serde_json::json!({"run": run, "generation": 0, "fitness": best});
        assert_eq!(chapter["views"]["leader"], expected, "{fitness}");
    }
}

async fn classifiers_wait_for_their_pre_training_and_share_it(rig: Rig) {
    rig.submit(PRETRAINED, &[]).await.unwrap();
    let [auto_encoder] = next(&rig).await;
    finish_with_model::<2>(&rig, &auto_encoder).await;
    // Fewer labels need other classifiers, from the same auto-encoder.
    rig.submit(PRETRAINED, &["final.labels=100"]).await.unwrap();
    assert_eq!(rig.finish().await.len(), 2);
    let status = rig.status("s").await;
    assert_eq!(
        (status.state, status.evaluations.total, status.final_trainings.done),
        (SearchState::Finished, 0, 3)
    );
    let repeats =
        Vec::from_iter(rig.store.finals("s").await.unwrap().iter().map(|last| last.repeat));
    assert_eq!(repeats, [None, Some(0), Some(1)]);
}

async fn a_pre_training_that_diverges_leaves_its_classifiers_a_cause(rig: Rig) {
    rig.submit(PRETRAINED, &[]).await.unwrap();
    let [auto_encoder] = next(&rig).await;
    rig.report(&auto_encoder, diverged()).await;
    assert_eq!(rig.finish().await, [""; 0]);
    let status = rig.status("s").await;
    let test = status.runs[0].test.as_ref().unwrap();
    assert_eq!(
        (status.state, test.error.as_deref()),
        (SearchState::Finished, Some("its pre-training failed: it diverged"))
    );
}
