//! What is going on, and what came out.
//!
//! Invariant: no answer costs more for a search's history. A status reads each run's totals and
//! its one open generation.

use swarmtune_shared::candidate::Candidate;
use swarmtune_shared::definition::Definition;
use swarmtune_shared::status::{
    Baseline, Best, Counts, Progress, RunStatus, SearchState, SearchStatus, TestResult, Waiting,
};
use swarmtune_shared::task::TRAINING_VERSION;

use super::searches::{self, Search, select_searches};
use super::sql::{Tx, values, word};
use super::{Result, Store, devices, finals, programs};

/// How much work the whole database holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    /// All searches.
    pub searches: i64,
    /// Those that this release is working on.
    pub running_searches: i64,
    /// Their trials that wait for a slot.
    pub queued_trials: i64,
    /// Trials that are leased.
    pub running_trials: i64,
}

impl Store {
    /// The status of the search called `name`, or else of every search, all at one moment.
    pub async fn status(&self, name: Option<&str>) -> Result<Vec<SearchStatus>> {
        let mut tx = self.read().await?;
        let mut found = Vec::new();
        for search in named(&mut tx, name).await? {
            found.push(status(&mut tx, search).await?);
        }
        Ok(found)
    }

    /// The definition of the search called `name`, or else of every search.
    pub async fn definitions(&self, name: Option<&str>) -> Result<Vec<Definition>> {
        let searches = named(&mut self.read().await?, name).await?;
        Ok(searches.into_iter().map(|search| search.definition).collect())
    }

    /// How much work the database holds.
    pub async fn load(&self) -> Result<Load> {
        let sql = "SELECT (SELECT COUNT(*) FROM searches),
                 (SELECT COUNT(*) FROM searches WHERE state = 'running' AND training_version = ?),
                 queued, running
             FROM queue_depth";
        let (searches, running_searches, queued_trials, running_trials) =
            self.read().await?.one(sql, values![i64::from(TRAINING_VERSION)]).await?;
        Ok(Load { searches, running_searches, queued_trials, running_trials })
    }
}

pub(super) async fn named(tx: &mut Tx, name: Option<&str>) -> Result<Vec<Search>> {
    let only = match name {
        Some(name) => Some(searches::id_of(tx, name).await?),
        None => None,
    };
    let rows =
        tx.all(select_searches!("WHERE id = COALESCE(?, id) ORDER BY id"), values![only]).await?;
    rows.into_iter().map(Search::new).collect()
}

pub(super) async fn status(tx: &mut Tx, search: Search) -> Result<SearchStatus> {
    let spec = search.definition.spec();
    let mut evaluations = Counts { total: spec.evaluations(), ..Counts::default() };
    let (bests, copied) = progress(tx, &search, &mut evaluations).await?;
    let (done, mut ended) = finals::ended(tx, &search).await?;

    let (repeats, is_finished) =
        (search.definition.repeats(), search.state == SearchState::Finished);
    let baselines = if repeats > 0 { search.definition.baselines() } else { Vec::new() };
    let total =
        if is_finished { done } else { (spec.runs * search.definition.finals().len()) as u64 };
    let final_trainings = Progress { total, done };
    let classes = search.definition.images().map_or(&[][..], |images| &images.classes);
    let mut test = |run: usize, candidate: usize| {
        let results = ended.remove(&(run, candidate)).filter(|results| results.len() == repeats);
        results.map(|results| TestResult::of(&results, classes))
    };
    let runs = bests.into_iter().enumerate().map(|(run, best)| RunStatus {
        run,
        best,
        test: test(run, 0),
        baselines: (baselines.iter().cloned().zip(1..))
            .map(|(params, place)| Baseline { params, test: test(run, place) })
            .collect(),
    });
    let runs = runs.collect();
    let (waiting, goal) = (waiting(tx, &search).await?, spec.goal());
    let Search { name, state, error, .. } = search;
    Ok(SearchStatus {
        name,
        state,
        goal,
        error,
        waiting,
        evaluations,
        copied,
        final_trainings,
        runs,
    })
}

