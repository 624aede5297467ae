//! Final trainings: queuing a run's, and reading what came of them.

use std::collections::BTreeMap;

use swarmtune_shared::candidate::Candidate;
use swarmtune_shared::definition::{Definition, Purpose};
use swarmtune_shared::details::{ClassAccuracy, Details};
use swarmtune_shared::status::{FinalTraining, Repeat};

use super::models::{self, Start};
use super::searches::Search;
use super::sql::{Tx, values};
use super::trials::{self, Origin};
use super::{Result, Store, blobs, status};

/// The `repeat` of the auto-encoder's training.
const AUTO_ENCODER: i64 = -1;

/// Queues those of a run's final trainings that can start, and that are not there yet.
pub(super) async fn queue(
    tx: &mut Tx,
    origin: Origin,
    definition: &Definition,
    best: Candidate,
) -> Result<()> {
    let candidates = Vec::from_iter([best].into_iter().chain(definition.baselines()));
    let (mut places, mut wanted) = (Vec::new(), Vec::new());
    let needs = |&(place, purpose): &(usize, Purpose)| {
        definition.prerequisites(&candidates[place], purpose)
    };
    for alike in definition.finals().chunk_by(|a, b| needs(a) == needs(b)) {
        let start = match models::start_of(tx, origin, definition, needs(&alike[0])).await? {
            Start::Ready(model) => Ok(model),
            Start::Invalid(cause) => Err(format!("its pre-training failed: {cause}")),
            Start::Pending | Start::Failed(_) => continue,
        };
        for &(place, purpose) in alike {
            wanted.push(start.clone().and_then(|model| {
                models::wanted(definition, origin.run, &candidates[place], purpose, model)
            }));
            places.push(match purpose {
                Purpose::Final { repeat } => (place, repeat as i64),
                _ => (place, AUTO_ENCODER),
            });
        }
    }
    let assigned = trials::enqueue(tx, origin, &wanted).await?;
    let rows = places.into_iter().zip(assigned).map(|((place, repeat), assigned)| {
        values![origin.search, origin.run, place, repeat, assigned.trial]
    });
    let sql = "INSERT INTO finals VALUES {rows} ON CONFLICT DO NOTHING";
    tx.execute_batch(sql, values![], rows.collect()).await
}

/// How many of a search's final trainings have ended, and its classifiers' by run and candidate.
pub(super) async fn ended(
    tx: &mut Tx,
    search: &Search,
) -> Result<(u64, BTreeMap<(usize, usize), Vec<Repeat>>)> {
    let sql = "SELECT f.run, f.candidate, f.repeat, t.accuracy, t.class_accuracy, t.error
               FROM finals f JOIN trials t ON t.id = f.trial_id
               WHERE f.search_id = ? AND t.state IN ('done', 'invalid', 'failed')
               ORDER BY f.run, f.candidate, f.repeat";
    type Row = (i64, i64, i64, Option<f64>, Option<String>, Option<String>);
    let rows: Vec<Row> = tx.all(sql, values![search.id]).await?;
    let (count, mut ended) = (rows.len() as u64, BTreeMap::<_, Vec<_>>::new());
    let average = search.definition.spec().final_training.average;
    for (run, candidate, repeat, accuracy, classes, error) in rows {
        if repeat != AUTO_ENCODER {
            let classes: ClassAccuracy = serde_json::from_str(classes.as_deref().unwrap_or("{}"))?;
            let result = accuracy.map(|accuracy| (average.of(accuracy, &classes), classes));
            let repeats = ended.entry((run as usize, candidate as usize)).or_default();
            repeats.push(result.ok_or(error.unwrap_or_default()));
        }
    }
    Ok((count, ended))
}

impl Store {
    /// The final trainings of a search that have ended, by run, candidate and repeat.
    pub async fn finals(&self, name: &str) -> Result<Vec<FinalTraining>> {
        let mut tx = self.read().await?;
        let search = status::named(&mut tx, Some(name)).await?.remove(0);
        trainings(&mut tx, &search, None).await
    }
}

/// The final trainings that have ended, of all runs or `only` one.
pub(super) async fn trainings(
    tx: &mut Tx,
    Search { id, definition, .. }: &Search,
    only: Option<usize>,
) -> Result<Vec<FinalTraining>> {
    let sql = "SELECT f.run, f.candidate, f.repeat, r.best_params, t.fitness, t.accuracy, t.error,
                   t.model, b.bytes, t.details
               FROM finals f JOIN trials t ON t.id = f.trial_id
               JOIN runs r ON r.search_id = f.search_id AND r.run = f.run
               LEFT JOIN blobs b ON b.hash = t.model
               WHERE f.search_id = ? AND f.run BETWEEN ? AND ?
               AND t.state IN ('done', 'invalid', 'failed')
               ORDER BY f.run, f.candidate, f.repeat";
    let (first, last) = only.map_or((0, usize::MAX), |run| (run, run));
    type Text = Option<String>;
    type Row = (i64, i64, i64, String, Option<f64>, Option<f64>, Text, Text, Option<i64>, Text);
    let rows: Vec<Row> = tx.all(sql, values![*id, first, last]).await?;
    let (baselines, average) = (definition.baselines(), definition.spec().final_training.average);
    let read =
        |(run, candidate, repeat, best, loss, accuracy, error, hash, bytes, details): Row| {
            let details: Details = serde_json::from_str(details.as_deref().unwrap_or("{}"))?;
            Ok(FinalTraining {
                run: run as usize,
                candidate: candidate as usize,
                repeat: usize::try_from(repeat).ok(),
                params: match candidate as usize {
                    0 => serde_json::from_str(&best)?,
                    place => baselines[place - 1].clone(),
                },
                loss,
                accuracy: accuracy.map(|accuracy| average.of(accuracy, &details.class_accuracy())),
                error,
                model: blobs::named(hash, bytes)?,
                details,
            })
        };
    rows.into_iter().map(read).collect()
}
