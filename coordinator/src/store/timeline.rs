//! What each device did for a search, and when.

use serde::Serialize;

use super::sql::values;
use super::{Result, Store, status};

/// The devices that get a lane.
const MOST_LANES: usize = 64;
/// Past this many attempts, those that began close together are merged.
const MOST_SPANS: usize = 4000;
/// A lane is no wider than about this many pixels.
const MOST_SPANS_IN_A_LANE: usize = 1000;

/// Selects from a search's attempts. The inner query reads an index and no trial. An attempt whose
/// lease has run out has ended, whether or not a coordinator is there to say so.
macro_rules! from_attempts {
    ($select:literal, $rest:literal) => {
        concat!(
            $select,
            " FROM (SELECT a.id, a.worker, a.device, a.started_at, t.run, t.generation,
                  CASE WHEN a.ending <> 'lost' THEN a.ended_at
                       WHEN a.expires_at < {now} THEN a.expires_at ELSE {now} END AS ended_at,
                  CASE WHEN a.ending IS NULL THEN 'running' WHEN a.ending <> 'finished' THEN a.ending
                       WHEN t.state = 'invalid' THEN 'invalid' WHEN t.is_final = 1 THEN 'final'
                       ELSE 'finished' END AS outcome
              FROM trials t JOIN attempts a ON a.trial_id = t.id
              WHERE t.id IN (SELECT id FROM trials WHERE search_id = ?)) attempt ",
            $rest
        )
    };
}

#[derive(Debug, Serialize)]
pub(crate) struct Timeline {
    /// How many there were in all, with a lane or without.
    attempts: i64,
    devices: usize,
    /// Whether a span can stand for several attempts.
    is_merged: bool,
    /// Those of the devices with the most attempts, by name.
    lanes: Vec<Lane>,
}

#[derive(Debug, Serialize)]
struct Lane {
    worker: String,
    device: String,
    /// In order of their starts.
    spans: Vec<Span>,
}

/// Attempts with one outcome. The run and the generation are the lowest among them.
#[derive(Debug, Serialize)]
struct Span {
    outcome: String,
    attempts: i64,
    run: i64,
    generation: i64,
    start: f64,
    end: f64,
}

impl Store {
    /// The timeline of the search called `name`.
    pub(crate) async fn timeline(&self, name: &str) -> Result<Timeline> {
        let mut tx = self.read().await?;
        let search = status::named(&mut tx, Some(name)).await?.remove(0);
        let sql = from_attempts!(
            "SELECT worker, device, COUNT(*), MIN(started_at), MAX(started_at)",
            "GROUP BY worker, device ORDER BY 3 DESC, worker, device"
        );
        let mut used: Vec<(String, String, i64, f64, f64)> =
            tx.all(sql, values![search.id]).await?;
        let (devices, attempts) = (used.len(), used.iter().map(|device| device.2).sum());
        used.truncate(MOST_LANES);
        used.sort_by(|a, b| (&a.0, &a.1).cmp(&(&b.0, &b.1)));

        let is_merged = used.iter().map(|device| device.2 as usize).sum::<usize>() > MOST_SPANS;
        let first = used.iter().map(|device| device.3).fold(f64::INFINITY, f64::min);
        let last = used.iter().map(|device| device.4).fold(first, f64::max);
        let periods = (MOST_SPANS / used.len().max(1)).min(MOST_SPANS_IN_A_LANE);
        let period = ((last - first) / periods as f64).max(1e-3);
        let sql = from_attempts!(
            "SELECT worker, device, outcome, COUNT(*), MIN(run), MIN(generation), MIN(started_at),
                 MAX(ended_at)",
            "WHERE (worker, device) IN (VALUES {rows})
             GROUP BY worker, device, outcome,
                 CASE WHEN ? = 1 THEN CAST((started_at - ?) / ? AS BIGINT) ELSE id END
             ORDER BY 7"
        );
        let names = used.iter().map(|device| values![device.0.as_str(), device.1.as_str()]);
        type Row = (String, String, String, i64, i64, i64, f64, f64);
        let rows: Vec<Row> =
            tx.batch(sql, values![search.id, is_merged, first, period], names.collect()).await?;

        let lanes =
            used.into_iter().map(|(worker, device, ..)| Lane { worker, device, spans: vec![] });
        let mut lanes = Vec::from_iter(lanes);
        for (worker, device, outcome, attempts, run, generation, start, end) in rows {
            let lane = lanes.iter_mut().find(|lane| lane.worker == worker && lane.device == device);
            // A trial's generation counts on from block to block.
            let generation = generation % search.definition.spec().search.generations as i64;
            let span = Span { outcome, attempts, run, generation, start, end };
            lane.expect("only these were asked for").spans.push(span);
        }
        Ok(Timeline { attempts, devices, is_merged, lanes })
    }
}
