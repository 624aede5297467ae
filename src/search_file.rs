//! Reads a spec and its images from disk.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use swarmtune_data::{
    Content, Downloads, ImageSet, PartFile, Progress, Request, Surroundings, Unit,
};
use swarmtune_proto::{CallError, Client, Submitted};
use swarmtune_shared::definition::{Definition, Splits};
use swarmtune_shared::images::{Blob, SetInfo};
use swarmtune_shared::spec::{MAX_SPEC_BYTES, Objective, Source, Spec};

use crate::failure::mistake;

/// A search that has been checked, and is ready to submit.
pub struct SearchFile {
    pub definition: Definition,
    /// The contents of its blobs.
    contents: Vec<(Blob, Content)>,
    /// Where each image of a blob came from, if that is known.
    pub origins: HashMap<Blob, Vec<String>>,
}

impl SearchFile {
    pub async fn read(path: &Path, overrides: &[String]) -> Result<SearchFile> {
        let (path, overrides) = (path.to_owned(), overrides.to_owned());
        tokio::task::spawn_blocking(move || {
            let mut text = Vec::new();
            File::open(&path)
                .and_then(|file| file.take(MAX_SPEC_BYTES as u64 + 1).read_to_end(&mut text))
                .map_err(|cause| {
                    mistake(format_args!("cannot read the spec {}: {cause}", path.display()))
                })?;
            SearchFile::of_text(&path, &text, &overrides)
        })
        .await?
    }

    /// Reads a spec as if it were the file at `path`. It blocks.
    pub fn of_text(path: &Path, text: &[u8], overrides: &[String]) -> Result<SearchFile> {
        let source = Source::new(&path.display().to_string(), text, overrides).map_err(mistake)?;
        let mut spec = source.parse().map_err(mistake)?;
        if let Some(program) = &mut spec.program {
            program.workdir = resolve_workdir(path, &program.workdir)?;
        }
        let Some(set) = load(&spec, path)? else {
            let definition = define(&source, spec, None)?;
            return Ok(SearchFile { definition, contents: Vec::new(), origins: HashMap::new() });
        };
        let ImageSet { info, blobs: contents, origins, notes } = set;
        notes.iter().for_each(|note| tracing::warn!("{note}"));
        Ok(SearchFile { definition: define(&source, spec, Some(&info))?, contents, origins })
    }

    /// These images under another spec, which must read them in the same way.
    pub fn under(self, path: &Path, text: &[u8]) -> Result<SearchFile> {
        let source = Source::new(&path.display().to_string(), text, &[]).map_err(mistake)?;
        let spec = source.parse().map_err(mistake)?;
        Ok(SearchFile { definition: define(&source, spec, self.definition.images())?, ..self })
    }

    pub fn name(&self) -> &str {
        &self.definition.spec().name
    }

    /// The images in one of the definition's blobs.
    pub fn part(&self, blob: Blob) -> Result<PartFile> {
        Ok(PartFile::from_bytes(Bytes::clone(self.content(blob)))?)
    }

    /// Adds or extends the search, with the images that the store lacks.
    pub async fn submit(&self, client: &Client) -> Result<Submitted, CallError> {
        client.submit(&self.definition, |blob, range| self.content(blob).read(range)).await
    }

    fn content(&self, blob: Blob) -> &Content {
        &self.contents.iter().find(|it| it.0 == blob).expect("it is a search's blob").1
    }
}

/// For a user's own images, the defaults suit how many of them are trained on.
fn define(source: &Source, spec: Spec, images: Option<&SetInfo>) -> Result<Definition> {
    let define = |spec| {
        Definition::new(spec, images.cloned()).map_err(|fault| mistake(source.trace(&fault)))
    };
    let is_own = spec.data.as_ref().is_some_and(|data| data.path.is_some());
    let usual = define(spec)?;
    let Some(Splits { train, unlabelled, .. }) = usual.splits(0).filter(|_| is_own) else {
        return Ok(usual);
    };
    let unlabelled = unlabelled.map_or(0, |split| split.count);
    define(source.parse_for(train.count, unlabelled).map_err(mistake)?)
}

fn load(spec: &Spec, path: &Path) -> Result<Option<ImageSet>> {
    let Some(data) = &spec.data else { return Ok(None) };
    let request = Request {
        data,
        base: path.parent().unwrap_or(Path::new("")),
        seed: spec.seed,
        wants_unlabelled: matches!(spec.objective(), Objective::Fcae(_)),
    };
    let surroundings = Surroundings {
        named_sets: data_folder(),
        cache: cache_folder().join("decoded"),
        downloads: downloads(),
        progress: &Bar(ProgressBar::no_length().with_finish(ProgressFinish::AndClear)),
    };
    match swarmtune_data::load(request, &surroundings) {
        Ok(set) => Ok(Some(set)),
        Err(fault @ swarmtune_data::Error::Unwritable { .. }) => Err(fault.into()),
        Err(error) => Err(mistake(error)),
    }
}

/// A bar on a terminal. Anywhere else, a line for each step that waits on the network.
struct Bar(ProgressBar);

impl Progress for Bar {
    fn start(&self, step: &str, total: Option<u64>, unit: Unit) {
        let template = match (total, unit) {
            (Some(_), Unit::Bytes) => "{msg} {bar:20} {bytes}/{total_bytes}, {eta} left",
            (Some(_), Unit::Images) => "{msg} {human_len} images {bar:20} {percent}%, {eta} left",
            (None, Unit::Bytes) => "{spinner} {msg} {bytes}",
            (None, Unit::Images) => "{spinner} {msg} {human_pos} images",
        };
        let Bar(bar) = self;
        if bar.is_hidden() && step.contains("download") {
            tracing::info!(target: "swarmtune::progress", "{step}");
        }
        bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        bar.set_length(total.unwrap_or(0));
        bar.set_message(step.to_owned());
        bar.reset();
        bar.enable_steady_tick(Duration::from_millis(100));
    }

    fn advance(&self, units: u64) {
        self.0.inc(units);
    }
}

/// A program's `workdir` as an absolute path. It need not exist on this machine.
fn resolve_workdir(spec: &Path, workdir: &str) -> anyhow::Result<String> {
    let path = std::path::absolute(spec)?.with_file_name(workdir);
    let path = path.canonicalize().unwrap_or(path).into_os_string().into_string();
    path.map_err(|path| mistake(format_args!("a program's folder needs a name in UTF-8: {path:?}")))
}

/// Where this user's downloads and copies are kept.
pub fn cache_folder() -> PathBuf {
    dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("swarmtune")
}

/// Where the named image sets are looked up.
pub fn data_folder() -> PathBuf {
    let given = std::env::var_os("SWARMTUNE_DATA_DIR").filter(|folder| !folder.is_empty());
    given.map_or_else(|| cache_folder().join("data"), PathBuf::from)
}

fn downloads() -> Downloads {
    match std::env::var("SWARMTUNE_MIRROR").unwrap_or_default().trim() {
        "" => Downloads::Makers,
        off if off.eq_ignore_ascii_case("off") => Downloads::Off,
        mirror => Downloads::Mirror(mirror.into()),
    }
}