/// Adds a search's evaluations to `counts`. Returns each run's best, and how many were copied.
async fn progress(
    tx: &mut Tx,
    search: &Search,
    counts: &mut Counts,
) -> Result<(Vec<Option<Best>>, u64)> {
    let sql = "SELECT asked, told, trained, reused, failed, copied, best_params, best_fitness
               FROM runs WHERE search_id = ? ORDER BY run";
    type Row = (i64, i64, i64, i64, i64, i64, Option<String>, Option<f64>);
    let runs: Vec<Row> = tx.all(sql, values![search.id]).await?;
    let generations = search.definition.spec().search.generations as i64;
    let (mut bests, mut all_copied) = (Vec::new(), 0);
    for (run, (asked, told, trained, reused, failed, copied, params, fitness)) in
        runs.into_iter().enumerate()
    {
        let [trained, reused, failed] = [trained, reused, failed].map(|count| count as u64);
        *counts += Counts { total: 0, done: trained + reused + failed, trained, reused, failed };
        all_copied += copied as u64;
        let mut best = params.map(|params| (params, fitness));
        if asked > told {
            let (block, generation) = (told / generations, told % generations);
            let sql = "SELECT state, reused, COUNT(*), MIN(fitness) FROM particles
                       WHERE search_id = ? AND run = ? AND block = ? AND generation = ?
                       GROUP BY state, reused";
            let groups: Vec<(String, i64, i64, Option<f64>)> =
                tx.all(sql, values![search.id, run, block, generation]).await?;
            let lowest = groups.iter().filter_map(|group| group.3).min_by(f64::total_cmp);
            for (state, reused, count, _) in groups {
                counts.add(word(state)?, reused == 1, count as u64);
            }
            if let Some(lowest) =
                lowest.filter(|&lowest| fitness.is_none_or(|so_far| lowest < so_far))
            {
                let sql = "SELECT params, fitness FROM particles
                           WHERE search_id = ? AND run = ? AND block = ? AND generation = ? AND fitness = ?
                           ORDER BY particle LIMIT 1";
                best = tx.first(sql, values![search.id, run, block, generation, lowest]).await?;
            }
        }
        bests.push(match best {
            Some((params, fitness)) => Some(read_best(tx, search, run, &params, fitness).await?),
            None => None,
        });
    }
    Ok((bests, all_copied))
}

async fn read_best(
    tx: &mut Tx,
    search: &Search,
    run: usize,
    params: &str,
    stored: Option<f64>,
) -> Result<Best> {
    let spec = search.definition.spec();
    let fitness = stored.map(|stored| spec.goal().turn(stored));
    if spec.program.is_none() {
        return Ok(Best::new(serde_json::from_str(params)?, fitness));
    }
    let mut best = Best::new(Candidate::Params(serde_json::from_str(params)?), fitness);
    programs::complete_best(tx, search, run, &mut best).await?;
    Ok(best)
}

async fn waiting(tx: &mut Tx, search: &Search) -> Result<Option<Waiting>> {
    if search.state != SearchState::Running {
        return Ok(None);
    } else if let Some(release) = search.of_another_release() {
        return Ok(Some(release));
    } else if let Some(program) = &search.definition.spec().program {
        let command = program.command.clone();
        let takers = programs::takers(tx, search.id, &command).await?;
        return Ok(takers.is_empty().then_some(Waiting::Program { command }));
    }
    let Some(largest) = devices::largest(tx, search.id).await?.of_all else {
        return Ok(Some(Waiting::Workers));
    };
    let sql = "SELECT MAX(memory) FROM trials WHERE search_id = ? AND state = 'queued'";
    let (needed,): (Option<i64>,) = tx.one(sql, values![search.id]).await?;
    let needed = needed.unwrap_or(0) as u64;
    Ok((needed > largest).then_some(Waiting::Memory { needed, largest }))
}
