//! `swarmtune finals`

use std::io;

use serde_json::json;
use swarmtune_proto::Client;
use swarmtune_shared::status::FinalTraining;

use crate::args::{ClusterArgs, IfMissing};
use crate::output::Output;
use crate::tables;

#[derive(clap::Args)]
pub struct Args {
    /// The search
    name: String,
    /// Print the learning curves instead, as a table for plotting
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args, output: &Output) -> anyhow::Result<()> {
    let fetch = async |client: &Client| {
        Ok((client.definition(&args.name).await?, client.finals(&args.name).await?))
    };
    let (definition, finals) = args.cluster.with(IfMissing::Refuse, fetch).await?;
    if args.csv {
        return Ok(write_curves(&finals)?);
    }
    let classes = definition.images().map_or(&[][..], |images| &images.classes);
    output.result(&json!({"classes": classes, "trainings": finals}), || table(&finals, classes))
}

/// `best`, or the baseline on one line.
fn candidate(training: &FinalTraining) -> String {
    match training.candidate {
        0 => "best".into(),
        _ => training.params.to_string().replace('\n', "; "),
    }
}

fn repeat(training: &FinalTraining) -> String {
    training.repeat.map_or("auto-encoder".into(), |repeat| repeat.to_string())
}

fn write_curves(finals: &[FinalTraining]) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(["run", "candidate", "repeat", "step", "loss", "test_error"])?;
    for training in finals {
        let (run, candidate, repeat) = (training.run, candidate(training), repeat(training));
        for point in &training.details.curve {
            csv.serialize((run, &candidate, &repeat, point.step, point.loss, point.test_error))?;
        }
    }
    io::Write::write_all(&mut io::stdout(), &csv.into_inner().map_err(|error| error.into_error())?)
}

fn table(finals: &[FinalTraining], classes: &[String]) -> String {
    /// So many classes share a line.
    const IN_A_LINE: usize = 5;

    let mut rows =
        tables::table(&["run", "candidate", "repeat", "loss", "test accuracy", "by class, %"]);
    for training in finals {
        let by_class = training.details.class_accuracy().into_iter();
        let by_class = Vec::from_iter(by_class.map(|(label, accuracy)| {
            format!("{}: {:.1}", classes[usize::from(label)], 100.0 * accuracy)
        }));
        let accuracy = training.accuracy.map(|accuracy| format!("{:.2}%", 100.0 * accuracy));
        rows.add_row([
            training.run.to_string(),
            candidate(training),
            repeat(training),
            training.loss.map(tables::fitness).unwrap_or_default(),
            accuracy
                .or(training.error.as_ref().map(|error| format!("failed: {error}")))
                .unwrap_or_default(),
            Vec::from_iter(by_class.chunks(IN_A_LINE).map(|line| line.join(", "))).join("\n"),
        ]);
    }
    if rows.is_empty() { "No final training has ended.".into() } else { rows.to_string() }
}
