//! `swarmtune check`

mod estimate;
mod images;

use anyhow::Result;
use serde_json::{Value, json};
use swarmtune_shared::definition::Definition;
use swarmtune_shared::spec::{Augment, Fcae, Fitness, Objective, Reference, Spec};
use swarmtune_shared::text::counted;
use swarmtune_worker::Share;

use self::estimate::Estimate;
use self::images::{Census, Role};
use crate::args::{DeviceArgs, SpecArgs};
use crate::failure::mistake;
use crate::output::Output;
use crate::search_file::SearchFile;

/// Each with its heading.
type Lines = Vec<(&'static str, String)>;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    /// List the images instead: the files of one split, or all with their splits and labels
    #[arg(long, value_name = "SPLIT")]
    files: Option<Option<Role>>,
    /// The run whose splits are shown
    #[arg(long, value_name = "K", default_value_t = 0)]
    run: usize,
    /// Do not time a few steps of training
    #[arg(long)]
    no_estimate: bool,
    #[command(flatten)]
    devices: DeviceArgs,
}

pub async fn run(args: Args, output: &Output) -> Result<()> {
    let file = args.spec.read().await?;
    if let Some(only) = args.files {
        let census = Census::of(&file, args.run)?;
        let census =
            census.ok_or_else(|| mistake("--files lists images, and this spec has none"))?;
        return census.list(only, output);
    }
    let summary = Summary::of(&file, args.run, (!args.no_estimate).then_some(&args.devices))?;
    output.result(&summary.json(), || summary.text())
}

/// What would run.
pub struct Summary<'a> {
    definition: &'a Definition,
    census: Option<Census<'a>>,
    estimate: Option<Estimate>,
}

impl<'a> Summary<'a> {
    /// It has an estimate if it is given `devices` to time.
    pub fn of(file: &'a SearchFile, run: usize, devices: Option<&DeviceArgs>) -> Result<Self> {
        let estimate = |DeviceArgs { device, threads }: &DeviceArgs| {
            let devices = device.devices()?;
            Estimate::of(file, Share::new(devices[0], None, *threads), devices.len())
        };
        // The search may be meant for larger machines than this one.
        let devices = devices.filter(|_| file.definition.images().is_some());
        let estimate = devices.map_or(Ok(None), estimate).unwrap_or_else(|cause| {
            tracing::warn!("the search cannot be timed here: {cause}");
            None
        });
        Ok(Summary { definition: &file.definition, census: Census::of(file, run)?, estimate })
    }

    pub fn json(&self) -> Value {
        let spec = self.definition.spec();
        json!({
            "name": spec.name,
            "evaluations": spec.evaluations(),
            "images": self.census.as_ref().map(Census::json),
            "estimate": self.estimate,
            "spec": spec,
        })
    }

    pub fn text(&self) -> String {
        let spec = self.definition.spec();
        let mut lines = vec![("search", format!("{}, seed {}", spec.name, spec.seed.0))];
        self.census.iter().for_each(|census| census.describe(&mut lines));
        describe(self.definition, &mut lines);
        self.estimate.iter().for_each(|estimate| estimate.describe(&mut lines));
        Vec::from_iter(lines.iter().map(|(label, text)| format!("{label:<14}{text}"))).join("\n")
    }
}

fn describe(definition: &Definition, lines: &mut Lines) {
    let spec = definition.spec();
    match spec.objective() {
        Objective::Fcae(Fcae { architecture: Some(given), .. }) => {
            lines.push(("architecture", given.to_string().replace('\n', "; ")));
        }
        Objective::Fcae(fcae) => describe_fcae(fcae, lines),
        Objective::Dropout(dropout) => {
            let network = json!(dropout.network);
            let network = network.as_str().unwrap_or_default();
            let steps = counted(dropout.steps, "step");
            lines.extend([
                ("objective", format!("the validation loss of {network} at a dropout rate")),
                ("  rate", dropout.rate.to_string()),
                ("  solver", format!("learning_rate {}", dropout.learning_rate)),
                ("", format!("momentum {}", dropout.momentum)),
                ("", format!("weight_decay {}", dropout.weight_decay)),
                ("each trial", format!("{steps} in batches of {}", dropout.batch)),
            ]);
        }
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
                format!("{:?} in {}", function.name, counted(function.dimensions, "dimension")),
            ),
            ("  x", function.x.to_string()),
            ("each trial", format!("waits {:?}", function.delay)),
        ]),
    }
    if spec.swarms() > 0 {
        describe_search(spec, lines);
    }
    describe_final(definition, lines);
}

