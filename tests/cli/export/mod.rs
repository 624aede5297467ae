//! A trained model leaves the database, and is used.

mod folder;
mod onnx;
mod predict;

use std::fs;

use serde_json::Value;
use swarmtune_shared::random::Seed;

use crate::harness::*;

const CLASSES: [&str; 3] = ["blå", "green <b>", "red, \"dark\""];

/// One short training of an auto-encoder, and one of a classifier.
const FCAE: &str = "name = 's'
data = { path = 'images', size = [13, 18] }
fcae.architecture = { conv = [{ kernel = 3, maps = 5, l2 = 0 }], pool = [{ size = 2 }] }
fcae.batch = 16
final = { epochs = 3, encoder_epochs = 1, repeats = 1 }";

/// A site with 60 training and 90 test pictures in `images/`, each of the `size` that its number
/// gives. They are noise with a cast of their class's colour, so faint that some mislead.
fn site_with_pictures(spec: &str, size: fn(u32) -> (u32, u32)) -> Site {
    let (site, mut random) = (Site::sqlite(spec), Seed(1).stream());
    for (part, count) in [("train", 20), ("test", 30)] {
        for (class, name) in CLASSES.iter().enumerate() {
            let folder = site.path(&format!("images/{part}/{name}"));
            fs::create_dir_all(&folder).unwrap();
            for number in 0..count {
                let casts =
                    [0, 1, 2].map(|at| random.below(60) + if at == 2 - class { 40 } else { 0 });
                let (height, width) = size(number);
                let picture = image::RgbImage::from_fn(width, height, |_, _| {
                    casts.map(|cast| (cast + random.below(150)) as u8).into()
                });
                picture.save(folder.join(format!("{number:02}.png"))).unwrap();
            }
        }
    }
    site
}

/// A site whose search has run on pictures of 13 rows and 18 columns, and is exported to `model/`.
fn exported(spec: &str) -> Site {
    let site = site_with_pictures(spec, |_| (13, 18));
    site.ok("run s.toml --slots 1");
    site.ok("export s --out model");
    site
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn description(site: &Site) -> Value {
    serde_json::from_slice(&fs::read(site.path("model/model.json")).unwrap()).unwrap()
}
