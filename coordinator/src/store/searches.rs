//! Adding, extending, steering and deleting searches.

use swarmtune_proto::{Action, Submitted};
use swarmtune_shared::definition::Definition;
use swarmtune_shared::ids::SearchId;
use swarmtune_shared::images::Blob;
use swarmtune_shared::random::Seed;
use swarmtune_shared::status::{SearchState, Waiting};
use swarmtune_shared::task::TRAINING_VERSION;

use super::sql::{Tx, json, values, word};
use super::{Result, Store, StoreError, blobs};

/// What came of submitting a search.
#[derive(Clone, Debug, PartialEq)]
pub enum Submission {
    /// It is stored.
    Stored(Submitted),
    /// Nothing has changed: these must be written and sealed first.
    NeedsBlobs(Vec<Blob>),
}

/// A search's row.
pub(super) struct Search {
    pub id: SearchId,
    pub name: String,
    pub definition: Definition,
    pub training_version: u32,
    pub state: SearchState,
    pub error: Option<String>,
    /// Unlike its id and its name, this is not met again in a new database.
    pub stamp: u64,
}

pub(super) type SearchRow = (i64, String, String, i64, String, Option<String>, f64);

/// Selects [`SearchRow`]s from `searches s`.
macro_rules! select_searches {
    ($rest:literal) => {
        concat!(
            "SELECT id, name, definition, training_version, state, error, created_at FROM searches s ",
            $rest
        )
    };
}
pub(super) use select_searches;

impl Search {
    pub fn new(
        (id, name, definition, version, state, error, created_at): SearchRow,
    ) -> Result<Search> {
        let (definition, state) = (serde_json::from_str(&definition)?, word(state)?);
        Ok(Search {
            id: SearchId(id),
            name,
            definition,
            training_version: version as u32,
            state,
            error,
            stamp: Seed(created_at.to_bits()).derive("search", id as u64).0,
        })
    }

    async fn lock(tx: &mut Tx, name: &str) -> Result<Option<Search>> {
        let row = tx.first(select_searches!("WHERE name = ? {lock s}"), values![name]).await?;
        row.map(Search::new).transpose()
    }

    /// Why this release cannot go on with the search, if it cannot.
    pub fn of_another_release(&self) -> Option<Waiting> {
        let training_version = self.training_version;
        (training_version != TRAINING_VERSION).then_some(Waiting::Release { training_version })
    }

    fn must_be_of_this_release(&self) -> Result<()> {
        let refuse = |why| StoreError::Refused(format!("`{}` cannot go on: {why}", self.name));
        self.of_another_release().map_or(Ok(()), |why| Err(refuse(why)))
    }

    pub async fn set_state(
        &self,
        tx: &mut Tx,
        state: SearchState,
        error: Option<String>,
    ) -> Result<()> {
        let sql = "UPDATE searches SET state = ?, error = ? WHERE id = ?";
        tx.execute(sql, values![state.to_string(), error, self.id]).await
    }
}

impl Store {
    /// Adds a search, or extends the one of the same name. A search that is paused, cancelled or
    /// failed stays so.
    pub async fn submit(&self, definition: &Definition) -> Result<Submission> {
        let mut tx = self.write().await?;
        let submission = match Search::lock(&mut tx, &definition.spec().name).await? {
            Some(search) => Submission::Stored(extend(&mut tx, search, definition).await?),
            None => add(&mut tx, definition).await?,
        };
        tx.commit().await?;
        Ok(submission)
    }

    /// The id of the search called `name`.
    pub async fn search_id(&self, name: &str) -> Result<SearchId> {
        id_of(&mut self.read().await?, name).await
    }

    /// Pauses, resumes, cancels or deletes a search. Workers learn of it at their next heartbeat.
    pub async fn steer(&self, name: &str, action: Action) -> Result<()> {
        use SearchState::{Cancelled, Failed, Finished, Paused, Running};
        let mut tx = self.write().await?;
        let Some(search) = Search::lock(&mut tx, name).await? else {
            return Err(no_such_search(&mut tx, name).await?);
        };
        match (action, search.state) {
            (Action::Delete, _) => delete(&mut tx, search.id).await?,
            (Action::Pause, Running | Paused) => search.set_state(&mut tx, Paused, None).await?,
            (Action::Cancel, Running | Paused | Cancelled) => {
                search.set_state(&mut tx, Cancelled, None).await?;
            }
            (Action::Resume, Finished) => {}
            (Action::Resume, state) => {
                search.must_be_of_this_release()?;
                if state == Failed {
                    requeue_failures(&mut tx, search.id).await?;
                }
                search.set_state(&mut tx, Running, None).await?;
            }
            (_, state) => {
                return Err(StoreError::Refused(format!("`{name}` is {state}, not running")));
            }
        }
        tx.commit().await
    }
}

pub(super) async fn id_of(tx: &mut Tx, name: &str) -> Result<SearchId> {
    match tx.first("SELECT id FROM searches WHERE name = ?", values![name]).await? {
        Some((id,)) => Ok(SearchId(id)),
        None => Err(no_such_search(tx, name).await?),
    }
}