fn describe_fcae(fcae: &Fcae, lines: &mut Lines) {
    let objective = match fcae.fitness {
        Fitness::Reconstruction => "an auto-encoder's reconstruction error",
        Fitness::Validation => "the validation loss of an encoder as a classifier",
    };
    let settings = [
        ("objective", Some(objective.into())),
        ("  conv_layers", Some(fcae.conv_layers.to_string())),
        ("  kernel", Some(fcae.kernel.to_string())),
        ("  stride", fcae.stride.as_ref().map(ToString::to_string)),
        ("  maps", Some(fcae.maps.to_string())),
        ("  l2", Some(fcae.l2.to_string())),
        ("  pool_layers", Some(fcae.pool_layers.to_string())),
        ("  pool_size", Some(fcae.pool_size.to_string())),
        ("  pool_stride", fcae.pool_stride.as_ref().map(ToString::to_string)),
        ("  noise", (fcae.noise > 0.0).then(|| fcae.noise.to_string())),
    ];
    lines.extend(settings.into_iter().filter_map(|(key, value)| Some((key, value?))));
    let epochs = counted(fcae.epochs, "epoch");
    lines.push(("each trial", format!("{epochs} in batches of {}", fcae.batch)));
}

fn describe_search(spec: &Spec, lines: &mut Lines) {
    let search = &spec.search;
    let algorithm = search.algorithm.to_string();
    let table = json!(search)[&algorithm].as_object().cloned().unwrap_or_default();
    let settings = table.iter().map(|(key, value)| format!(", {key} {value}"));
    let reference = if search.reference == Reference::Gbest { ", gBest-reference" } else { "" };
    lines.push(("algorithm", format!("{algorithm}{reference}{}", settings.collect::<String>())));
    let factors = [
        Some((spec.runs, "run")),
        (spec.swarms() > 1).then(|| (spec.swarms(), "block")),
        Some((search.generations, "generation")),
        Some((search.population, "particle")),
    ];
    let factors = factors.into_iter().flatten().map(|(count, noun)| counted(count, noun));
    let factors = Vec::from_iter(factors).join(" × ");
    lines.push(("budget", format!("{factors} = {}", counted(spec.evaluations(), "evaluation"))));
}

fn describe_final(definition: &Definition, lines: &mut Lines) {
    let last = &definition.spec().final_training;
    if let epochs @ 1.. = definition.encoder_epochs() {
        let epochs = counted(epochs, "epoch");
        lines.push(("encoder", format!("{epochs} for each run's best, as an auto-encoder")));
    }
    if let repeats @ 1.. = definition.repeats() {
        let trainings = counted(repeats, "training");
        let epochs = last.epochs.map(|epochs| format!(" of {}", counted(epochs, "epoch")));
        let start = if last.pretrain { ", from its auto-encoder" } else { "" };
        let epochs = epochs.unwrap_or_default();
        lines.push(("final", format!("{trainings}{epochs} for each run's best{start}")));
        if !last.pretrain && definition.images().is_some_and(|set| set.unlabelled.is_some()) {
            lines.push(("", "from labelled images alone, unless you set `pretrain`".into()));
        }
        lines.extend(last.labels.map(|labels| ("  labels", labels.to_string())));
        if let Some(Augment { shift: Some(shift), flip }) = last.augment {
            let (shift, flips) = (counted(shift, "pixel"), if flip { ", and flips" } else { "" });
            lines.push(("  augment", format!("shifts of up to {shift}{flips}")));
        }
        let baselines = definition.baselines().into_iter();
        lines.extend(
            baselines.map(|baseline| ("  baseline", baseline.to_string().replace('\n', "; "))),
        );
    }
}
