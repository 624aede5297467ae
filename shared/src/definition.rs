//! A spec together with its data: all that decides a search, and the source of its tasks.
//!
//! Invariant: a task is a function of the definition, the run and the candidate. Only a final
//! training's task names the test images.

use serde::{Deserialize, Serialize};

use crate::candidate::Candidate;
use crate::images::{Blob, SetInfo};
use crate::network::{Network, ShapeError};
use crate::plan::{Plan, Schedule, Solver};
use crate::random::Seed;
use crate::spec::{Dropout, Fcae, Mistake, NetworkName, Objective, Spec};
use crate::split::Split;
use crate::task::{Task, Training};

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
    /// Its test accuracy.
    Final {
        /// Which repeat, from 0.
        repeat: usize,
    },
}

/// How many images have each role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct SplitSizes {
    /// Trained on.
    pub train: usize,
    /// Held out during the search.
    pub validation: usize,
    /// Read by final training alone.
    pub test: usize,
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
        let definition = Definition { spec, images };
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

    /// The blobs that must be stored before the search is.
    pub fn blobs(&self) -> Vec<Blob> {
        let parts = self.images.iter().flat_map(|images| [Some(images.train), images.test]);
        parts.flatten().map(|part| part.blob).collect()
    }

    /// How many images have each role.
    pub fn split_sizes(&self) -> Option<SplitSizes> {
        let (data, images) = (self.spec.data.as_ref()?, self.images.as_ref()?);
        let (train, validation) = (data.train? as usize, data.validation? as usize);
        let test = images.test.map_or(images.train.images - train - validation, |part| part.images);
        Some(SplitSizes { train, validation, test })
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
        }
        theirs.spec.search = theirs.spec.search.with_unused_tables_of(&ours.spec.search);
        let json = |spec: &Spec| serde_json::json!(spec);
        let mut found = crate::spec::differences(&json(&ours.spec), &json(&theirs.spec));
        if found.is_empty() && ours.images != theirs.images {
            found.push("the images are not the same".into());
        }
        if found.is_empty() { Ok(ours) } else { Err(found) }
    }

    /// What a worker does to evaluate `candidate` in `run`.
    ///
    /// # Errors
    /// The candidate's network cannot be built for these images.
    ///
    /// # Panics
    /// If the candidate is of another objective than this search's.
    pub fn task(
        &self,
        run: usize,
        candidate: &Candidate,
        purpose: Purpose,
    ) -> Result<Task, ShapeError> {
        let training = match (self.spec.objective(), candidate) {
            (Objective::Function(spec), Candidate::Point(point)) => {
                let (x, seed) = (point.x.clone(), self.run_seed(run));
                return Ok(Task::Function { function: spec.name, x, seed, delay: spec.delay });
            }
            (Objective::Fcae(spec), Candidate::Block(block)) => {
                self.stage(run, purpose).fcae(spec, &self.spec, block)?
            }
            (Objective::Dropout(spec), Candidate::Rate(rate)) => {
                self.stage(run, purpose).dropout(spec, rate.rate)?
            }
            _ => panic!("{candidate:?} is not a candidate of `{}`", self.spec.name),
        };
        Ok(Task::Training(Box::new(training)))
    }

    fn stage(&self, run: usize, purpose: Purpose) -> Stage<'_> {
        let (images, sizes) = self.images().zip(self.split_sizes()).expect("networks have data");
        let seed = self.run_seed(run);
        let order = Some(seed.derive("split", 0));
        let stretch = |start, count| Split { part: images.train, order, start, count };
        let drawn = sizes.train + sizes.validation;
        let (seed, fit, held_out) = match purpose {
            Purpose::Search => {
                (seed.derive("trial", 0), sizes.train, stretch(sizes.train, sizes.validation))
            }
            Purpose::Final { repeat } => (
                seed.derive("final", repeat as u64),
                if self.spec.final_training.include_validation { drawn } else { sizes.train },
                images.test.map_or(stretch(drawn, sizes.test), Split::whole),
            ),
        };
        Stage { images, purpose, seed, fit: stretch(0, fit), held_out }
    }
}

