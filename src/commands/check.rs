//! `swarmtune check`

use serde_json::json;
use swarmtune_shared::definition::{Definition, SplitSizes};
use swarmtune_shared::spec::{Fitness, Objective, Reference};

use crate::args::SpecArgs;
use crate::output::Output;

pub async fn run(args: SpecArgs, output: &Output) -> anyhow::Result<()> {
    let definition = args.read().await?.definition;
    let spec = definition.spec();
    let images = definition.images().map(|images| {
        json!({"shape": images.shape, "classes": images.classes, "split": definition.split_sizes()})
    });
    let summary = json!({"name": spec.name, "evaluations": spec.evaluations(), "images": images, "spec": spec});
    output.result(&summary, || {
        let lines =
            describe(&definition).into_iter().map(|(label, text)| format!("{label:<14}{text}"));
        lines.collect::<Vec<_>>().join("\n")
    })
}

fn describe(definition: &Definition) -> Vec<(&'static str, String)> {
    let spec = definition.spec();
    let mut lines = vec![("search", format!("{}, seed {}", spec.name, spec.seed.0))];
    if let (Some(data), Some(images), Some(sizes)) =
        (&spec.data, definition.images(), definition.split_sizes())
    {
        let SplitSizes { train, validation, test } = sizes;
        lines.push((
            "data",
            format!("{}: {} images of {} classes", data, images.shape, images.classes.len()),
        ));
        lines.push(("split", format!("{train} training, {validation} validation, {test} test")));
    }
    match spec.objective() {
        Objective::Fcae(fcae) => lines.extend([
            (
                "objective",
                match fcae.fitness {
                    Fitness::Reconstruction => "an auto-encoder's reconstruction error".into(),
                    Fitness::Validation => {
                        "the validation loss of an encoder as a classifier".into()
                    }
                },
            ),
            ("  conv_layers", fcae.conv_layers.to_string()),
            ("  kernel", fcae.kernel.to_string()),
            ("  maps", fcae.maps.to_string()),
            ("  l2", fcae.l2.to_string()),
            ("  pool_layers", fcae.pool_layers.to_string()),
            ("  pool_size", fcae.pool_size.to_string()),
            (
                "each trial",
                format!("{} in batches of {}", counted(fcae.epochs, "epoch"), fcae.batch),
            ),
        ]),
        Objective::Dropout(dropout) => lines.extend([
            ("objective", "the validation loss at a dropout rate".into()),
            ("  rate", dropout.rate.to_string()),
            (
                "each trial",
                format!("{} in batches of {}", counted(dropout.steps, "step"), dropout.batch),
            ),
        ]),
        Objective::Program(program) => {
            let end = if spec.goal().sign() < 0.0 { "highest" } else { "lowest" };
            lines.push(("objective", format!("the {end} fitness that the program reports")));
            lines.extend(program.describe().into_iter().map(|setting| ("", setting)));
            let limit = program.timeout.map(humantime::format_duration);
            let limit = limit.map(|limit| format!(", for up to {limit}")).unwrap_or_default();
            lines.push((
                "each trial",
                format!("`{}` in {}{limit}", program.command, program.workdir),
            ));
            lines.push(("a worker", format!("needs {}", program.command.as_allow_flag())));
        }
        Objective::Function(function) => lines.extend([
            (
                "objective",
                format!(
                    "{:?} in {}",
                    function.name,
                    counted(function.dimensions as u64, "dimension")
                ),
            ),
            ("  x", function.x.to_string()),
            ("each trial", format!("waits {:?}", function.delay)),
        ]),
    }

    let search = &spec.search;
    let algorithm = search.algorithm.to_string();
    let table = json!(search)[&algorithm].as_object().cloned().unwrap_or_default();
    let settings = table.iter().map(|(key, value)| format!(", {key} {value}"));
    let reference = if search.reference == Reference::Gbest { ", gBest-reference" } else { "" };
    lines.push(("algorithm", format!("{algorithm}{reference}{}", settings.collect::<String>())));
    let factors =
        [(spec.runs, "run"), (search.generations, "generation"), (search.population, "particle")];
    let factors = factors.map(|(count, noun)| counted(count as u64, noun)).join(" × ");
    lines.push(("budget", format!("{factors} = {}", counted(spec.evaluations(), "evaluation"))));

    let last = &spec.final_training;
    if last.repeats > 0 {
        let epochs = last
            .epochs
            .map(|epochs| format!(" of {}", counted(epochs, "epoch")))
            .unwrap_or_default();
        lines.push((
            "final",
            format!("{}{epochs} for each run's best", counted(last.repeats as u64, "training")),
        ));
        let baselines = definition.baselines().into_iter();
        lines.extend(
            baselines.map(|baseline| ("  baseline", baseline.to_string().replace('\n', "; "))),
        );
    }
    lines
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
