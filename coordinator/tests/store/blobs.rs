//! Large values: never seen half written, and freed when nothing uses them.

use std::time::Duration;

use swarmtune_coordinator::store::Submission;
use swarmtune_proto::{Action, CHUNK_BYTES};
use swarmtune_shared::images::Blob;
use swarmtune_shared::lease::Event;
use swarmtune_shared::task::Measurement;

use crate::rig::*;

on_both!(
    a_blob_is_read_only_once_it_is_whole,
    a_search_is_stored_only_after_its_images,
    deleting_a_search_frees_what_no_other_uses,
);

async fn a_blob_is_read_only_once_it_is_whole(rig: Rig) {
    let content: Vec<u8> = (0..CHUNK_BYTES + 5).map(|n| (n % 251) as u8).collect();
    let (blob, head) = (Blob::of(&content), content[..CHUNK_BYTES].to_vec());
    rig.store.write_chunk(blob, 0, head.clone()).await.unwrap();
    assert!(rig.store.read_chunk(blob, 0).await.is_err());
    assert!(rig.store.write_chunk(blob, 1, vec![0; 4]).await.is_err());
    assert!(rig.store.write_chunk(Blob { bytes: 1 << 50, ..blob }, 0, head.clone()).await.is_err());
    rig.store.write_chunk(blob, 1, vec![0; 5]).await.unwrap();
    assert!(rig.store.seal(blob).await.is_err());
    assert!(rig.sql("SELECT number FROM chunks").is_empty());

    rig.put(&content).await;
    rig.store.write_chunk(blob, 1, vec![0; 5]).await.unwrap();
    assert_eq!(rig.store.read_chunk(blob, 0).await.unwrap(), head);
    assert_eq!(rig.store.read_chunk(blob, 1).await.unwrap(), content[CHUNK_BYTES..]);
}

async fn a_search_is_stored_only_after_its_images(rig: Rig) {
    rig.put(b"train").await;
    let submission = rig.store.submit(&define(RATES, &[])).await.unwrap();
    assert_eq!(submission, Submission::NeedsBlobs(vec![Blob::of(b"test")]));
    assert!(rig.store.status(None).await.unwrap().is_empty());

    rig.submit(RATES, &[]).await.unwrap();
    rig.put(b"an upload whose worker died").await;
    for (age, left) in [(3600, "3"), (0, "2")] {
        rig.store.sweep_blobs(Duration::from_secs(age)).await.unwrap();
        assert_eq!(rig.sql("SELECT COUNT(*) FROM blobs"), [left]);
    }
}

async fn deleting_a_search_frees_what_no_other_uses(rig: Rig) {
    let with_model =
        |model| Event::Finished(Measurement { model: Some(model), ..Default::default() }.into());
    let one_trial = ["search.population=1", "search.generations=1", "final.repeats=0"];
    rig.submit(RATES, &one_trial).await.unwrap();
    rig.report(&rig.lease().await[0], with_model(Blob::of(b"never sent"))).await;
    rig.report(&rig.lease().await[0], with_model(rig.put(b"model").await)).await;
    rig.submit(RATES, &[&one_trial[..], &["name=copy"]].concat()).await.unwrap();

    rig.store.steer("s", Action::Delete).await.unwrap();
    assert_eq!(rig.sql("SELECT COUNT(*) FROM blobs"), ["3"]);
    assert_eq!(rig.status("copy").await.evaluations.reused, 1);
    rig.store.steer("copy", Action::Delete).await.unwrap();
    for table in ["searches", "runs", "trials", "attempts", "evaluations", "blobs", "chunks"] {
        assert_eq!(rig.sql(&format!("SELECT COUNT(*) FROM {table}")), ["0"], "{table}");
    }
}
