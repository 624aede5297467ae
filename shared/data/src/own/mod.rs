//! A user's own images: finds them at a path, brings them to one shape, and deals them into parts.
//!
//! Invariant: no picture and no group is in two of the training, validation and test images, and
//! the unlabelled ones hold none of the last two. [`deal`] sees to that.

mod arrays;
mod classes;
mod deal;
mod file_list;
mod find;
mod folder;
mod images;
mod pixel_table;
mod rows;
mod table;
mod words;

use std::path::Path;

use swarmtune_shared::images::{Preprocessing, SetInfo, Shape};
use swarmtune_shared::spec::{Data, Size};
use swarmtune_shared::split::Draw;
use swarmtune_shared::text::counted;

use self::classes::Classes;
use self::deal::{Dealer, Sample};
use self::find::Finder;
use self::images::Images;
use self::words::Role;
use crate::part::Outline;
use crate::picture::{Pictures, Survey};
use crate::set::Contents;
use crate::{Error, ImageSet, Request, Surroundings};

/// Pictures from one place, and what that place says of each.
struct Batch {
    pictures: Box<dyn Pictures>,
    tags: Vec<Tag>,
}

#[derive(Clone, Debug, Default)]
struct Tag {
    label: Option<String>,
    group: Option<String>,
    role: Role,
}

pub fn load(request: Request<'_>, surroundings: &Surroundings<'_>) -> Result<ImageSet, Error> {
    let Request { data, base, seed, wants_unlabelled } = request;
    let root = base.join(data.path.as_deref().unwrap_or_default());
    let mut finder = Finder::new(data, surroundings);
    let mut batches = finder.find(&root)?;
    let main = batches.len();
    if let Some(path) = data.unlabelled.as_ref().filter(|_| wants_unlabelled) {
        batches.extend(finder.find_unlabelled(&base.join(path))?);
    }
    let mut contents = Contents::default();
    contents.notes = finder.into_notes();
    if data.unlabelled.is_some() && !wants_unlabelled {
        contents
            .notes
            .push("`data.unlabelled` is not read, since only `[fcae]` has a use for it".into());
    }

    let tags = || batches.iter().flat_map(|batch| &batch.tags);
    let classes = Classes::of(tags().filter_map(|tag| tag.label.as_deref()), &mut contents.notes)
        .map_err(|flaw| Error::unusable(&root, flaw))?;
    let (shape, preprocessing) = choose_form(data, &root, &batches, main, surroundings)?;
    let images = Images::decode(&batches, shape, &preprocessing, surroundings)?;

    let sample = |(tag, look): (&Tag, _)| Sample {
        class: tag.label.as_deref().map(|label| classes.number(label)),
        group: tag.group.clone(),
        role: tag.role,
        look,
    };
    let samples: Vec<_> = tags().zip(images.looks(shape, surroundings)?).map(sample).collect();
    let origin = |index| images.origin(index);
    let dealer = Dealer { samples: &samples, classes: &classes.names, origin: &origin, data, seed };
    let dealt = dealer.deal(&mut contents.notes).map_err(|flaw| Error::unusable(&root, flaw))?;

    if !wants_unlabelled && !dealt.unlabelled.is_empty() {
        let images = counted(dealt.unlabelled.len(), "unlabelled image");
        contents.notes.push(format!("{images} left out, since only `[fcae]` has a use for them"));
    }
    let mut store = |rows: &[usize], classes: usize| {
        let labels = rows.iter().filter_map(|&row| samples[row].class.filter(|_| classes > 0));
        let outline =
            Outline { shape, images: rows.len(), labels: &Vec::from_iter(labels), classes };
        let part = contents.add(outline.write(surroundings, |at, to| images.read(rows[at], to))?);
        contents.origins.insert(part.blob, rows.iter().copied().map(origin).collect());
        Ok::<_, Error>(part)
    };
    let count = classes.names.len();
    let train = store(&dealt.train, count)?;
    let test = (!dealt.test.is_empty()).then(|| store(&dealt.test, count)).transpose()?;
    let has_unlabelled = wants_unlabelled && !dealt.unlabelled.is_empty();
    let unlabelled = has_unlabelled.then(|| store(&dealt.unlabelled, 0)).transpose()?;
    let draw = match count {
        0 => Draw::Proportional,
        _ => {
            Draw::ValidationFirst { images: dealt.validation, is_given: dealt.validation_is_given }
        }
    };
    let (classes, preprocessing) = (classes.names, Some(preprocessing));
    Ok(contents.into_set(SetInfo { shape, classes, train, test, unlabelled, draw, preprocessing }))
}

/// What the spec leaves open follows from the pictures. The first `main` batches set the shape.
fn choose_form(
    data: &Data,
    root: &Path,
    batches: &[Batch],
    main: usize,
    surroundings: &Surroundings<'_>,
) -> Result<(Shape, Preprocessing), Error> {
    let surveys = batches.iter().map(|batch| batch.pictures.survey(surroundings));
    let mut surveys = surveys.collect::<Result<Vec<_>, _>>()?;
    let extents = batches.iter().zip(&surveys);
    let extents: Vec<_> =
        extents.filter_map(|(batch, found)| Some((batch, found.extent?))).collect();
    let on_scale = |is_unit: bool| {
        extents.iter().find(|(_, of)| of.min < of.max && (of.range()[1] <= 1.0) == is_unit)
    };
    if let Some((small, large)) = on_scale(true).zip(on_scale(false)) {
        let [small, large] = [small, large].map(|(batch, of)| {
            format!("{} and its like run from {} to {}", batch.pictures.origin(0), of.min, of.max)
        });
        return Err(Error::unusable(root, format!("{small}, but {large}; put them on one scale")));
    }
    let extent = extents.iter().map(|&(_, extent)| extent).reduce(|a, b| a.join(b));
    let range = extent.map(|extent| data.range.unwrap_or_else(|| extent.range()));

    let survey = surveys.drain(..main).fold(Survey::default(), Survey::join);
    let (height, width) = data.size.map_or_else(|| survey.usual_size(), |Size(h, w)| (h, w));
    let shape = Shape { channels: data.channels.unwrap_or(survey.channels), height, width };
    Ok((shape, Preprocessing { range, ..Preprocessing::default() }))
}
