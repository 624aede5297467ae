//! Reads the images that a spec's `[data]` asks for.

use std::collections::HashMap;
use std::path::Path;

use swarmtune_shared::images::{Blob, Part, SetInfo};
use swarmtune_shared::random::Seed;
use swarmtune_shared::spec::Data;

use crate::{Content, Error, Surroundings, named, own};

/// Which images to read.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The spec's `[data]`, which has been checked.
    pub data: &'a Data,
    /// The folder that its paths start from.
    pub base: &'a Path,
    /// The spec's seed, which makes the splits that a user's images lack.
    pub seed: Seed,
    /// Whether the search has a use for unlabelled images beside the others.
    pub wants_unlabelled: bool,
}

/// An image set, ready to be stored.
#[derive(Clone, PartialEq)]
pub struct ImageSet {
    /// Its shape, classes and parts.
    pub info: SetInfo,
    /// The content of each part that `info` names, training first. [`PartFile`](crate::PartFile)
    /// reads it.
    pub blobs: Vec<(Blob, Content)>,
    /// For a part of files, or of a user's arrays, where each image came from.
    pub origins: HashMap<Blob, Vec<String>>,
    /// What its user should hear: each file that was left out, and each doubt.
    pub notes: Vec<String>,
}

/// Leaves out the megabytes of pixels.
impl std::fmt::Debug for ImageSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ImageSet").field("info", &self.info).finish_non_exhaustive()
    }
}

/// Reads a set, after downloading it if it is a named one that is missing.
pub fn load(request: Request<'_>, surroundings: &Surroundings<'_>) -> Result<ImageSet, Error> {
    match request.data.name {
        Some(name) => named::Folder::of(name, surroundings).load(request),
        None => own::load(request, surroundings),
    }
}

/// All of an [`ImageSet`] but its `info`, while that is not known yet.
#[derive(Default)]
pub(crate) struct Contents {
    blobs: Vec<(Blob, Content)>,
    pub origins: HashMap<Blob, Vec<String>>,
    pub notes: Vec<String>,
}

impl Contents {
    pub fn add(&mut self, (part, content): (Part, Content)) -> Part {
        self.blobs.push((part.blob, content));
        part
    }

    pub fn into_set(self, info: SetInfo) -> ImageSet {
        ImageSet { info, blobs: self.blobs, origins: self.origins, notes: self.notes }
    }
}
