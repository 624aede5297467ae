//! `swarmtune init`

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use swarmtune_shared::definition::Definition;
use swarmtune_shared::split::Draw;

use super::check::Summary;
use crate::args::DeviceArgs;
use crate::failure::mistake;
use crate::output::Output;
use crate::search_file::SearchFile;

#[derive(clap::Args)]
pub struct Args {
    /// A folder of images, an .npz, .npy or IDX file, or a CSV file
    path: PathBuf,
    /// The spec to write, which must be new [default: named after PATH, in this folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Set a key of [data], as in --set data.size=32 or --set data.unlabelled=more
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    devices: DeviceArgs,
}

pub async fn run(args: Args, output: &Output) -> Result<()> {
    let (out, file) = {
        let (path, out, set) = (args.path.clone(), args.out.clone(), args.set.clone());
        tokio::task::spawn_blocking(move || write(&path, out, &set)).await??
    };
    let summary = Summary::of(&file, 0, Some(&args.devices))?;
    let mut result = summary.json();
    result["file"] = json!(out.to_string_lossy());
    output.result(&result, || {
        let out = out.display().to_string();
        let word = if out.contains(char::is_whitespace) { format!("{out:?}") } else { out.clone() };
        format!("{}\n\nWrote {out}. Start the search with: swarmtune run {word}", summary.text())
    })
}

fn write(images: &Path, out: Option<PathBuf>, set: &[String]) -> Result<(PathBuf, SearchFile)> {
    if let Some(other) = set.iter().find(|it| !it.trim().to_lowercase().starts_with("data.")) {
        return Err(mistake(format_args!("--set {other}: `init` takes only keys of `[data]`")));
    }
    let whole_path = fs::canonicalize(images)
        .map_err(|cause| mistake(format_args!("cannot read {}: {cause}", images.display())))?;
    let name = name_for(if images.file_name().is_some() { images } else { &whole_path });
    let out = out.unwrap_or_else(|| format!("{name}.toml").into());
    let is_taken = || mistake(format_args!("{} exists; name another with --out", out.display()));
    if out.symlink_metadata().is_ok() {
        return Err(is_taken());
    }
    let path = seen_from(&out, images)?;
    let path =
        path.to_str().ok_or_else(|| mistake("a spec cannot hold a path that is not UTF-8"))?;

    // A spec that suits any images, to look at them with.
    let (name, path) = (json!(name), json!(path));
    let first = format!("name = {name}\ndata.path = {path}\nfcae = {{}}\nfinal.repeats = 0");
    let file = SearchFile::of_text(&out, first.as_bytes(), set)?;
    let text = spec_for(&file.definition, set);
    let file = file.under(&out, text.as_bytes())?;
    match File::create_new(&out).and_then(|mut spec| spec.write_all(text.as_bytes())) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Err(is_taken()),
        written => {
            written.with_context(|| format!("cannot write {}", out.display())).map(|()| (out, file))
        }
    }
}

/// The name of the folder, or of the file without its endings.
fn name_for(images: &Path) -> String {
    let name = if images.is_dir() { images.file_name() } else { images.file_prefix() };
    let name = name.unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(|letter| !letter.is_control()).take(60).collect();
    Some(name.trim_matches([' ', '-', '.']))
        .filter(|name| !name.is_empty())
        .unwrap_or("images")
        .into()
}

/// `images` as a path from the folder of `spec`, so that the two can move together. One that is
/// given whole, and lies outside that folder, stays whole.
fn seen_from(spec: &Path, images: &Path) -> Result<PathBuf> {
    let folder = spec.parent().unwrap_or(Path::new("")).join(".");
    let folder = fs::canonicalize(&folder)
        .map_err(|cause| mistake(format_args!("cannot write {}: {cause}", spec.display())))?;
    let whole = std::path::absolute(images)?;
    let shared = folder.components().zip(whole.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let path: PathBuf = up.chain(whole.components().skip(shared)).collect();
    Ok(match path.components().next() {
        None => ".".into(),
        Some(Component::ParentDir) if images.is_absolute() => whole,
        Some(_) => path,
    })
}

/// A short search for the images that `looked_at` has, which were read with the overrides `set`.
fn spec_for(looked_at: &Definition, set: &[String]) -> String {
    let (spec, images) = (looked_at.spec(), looked_at.images().expect("it has `[data]`"));
    let is_set = |key: &str| {
        let names_it =
            |(given, _): (&str, _)| given.trim().eq_ignore_ascii_case(&format!("data.{key}"));
        set.iter().any(|assignment| assignment.split_once('=').is_some_and(names_it))
    };
    // JSON spells strings, numbers and lists as TOML does.
    let data = json!(spec.data);
    let keys = data.as_object().into_iter().flatten();
    let given = keys.filter(|(key, _)| is_set(key) && !["path", "size"].contains(&key.as_str()));
    let given: String = given.map(|(key, value)| format!("{key} = {value}\n")).collect();

    let has_labels = !images.classes.is_empty();
    let line = |setting: String, comment: &str| format!("{setting:<29} # {comment}");
    let sizes = looked_at.split_sizes().expect("it has images");
    let validates = match images.draw {
        _ if is_set("validation") => sizes.validation > 0,
        Draw::ValidationFirst { images: apart @ 1.., .. } => {
            !is_set("train") || sizes.train + apart <= images.train.images
        }
        _ => false,
    };
    let (height, width) = (images.shape.height, images.shape.width);
    // Pooling leaves maps of about 8 by 8, which keeps the classifier's dense layer small.
    let most_pools = height.min(width).ilog2().max(1);
    let pools = (height.max(width) / 8).max(2).ilog2().min(most_pools).min(7);
    let pool_size = if height.min(width) < 2 { "pool_size = 1\n" } else { "" };
    let (fitness, meaning) = match validates {
        true => ("validation", "Or \"reconstruction\", which reads no labels"),
        false => ("reconstruction", "How well an auto-encoder redraws the images"),
    };
    // More than a trial has, also where a small set gives each trial 50.
    let epochs = if sizes.train < 2_000 { "epochs = 100" } else { "epochs = 30" };
    let last: &[_] = match (has_labels, images.test) {
        (true, Some(_)) => &[
            (epochs, "Passes in which the best network is trained as a classifier"),
            ("repeats = 1", "More give the test accuracy a deviation"),
            ("augment = true", "Random shifts. { flip = true } also mirrors"),
        ],
        (true, None) => &[("repeats = 0", "There are no images to test on")],
        (false, _) => &[(epochs, "Passes in which the best auto-encoder is trained")],
    };
    let pretrain =
        ("# pretrain = true", "Lets the unlabelled images shape the classifier. Try both");
    let pretrain = images.unlabelled.and(images.test).map(|_| &pretrain);
    let last: String = last
        .iter()
        .chain(pretrain)
        .map(|&(key, comment)| line(key.into(), comment) + "\n")
        .collect();
    format!(
        include_str!("init/spec.template"),
        name = json!(spec.name),
        path = line(format!("path = {}", data["path"]), "From this file's folder"),
        size = line(
            format!("size = [{height}, {width}]"),
            "Height and width. Time grows with their product"
        ),
        given = given,
        pools = line(
            format!("pool_layers = [{pools}, {}]", (pools + 1).min(most_pools)),
            "Each halves the image"
        ),
        pool_size = pool_size,
        fitness = line(format!("fitness = \"{fitness}\""), meaning),
        last = last,
    )
}
