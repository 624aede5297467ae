//! Sets searches and their baselines side by side.
//!
//! Invariant: two values are paired only if they come from the same seed and the same images, so
//! that what differs between them is the search.

use serde::Serialize;
use serde_json::{Map, Value, json};
use swarmtune_shared::candidate::Candidate;
use swarmtune_shared::definition::Definition;
use swarmtune_shared::spec::{Goal, Objective};
use swarmtune_shared::status::{SearchState, SearchStatus, TestResult, mean_and_deviation};

use super::signed_rank_test;

/// A difference counts where its p-value is below this.
const SIGNIFICANCE: f64 = 0.05;
/// With fewer pairs, even a clean sweep has a p-value above [`SIGNIFICANCE`].
const FEWEST_PAIRS: usize = 6;

/// What is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Higher is better.
    TestAccuracy,
    /// For searches with no final training. Lower is better, unless their goal is to maximize.
    Fitness,
}

/// How a row stands against the one with the best mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It has the best mean.
    Best,
    /// The test does not tell it from the best.
    Tied,
    /// The test does.
    Worse,
    /// There are too few runs to tell.
    Unknown,
}

/// One search, or one baseline.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Row {
    /// What to call it.
    pub name: String,
    /// Whether it is a baseline.
    pub baseline: bool,
    /// One for each run or, for a single run, for each repeat.
    pub values: Vec<f64>,
    /// Their mean.
    pub mean: f64,
    /// Their sample standard deviation.
    pub std: f64,
    /// The means of the settings that the runs found.
    pub settings: Map<String, Value>,
    /// The distinct candidates that it needed trained, whichever search came to train them.
    pub trained: u64,
    /// How it stands.
    pub standing: Standing,
}

/// A signed-rank test over the runs that two rows both have.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pair {
    /// One row's name.
    pub a: String,
    /// The other's.
    pub b: String,
    /// How many values were paired.
    pub runs: usize,
    /// Two-sided.
    pub p_value: f64,
}

/// Searches side by side.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    /// What the values are.
    pub measure: Measure,
    /// The searches in the order given, then their baselines.
    pub searches: Vec<Row>,
    /// Every two rows.
    pub pairs: Vec<Pair>,
}

impl Comparison {
    /// Compares `searches`, of which there must be at least one.
    ///
    /// # Errors
    /// Why they cannot be compared.
    pub fn new(searches: &[(Definition, SearchStatus)]) -> Result<Comparison, String> {
        let is_tested = searches.iter().any(|(definition, _)| definition.repeats() > 0);
        Comparison::by(if is_tested { Measure::TestAccuracy } else { Measure::Fitness }, searches)
    }

    /// Like [`Comparison::new`], by a measure of the caller's choice.
    pub fn by(
        measure: Measure,
        searches: &[(Definition, SearchStatus)],
    ) -> Result<Comparison, String> {
        let first = &searches.first().ok_or("there is nothing to compare")?.0;
        let (mut rows, mut baselines) = (Vec::new(), Vec::<Row>::new());
        for (definition, status) in searches {
            if status.state != SearchState::Finished {
                return Err(format!(
                    "`{}` is {}, and only finished searches can be compared",
                    status.name, status.state
                ));
            } else if let Some(why) =
                obstacle(measure, first, definition).filter(|_| searches.len() > 1)
            {
                return Err(format!(
                    "`{}` and `{}` cannot be paired: {why}",
                    first.spec().name,
                    status.name
                ));
            }
            match measure {
                Measure::TestAccuracy if definition.repeats() == 0 => {
                    return Err(format!(
                        "`{}` has no test accuracy, and another has; `compare --by fitness` does without",
                        status.name
                    ));
                }
                Measure::Fitness if definition.spec().swarms() == 0 => {
                    return Err(format!(
                        "`{}` has a given `architecture`, and so no fitness",
                        status.name
                    ));
                }
                _ => rows.push(search_row(status, measure)?),
            }
            if measure == Measure::Fitness {
                continue;
            }
            // Searches of one seed have the same baselines, unless they train them differently.
            for mut row in baseline_rows(status)? {
                match baselines.iter().find(|other| other.name == row.name) {
                    Some(other) if other.values == row.values => continue,
                    Some(_) => row.name += &format!(" of {}", status.name),
                    None => {}
                }
                baselines.push(row);
            }
        }
        rows.extend(baselines);
        Ok(Comparison::of_rows(measure, first.spec().goal(), rows))
    }

