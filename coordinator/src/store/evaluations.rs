//! Reads a search's evaluations, a page at a time.

use swarmtune_shared::spec::Spec;
use swarmtune_shared::status::Evaluation;

use super::sql::{values, word};
use super::{Result, Store, status};

/// The most evaluations in a page, and the most numbers in all their candidates.
const PAGE_ROWS: usize = 5000;
const PAGE_NUMBERS: usize = 50_000;

type Text = Option<String>;
pub(super) type EvaluationRow =
    (i64, i64, i64, i64, String, String, Option<f64>, i64, i64, Text, Option<f64>, Text);

/// Selects [`EvaluationRow`]s from `particles`.
macro_rules! select_evaluations {
    ($($rest:expr),*) => {
        concat!(
            "SELECT run, block, generation, particle, params, state, fitness, reused, attempts,
                 worker, seconds, error FROM particles ",
            $($rest),*
        )
    };
}
pub(super) use select_evaluations;

pub(super) fn read(row: EvaluationRow) -> Result<Evaluation> {
    let (run, block, generation, particle, params, state, fitness, ..) = row;
    let (.., reused, attempts, worker, seconds, error) = row;
    Ok(Evaluation {
        run: run as usize,
        block: block as usize,
        generation: generation as usize,
        particle: particle as usize,
        params: serde_json::from_str(&params)?,
        state: word(state)?,
        fitness,
        reused: reused == 1,
        attempts: attempts as u64,
        worker,
        seconds,
        error,
    })
}

/// How many of a search's evaluations are read at once.
pub(super) fn page_rows(spec: &Spec) -> usize {
    let numbers = spec.objective().space().most_numbers() * spec.swarms();
    (PAGE_NUMBERS / numbers.max(1)).clamp(1, PAGE_ROWS)
}

impl Store {
    /// A page of a search's evaluations, ordered by run, block, generation and particle. `after`
    /// gives those four of the last one seen.
    pub async fn evaluations(
        &self,
        name: &str,
        after: Option<[u64; 4]>,
    ) -> Result<Vec<Evaluation>> {
        let mut tx = self.read().await?;
        let search = status::named(&mut tx, Some(name)).await?.remove(0);
        let [run, block, generation, particle] =
            after.map_or([-1; 4], |last| last.map(|n| n as i64));
        let sql = select_evaluations!(
            "WHERE search_id = ? AND (run, block, generation, particle) > (?, ?, ?, ?)
             ORDER BY run, block, generation, particle LIMIT ?"
        );
        let page = page_rows(search.definition.spec());
        let rows = tx.all(sql, values![search.id, run, block, generation, particle, page]).await?;
        rows.into_iter().map(read).collect()
    }
}
