//! `swarmtune predict`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use futures_util::FutureExt;
use indicatif::ProgressStyle;
use serde::Serialize;
use swarmtune_data::{Listing, list_images};
use swarmtune_worker::model::{Guess, Labeller, Model, NpyWriter, Prediction};

use crate::args::DeviceArgs;
use crate::failure::mistake;
use crate::output::Output;
use crate::signals::stop_requested;

#[derive(clap::Args)]
pub struct Args {
    /// A folder that `export` wrote
    #[arg(value_name = "DIR")]
    model: PathBuf,
    /// Image files, or folders of them
    #[arg(value_name = "IMAGE", required = true)]
    images: Vec<PathBuf>,
    /// Write the encoder's output to this .npy file, a row for each line that is printed
    #[arg(long, value_name = "FILE", value_parser = npy_path)]
    features: Option<PathBuf>,
    #[command(flatten)]
    devices: DeviceArgs,
}

/// Whoever takes `--features` for a switch would otherwise lose the image that follows it.
fn npy_path(text: &str) -> Result<PathBuf, &'static str> {
    text.to_lowercase().ends_with(".npy").then(|| text.into()).ok_or("its name must end in .npy")
}

#[derive(Serialize)]
struct Line<'a> {
    file: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    probability: Option<f32>,
}

pub async fn run(args: Args, output: &Output) -> Result<()> {
    let model = Model::read(&args.model)?;
    if args.features.is_some() && model.encoder.is_none() {
        return Err(mistake("--features needs an encoder, which only an `[fcae]` search leaves"));
    } else if args.features.is_none() && model.classifier.is_none() {
        return Err(mistake("this model's images had no labels, so it needs --features FILE"));
    }
    let files = list(&args.images)?;
    let device = args.devices.device.devices()?[0];
    let mut labeller =
        Labeller::new(&model, args.features.is_some(), device, args.devices.threads)?;
    let array = args.features.as_deref().zip(labeller.features());
    // A signal would leave the unfinished array behind.
    let stop = array.map(|_| stop_requested()).transpose()?;
    let mut array = array.map(|(path, shape)| NpyWriter::create(path, shape)).transpose()?;

    let style = ProgressStyle::with_template("predicting {bar:20} {pos}/{len} images, {eta} left")?;
    let (bar, mut unreadable) = (output.bar().with_style(style), 0);
    bar.set_length(files.len() as u64);
    for round in files.chunks(labeller.round()) {
        let is_stopped = stop.clone().and_then(FutureExt::now_or_never).is_some();
        ensure!(!is_stopped, "interrupted, so the features were not written");
        let mut lines = Vec::new();
        for (file, prediction) in round.iter().zip(labeller.label(round)?) {
            match prediction {
                Ok(Prediction { guess, features }) => {
                    add_line(&mut lines, file, guess)?;
                    array.as_mut().zip(features).map_or(Ok(()), |(array, row)| array.push(&row))?;
                }
                Err(cause) => {
                    tracing::warn!("{cause}");
                    unreadable += 1;
                }
            }
        }
        match bar.suspend(|| io::stdout().write_all(&lines)) {
            // A reader that leaves early is no fault, unless that costs the array.
            Err(cause) if array.is_some() => {
                return Err(anyhow!("cannot print, so the features were not written: {cause}"));
            }
            printed => printed?,
        }
        bar.inc(round.len() as u64);
    }
    bar.finish_and_clear();
    array.map_or(Ok(()), NpyWriter::finish)?;
    match unreadable {
        0 => Ok(()),
        _ => Err(mistake(format_args!("{unreadable} of {} files could not be read", files.len()))),
    }
}

/// The images of each path in turn. A file that is named is tried whatever its ending.
fn list(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let Listing { images, others } = list_images(path).map_err(mistake)?;
        if images.is_empty() {
            return Err(mistake(format_args!("{} holds no images", path.display())));
        }
        others
            .iter()
            .for_each(|file| tracing::warn!("{} is left out: it is no image", file.display()));
        files.extend(images);
    }
    Ok(files)
}

fn add_line(lines: &mut Vec<u8>, file: &Path, guess: Option<Guess>) -> Result<()> {
    let (label, probability) = guess.map(|guess| (guess.label, guess.probability)).unzip();
    serde_json::to_writer(
        &mut *lines,
        &Line { file: &file.to_string_lossy(), label, probability },
    )?;
    lines.push(b'\n');
    Ok(())
}
