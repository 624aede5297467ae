//! Sorts and filters a search's evaluations, for the table of trials.

use serde::{Deserialize, Serialize};
use swarmtune_shared::status::{Evaluation, EvaluationState};

use super::evaluations::{self, EvaluationRow, select_evaluations};
use super::searches::Search;
use super::sql::{Tx, Value, values};
use super::{Result, Store, status};

/// The rows of a page in the dashboard.
const PAGE_ROWS: usize = 20;

/// Which evaluations are wanted. Ties go by run, block, generation and particle.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Browsing {
    order: Order,
    reverse: bool,
    offset: usize,
    state: Option<EvaluationState>,
    run: Option<usize>,
    /// What the params, the worker or the error must hold, in any case.
    text: String,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Order {
    /// The best first, block by block from the latest.
    #[default]
    Fitness,
    Place,
    Generation,
    State,
    Worker,
    Attempts,
    Seconds,
}

/// One page of the evaluations that match.
#[derive(Debug, Serialize)]
pub(crate) struct Page {
    matches: i64,
    rows: Vec<Evaluation>,
}

/// Takes [`Browsing::filter`]. Unlike `LIKE`, `replace` gives no character a meaning.
macro_rules! matching {
    () => {
        "WHERE search_id = ? AND run BETWEEN ? AND ? AND ? IN ('', state) AND (? = '' OR
             replace(lower(params || ' ' || COALESCE(worker, '') || ' ' || COALESCE(error, '')), lower(?), '')
             <> lower(params || ' ' || COALESCE(worker, '') || ' ' || COALESCE(error, '')))"
    };
}

impl Browsing {
    fn filter(&self, search: &Search) -> Vec<Value> {
        let state = self.state.map(|state| state.to_string()).unwrap_or_default();
        let (first, last) = self.run.map_or((0, usize::MAX), |run| (run, run));
        // PostgreSQL takes no NUL, so no stored text has one.
        let text = self.text.replace('\0', "");
        values![search.id, first, last, state, text.as_str(), text.as_str()]
    }

    fn sql(&self) -> &'static str {
        macro_rules! by {
            ($forward:literal, $reverse:literal) => {
                if self.reverse { by!($reverse) } else { by!($forward) }
            };
            ($order:literal) => {
                select_evaluations!(
                    matching!(),
                    " ORDER BY ",
                    $order,
                    " NULLS LAST, run, block, generation, particle LIMIT ? OFFSET ?"
                )
            };
        }
        match self.order {
            Order::Fitness => by!("block DESC, fitness", "block DESC, fitness DESC"),
            Order::Place => by!("run", "run DESC, block DESC, generation DESC, particle DESC"),
            Order::Generation => by!("generation", "generation DESC"),
            Order::State => by!("state", "state DESC"),
            Order::Worker => by!("worker", "worker DESC"),
            Order::Attempts => by!("attempts", "attempts DESC"),
            Order::Seconds => by!("seconds", "seconds DESC"),
        }
    }

    /// At most `limit` evaluations, with their fitness in the user's sign.
    async fn rows(&self, tx: &mut Tx, search: &Search, limit: usize) -> Result<Vec<Evaluation>> {
        let arguments = [self.filter(search), values![limit, self.offset]].concat();
        let rows: Vec<EvaluationRow> = tx.all(self.sql(), arguments).await?;
        evaluations::read(tx, search.definition.spec(), rows).await
    }
}

impl Store {
    /// A page of the evaluations of the search called `name`.
    pub(crate) async fn browse(&self, name: &str, browsing: &Browsing) -> Result<Page> {
        let mut tx = self.read().await?;
        let search = status::named(&mut tx, Some(name)).await?.remove(0);
        let sql = concat!("SELECT COUNT(*) FROM particles ", matching!());
        let (matches,) = tx.one(sql, browsing.filter(&search)).await?;
        Ok(Page { matches, rows: browsing.rows(&mut tx, &search, PAGE_ROWS).await? })
    }

    /// The evaluations that a report holds, in their order: all, or else the best and the first
    /// that failed, as many of each as `trials` reads at once.
    pub(super) async fn notable(&self, name: &str) -> Result<Vec<Evaluation>> {
        let mut tx = self.read().await?;
        let search = status::named(&mut tx, Some(name)).await?.remove(0);
        let most = evaluations::page_rows(search.definition.spec());
        let failed = Browsing { state: Some(EvaluationState::Failed), ..Browsing::default() };
        let mut rows = Browsing::default().rows(&mut tx, &search, most).await?;
        rows.extend(failed.rows(&mut tx, &search, most).await?);
        let place = |e: &Evaluation| (e.run, e.block, e.generation, e.particle);
        rows.sort_by_key(place);
        rows.dedup_by_key(|e| place(e));
        Ok(rows)
    }
}
