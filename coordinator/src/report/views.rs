//! What the dashboard and the report show of one search. The page's scripts read this as JSON.
//!
//! Invariant: every fitness here is in the user's own sign, and nothing here grows with the number
//! of evaluations. It holds no copy of the spec, since reports are passed around.

use serde::Serialize;
use serde_json::{Value, json};
use swarmtune_shared::candidate::Candidate;
use swarmtune_shared::definition::{Definition, Purpose};
use swarmtune_shared::images::Shape;
use swarmtune_shared::network::Loss;
use swarmtune_shared::spec::{Algorithm, Objective};
use swarmtune_shared::status::{
    Counts, FinalTraining, Progress, RunStatus, SearchState, SearchStatus,
};

use super::Spread;

/// All that is drawn of a search, but for its trials and its timeline.
#[derive(Debug, Serialize)]
pub(crate) struct Views {
    pub summary: Summary,
    pub about: About,
    pub runs: Vec<RunStatus>,
    /// The best evaluation of the latest block that has any: in the first run that has any, unless
    /// the runs have a common scale.
    pub leader: Option<Leader>,
    pub blocks: Vec<BlockViews>,
    /// These two are of the leader's run, or else of run 0.
    pub networks: Vec<Diagram>,
    pub finals: Vec<FinalTraining>,
}

/// A search in the list of searches.
#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    name: String,
    state: SearchState,
    /// Why it failed, or what it waits for.
    obstacle: Option<String>,
    evaluations: Counts,
    final_trainings: Progress,
}

impl Summary {
    pub fn of(status: &SearchStatus) -> Summary {
        let waiting = status.waiting.as_ref().map(|why| format!("Waiting: {why}"));
        Summary {
            name: status.name.clone(),
            state: status.state,
            obstacle: status.error.as_ref().map(|why| format!("Stopped: {why}")).or(waiting),
            evaluations: status.evaluations,
            final_trainings: status.final_trainings,
        }
    }
}

/// What the plots need to know of a search's definition.
#[derive(Debug, Serialize)]
pub(crate) struct About {
    /// The name of the objective's table.
    objective: &'static str,
    algorithm: Algorithm,
    population: usize,
    generations: usize,
    /// 1 where lower fitness is better, and -1 where higher is.
    sign: f64,
    /// Whether one run's fitness can be set against another's.
    has_common_scale: bool,
    /// The keys of the settings that are searched on a log scale.
    logarithmic: Vec<String>,
    shape: Option<Shape>,
    classes: Vec<String>,
}

impl About {
    pub fn of(definition: &Definition) -> About {
        let (spec, images) = (definition.spec(), definition.images());
        let objective = match spec.objective() {
            Objective::Fcae(_) => "fcae",
            Objective::Dropout(_) => "dropout",
            Objective::Function(_) => "function",
            Objective::Program(_) => "program",
        };
        About {
            objective,
            algorithm: spec.search.algorithm,
            population: spec.search.population,
            generations: spec.search.generations,
            sign: spec.goal().sign(),
            has_common_scale: spec.has_common_scale(),
            logarithmic: logarithmic_keys(&json!(spec)[objective]),
            shape: images.map(|images| images.shape),
            classes: images.map(|images| images.classes.clone()).unwrap_or_default(),
        }
    }
}

fn logarithmic_keys(table: &Value) -> Vec<String> {
    let keys = table.as_object().into_iter().flatten().flat_map(|(key, value)| {
        if value["scale"] == "log" { vec![key.clone()] } else { logarithmic_keys(value) }
    });
    keys.collect()
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Leader {
    pub run: usize,
    pub generation: usize,
    pub fitness: f64,
}

/// The search for one block. The fitnesses of two blocks are not comparable.
#[derive(Debug, Serialize)]
pub(crate) struct BlockViews {
    /// How many evaluations have been queued.
    pub evaluations: u64,
    pub history: Vec<Spread>,
    pub sample: Vec<Sampled>,
}

/// As much of an evaluation as a plot needs.
#[derive(Debug, Serialize)]
pub(crate) struct Sampled {
    pub run: i64,
    pub generation: i64,
    pub particle: i64,
    pub params: Value,
    pub fitness: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_failed: bool,
}

/// A network, with the shape that each layer makes.
#[derive(Debug, Serialize)]
pub(crate) struct Diagram {
    loss: Loss,
    input: Shape,
    stages: Vec<Value>,
    weights: usize,
}

impl Diagram {
    /// The auto-encoder and the classifier that `candidate` stands for, as far as it has either.
    pub fn all_of(definition: &Definition, run: usize, candidate: &Candidate) -> Vec<Diagram> {
        let finals = definition.finals().into_iter().map(|(_, purpose)| purpose);
        let searched = (definition.spec().swarms() > 0).then_some(Purpose::Search);
        let tasks = Vec::from_iter(
            finals.chain(searched).filter_map(|why| definition.task(run, candidate, why).ok()),
        );
        let first_with = |loss| {
            let mut networks = tasks.iter().filter_map(|task| Some(&task.training()?.plan.network));
            let network = networks.find(|network| network.loss() == loss)?;
            let stages = network.stages().map(|s| json!({"layer": s.layer, "output": s.output}));
            let (input, weights) = (network.input(), network.weights());
            Some(Diagram { loss, input, stages: stages.collect(), weights })
        };
        [Loss::Reconstruction, Loss::CrossEntropy].into_iter().filter_map(first_with).collect()
    }
}