    fn of_rows(measure: Measure, goal: Goal, mut rows: Vec<Row>) -> Comparison {
        let goal = if measure == Measure::Fitness { goal } else { Goal::Maximize };
        let loss = |row: &Row| goal.turn(row.mean);
        let best =
            rows.iter().min_by(|a, b| loss(a).total_cmp(&loss(b))).expect("there is a row").clone();
        for row in &mut rows {
            row.standing = match pair(row, &best) {
                _ if row.mean == best.mean => Standing::Best,
                Pair { runs: ..FEWEST_PAIRS, .. } => Standing::Unknown,
                Pair { p_value: ..SIGNIFICANCE, .. } => Standing::Worse,
                _ => Standing::Tied,
            };
        }
        let later = |(index, a)| rows[index + 1..].iter().map(move |b| pair(a, b));
        let pairs = rows.iter().enumerate().flat_map(later).collect();
        Comparison { measure, searches: rows, pairs }
    }

    /// What a reader needs to know about the standings.
    pub fn note(&self) -> Option<String> {
        let has = |standing| self.searches.iter().any(|row| row.standing == standing);
        if has(Standing::Unknown) {
            Some(format!(
                "There are too few runs to tell: Wilcoxon's signed-rank test needs {FEWEST_PAIRS} pairs."
            ))
        } else {
            (self.searches.len() > 1).then(|| {
                format!("Tied rows do not differ from the best by Wilcoxon's signed-rank test, two-sided at {SIGNIFICANCE}.")
            })
        }
    }
}

fn pair(a: &Row, b: &Row) -> Pair {
    let differences: Vec<f64> = a.values.iter().zip(&b.values).map(|(a, b)| a - b).collect();
    let (runs, p_value) = (differences.len(), signed_rank_test(&differences));
    Pair { a: a.name.clone(), b: b.name.clone(), runs, p_value }
}

/// Why the values of two searches do not form pairs, if they do not.
fn obstacle(measure: Measure, a: &Definition, b: &Definition) -> Option<&'static str> {
    let is_one_fitness = match (a.spec().objective(), b.spec().objective()) {
        (Objective::Function(a), Objective::Function(b)) => {
            (a.name, a.dimensions) == (b.name, b.dimensions)
        }
        (Objective::Fcae(one), Objective::Fcae(other)) => {
            one.fitness == other.fitness && [a, b].iter().all(|d| d.spec().has_common_scale())
        }
        (Objective::Dropout(_), Objective::Dropout(_)) => true,
        // Only their user knows whether two programs report the same measure.
        (Objective::Program(a), Objective::Program(b)) => a.goal == b.goal,
        _ => false,
    };
    let counts_repeats =
        |d: &Definition| measure == Measure::TestAccuracy && d.spec().runs == 1 && d.repeats() > 1;
    // What a search holds out, or adds unlabelled, is part of the method that an accuracy judges.
    let pairing = |d: &Definition| {
        d.splits(0).map(|splits| match measure {
            Measure::TestAccuracy => {
                (splits.drawn.part, [splits.drawn.count, 0], Some(splits.test))
            }
            Measure::Fitness => (
                splits.train.part,
                [splits.train.count, splits.validation.count],
                splits.unlabelled,
            ),
        })
    };
    let has_runs = |d: &Definition| d.spec().runs > 1;
    let obstacles = [
        (a.spec().seed != b.spec().seed, "their seeds differ"),
        (pairing(a) != pairing(b), "their data differ"),
        (
            measure == Measure::TestAccuracy
                && a.spec().final_training.average != b.spec().final_training.average,
            "their accuracies are averaged differently",
        ),
        (
            measure == Measure::Fitness && !is_one_fitness,
            "their fitnesses measure different things",
        ),
        (
            counts_repeats(a) && has_runs(b) || counts_repeats(b) && has_runs(a),
            "one has several runs, and the other the repeats of a single run",
        ),
    ];
    obstacles.into_iter().find_map(|(applies, why)| applies.then_some(why))
}

fn row(name: String, values: Vec<f64>, candidates: &[&Candidate]) -> Row {
    let (mean, std) = mean_and_deviation(&values);
    let settings = mean_settings(candidates);
    Row {
        name,
        baseline: true,
        values,
        mean,
        std,
        settings,
        trained: 0,
        standing: Standing::Unknown,
    }
}