async fn no_such_search(tx: &mut Tx, name: &str) -> Result<StoreError> {
    let sql = "SELECT name FROM searches ORDER BY id DESC LIMIT 10";
    let names: Vec<(String,)> = tx.all(sql, values![]).await?;
    let names: Vec<_> = names.iter().map(|(name,)| format!("`{name}`")).collect();
    let others = match names.as_slice() {
        [] => "the database has none".to_owned(),
        names => format!("the newest are {}", names.join(", ")),
    };
    Ok(StoreError::NotFound(format!("there is no search called `{name}`; {others}")))
}

async fn add(tx: &mut Tx, definition: &Definition) -> Result<Submission> {
    let missing = blobs::missing(tx, definition.blobs()).await?;
    if !missing.is_empty() {
        return Ok(Submission::NeedsBlobs(missing));
    }
    let spec = definition.spec();
    let (id,): (i64,) = tx
        .one(
            "INSERT INTO searches (name, definition, training_version, state, created_at)
             VALUES (?, ?, ?, 'running', {now}) RETURNING id",
            values![spec.name.as_str(), json(definition), i64::from(TRAINING_VERSION)],
        )
        .await?;
    let rows = definition.blobs().iter().map(|blob| values![id, blob.hash]).collect();
    let sql = "INSERT INTO search_blobs VALUES {rows} ON CONFLICT DO NOTHING";
    tx.execute_batch(sql, values![], rows).await?;
    note_program(tx, SearchId(id), definition).await?;
    add_runs(tx, SearchId(id), 0..spec.runs).await?;
    Ok(Submission::Stored(Submitted::Added))
}

/// Copies what leasing needs to know of a program out of its definition.
async fn note_program(tx: &mut Tx, search: SearchId, definition: &Definition) -> Result<()> {
    let Some(program) = &definition.spec().program else { return Ok(()) };
    let sql = "UPDATE searches SET command = ?, workdir = ? WHERE id = ?";
    tx.execute(sql, values![json(&program.command), program.workdir.as_str(), search]).await
}

async fn add_runs(tx: &mut Tx, search: SearchId, runs: std::ops::Range<usize>) -> Result<()> {
    let rows = runs.map(|run| values![search, run]).collect();
    tx.execute_batch("INSERT INTO runs (search_id, run) VALUES {rows}", values![], rows).await
}

async fn extend(tx: &mut Tx, search: Search, given: &Definition) -> Result<Submitted> {
    let extended = search.definition.extended_by(given).map_err(|differences| {
        StoreError::Refused(format!(
            "a search called `{}` exists, with other settings:\n  {}\nOnly `runs`, `[final]` \
             and, with one block, `search.generations` can change. Give this one another `name`, or \
             `swarmtune delete` the old one.",
            search.name,
            differences.join("\n  "),
        ))
    })?;
    if extended != search.definition || search.state == SearchState::Running {
        search.must_be_of_this_release()?;
    }
    if extended == search.definition {
        return Ok(Submitted::Unchanged);
    }
    let (old, new) = (search.definition.spec(), extended.spec());
    let sql = "UPDATE searches SET definition = ? WHERE id = ?";
    tx.execute(sql, values![json(&extended), search.id]).await?;
    note_program(tx, search.id, &extended).await?;
    add_runs(tx, search.id, old.runs..new.runs).await?;
    let replanned = old.search.generations != new.search.generations
        || old.final_training != new.final_training;
    if replanned {
        tx.execute("DELETE FROM finals WHERE search_id = ?", values![search.id]).await?;
    }
    if replanned || search.state == SearchState::Finished {
        make_due(tx, search.id).await?;
    }
    if search.state == SearchState::Finished {
        search.set_state(tx, SearchState::Running, None).await?;
    }
    Ok(Submitted::Changed)
}

async fn make_due(tx: &mut Tx, search: SearchId) -> Result<()> {
    tx.execute("UPDATE runs SET phase = 'due' WHERE search_id = ?", values![search]).await
}

/// Queues again the trials that stopped a search: a first generation with no fitness, the encoder
/// under it, and final trainings that failed. A failure that a swarm has already moved on from stands.
async fn requeue_failures(tx: &mut Tx, search: SearchId) -> Result<()> {
    tx.execute(
        "UPDATE trials SET state = 'queued', crashes = 0, losses = 0, alone = 0, copied = 0, error = NULL
         WHERE search_id = ? AND task IS NOT NULL AND (is_final = 1 AND state = 'failed'
             OR state IN ('invalid', 'failed') AND (run, generation) IN (
                 SELECT run, told FROM runs WHERE search_id = ? AND best_fitness IS NULL) AND is_final = 0)",
        values![search, search],
    )
    .await?;
    make_due(tx, search).await
}

async fn delete(tx: &mut Tx, search: SearchId) -> Result<()> {
    let used: Vec<(String,)> = tx
        .all(
            "SELECT hash FROM search_blobs WHERE search_id = ?
             UNION SELECT checkpoint FROM trials WHERE search_id = ? AND checkpoint IS NOT NULL
             UNION SELECT model FROM trials WHERE search_id = ? AND model IS NOT NULL",
            values![search, search, search],
        )
        .await?;
    tx.execute("DELETE FROM searches WHERE id = ?", values![search]).await?;
    blobs::release(tx, used.into_iter().map(|(hash,)| hash).collect()).await
}
