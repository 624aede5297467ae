//! A spec together with its data: all that decides a search, and the source of its tasks.
//!
//! Invariant: a task is a function of the definition, the run and the candidate. Only a final
//! training's task names the test images.

mod finals;
mod sizes;
mod splits;
mod stage;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

pub use self::sizes::VALIDATION_ONE_IN;
use self::sizes::count_images;
pub use self::splits::{SplitSizes, Splits};
use self::stage::Stage;
use crate::candidate::Candidate;
use crate::images::SetInfo;
use crate::network::{Architecture, Block, ShapeError};
use crate::program::Call;
use crate::random::Seed;
use crate::spec::{Mistake, Objective, Spec, differences};
use crate::task::Task;

/// The largest image set that a search may have, all parts together.
pub const MAX_DATA_BYTES: u64 = 64 << 30;

/// A search that is fit to run. Reading one from JSON checks it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Definition {
    spec: Spec,
    images: Option<SetInfo>,
}

#[derive(Deserialize)]
struct Unchecked {
    spec: Spec,
    images: Option<SetInfo>,
}

impl TryFrom<Unchecked> for Definition {
    type Error = Mistake;

    fn try_from(Unchecked { spec, images }: Unchecked) -> Result<Definition, Mistake> {
        Definition::new(spec, images)
    }
}

/// What a candidate is trained for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Its fitness.
    Search,
    /// The frozen encoder that the next block is searched on.
    Base,
    /// The finished auto-encoder, which is kept, and which pre-training starts from.
    AutoEncoder,
    /// Its test accuracy.
    Final {
        /// Which repeat, from 0.
        repeat: usize,
    },
}

/// Why a candidate is not trained.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unfit {
    /// Its network cannot be built for these images.
    #[error(transparent)]
    Shape(#[from] ShapeError),
    /// It is over the spec's limit.
    #[error("it needs {} of memory, and `max_memory` is {}", ByteSize(*needed), ByteSize(*limit))]
    Memory {
        /// The bytes that it is estimated to need.
        needed: u64,
        /// The bytes that it may have.
        limit: u64,
    },
}

impl Definition {
    /// Checks `spec` against the images that it names, and turns its fractions into counts.
    pub fn new(mut spec: Spec, images: Option<SetInfo>) -> Result<Definition, Mistake> {
        spec.validate()?;
        match &images {
            Some(images) if spec.data.is_some() => count_images(&mut spec, images)?,
            None if spec.data.is_none() => {}
            _ => return Err(Mistake::new("data", "does not match the images that came with it")),
        }
        // One spelling for each baseline, so that `rate = 0` and `rate = 0.0` compare equal.
        let baselines = spec.baselines()?.into_iter().map(|params| serde_json::json!(params));
        spec.final_training.baselines = baselines.collect();
        let mut definition = Definition { spec, images };
        definition.fit_final_to_images()?;
        let bytes = definition.blobs().iter().fold(0, |sum, blob| blob.bytes.saturating_add(sum));
        if bytes > MAX_DATA_BYTES {
            return Err(Mistake::new("data", format_args!("is over {} GiB", MAX_DATA_BYTES >> 30)));
        }
        Ok(definition)
    }

    /// The spec, with every default filled in.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The images, unless the objective is a test function.
    pub fn images(&self) -> Option<&SetInfo> {
        self.images.as_ref()
    }

    /// The candidates that each run trains beside its best.
    pub fn baselines(&self) -> Vec<Candidate> {
        self.spec.baselines().expect("a definition's baselines were checked")
    }

    /// The root of all that is random in `run`.
    pub fn run_seed(&self, run: usize) -> Seed {
        self.spec.seed.derive("run", run as u64)
    }

