//! ONNX Runtime, given an export's graphs, against `predict`.

use std::fs;

use serde_json::{Value, json};

use super::{FCAE, description, exported, lines};
use crate::harness::*;

const TOLERANCE: f64 = 1e-4;

/// Exports `spec`, and compares the labels and, given their shape, the features.
fn agreed(spec: &str, features: Option<[usize; 3]>) -> Option<Site> {
    let mut python = swarmtune_testkit::python("numpy, onnx, onnxruntime, PIL")?;
    let site = exported(spec);
    let flag = features.map_or("", |_| "--features f.npy");
    let printed = site.ok(&format!("predict model images/test --device cpu {flag}"));
    fs::write(site.path("lines"), &printed).unwrap();

    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/export/runtime.py"));
    python.args(["model", "lines"]).args(features.map(|_| "f.npy")).current_dir(site.path(""));
    let output = python.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let (theirs, ours): (Value, _) =
        (serde_json::from_slice(&output.stdout).unwrap(), lines(&printed));

    assert_eq!(ours.len(), 90);
    if !description(&site)["classifier"].is_null() {
        assert_eq!(
            theirs["labels"],
            Value::from_iter(ours.iter().map(|line| line["label"].clone()))
        );
        let ours = Vec::from_iter(ours.iter().map(|line| line["probability"].as_f64().unwrap()));
        for (ours, theirs) in ours.iter().zip(theirs["probabilities"].as_array().unwrap()) {
            assert!((ours - theirs.as_f64().unwrap()).abs() < TOLERANCE, "{ours} is not {theirs}");
        }
        let differs = |other: &f64| (other - ours[0]).abs() > 100.0 * TOLERANCE;
        assert!(ours.iter().any(differs), "a network that ignores its input proves nothing");
    }
    if let Some([maps, rows, columns]) = features {
        let shape = [90, maps, rows, columns];
        assert_eq!(theirs["shapes"], json!([shape, shape]));
        assert!(theirs["difference"].as_f64().unwrap() < TOLERANCE, "{theirs}");
        assert!(theirs["largest"].as_f64().unwrap() > 1000.0 * TOLERANCE, "{theirs}");
    }
    Some(site)
}

#[test]
fn lenet_on_grey_pictures() {
    let spec = "name = 's'
        data = { path = 'images', size = [13, 18], channels = 1 }
        dropout = { rate = 0.3, steps = 60, batch = 8 }
        search = { population = 1, generations = 1 }
        final.baselines = []";
    agreed(spec, None);
}

#[test]
fn cifar_quick_with_its_mean_image_and_partial_pooling_windows() {
    let spec = "name = 's'
        data = { path = 'images', size = [13, 18] }
        dropout = { network = 'cifar-quick', rate = 0.3, steps = 40, batch = 16 }
        search = { population = 1, generations = 1 }
        final.baselines = []";
    agreed(spec, None);
}

#[test]
fn a_denoising_stack_with_strides_oblong_windows_and_uneven_padding() {
    let spec = "name = 's'
        data = { path = 'images', size = [13, 18] }
        final = { epochs = 6, encoder_epochs = 2, repeats = 1 }
        [fcae]
        batch = 16
        noise = 0.2
        [[fcae.architecture]]
        conv = [{ kernel = 4, maps = 20, l2 = 0 },
                { kernel = { height = 2, width = 5 }, stride = { height = 1, width = 2 }, maps = 18, l2 = 0 }]
        pool = [{ size = { height = 3, width = 2 }, stride = { height = 2, width = 1 } }]
        [[fcae.architecture]]
        conv = [{ kernel = 1, stride = { height = 2, width = 1 }, maps = 7, l2 = 0 }]
        pool = [{ size = 2 }]";
    // Each stride divides and rounds up: 13 rows become 7, 4 and 2, and 18 columns 9 and 5.
    let Some(site) = agreed(spec, Some([7, 2, 5])) else { return };
    assert_eq!(description(&site)["encoder"]["source"], "auto-encoder");
}

#[test]
fn with_no_auto_encoder_the_encoder_is_the_classifiers_convolutions() {
    let Some(site) = agreed(&FCAE.replace("encoder_epochs = 1,", ""), Some([5, 7, 9])) else {
        return;
    };
    let encoder = &description(&site)["encoder"];
    assert_eq!(encoder["source"], "classifier");
    let kinds = encoder["layers"].as_array().unwrap().iter().map(|layer| &layer["kind"]);
    assert_eq!(Vec::from_iter(kinds), ["conv", "batch_norm", "relu", "max_pool"]);
}

#[test]
fn pictures_with_no_labels_leave_only_an_encoder() {
    let spec = FCAE.replace("'images'", "'images/train/blå'");
    let Some(site) = agreed(&spec, Some([5, 7, 9])) else { return };
    assert!(!site.path("model/classifier.onnx").exists());
    site.fails("predict model images/test", 2, "needs --features");
    site.fails("export s --out other --repeat 0", 2, "no classifier");
}
