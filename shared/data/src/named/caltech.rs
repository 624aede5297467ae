//! Caltech-101: a folder of photographs for each class, and no split.

use swarmtune_shared::images::{Preprocessing, SetInfo, Shape};
use swarmtune_shared::spec::Size;
use swarmtune_shared::split::Draw;

use super::{Folder, unlike_published};
use crate::part::Outline;
use crate::picture::{Decoded, Files, list_images};
use crate::set::Contents;
use crate::{Error, ImageSet};

/// The training images of each class, in the usual protocol.
const PER_CLASS: usize = 30;
/// A folder of clutter, which is no class.
const BACKGROUND: &str = "BACKGROUND_Google";

impl Folder<'_> {
    pub(super) fn read_caltech(
        &self,
        folder: &str,
        published: usize,
        size: Option<Size>,
    ) -> Result<ImageSet, Error> {
        let places = [""].iter().chain(self.entry.subfolders);
        let root =
            places.map(|place| self.path.join(place).join(folder)).find(|path| path.is_dir());
        let root = root.ok_or_else(|| self.missing(folder))?;

        let (mut classes, mut labels, mut paths) = (Vec::<String>::new(), Vec::new(), Vec::new());
        for path in list_images(&root)?.images {
            let class = path.parent().and_then(|parent| parent.strip_prefix(&root).ok()?.to_str());
            let Some(class) = class.filter(|class| !["", BACKGROUND].contains(class)) else {
                continue;
            };
            if classes.last().is_none_or(|last| last != class) {
                classes.push(class.into());
            }
            labels.push(classes.len() as u16 - 1);
            paths.push(path);
        }
        if let Some(few) = labels.chunk_by(u16::eq).find(|class| class.len() <= PER_CLASS) {
            let cause = format!("its {} images leave none to test on", few.len());
            return Err(self.malformed(root.join(&classes[usize::from(few[0])]), cause));
        } else if classes.len() < 2 {
            return Err(self.malformed(root, "it has no folders of images"));
        }

        let mut contents = Contents::default();
        contents.notes.extend(unlike_published(&root, paths.len(), published));
        let usual = self.entry.shape;
        let shape = size.map_or(usual, |Size(height, width)| Shape { height, width, ..usual });
        let (files, preprocessing) = (Files::new(root, paths)?, Preprocessing::default());
        let decoded = Decoded::of(&files, shape, &preprocessing, self.surroundings)?;
        let outline =
            Outline { shape, images: labels.len(), labels: &labels, classes: classes.len() };
        let train = contents.add(outline.write(self.surroundings, |at, to| decoded.read(at, to))?);
        let origins = files.paths().iter().map(|path| path.display().to_string());
        contents.origins.insert(train.blob, origins.collect());
        Ok(contents.into_set(SetInfo {
            draw: Draw::PerClass(PER_CLASS),
            preprocessing: Some(preprocessing),
            ..SetInfo::new(shape, classes, train, None)
        }))
    }
}
