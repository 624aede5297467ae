//! Reads a search's evaluations, a page at a time.

use swarmtune_shared::spec::Spec;
use swarmtune_shared::status::Evaluation;

use super::sql::{Tx, values, word};
use super::{Result, Store, programs, status};

/// The most evaluations in a page, and the most numbers in all their candidates.
const PAGE_ROWS: usize = 5000;
const PAGE_NUMBERS: usize = 50_000;
/// The most evaluations in a page where each may bring a program's metrics.
const PAGE_ROWS_OF_A_PROGRAM: usize = 1000;

type Text = Option<String>;
pub(super) type EvaluationRow =
    (i64, i64, i64, i64, String, String, Option<f64>, i64, i64, Text, Option<f64>, Text, i64);

/// Selects [`EvaluationRow`]s from `particles`.
macro_rules! select_evaluations {
    ($($rest:expr),*) => {
        concat!(
            "SELECT run, block, generation, particle, params, state, fitness, reused, attempts,
                 worker, seconds, error, trial_id FROM particles ",
            $($rest),*
        )
    };
}
pub(super) use select_evaluations;

/// The evaluations of `rows`, with their fitness in the user's sign.
pub(super) async fn read(
    tx: &mut Tx,
    spec: &Spec,
    rows: Vec<EvaluationRow>,
) -> Result<Vec<Evaluation>> {
    let trials = Vec::from_iter(rows.iter().map(|&(.., trial)| trial));
    let mut page = rows.into_iter().map(|row| read_row(spec, row)).collect::<Result<Vec<_>>>()?;
    if spec.program.is_some() {
        programs::complete_evaluations(tx, &mut page, trials).await?;
    }
    Ok(page)
}

fn read_row(spec: &Spec, row: EvaluationRow) -> Result<Evaluation> {
    let (run, block, generation, particle, params, state, fitness, ..) = row;
    let (.., reused, attempts, worker, seconds, error, _) = row;
    Ok(Evaluation {
        run: run as usize,
        block: block as usize,
        generation: generation as usize,
        particle: particle as usize,
        params: serde_json::from_str(&params)?,
        state: word(state)?,
        fitness: fitness.map(|stored| spec.goal().turn(stored)),
        metrics: serde_json::Map::new(),
        reused: reused == 1,
        attempts: attempts as u64,
        worker,
        seconds,
        folder: None,
        error,
    })
}

/// How many of a search's evaluations are read at once.
pub(super) fn page_rows(spec: &Spec) -> usize {
    let numbers = spec.objective().bulk() * spec.swarms();
    let most = if spec.program.is_some() { PAGE_ROWS_OF_A_PROGRAM } else { PAGE_ROWS };
    (PAGE_NUMBERS / numbers.max(1)).clamp(1, most)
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
        read(&mut tx, search.definition.spec(), rows).await
    }
}
