//! Moves a run on: tells its swarm a finished generation, then queues the next one, or the final
//! training.
//!
//! Invariant: advancing is one transaction under the search's lock, and looks only at what is
//! stored. So it can be repeated by any coordinator at any time, and an extended search equals one
//! that asked for its budget from the start.

use swarmtune_shared::candidate::Candidate;
use swarmtune_shared::definition::Purpose;
use swarmtune_shared::ids::SearchId;
use swarmtune_shared::status::{Counts, EvaluationState, SearchState};
use swarmtune_shared::task::TRAINING_VERSION;

use super::searches::{Search, select_searches};
use super::sql::{Tx, json, values, word};
use super::trials::{self, Origin};
use super::{Result, Store};
use crate::search::Swarm;

impl Store {
    /// The runs that may be ready to advance, of all running searches or `only` one.
    pub async fn due_runs(&self, only: Option<SearchId>) -> Result<Vec<(SearchId, usize)>> {
        let sql = "SELECT r.search_id, r.run FROM searches s JOIN runs r ON r.search_id = s.id
             WHERE s.state = 'running' AND s.training_version = ? AND s.id = COALESCE(?, s.id)
             AND (r.phase = 'due' OR r.phase = 'waiting' AND (
                 SELECT t.run FROM trials t WHERE t.search_id = r.search_id AND t.run = r.run
                 AND t.state IN ('queued', 'running') AND (t.is_final = 0 OR r.asked = r.told)
                 ORDER BY t.search_id, t.run LIMIT 1) IS NULL)
             ORDER BY r.search_id, r.run";
        let due: Vec<(i64, i64)> =
            self.read().await?.all(sql, values![i64::from(TRAINING_VERSION), only]).await?;
        Ok(due.into_iter().map(|(search, run)| (SearchId(search), run as usize)).collect())
    }

    /// Takes a run one step on, if it is ready, and says whether it was.
    pub async fn advance(&self, search: SearchId, run: usize) -> Result<bool> {
        let mut tx = self.write().await?;
        let sql = select_searches!("WHERE id = ? AND state = 'running' {lock s}");
        let Some(search) = tx.first(sql, values![search]).await? else { return Ok(false) };
        let search = Search::new(search)?;
        let Some(mut run) = Run::load(&mut tx, &search, run).await? else { return Ok(false) };
        let moved = run.advance(&mut tx).await?;
        tx.commit().await?;
        Ok(moved)
    }
}

struct Run<'a> {
    search: &'a Search,
    index: usize,
    is_due: bool,
    asked: usize,
    told: usize,
    swarm: Swarm,
}