fn search_row(status: &SearchStatus, measure: Measure) -> Result<Row, String> {
    let bests = || status.runs.iter().filter_map(|run| run.best.as_ref());
    let values = match measure {
        Measure::Fitness => bests().filter_map(|best| best.fitness).collect(),
        Measure::TestAccuracy => {
            accuracies(status, status.runs.iter().map(|run| run.test.as_ref()).collect())?
        }
    };
    let row =
        row(status.name.clone(), values, &bests().map(|best| &best.params).collect::<Vec<_>>());
    Ok(Row { baseline: false, trained: status.evaluations.trained + status.copied, ..row })
}

fn baseline_rows(status: &SearchStatus) -> Result<Vec<Row>, String> {
    let baselines = status.runs[0].baselines.iter().enumerate().map(|(index, baseline)| {
        let tests = status.runs.iter().map(|run| run.baselines[index].test.as_ref()).collect();
        let name = format!("baseline: {}", baseline.params).replace('\n', "; ");
        Ok(row(name, accuracies(status, tests)?, &[&baseline.params]))
    });
    baselines.collect()
}

/// The accuracy in each run or, for a single run, in each repeat.
fn accuracies(status: &SearchStatus, tests: Vec<Option<&TestResult>>) -> Result<Vec<f64>, String> {
    let values: Option<Vec<f64>> = match tests.as_slice() {
        [Some(only)] => only.repeats.iter().copied().collect(),
        tests => tests.iter().map(|test| test.as_ref()?.accuracy).collect(),
    };
    values.ok_or_else(|| {
        format!("a final training of `{}` has no accuracy; `status` says why", status.name)
    })
}

fn mean_settings(candidates: &[&Candidate]) -> Map<String, Value> {
    let mut settings = Vec::new();
    for candidate in candidates {
        match candidate {
            Candidate::Rate(rate) => rate.settings().for_each(|setting| settings.push(setting)),
            // A list counts by its length.
            Candidate::Params(params) => {
                settings.extend(params.iter().filter_map(|(name, value)| {
                    let length = value.as_array().map(|layers| layers.len() as f64);
                    Some((name.as_str(), value.as_f64().or(length)?))
                }))
            }
            Candidate::Architecture(architecture) => {
                let layers = || architecture.0.iter().flat_map(|block| &block.conv);
                settings.push(("conv_layers", layers().count() as f64));
                settings.extend(layers().flat_map(|c| {
                    let kernel = (c.kernel.width + c.kernel.height) as f64 / 2.0;
                    [("kernel", kernel), ("maps", c.maps as f64), ("l2", c.l2)]
                }));
            }
            // The mean of points in different basins says nothing.
            Candidate::Point(_) => {}
        }
    }
    let mut means = Map::new();
    for (name, _) in &settings {
        means.entry(*name).or_insert_with(|| {
            let values: Vec<f64> =
                settings.iter().filter(|other| other.0 == *name).map(|other| other.1).collect();
            json!(mean_and_deviation(&values).0)
        });
    }
    means
}

#[cfg(test)]
mod tests {
    use super::*;

    fn standings(measure: Measure, runs: usize) -> Vec<Standing> {
        let values = [
            [5.0, 5.0, 5.0, 5.0, 5.0, 5.0],
            // Behind in every run, which has a chance of 2 in 64.
            [4.0, 3.0, 2.0, 1.0, 0.0, -1.0],
            // Behind in all but its closest run: 4 in 64.
            [6.0, 3.0, 2.0, 1.0, 0.0, -1.0],
        ];
        let rows = values.map(|values| row(String::new(), values[..runs].to_vec(), &[]));
        Comparison::of_rows(measure, Goal::Minimize, rows.to_vec())
            .searches
            .iter()
            .map(|row| row.standing)
            .collect()
    }

    #[test]
    fn the_best_and_its_ties_are_marked_given_enough_runs() {
        use Standing::*;
        assert_eq!(standings(Measure::TestAccuracy, 6), [Best, Worse, Tied]);
        assert_eq!(standings(Measure::Fitness, 6), [Worse, Best, Tied]);
        assert_eq!(standings(Measure::TestAccuracy, 5), [Best, Unknown, Unknown]);
    }
}
