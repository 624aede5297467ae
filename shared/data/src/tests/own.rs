//! A folder to write a user's images in, and what reading them gives.

use std::collections::BTreeMap;
use std::io::Cursor;

use image::{DynamicImage, ImageFormat, RgbImage};
use serde_json::{Value, json};
use swarmtune_shared::split::Draw;

use super::*;

pub struct Own(TempDir);

impl Own {
    pub fn new() -> Own {
        Own(TempDir::new().unwrap())
    }

    /// A folder `set` with a different picture at each of `files`.
    pub fn with<T: AsRef<str>>(files: impl IntoIterator<Item = T>) -> Own {
        let own = Own::new();
        for (file, seed) in files.into_iter().zip(0..) {
            own.put(&format!("set/{}", file.as_ref()), png(seed));
        }
        own
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn put(&self, file: &str, content: impl AsRef<[u8]>) {
        put(&self.path(file), content);
    }

    /// Reads with `keys` as `[data]`, where `path` is `set` by default.
    pub fn try_load(&self, keys: Value, seed: u64) -> Result<ImageSet, Error> {
        self.try_load_in(keys, seed, &offline(self.0.path()))
    }

    pub fn try_load_in(
        &self,
        keys: Value,
        seed: u64,
        around: &Surroundings,
    ) -> Result<ImageSet, Error> {
        let mut data: Data = serde_json::from_value(keys).unwrap();
        data.path.get_or_insert("set".into());
        crate::load(Request { seed: Seed(seed), ..request(&data, self.0.path()) }, around)
    }

    #[track_caller]
    pub fn load(&self, keys: Value) -> ImageSet {
        self.try_load(keys, 0).unwrap_or_else(|error| panic!("{error}"))
    }

    #[track_caller]
    pub fn at(&self, path: &str) -> ImageSet {
        self.load(json!({"path": path}))
    }

    #[track_caller]
    pub fn refusal(&self, keys: Value) -> String {
        self.try_load(keys, 0).unwrap_err().to_string()
    }

    /// Every image of `set` by its origin, without this folder's own path.
    pub fn members(&self, set: &ImageSet) -> BTreeMap<String, Member> {
        let validation = match set.info.draw {
            Draw::ValidationFirst { images, .. } => images,
            _ => 0,
        };
        let info = &set.info;
        let parts =
            [("train", Some(info.train)), ("test", info.test), ("unlabelled", info.unlabelled)];
        let mut members = BTreeMap::new();
        for (role, stored) in parts.into_iter().filter_map(|(role, it)| Some((role, it?))) {
            let images = part(set, set.blobs.iter().position(|it| it.0 == stored.blob).unwrap());
            for (row, pixels) in images.pixels.chunks(info.shape.values()).enumerate() {
                let origin = Path::new(&set.origins[&stored.blob][row]).strip_prefix(self.0.path());
                let member = Member {
                    role: if role == "train" && row < validation { "validation" } else { role },
                    label: images.labels.get(row).map(|&it| info.classes[usize::from(it)].clone()),
                    pixels: pixels.into(),
                };
                members.insert(origin.unwrap().display().to_string(), member);
            }
        }
        members
    }

    /// How many images have each role and label, as in `test cat: 2`.
    pub fn counts(&self, set: &ImageSet) -> Vec<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        for Member { role, label, .. } in self.members(set).into_values() {
            *counts.entry(format!("{role} {}", label.unwrap_or("-".into()))).or_default() += 1;
        }
        counts.iter().map(|(which, count)| format!("{which}: {count}")).collect()
    }
}

#[derive(Debug, PartialEq)]
pub struct Member {
    pub role: &'static str,
    pub label: Option<String>,
    pub pixels: Vec<u8>,
}

pub fn noise(seed: u64, count: usize) -> Vec<u8> {
    let mut random = Seed(seed).stream();
    (0..count).map(|_| random.below(256) as u8).collect()
}

pub fn encoded(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    picture.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

/// A colour picture 5 high and 6 wide.
pub fn png(seed: u64) -> Vec<u8> {
    encoded(RgbImage::from_raw(6, 5, noise(seed, 90)).unwrap(), ImageFormat::Png)
}

/// `count` names of files in each of `folders`.
pub fn files(folders: &[&str], count: usize) -> Vec<String> {
    let names = |folder| (0..count).map(move |index| format!("{folder}/{index}.png"));
    folders.iter().flat_map(names).collect()
}

#[track_caller]
pub fn assert_noted(set: &ImageSet, expected: &str) {
    assert_says(&set.notes.join("\n"), expected);
}