impl<'a> Run<'a> {
    /// The run, unless it is done.
    async fn load(tx: &mut Tx, search: &'a Search, index: usize) -> Result<Option<Run<'a>>> {
        let sql = "SELECT phase, asked, told, swarm FROM runs
                   WHERE search_id = ? AND run = ? AND phase <> 'done'";
        let row: Option<(String, i64, i64, Option<String>)> =
            tx.first(sql, values![search.id, index]).await?;
        let Some((phase, asked, told, swarm)) = row else { return Ok(None) };
        let swarm = match swarm {
            Some(saved) => serde_json::from_str(&saved)?,
            None => Swarm::new(search.definition.run_seed(index).derive("swarm", 0)),
        };
        let (asked, told) = (asked as usize, told as usize);
        Ok(Some(Run { search, index, is_due: phase == "due", asked, told, swarm }))
    }

    async fn advance(&mut self, tx: &mut Tx) -> Result<bool> {
        let mut counts = Counts::default();
        let is_telling = self.asked > self.told;
        if is_telling {
            let Some(results) = self.results(tx, &mut counts).await? else {
                if self.is_due {
                    self.set_phase(tx, "waiting").await?;
                }
                return Ok(false);
            };
            if self.told == 0 && results.iter().all(Option::is_none) {
                self.fail_first_generation(tx).await?;
                return Ok(true);
            }
            self.swarm.tell(&results, &self.search.definition.spec().search);
            self.told += 1;
        }

        let is_searching = self.told < self.search.definition.spec().search.generations;
        if !is_searching && !is_telling && !self.is_due {
            return self.conclude(tx).await;
        }
        if is_searching {
            self.queue_generation(tx).await?;
        } else {
            self.queue_finals(tx).await?;
        }
        if self.is_due || !is_searching {
            trials::drop_unwanted_finals(tx, self.search.id, self.index, is_searching).await?;
        }
        self.save(tx, counts).await?;
        Ok(true)
    }

    /// The fitness of each particle in the generation under way, once all have a result.
    async fn results(&self, tx: &mut Tx, counts: &mut Counts) -> Result<Option<Vec<Option<f64>>>> {
        let sql = "SELECT state, reused, fitness FROM particles
                   WHERE search_id = ? AND run = ? AND block = 0 AND generation = ? ORDER BY particle";
        let rows: Vec<(String, i64, Option<f64>)> =
            tx.all(sql, values![self.search.id, self.index, self.told]).await?;
        let mut results = Vec::with_capacity(rows.len());
        for (state, reused, fitness) in rows {
            counts.add(word::<EvaluationState>(state)?, reused == 1, 1);
            results.push(fitness);
        }
        Ok((counts.done == results.len() as u64).then_some(results))
    }

    async fn fail_first_generation(&self, tx: &mut Tx) -> Result<()> {
        let sql =
            "SELECT error FROM particles WHERE search_id = ? AND run = ? ORDER BY particle LIMIT 1";
        let (cause,): (String,) = tx.one(sql, values![self.search.id, self.index]).await?;
        let error = format!(
            "every candidate in the first generation of run {} failed: {cause}",
            self.index
        );
        self.search.set_state(tx, SearchState::Failed, Some(error)).await
    }

    fn origin(&self, is_final: bool) -> Origin {
        Origin { search: self.search.id, run: self.index, generation: self.told, is_final }
    }

    async fn queue_generation(&mut self, tx: &mut Tx) -> Result<()> {
        let (origin, definition) = (self.origin(false), &self.search.definition);
        let objective = definition.spec().objective();
        let particles = self.swarm.ask(&objective.space(), &definition.spec().search);
        let candidates: Vec<_> = particles.iter().map(|p| objective.decode(&p.position)).collect();
        let task = |candidate| definition.task(origin.run, candidate, Purpose::Search);
        let assigned =
            trials::enqueue(tx, origin, &candidates.iter().map(task).collect::<Vec<_>>()).await?;

        let evaluations = particles.iter().zip(&candidates).zip(assigned).enumerate();
        let rows = evaluations.map(|(index, ((particle, candidate), assigned))| {
            let best = particle.best.as_ref();
            values![
                origin.search,
                origin.run,
                0_usize,
                origin.generation,
                index,
                assigned.trial,
                assigned.repeated,
                json(candidate),
                json(&particle.position),
                json(&particle.velocity),
                best.map(|best| json(&best.position)),
                best.map(|best| best.fitness),
            ]
        });
        tx.execute_batch("INSERT INTO evaluations VALUES {rows}", values![], rows.collect())
            .await?;
        self.asked += 1;
        Ok(())
    }

    fn best(&self) -> Option<(Candidate, f64)> {
        let objective = self.search.definition.spec().objective();
        self.swarm.best().map(|best| (objective.decode(&best.position), best.fitness))
    }

    async fn queue_finals(&self, tx: &mut Tx) -> Result<()> {
        let definition = &self.search.definition;
        let candidates = self.best().map(|best| best.0).into_iter().chain(definition.baselines());
        let (mut places, mut wanted) = (Vec::new(), Vec::new());
        for (place, candidate) in candidates.enumerate() {
            for repeat in 0..definition.spec().final_training.repeats {
                places.push((place, repeat));
                wanted.push(definition.task(self.index, &candidate, Purpose::Final { repeat }));
            }
        }
        let assigned = trials::enqueue(tx, self.origin(true), &wanted).await?;
        let rows = places.into_iter().zip(assigned).map(|((place, repeat), assigned)| {
            values![self.search.id, self.index, place, repeat, assigned.trial]
        });
        let sql = "INSERT INTO finals VALUES {rows} ON CONFLICT DO NOTHING";
        tx.execute_batch(sql, values![], rows.collect()).await
    }

    /// Ends the run if its final trainings have ended, and the search with its last run.
    async fn conclude(&self, tx: &mut Tx) -> Result<bool> {
        let sql = "SELECT 1 FROM finals f JOIN trials t ON t.id = f.trial_id
                   WHERE f.search_id = ? AND f.run = ? AND t.state NOT IN ('done', 'invalid', 'failed')";
        if tx.first::<()>(sql, values![self.search.id, self.index]).await?.is_some() {
            return Ok(false);
        }
        self.set_phase(tx, "done").await?;
        let sql = "SELECT 1 FROM runs WHERE search_id = ? AND phase <> 'done' LIMIT 1";
        if tx.first::<()>(sql, values![self.search.id]).await?.is_none() {
            let sql = "SELECT t.error FROM finals f JOIN trials t ON t.id = f.trial_id
                       WHERE f.search_id = ? AND t.state = 'failed' ORDER BY t.id LIMIT 1";
            let cause: Option<(String,)> = tx.first(sql, values![self.search.id]).await?;
            let state = if cause.is_some() { SearchState::Failed } else { SearchState::Finished };
            let error = cause.map(|(cause,)| format!("a final training failed: {cause}"));
            self.search.set_state(tx, state, error).await?;
        }
        Ok(true)
    }

    async fn set_phase(&self, tx: &mut Tx, phase: &str) -> Result<()> {
        let sql = "UPDATE runs SET phase = ? WHERE search_id = ? AND run = ?";
        tx.execute(sql, values![phase, self.search.id, self.index]).await
    }

    /// `counts` are those of the generation just told.
    async fn save(&self, tx: &mut Tx, counts: Counts) -> Result<()> {
        let (params, fitness) =
            self.best().map(|(params, fitness)| (json(&params), fitness)).unzip();
        tx.execute(
            "UPDATE runs SET phase = 'waiting', asked = ?, told = ?, swarm = ?, best_params = ?,
                 best_fitness = ?, trained = trained + ?, reused = reused + ?, failed = failed + ?
             WHERE search_id = ? AND run = ?",
            values![
                self.asked,
                self.told,
                json(&self.swarm),
                params,
                fitness,
                counts.trained,
                counts.reused,
                counts.failed,
                self.search.id,
                self.index,
            ],
        )
        .await
    }
}
