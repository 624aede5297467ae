//! `swarmtune export`

mod choice;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use serde_json::json;
use swarmtune_proto::Client;
use swarmtune_shared::definition::{Definition, Purpose};
use swarmtune_shared::images::Blob;
use swarmtune_shared::plan::Plan;
use swarmtune_shared::status::FinalTraining;
use swarmtune_worker::model::{Classifier, Encoder, Format, IfPresent, Model, Source, Trained};

use self::choice::{Choice, Wanted};
use crate::args::{ClusterArgs, IfMissing};
use crate::failure::mistake;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// The search
    name: String,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Which run [default: the one with the best fitness]
    #[arg(long, value_name = "K")]
    run: Option<usize>,
    /// Which repeat of the final training [default: the first]
    #[arg(long, value_name = "R")]
    repeat: Option<usize>,
    /// Replace another model's files in the folder
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args, output: &Output) -> Result<()> {
    let wanted = Wanted { run: args.run, repeat: args.repeat };
    let fetch = async |client: &Client| fetch(client, &args.name, wanted).await;
    let model = args.cluster.with(IfMissing::Refuse, fetch).await?;
    let if_present = if args.force { IfPresent::Replace } else { IfPresent::Refuse };
    let files = model.write(&args.out, if_present)?;

    let classifier = model.classifier.as_ref();
    let result = json!({
        "name": model.search,
        "run": model.run,
        "repeat": classifier.map(|classifier| classifier.repeat),
        "params": model.params,
        "test": classifier.map(|classifier| json!({"accuracy": classifier.test_accuracy})),
        "encoder": model.encoder.as_ref().map(|encoder| encoder.source),
        "files": Vec::from_iter(files.iter().map(|name| args.out.join(name).display().to_string())),
    });
    output.result(&result, || summary(&model, &args.out, &files))
}

async fn fetch(client: &Client, name: &str, wanted: Wanted) -> Result<Model> {
    let definition = client.definition(name).await?;
    let (status, finals) = (client.status(name).await?, client.finals(name).await?);
    let Choice { classifier, auto_encoder } =
        Choice::new(&definition, &status, &finals, wanted).map_err(mistake)?;
    let main = classifier.or(auto_encoder).expect("a choice has a model");
    let images = definition.images().expect("a trained network has images");

    let classifier = match classifier {
        Some(training @ &FinalTraining { repeat: Some(repeat), accuracy, .. }) => {
            let trained = download(client, &definition, training).await?;
            Some(Classifier { repeat, test_accuracy: accuracy, trained })
        }
        _ => None,
    };
    let encoder = match (auto_encoder, &classifier) {
        (Some(training), _) => {
            let trained = download(client, &definition, training).await?.encoder()?;
            Some(Encoder { source: Source::AutoEncoder, trained })
        }
        (None, Some(classifier)) if choice::has_encoder(&definition) => {
            Some(Encoder { source: Source::Classifier, trained: classifier.trained.encoder()? })
        }
        (None, _) => None,
    };
    Ok(Model {
        format: Format,
        search: status.name,
        run: main.run,
        params: json!(main.params),
        input: images.shape,
        preprocessing: images.preprocessing.unwrap_or_default(),
        classes: images.classes.clone(),
        batch: NonZeroUsize::try_from(plan(&definition, main)?.batch)?,
        classifier,
        encoder,
    })
}

fn plan(definition: &Definition, training: &FinalTraining) -> Result<Plan> {
    let purpose = training.repeat.map_or(Purpose::AutoEncoder, |repeat| Purpose::Final { repeat });
    let task = definition.task(training.run, &training.params, purpose)?;
    Ok(task.training().context("this search trains no network")?.plan.clone())
}

async fn download(
    client: &Client,
    definition: &Definition,
    training: &FinalTraining,
) -> Result<Trained> {
    let blob = training.model.expect("a chosen training has a model");
    let weights = client.download(blob).map_ok(Vec::from).try_concat().await?;
    ensure!(Blob::of(&weights) == blob, "the weights that the database holds are damaged");
    Ok(Trained::whole(&plan(definition, training)?.network, weights))
}

fn summary(model: &Model, folder: &Path, files: &[String]) -> String {
    let (Model { search, run, .. }, folder) = (model, folder.display());
    let mut lines = vec![format!("Exported run {run} of `{search}` to {folder}")];
    lines.extend(model.classifier.as_ref().map(|Classifier { repeat, test_accuracy, .. }| {
        let accuracy = test_accuracy.map(|share| format!(", test accuracy {:.2}%", 100.0 * share));
        format!("  classifier  repeat {repeat}{}", accuracy.unwrap_or_default())
    }));
    lines.extend(model.encoder.as_ref().map(|encoder| match encoder.source {
        Source::AutoEncoder => "  encoder     the first half of the trained auto-encoder".into(),
        Source::Classifier => {
            "  encoder     the classifier's convolutions, as the run has no auto-encoder".into()
        }
    }));
    lines.push(format!("  files       {}", files.join(", ")));
    lines.join("\n")
}
