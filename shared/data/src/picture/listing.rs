//! Finds the image files below a folder, among the litter that people and programs leave there.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;
use walkdir::WalkDir;

use crate::Error;

const READ: &[&str] = &["bmp", "gif", "jfif", "jpe", "jpeg", "jpg", "png", "tif", "tiff", "webp"];
/// These count as images too, so that they are refused by name, and not passed over.
const REFUSED: &[&str] = &[
    "arw", "avif", "cr2", "dcm", "dng", "exr", "heic", "heif", "jp2", "jxl", "nef", "pbm", "pgm",
    "ppm", "psd", "svg", "tga",
];
/// Beside all that starts with a dot.
const LITTER: &[&str] =
    &["$recycle.bin", "@eadir", "__macosx", "desktop.ini", "ehthumbs.db", "icon\r", "thumbs.db"];

/// The files at and below a path, without the litter. Both lists are in order of name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    /// Those that should be images, by their ending, or by their content if they have none.
    pub images: Vec<PathBuf>,
    /// The rest.
    pub others: Vec<PathBuf>,
}

/// Lists a folder at any depth, through symbolic links. A file is a list of itself.
pub fn list_images(path: &Path) -> Result<Listing, Error> {
    list_images_except(path, |_| false)
}

/// Like [`list_images`], without the files and folders that `is_left_out`.
pub fn list_images_except(
    root: &Path,
    mut is_left_out: impl FnMut(&Path) -> bool,
) -> Result<Listing, Error> {
    let mut is_wanted = |path: &Path| !is_litter(path) && !is_left_out(path);
    let mut listing = Listing::default();
    let mut walk = WalkDir::new(root).follow_links(true).into_iter();
    while let Some(entry) = walk.next() {
        match entry {
            Ok(entry) if entry.depth() > 0 && !is_wanted(entry.path()) => {
                if entry.file_type().is_dir() {
                    walk.skip_current_dir();
                }
            }
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.file_type().is_file() && is_image(entry.path()) => {
                listing.images.push(entry.into_path());
            }
            Ok(entry) => listing.others.push(entry.into_path()),
            // What a link back to a folder above leads to is listed already.
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => {
                let file = error.path().unwrap_or(root).to_owned();
                if error.depth() == 0 || is_wanted(&file) {
                    let cause = error.into_io_error().expect("a loop is the only other error");
                    return Err(Error::Unreadable { file, cause });
                }
            }
        }
    }
    for paths in [&mut listing.images, &mut listing.others] {
        // macOS spells an accent in two code points where others use one.
        let composed = |path: &Path| path.to_string_lossy().nfc().collect::<String>();
        paths.sort_by_cached_key(|path| (composed(path).replace('/', "\0"), path.clone()));
    }
    Ok(listing)
}

fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.starts_with('.') || name.starts_with("~$") || LITTER.contains(&name.as_str())
}

fn is_image(path: &Path) -> bool {
    match path.extension().map(|ending| ending.to_string_lossy().trim().to_lowercase()) {
        Some(ending) => READ.contains(&ending.as_str()) || REFUSED.contains(&ending.as_str()),
        None => {
            let mut start = Vec::new();
            let read = File::open(path).and_then(|file| file.take(16).read_to_end(&mut start));
            read.is_ok() && image::guess_format(&start).is_ok()
        }
    }
}
