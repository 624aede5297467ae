//! A model's files.
//!
//! Invariant: no file is seen half written, and a description stands only beside the files that it
//! describes. So all are written under other names first, and the description is renamed last.

use std::borrow::Cow;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use swarmtune_shared::images::Blob;
use tempfile::NamedTempFile;

use super::description::Role;
use super::{Model, ModelError, Trained, onnx};

const DESCRIPTION: &str = "model.json";

/// What becomes of a file that has the name of one of a model's, and other content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfPresent {
    /// It stays, and nothing is written.
    Refuse,
    /// It is replaced, or removed if this model has no such file.
    Replace,
}

/// A name that a model may use, with this model's content for it.
type File<'a> = (String, Option<Cow<'a, [u8]>>);

impl Model {
    /// Writes the model into `folder`, which is made if need be, and gives the files' names. Files
    /// of other names are left alone.
    pub fn write(&self, folder: &Path, if_present: IfPresent) -> Result<Vec<String>, ModelError> {
        let files = self.files()?;
        fs::create_dir_all(folder).map_err(ModelError::unwritable(folder))?;
        let is_in_the_way = |(name, content): &&File| {
            let path = folder.join(name);
            let is_ours = |content: &[u8]| fs::read(&path).is_ok_and(|found| found == content);
            path.symlink_metadata().is_ok() && !content.as_deref().is_some_and(is_ours)
        };
        let in_the_way = Vec::from_iter(files.iter().filter(is_in_the_way).map(|file| &*file.0));
        if if_present == IfPresent::Refuse && !in_the_way.is_empty() {
            let names = in_the_way.join(", ");
            let fix = "name another folder, or pass --force to replace them";
            let cause = format!("it holds files that are not this model's ({names}); {fix}");
            return Err(ModelError::unusable(folder, cause));
        }

        let mut drafts = Vec::new();
        for (name, content) in &files {
            let Some(content) = content else { continue };
            let path = folder.join(name);
            let written = draft_of(&path).and_then(|mut draft| {
                draft.as_file_mut().write_all(content)?;
                draft.as_file().sync_all().map(|()| draft)
            });
            drafts.push((written.map_err(ModelError::unwritable(&path))?, path));
        }
        for path in in_the_way.iter().rev().map(|name| folder.join(name)) {
            fs::remove_file(&path).map_err(ModelError::unwritable(&path))?;
        }
        for (draft, path) in drafts {
            draft.persist(&path).map_err(|failed| ModelError::unwritable(&path)(failed.error))?;
        }
        Ok(files.into_iter().filter_map(|(name, content)| content.and(Some(name))).collect())
    }

    /// Reads what [`Model::write`] wrote, and checks the weights against their hashes.
    pub fn read(folder: &Path) -> Result<Model, ModelError> {
        let path = folder.join(DESCRIPTION);
        let text = fs::read(&path).map_err(|cause| {
            let fix = "name a folder that `swarmtune export` wrote";
            ModelError::unusable(
                folder,
                format_args!("cannot read its {DESCRIPTION}: {cause}; {fix}"),
            )
        })?;
        let mut model: Model =
            serde_json::from_slice(&text).map_err(|cause| ModelError::unusable(&path, cause))?;
        if let Some(classifier) = &mut model.classifier {
            read_weights(&mut classifier.trained, &folder.join(Role::Classifier.weights_file()))?;
        }
        if let Some(encoder) = &mut model.encoder {
            read_weights(&mut encoder.trained, &folder.join(Role::Encoder.weights_file()))?;
        }
        Ok(model)
    }

    /// The description comes last.
    fn files(&self) -> Result<Vec<File<'_>>, ModelError> {
        let mut files = Vec::new();
        for role in Role::ALL {
            let network = self.network(role);
            let graph = network.map(|trained| onnx::encode(self, role, trained, onnx::MOST_INLINE));
            files.push((role.onnx_file(), graph.transpose()?.map(Cow::from)));
            files.push((role.weights_file(), network.map(|trained| Cow::from(&*trained.content))));
        }
        let text = serde_json::to_string_pretty(self).expect("a description is plain data") + "\n";
        files.push((DESCRIPTION.into(), Some(text.into_bytes().into())));
        Ok(files)
    }
}

fn read_weights(trained: &mut Trained, path: &Path) -> Result<(), ModelError> {
    let refuse = |cause: String| ModelError::unusable(path, cause + "; export the model again");
    trained.content = fs::read(path).map_err(|cause| refuse(cause.to_string()))?.into();
    if Blob::of(&trained.content) != trained.weights {
        return Err(refuse(format!("it is damaged, or not the file that {DESCRIPTION} describes")));
    }
    Ok(())
}

/// A hidden file beside `path`, with the permissions of any new file. Dropping it removes it.
pub(super) fn draft_of(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}
