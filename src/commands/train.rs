//! `swarmtune train`

use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;

use anyhow::{Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use swarmtune_shared::definition::Purpose;
use swarmtune_shared::images::Blob;
use swarmtune_shared::program::{Call, printable};
use swarmtune_shared::spec::Program;
use swarmtune_shared::task::{Measurement, Outcome, Task};
use swarmtune_worker::Share;
use swarmtune_worker::program::{Caller, Ending};
use swarmtune_worker::trial::{self, Inputs, Watcher};

use crate::args::{DeviceArgs, SpecArgs};
use crate::failure::mistake;
use crate::output::Output;
use crate::programs::ProgramArgs;
use crate::signals;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    /// The candidate, as `trials` prints it: '{"rate": 0.5}'
    #[arg(long, value_name = "JSON")]
    params: String,
    /// The run whose split and weights to use
    #[arg(long, value_name = "K", default_value_t = 0)]
    run: usize,
    /// Do the final training, and test it
    #[arg(long = "final")]
    is_final: bool,
    /// Which repeat of the final training
    #[arg(long, value_name = "R", default_value_t = 0, requires = "is_final")]
    repeat: usize,
    #[command(flatten)]
    devices: DeviceArgs,
    #[command(flatten)]
    programs: ProgramArgs,
}

pub async fn run(args: Args, output: &Output) -> Result<()> {
    let params = serde_json::from_str(&args.params)
        .map_err(|e| mistake(format_args!("--params is not JSON: {e}")))?;
    let file = args.spec.read().await?;
    let definition = &file.definition;
    let candidate = definition.spec().candidate("params", &params).map_err(mistake)?;
    if args.is_final && definition.split_sizes().is_none_or(|sizes| sizes.test == 0) {
        return Err(mistake("--final needs test images, and this spec has none"));
    }
    let purpose =
        if args.is_final { Purpose::Final { repeat: args.repeat } } else { Purpose::Search };
    let mut tasks = Vec::new();
    for (candidate, purpose) in
        definition.prerequisites(&candidate, purpose).into_iter().chain([(candidate, purpose)])
    {
        tasks.push(definition.task(args.run, &candidate, purpose).map_err(mistake)?);
    }

    if let (Some(program), [Task::Program(call)]) = (&definition.spec().program, &tasks[..]) {
        let result = summary(&call_once(&args, &definition.spec().name, program, call).await?);
        return output.result(&result, || printable(&result));
    }

    let device = args.devices.device.devices()?[0];
    let mut opened = Share::new(device, Some(1), args.devices.threads).open()?;
    opened.warnings.iter().for_each(|warning| tracing::warn!("{device}: {warning}"));
    let needed = tasks.iter().map(Task::memory).max().unwrap_or(0);
    let usable = swarmtune_worker::usable_memory(opened.memory);
    if needed > usable {
        let [needed, usable] = [needed, usable].map(bytesize::ByteSize);
        bail!("this candidate needs {needed} of memory, and {device} has {usable}");
    }
    let bar = output.bar().with_style(ProgressStyle::with_template(
        "training {bar:20} {pos}/{len} steps, {eta} left",
    )?);
    let (mut measured, mut model) = (Measurement::default(), Vec::new());
    for task in tasks {
        let parts = task.inputs().into_iter().map(|blob| file.part(blob)).collect::<Result<_>>()?;
        let task = task.starting_from((!model.is_empty()).then(|| Blob::of(&model)));
        bar.reset();
        bar.set_length(task.training().map_or(0, |training| training.plan.steps));
        let inputs = Inputs { parts, start: model };
        let ended = trial::run(&mut opened.slots[0], &task, &inputs, &[], &mut Steps(&bar));
        bar.finish_and_clear();
        let ended = ended?.ok_or_else(|| anyhow!("the trial was stopped"))?;
        (measured, model) = match ended.outcome {
            Outcome::Measured(measured) => (measured, ended.model),
            Outcome::Invalid(cause) => bail!("this candidate has no fitness: {cause}"),
        };
    }
    let mut result = summary(&measured);
    if let Some((accuracy, details)) = measured.accuracy.zip(measured.details) {
        let average = definition.spec().final_training.average;
        result["test"] = json!({"accuracy": average.of(accuracy, &details.class_accuracy())});
    }
    output.result(&result, || &result)
}

fn summary(measured: &Measurement) -> serde_json::Value {
    let mut result = json!({
        "fitness": measured.in_users_sign(),
        "steps": measured.steps,
        "train_seconds": measured.train_seconds,
        "seconds": measured.seconds,
    });
    if let Some(harvest) = measured.harvest() {
        (result["metrics"], result["folder"]) = (json!(harvest.metrics), json!(harvest.folder));
    }
    result
}

/// Makes one attempt at a program's trial, in a folder that no other has used.
async fn call_once(
    args: &Args,
    search: &str,
    program: &Program,
    call: &Call,
) -> Result<Measurement> {
    let programs = args.programs.allow(vec![program.command.clone()], &args.devices, Some(1))?;
    let call = Call { stamp: RandomState::new().hash_one(search), ..call.clone() };
    let caller = Caller { search, workdir: &program.workdir };
    match programs.run(&call, caller, &programs.berths[0], signals::stop_requested()?).await {
        Ending::Finished(Outcome::Measured(measured)) => Ok(measured),
        Ending::Finished(Outcome::Invalid(cause)) | Ending::Failed { cause, .. } => {
            bail!("this candidate has no fitness: {cause}")
        }
        Ending::Stopped => bail!("the trial was stopped"),
    }
}

struct Steps<'a>(&'a ProgressBar);

impl Watcher for Steps<'_> {
    fn progress(&mut self, steps: u64) -> ControlFlow<()> {
        self.0.set_position(steps);
        ControlFlow::Continue(())
    }
}
