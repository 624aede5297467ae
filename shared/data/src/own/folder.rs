//! Reads each image's class and role from the folders that it lies in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Tag;
use super::words::Role;
use crate::Error;
use crate::error::listed;

/// An image, with the names of the folders above it that have not been explained yet.
#[derive(Clone, Copy)]
struct Place<'a> {
    index: usize,
    folders: &'a [String],
}

pub fn tags(root: &Path, images: &[PathBuf]) -> Result<Vec<Tag>, Error> {
    let folders_of = |image: &PathBuf| -> Vec<String> {
        let folder = image.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
        folder.map(|name| name.to_string_lossy().into()).collect()
    };
    let folders: Vec<_> = images.iter().map(folders_of).collect();
    let places = folders.iter().enumerate().map(|(index, folders)| Place { index, folders });
    let mut places: Vec<_> = places.collect();
    unwrap(&mut places, |_| true);

    let mut tags = vec![Tag::default(); images.len()];
    let layout = Layout { root, images };
    let tops = layout.by_folder(&places)?;
    let roles = layout.roles(&tops)?;
    for (name, mut places) in tops {
        match roles.get(name) {
            Some(Role::Unlabelled) => {
                places.iter().for_each(|place| tags[place.index].role = Role::Unlabelled);
            }
            Some(&role) => {
                // The last folder above the images is a class, even if it is the only one.
                unwrap(&mut places, |folders| folders.len() > 1 || is_no_class(&folders[0], role));
                places.iter().for_each(|place| tags[place.index].role = role);
                for (class, places) in layout.by_folder(&places)? {
                    places.iter().for_each(|place| tags[place.index].label = Some(class.into()));
                }
            }
            None => {
                for Place { index, folders } in places {
                    // Some people put the splits inside each class.
                    let role = folders.first().and_then(|inner| Role::named(inner));
                    let label = (role != Some(Role::Unlabelled)).then(|| name.into());
                    tags[index] = Tag { label, group: None, role: role.unwrap_or_default() };
                }
            }
        }
    }
    Ok(tags)
}

/// Steps into each folder that holds all of `places`, as unpacking an archive makes, while
/// `may` allows it for every one.
fn unwrap(places: &mut [Place<'_>], may: impl Fn(&[String]) -> bool) {
    while let Some(top) = places.first().and_then(|place| place.folders.first())
        && places.iter().all(|place| place.folders.first() == Some(top) && may(place.folders))
    {
        places.iter_mut().for_each(|place| place.folders = &place.folders[1..]);
    }
}

/// As in `test/test/` and `val/images/`.
fn is_no_class(folder: &str, role: Role) -> bool {
    Role::named(folder) == Some(role) || folder.eq_ignore_ascii_case("images")
}

struct Layout<'a> {
    root: &'a Path,
    images: &'a [PathBuf],
}

type ByFolder<'a> = BTreeMap<&'a str, Vec<Place<'a>>>;

impl Layout<'_> {
    /// Sorts `places` into their first folders. Either all are in one, or none is.
    fn by_folder<'a>(&self, places: &[Place<'a>]) -> Result<ByFolder<'a>, Error> {
        let (mut sorted, mut loose) = (ByFolder::new(), Vec::new());
        for &Place { index, folders } in places {
            match folders.split_first() {
                Some((top, folders)) => {
                    sorted.entry(top).or_default().push(Place { index, folders })
                }
                None => loose.push(self.images[index].display()),
            }
        }
        if sorted.is_empty() || loose.is_empty() {
            return Ok(sorted);
        }
        let cause = format!(
            "these images lie beside folders of images, so their class is unknown; move each into \
             its class's folder, or list it in `data.exclude`:{}",
            listed(loose)
        );
        Err(Error::unusable(self.root, cause))
    }

    /// The folders that are splits. A class may be called `train` or `test` too, so a split is one
    /// that has folders in it, or stands beside other splits.
    fn roles<'a>(&self, tops: &ByFolder<'a>) -> Result<BTreeMap<&'a str, Role>, Error> {
        let of_classes = |name: &str| {
            let has_folders = tops[name].iter().any(|place| !place.folders.is_empty());
            Role::mentioned_in(name).filter(|_| has_folders)
        };
        let is_split = tops.keys().all(|name| Role::named(name).is_some())
            || tops.keys().any(|name| of_classes(name) > Some(Role::Unlabelled));
        let role = |name: &str| match is_split {
            true => Role::mentioned_in(name),
            false => Role::mentioned_in(name).filter(|&role| role == Role::Unlabelled),
        };
        let strays = listed(tops.keys().filter(|name| is_split && role(name).is_none()));
        if !strays.is_empty() {
            let cause = format!(
                "these folders stand beside a split such as `train` or `test`, so they may be \
                 classes or splits; move each, or list it in `data.exclude`:{strays}"
            );
            return Err(Error::unusable(self.root, cause));
        }
        Ok(tops.keys().filter_map(|&name| Some((name, role(name)?))).collect())
    }
}
