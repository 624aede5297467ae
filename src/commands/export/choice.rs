//! Which of a search's final trainings are exported.
//!
//! Invariant: test accuracy decides nothing. The best of several test results would promise more
//! than its model keeps.

use swarmtune_shared::definition::Definition;
use swarmtune_shared::spec::Objective;
use swarmtune_shared::status::{FinalTraining, RunStatus, SearchState, SearchStatus};

/// What the user asked for.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub run: Option<usize>,
    pub repeat: Option<usize>,
}

/// At least one training of one run's best candidate. Each has its model.
pub struct Choice<'a> {
    pub classifier: Option<&'a FinalTraining>,
    pub auto_encoder: Option<&'a FinalTraining>,
}

pub fn has_encoder(definition: &Definition) -> bool {
    matches!(definition.spec().objective(), Objective::Fcae(_))
}

impl<'a> Choice<'a> {
    /// By default, the first repeat that did not fail, in the fittest run that has one.
    pub fn new(
        definition: &Definition,
        status: &SearchStatus,
        finals: &'a [FinalTraining],
        wanted: Wanted,
    ) -> Result<Choice<'a>, String> {
        let SearchStatus { name, state, .. } = status;
        if definition.images().is_none() {
            return Err(format!(
                "only `[fcae]` and `[dropout]` leave a model, and `{name}` is neither"
            ));
        } else if definition.finals().is_empty() {
            return Err(format!(
                "`{name}` has no final training, and search trials keep no weights; \
                 run its spec again with --set final.repeats=1"
            ));
        }
        check_place("run", wanted.run, definition.spec().runs)?;
        check_place("repeat", wanted.repeat, definition.repeats())?;

        let is_wanted = |run: &&RunStatus| wanted.run.is_none_or(|wanted| wanted == run.run);
        let mut runs = Vec::from_iter(status.runs.iter().filter(is_wanted));
        let fitness = |run: &RunStatus| run.best.as_ref().and_then(|best| best.fitness);
        if definition.spec().has_common_scale() {
            runs.sort_by(|a, b| {
                fitness(a).unwrap_or(f64::MAX).total_cmp(&fitness(b).unwrap_or(f64::MAX))
            });
        }
        let mut first_obstacle = None;
        for &RunStatus { run, .. } in runs {
            match Choice::of_run(definition, finals, run, wanted.repeat) {
                Ok(choice) => {
                    if wanted.run.is_none() && *state != SearchState::Finished {
                        tracing::warn!("`{name}` is {state}, so a better run may still come");
                    }
                    return Ok(choice);
                }
                Err(cause) => first_obstacle.get_or_insert(format!("in run {run}, {cause}")),
            };
        }
        let obstacle = first_obstacle.unwrap_or_else(|| "no run has begun".into());
        Err(format!("`{name}` is {state} and has no such model: {obstacle}"))
    }

    fn of_run(
        definition: &Definition,
        finals: &'a [FinalTraining],
        run: usize,
        repeat: Option<usize>,
    ) -> Result<Choice<'a>, String> {
        let ended = |repeat| {
            let is_it = |t: &&FinalTraining| (t.run, t.candidate, t.repeat) == (run, 0, repeat);
            finals.iter().find(is_it).ok_or("the final training has not ended")
        };
        let failure = |training: &FinalTraining| {
            format!("the final training failed: {}", training.error.as_deref().unwrap_or_default())
        };
        let mut classifier = None;
        for repeat in repeat.map_or(0..definition.repeats(), |repeat| repeat..repeat + 1) {
            if classifier.insert(ended(Some(repeat))?).model.is_some() {
                break;
            }
        }
        let auto_encoder = (definition.encoder_epochs() > 0).then(|| ended(None)).transpose()?;
        match classifier.or(auto_encoder) {
            Some(main) if main.model.is_none() => Err(failure(main)),
            _ => {
                Ok(Choice { classifier, auto_encoder: auto_encoder.filter(|t| t.model.is_some()) })
            }
        }
    }
}

fn check_place(what: &str, wanted: Option<usize>, count: usize) -> Result<(), String> {
    let has = match (wanted, count) {
        (None, _) => return Ok(()),
        (Some(place), _) if place < count => return Ok(()),
        (_, 0) => "no classifier, as its images have no labels".into(),
        (_, 1) => format!("only {what} 0"),
        _ => format!("{what}s 0 to {}", count - 1),
    };
    Err(format!("--{what} is out of range: this search has {has}"))
}