/// What a training takes from its run and purpose, whatever the candidate.
struct Stage<'a> {
    images: &'a SetInfo,
    purpose: Purpose,
    seed: Seed,
    fit: Split,
    held_out: Split,
}

impl Stage<'_> {
    fn fcae(
        self,
        fcae: &Fcae,
        spec: &Spec,
        block: &crate::network::Block,
    ) -> Result<Training, ShapeError> {
        let (shape, classes) = (self.images.shape, self.images.classes.len());
        let (network, epochs, schedule, score) = match self.purpose {
            Purpose::Search => {
                (Network::auto_encoder(shape, block)?, fcae.epochs, Schedule::Constant, self.fit)
            }
            Purpose::Final { .. } => {
                let last = &spec.final_training;
                let (epochs, schedule) =
                    last.epochs.zip(last.schedule).expect("these were checked");
                let network = Network::classifier(shape, classes, std::slice::from_ref(block))?;
                (network, epochs, schedule, self.held_out)
            }
        };
        let steps = epochs.saturating_mul(self.fit.count as u64).div_ceil(fcae.batch as u64);
        let solver = Solver::Adam { rate: fcae.learning_rate, schedule };
        Ok(self
            .training(Plan { network, solver, batch: fcae.batch, steps, seed: self.seed }, score))
    }

    fn dropout(self, spec: &Dropout, rate: f64) -> Result<Training, ShapeError> {
        let network = match spec.network {
            NetworkName::Lenet => {
                Network::lenet(self.images.shape, self.images.classes.len(), rate)?
            }
        };
        let solver = Solver::Sgd {
            rate: spec.learning_rate,
            momentum: spec.momentum,
            weight_decay: spec.weight_decay,
            schedule: Schedule::Inverse,
        };
        let plan = Plan { network, solver, batch: spec.batch, steps: spec.steps, seed: self.seed };
        Ok(self.training(plan, self.held_out))
    }

    fn training(&self, plan: Plan, score: Split) -> Training {
        Training { plan, fit: self.fit, score, keep_model: self.purpose != Purpose::Search }
    }
}

/// Writes `[data] train` and `validation` as counts, and checks that the set has that many.
fn count_images(spec: &mut Spec, images: &SetInfo) -> Result<(), Mistake> {
    let (validates, tests) = (spec.dropout.is_some(), spec.final_training.repeats > 0);
    let Some(data) = &mut spec.data else { return Ok(()) };
    let (name, available) = (data.name, images.train.images);
    let count = |key, amount: Option<f64>| match amount {
        None => Ok(None),
        // The nudge keeps 0.29 of 100 from becoming 28.
        Some(share) if (0.0..1.0).contains(&share) => {
            Ok(Some((share * available as f64 + 1e-6) as usize))
        }
        Some(count) if count >= 1.0 && count.fract() == 0.0 => Ok(Some(count as usize)),
        Some(other) => Err(Mistake::new(
            key,
            format_args!("is {other}, but must be a count of images or a fraction below 1"),
        )),
    };
    let (train, validation) =
        (count("data.train", data.train)?, count("data.validation", data.validation)?);
    let at_fault = if train > validation { "data.train" } else { "data.validation" };
    let usual = data.default_split(validates);
    let train = train.unwrap_or(usual.0.min(available.saturating_sub(validation.unwrap_or(0))));
    let validation = validation.unwrap_or(usual.1.min(available.saturating_sub(train)));

    let drawn = train.saturating_add(validation);
    let split = format!("{train} training and {validation} validation images");
    let (key, complaint) = if drawn > available {
        (at_fault, format!("asks for {split}, but {name} has {available} to draw them from"))
    } else if train < 2 {
        (
            if data.train.is_some() { "data.train" } else { at_fault },
            "leaves under 2 training images".into(),
        )
    } else if validates && validation == 0 {
        let key = if data.validation.is_some() { "data.validation" } else { at_fault };
        (key, "leaves no validation images, and `[dropout]` ranks rates by them".into())
    } else if tests && images.test.is_none() && drawn == available {
        (
            at_fault,
            format!("asks for {split}, but {name} is tested on those left over, and none are"),
        )
    } else {
        (data.train, data.validation) = (Some(train as f64), Some(validation as f64));
        return Ok(());
    };
    Err(Mistake::new(key, complaint))
}
