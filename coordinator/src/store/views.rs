//! Gathers what the dashboard and the report draw.
//!
//! Invariant: the database goes over a search's evaluations once, and sends a row for each
//! generation and a bounded sample.

use serde::Serialize;
use swarmtune_shared::ids::SearchId;
use swarmtune_shared::spec::{Goal, Spec};
use swarmtune_shared::status::Evaluation;

use super::sql::{Tx, values};
use super::timeline::Timeline;
use super::{Result, Store, finals, status};
use crate::report::Sample;
use crate::report::history;
use crate::report::views::{About, BlockViews, Diagram, Leader, Sampled, Summary, Views};

/// The most evaluations in the plots of a search, and the most numbers in all their candidates.
const SAMPLE_ROWS: usize = 4000;
const SAMPLE_NUMBERS: usize = 100_000;

impl Store {
    /// The views of the search called `name`, all at one moment.
    pub(crate) async fn views(&self, name: &str) -> Result<Views> {
        let mut tx = self.read().await?;
        let search = status::named(&mut tx, Some(name)).await?.remove(0);
        let (id, definition) = (search.id, search.definition.clone());
        let (spec, goal) = (definition.spec(), definition.spec().goal());

        let tallies = tally(&mut tx, id, spec.runs).await?;
        let leader = tallies.iter().rev().find_map(|tally| tally.leader(spec));
        let featured = leader.map_or(0, |leader| leader.run);
        let numbers = spec.objective().bulk().max(1) * tallies.len().max(1);
        let mut blocks = Vec::new();
        for (block, Tally { evaluations, lowest }) in tallies.iter().enumerate() {
            let generations = lowest.iter().map(Vec::len).max().unwrap_or(0);
            let budget = SAMPLE_ROWS.min(SAMPLE_NUMBERS / numbers) / tallies.len();
            let chosen =
                Sample::new([spec.runs, generations, spec.search.population], featured, budget);
            let sample = sampled(&mut tx, id, block, &chosen, goal).await?;
            blocks.push(BlockViews {
                evaluations: *evaluations,
                history: history(lowest, goal),
                sample,
            });
        }

        let finals = finals::trainings(&mut tx, &search, Some(featured)).await?;
        let status = status::status(&mut tx, search).await?;
        let best = status.runs[featured].best.iter();
        let networks = best.flat_map(|best| Diagram::all_of(&definition, featured, &best.params));
        Ok(Views {
            networks: networks.collect(),
            summary: Summary::of(&status),
            about: About::of(&definition),
            runs: status.runs,
            leader,
            blocks,
            finals,
        })
    }

    /// All that a report holds of the search called `name`.
    pub(crate) async fn chapter(&self, name: &str) -> Result<Chapter> {
        let (views, timeline) = (self.views(name).await?, self.timeline(name).await?);
        Ok(Chapter { views, timeline, trials: self.notable(name).await? })
    }
}

#[derive(Serialize)]
pub(crate) struct Chapter {
    views: Views,
    timeline: Timeline,
    trials: Vec<Evaluation>,
}

/// One block's evaluations, in sum.
struct Tally {
    evaluations: u64,
    /// The lowest fitness of each generation of each run.
    lowest: Vec<Vec<Option<f64>>>,
}

impl Tally {
    /// Of equals, the first. Where runs cannot be compared, the best of the first that has any.
    fn leader(&self, spec: &Spec) -> Option<Leader> {
        let mut bests = self.lowest.iter().enumerate().filter_map(|(run, generations)| {
            let generations = generations.iter().enumerate();
            let results = generations.filter_map(|(index, &fitness)| Some((run, index, fitness?)));
            results.min_by(|a, b| a.2.total_cmp(&b.2))
        });
        let (run, generation, fitness) = match spec.has_common_scale() {
            true => bests.min_by(|a, b| a.2.total_cmp(&b.2)),
            false => bests.next(),
        }?;
        Some(Leader { run, generation, fitness: spec.goal().turn(fitness) })
    }
}

/// A tally for each block that has been begun.
async fn tally(tx: &mut Tx, search: SearchId, runs: usize) -> Result<Vec<Tally>> {
    let sql = "SELECT run, block, COUNT(*), MIN(fitness) FROM particles WHERE search_id = ?
               GROUP BY run, block, generation ORDER BY run, block, generation";
    let rows: Vec<(i64, i64, i64, Option<f64>)> = tx.all(sql, values![search]).await?;
    let mut tallies = Vec::new();
    for (run, block, count, lowest) in rows {
        if block as usize == tallies.len() {
            tallies.push(Tally { evaluations: 0, lowest: vec![Vec::new(); runs] });
        }
        let tally = &mut tallies[block as usize];
        tally.evaluations += count as u64;
        tally.lowest[run as usize].push(lowest);
    }
    Ok(tallies)
}

async fn sampled(
    tx: &mut Tx,
    search: SearchId,
    block: usize,
    Sample { runs, generations, particles }: &Sample,
    goal: Goal,
) -> Result<Vec<Sampled>> {
    let places = runs.iter().flat_map(|&run| generations.iter().map(move |&g| values![run, g]));
    // A cross join makes SQLite start from the list.
    let sql = "WITH place (run, generation) AS (VALUES {rows})
               SELECT e.run, e.generation, e.particle, e.params, t.fitness, t.state
               FROM place CROSS JOIN evaluations e CROSS JOIN trials t
               WHERE e.search_id = ? AND e.run = place.run AND e.block = ?
               AND e.generation = place.generation AND e.particle < ? AND t.id = e.trial_id
               ORDER BY e.run, e.generation, e.particle";
    type Row = (i64, i64, i64, String, Option<f64>, String);
    let rows = tx.batch(sql, values![search, block, *particles], places.collect()).await?;
    let read = |(run, generation, particle, params, fitness, state): Row| {
        let (params, fitness) = (serde_json::from_str(&params)?, fitness.map(|f| goal.turn(f)));
        let has_failed = matches!(state.as_str(), "invalid" | "failed");
        Ok(Sampled { run, generation, particle, params, fitness, has_failed })
    };
    rows.into_iter().map(read).collect()
}
