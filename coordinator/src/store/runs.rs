//! Moves a run on: tells its swarm a finished generation, then queues the next one, the next
//! block's first, or the final training.
//!
//! Invariant: advancing is one transaction under the search's lock, and looks only at what is
//! stored. So it can be repeated by any coordinator at any time, and an extended search equals one
//! that asked for its budget from the start.

use swarmtune_shared::candidate::Candidate;
use swarmtune_shared::definition::{Definition, Purpose};
use swarmtune_shared::ids::SearchId;
use swarmtune_shared::network::{Architecture, Block};
use swarmtune_shared::status::{Counts, EvaluationState, SearchState};
use swarmtune_shared::task::TRAINING_VERSION;

use super::models::{self, Start};
use super::searches::{Search, select_searches};
use super::sql::{Tx, json, values, word};
use super::trials::{self, Origin};
use super::{Result, Store, finals};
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
    /// Generations queued, and generations whose results were seen, in all blocks together.
    asked: usize,
    told: usize,
    /// The blocks that are settled. The swarm searches the one on top of them.
    below: Vec<Block>,
    swarm: Swarm,
}

impl<'a> Run<'a> {
    /// The run, unless it is done.
    async fn load(tx: &mut Tx, search: &'a Search, index: usize) -> Result<Option<Run<'a>>> {
        let sql = "SELECT phase, asked, told, below, swarm FROM runs
                   WHERE search_id = ? AND run = ? AND phase <> 'done'";
        let row: Option<(String, i64, i64, String, Option<String>)> =
            tx.first(sql, values![search.id, index]).await?;
        let Some((phase, asked, told, below, swarm)) = row else { return Ok(None) };
        let (below, swarm) = match swarm {
            Some(saved) => (serde_json::from_str(&below)?, serde_json::from_str(&saved)?),
            None => (search.definition.spec().given_blocks().to_vec(), new_swarm(search, index, 0)),
        };
        let (asked, told) = (asked as usize, told as usize);
        Ok(Some(Run { search, index, is_due: phase == "due", asked, told, below, swarm }))
    }

    async fn advance(&mut self, tx: &mut Tx) -> Result<bool> {
        let spec = self.search.definition.spec();
        let (mut counts, mut copied) = (Counts::default(), 0);
        let is_telling = self.asked > self.told;
        if is_telling {
            let Some(results) = self.results(tx, &mut counts, &mut copied).await? else {
                if self.is_due {
                    self.set_phase(tx, "waiting").await?;
                }
                return Ok(false);
            };
            if self.swarm.best().is_none() && results.iter().all(Option::is_none) {
                self.fail_first_generation(tx).await?;
                return Ok(true);
            }
            self.swarm.tell(&results, &spec.search);
            self.told += 1;
        }

        let is_searching = self.told < spec.swarms() * spec.search.generations;
        if is_searching {
            self.move_up_if_block_is_done();
            self.queue_generation(tx).await?;
        } else if is_telling || self.is_due {
            self.queue_finals(tx).await?;
        } else if spec.final_training.pretrain {
            // The classifiers could not be queued until their auto-encoders were trained.
            self.queue_finals(tx).await?;
            return self.conclude(tx).await.map(|_| true);
        } else {
            return self.conclude(tx).await;
        }
        if self.is_due || !is_searching {
            trials::drop_unwanted_finals(tx, self.search.id, self.index, is_searching).await?;
        }
        self.save(tx, counts, copied).await?;
        Ok(true)
    }

    /// The run, block and generation that are under way, or come next.
    fn place(&self) -> [usize; 3] {
        let before = self.below.len() * self.search.definition.spec().search.generations;
        [self.index, self.below.len(), self.told - before]
    }

    /// After a block's last generation, settles on its best and starts a swarm for the next.
    fn move_up_if_block_is_done(&mut self) {
        let [_, block, generation] = self.place();
        if generation == self.search.definition.spec().search.generations
            && let Some(Candidate::Architecture(Architecture(blocks))) = self.best()
        {
            (self.below, self.swarm) = (blocks, new_swarm(self.search, self.index, block + 1));
        }
    }

    /// The fitness of each particle in the generation under way, once all have a result.
    async fn results(
        &self,
        tx: &mut Tx,
        counts: &mut Counts,
        copied: &mut u64,
    ) -> Result<Option<Vec<Option<f64>>>> {
        let sql = "SELECT t.state, e.repeated, t.copied, t.fitness
                   FROM evaluations e JOIN trials t ON t.id = e.trial_id
                   WHERE e.search_id = ? AND e.run = ? AND e.block = ? AND e.generation = ?
                   ORDER BY e.particle";
        let [run, block, generation] = self.place();
        let rows: Vec<(String, i64, i64, Option<f64>)> =
            tx.all(sql, values![self.search.id, run, block, generation]).await?;
        let mut results = Vec::with_capacity(rows.len());
        for (state, repeated, is_copy, fitness) in rows {
            let state = if state == "invalid" { EvaluationState::Failed } else { word(state)? };
            counts.add(state, repeated == 1 || is_copy == 1, 1);
            *copied += u64::from(fitness.is_some() && repeated == 0 && is_copy == 1);
            results.push(fitness);
        }
        Ok((counts.done == results.len() as u64).then_some(results))
    }

    async fn fail_first_generation(&self, tx: &mut Tx) -> Result<()> {
        let sql = "SELECT error FROM particles WHERE search_id = ? AND run = ? AND block = ?
                   ORDER BY particle LIMIT 1";
        let [run, block, _] = self.place();
        let (cause,): (String,) = tx.one(sql, values![self.search.id, run, block]).await?;
        let of_block = if block > 0 { format!("block {block} of ") } else { String::new() };
        let error = format!(
            "every candidate in the first generation of {of_block}run {run} failed: {cause}"
        );
        self.search.set_state(tx, SearchState::Failed, Some(error)).await
    }

    fn origin(&self, is_final: bool) -> Origin {
        Origin { search: self.search.id, run: self.index, generation: self.told, is_final }
    }

    /// Queues the next generation, or else the encoder that it has to wait for.
    async fn queue_generation(&mut self, tx: &mut Tx) -> Result<()> {
        let (origin, definition) = (self.origin(false), &self.search.definition);
        let (objective, [run, block, generation]) = (definition.spec().objective(), self.place());
        let bases = Definition::bases(&self.below);
        let model = match models::start_of(tx, origin, definition, bases).await? {
            Start::Ready(model) => model,
            Start::Pending => return Ok(()),
            Start::Invalid(cause) | Start::Failed(cause) => {
                let error = format!("the encoder under block {block} of run {run} failed: {cause}");
                return self.search.set_state(tx, SearchState::Failed, Some(error)).await;
            }
        };
        let particles = self.swarm.ask(&objective.space(), &definition.spec().search);
        let candidates =
            Vec::from_iter(particles.iter().map(|p| objective.decode(&p.position, &self.below)));
        let task = |candidate| {
            let wanted = models::wanted(definition, run, candidate, Purpose::Search, model);
            wanted.map(|task| task.stamped(self.search.stamp))
        };
        let assigned =
            trials::enqueue(tx, origin, &Vec::from_iter(candidates.iter().map(task))).await?;

        let evaluations = particles.iter().zip(&candidates).zip(assigned).enumerate();
        let rows = evaluations.map(|(index, ((particle, candidate), assigned))| {
            let best = particle.best.as_ref();
            values![
                origin.search,
                run,
                block,
                generation,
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

    /// The best candidate so far: the settled blocks alone, until the swarm has found one.
    fn best(&self) -> Option<Candidate> {
        let objective = self.search.definition.spec().objective();
        match self.swarm.best() {
            Some(best) => Some(objective.decode(&best.position, &self.below)),
            None if self.below.is_empty() => None,
            None => Some(Candidate::Architecture(Architecture(self.below.clone()))),
        }
    }

    async fn queue_finals(&self, tx: &mut Tx) -> Result<()> {
        let best = self.best().expect("a run goes on only once it has a best");
        finals::queue(tx, self.origin(true), &self.search.definition, best).await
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

    /// `counts` and `copied` are those of the generation just told.
    async fn save(&self, tx: &mut Tx, counts: Counts, copied: u64) -> Result<()> {
        tx.execute(
            "UPDATE runs SET phase = 'waiting', asked = ?, told = ?, below = ?, swarm = ?,
                 best_params = ?, best_fitness = ?, trained = trained + ?, reused = reused + ?,
                 failed = failed + ?, copied = copied + ?
             WHERE search_id = ? AND run = ?",
            values![
                self.asked,
                self.told,
                json(&self.below),
                json(&self.swarm),
                self.best().as_ref().map(json),
                self.swarm.best().map(|best| best.fitness),
                counts.trained,
                counts.reused,
                counts.failed,
                copied,
                self.search.id,
                self.index,
            ],
        )
        .await
    }
}

fn new_swarm(search: &Search, run: usize, block: usize) -> Swarm {
    Swarm::new(search.definition.run_seed(run).derive("swarm", block as u64))
}