    /// This search with the larger of each budget, and with `other`'s `[final]`: what it becomes
    /// when `other` is submitted under its name.
    ///
    /// # Errors
    /// Every other difference between the two, one a line.
    pub fn extended_by(&self, other: &Definition) -> Result<Definition, Vec<String>> {
        let (mut ours, mut theirs) = (self.clone(), other.clone());
        for spec in [&mut ours.spec, &mut theirs.spec] {
            spec.runs = self.spec.runs.max(other.spec.runs);
            spec.search.generations =
                self.spec.search.generations.max(other.spec.search.generations);
            spec.final_training = other.spec.final_training.clone();
            // A project that has been moved is still the same search.
            if let (Some(program), Some(moved)) = (&mut spec.program, &other.spec.program) {
                program.workdir.clone_from(&moved.workdir);
            }
        }
        // A block's last generation decides what the next block stands on.
        if self.spec.swarms() > 1 {
            ours.spec.search.generations = self.spec.search.generations;
        }
        theirs.spec.search = theirs.spec.search.with_unused_tables_of(&ours.spec.search);
        if let Some((theirs, ours)) = theirs.spec.data.as_mut().zip(ours.spec.data.as_ref()) {
            *theirs = theirs.read_like(ours);
        }
        let json = |spec: &Spec| serde_json::json!(spec);
        let mut found = differences(&json(&ours.spec), &json(&theirs.spec));
        if found.is_empty() && ours.images != theirs.images {
            found.push("the images are not the same".into());
        }
        if found.is_empty() { Ok(ours) } else { Err(found) }
    }

    /// The trainings that must come before this one. Each [starts from](Task::starting_from) the
    /// model of the one before it, and this one from the last.
    pub fn prerequisites(
        &self,
        candidate: &Candidate,
        purpose: Purpose,
    ) -> Vec<(Candidate, Purpose)> {
        let Candidate::Architecture(Architecture(blocks)) = candidate else { return Vec::new() };
        match purpose {
            Purpose::Search | Purpose::Base => {
                blocks.split_last().map_or(Vec::new(), |(_, below)| Definition::bases(below))
            }
            Purpose::Final { .. } if self.spec.final_training.pretrain => {
                vec![(candidate.clone(), Purpose::AutoEncoder)]
            }
            Purpose::Final { .. } | Purpose::AutoEncoder => Vec::new(),
        }
    }

    /// The [prerequisites](Definition::prerequisites) of any block that is searched on `below`.
    pub fn bases(below: &[Block]) -> Vec<(Candidate, Purpose)> {
        let lowest = |count| Candidate::Architecture(Architecture(below[..count].to_vec()));
        (1..=below.len()).map(|count| (lowest(count), Purpose::Base)).collect()
    }

    /// What a worker does to train `candidate` in `run`, but for its prerequisite's model.
    ///
    /// # Panics
    /// If the candidate is of another objective than this search's.
    pub fn task(&self, run: usize, candidate: &Candidate, purpose: Purpose) -> Result<Task, Unfit> {
        let training = match (self.spec.objective(), candidate) {
            (Objective::Function(spec), Candidate::Point(point)) => {
                let (x, seed) = (point.x.clone(), self.run_seed(run));
                return Ok(Task::Function { function: spec.name, x, seed, delay: spec.delay });
            }
            (Objective::Program(spec), params) => {
                return Ok(Task::Program(Box::new(Call {
                    command: spec.command.clone(),
                    params: serde_json::json!(params),
                    goal: spec.goal,
                    run,
                    seed: (self.run_seed(run).derive("trial", 0).0 >> 33) as u32,
                    timeout: spec.timeout,
                    grace: spec.grace,
                    stamp: 0,
                })));
            }
            (Objective::Fcae(spec), Candidate::Architecture(Architecture(blocks))) => {
                Stage::new(self, run, purpose).fcae(spec, blocks)?
            }
            (Objective::Dropout(spec), Candidate::Rate(rate)) => {
                Stage::new(self, run, purpose).dropout(spec, *rate)?
            }
            _ => panic!("{candidate:?} is not a candidate of `{}`", self.spec.name),
        };
        let task = Task::Training(Box::new(training));
        match self.spec.fcae.as_ref().and_then(|fcae| fcae.max_memory) {
            Some(limit) if purpose == Purpose::Search && task.memory() > limit => {
                Err(Unfit::Memory { needed: task.memory(), limit })
            }
            _ => Ok(task),
        }
    }
}
