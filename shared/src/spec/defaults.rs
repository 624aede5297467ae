//! The value of every key that a spec leaves out. `docs/methods.md` says where each comes from.

use toml::{Table, Value, toml};

use super::{Scale, Setting, Sides, Spec};
use crate::images::SetName;

/// Adds the missing keys to a spec that has not been checked yet.
pub(super) fn fill(spec: &mut Table) {
    let word = |table: &str, key: &str| spec.get(table)?.get(key)?.as_str();
    let set = word("data", "name").and_then(|name| Value::from(name).try_into().ok());
    let dropout = dropout(set, word("dropout", "network"), word("search", "algorithm"));
    let (fcae, function) = (fcae(pretrains(spec)), function(word("function", "name")));
    let common = common(word("data", "name") == Some("caltech-101"));
    for (key, defaults) in [("fcae", fcae), ("dropout", dropout.clone()), ("function", function)] {
        if spec.contains_key(key) {
            merge(spec, defaults);
        }
    }
    if spec.contains_key("program") {
        merge(spec, toml! { program = { workdir = ".", goal = "minimize", grace = "10s" } });
    }
    merge(spec, common);
    fill_baselines(spec, &dropout["dropout"]);
}

fn pretrains(spec: &Table) -> bool {
    spec.get("final").and_then(|last| last.get("pretrain")) == Some(&true.into())
}

/// Adds the batch and the length of training that suit a user's own training images. The papers'
/// would leave a few hundred images with a dozen steps, or with thousands of passes.
pub(super) fn suit(spec: &mut Table, labelled: usize, unlabelled: usize) {
    let images = labelled.max(1) as i64;
    let batch = |table: &str, most: i64| {
        let given = spec.get(table)?.get("batch").and_then(Value::as_integer);
        // At least 16 steps in a pass, but a processor does 16 images as quickly as fewer.
        Some(given.unwrap_or((1 << (images / 16).max(16).ilog2()).min(most).min(images)).max(1))
    };
    let (fcae, dropout) = (batch("fcae", 128), batch("dropout", 64));
    if let Some(batch) = fcae {
        // The paper's 5 epochs, if that is from 200 to 2,500 steps.
        let epochs_over = |images: i64| {
            let pass = (images / batch).max(1);
            ((200 + pass - 1) / pass).clamp(5, 50).min(2_500 / pass).max(1)
        };
        // A classifier's epoch has the labelled images alone, and an auto-encoder's has all.
        let (own, all) = (epochs_over(images), epochs_over(images + unlabelled as i64));
        let validates = spec["fcae"].get("fitness") == Some(&"validation".into());
        if validates && own != all && !pretrains(spec) {
            merge(spec, toml! { final = { encoder_epochs = all } });
        }
        let epochs = if validates { own } else { all };
        merge(spec, toml! { fcae = { batch = batch, epochs = epochs } });
    }
    if let Some(batch) = dropout {
        // The paper's 10,000 steps are 32 passes over its MNIST images.
        let steps = (32 * images / batch).clamp(500, 10_000);
        merge(spec, toml! { dropout = { batch = batch, steps = steps } });
    }
}

/// Where a solver's setting is searched, a baseline that leaves it out takes the paper's.
fn fill_baselines(spec: &mut Table, paper: &Value) -> Option<()> {
    let mut untuned = Table::new();
    for key in ["learning_rate", "momentum", "weight_decay"] {
        let given: Setting = spec.get("dropout")?.get(key)?.clone().try_into().ok()?;
        untuned.extend((!given.is_fixed()).then(|| (key.to_owned(), paper[key].clone())));
    }
    let baselines = spec.get_mut("final")?.get_mut("baselines")?.as_array_mut()?;
    baselines.iter_mut().filter_map(Value::as_table_mut).for_each(|b| merge(b, untuned.clone()));
    Some(())
}

fn common(has_uneven_classes: bool) -> Table {
    let average = if has_uneven_classes { "classes" } else { "images" };
    toml! {
        seed = 0
        runs = 1

        [search]
        algorithm = "pso"
        population = 50
        generations = 50
        reference = "x"
        pso = { inertia = 0.72984, cognitive = 1.496172, social = 1.496172 }
        bat = { f_min = 0.0, f_max = 2.0, loudness = 0.5, pulse_rate = 0.5 }
        cuckoo = { beta = 1.5, abandon = 0.25, alpha = 0.8 }
        firefly = { gamma = 1.0, beta0 = 1.0, alpha = 0.2 }

        [final]
        repeats = 0
        include_validation = true
        average = average
        baselines = []
    }
}

fn fcae(pretrains: bool) -> Table {
    let mut defaults = toml! {
        [fcae]
        blocks = 1
        conv_layers = [1, 5]
        kernel = [2, 5]
        maps = [20, 100]
        l2 = [0.0001, 0.01]
        pool_layers = 1
        pool_size = 2
        epochs = 5
        batch = 128
        learning_rate = 0.001
        fitness = "reconstruction"
        precision = "f32"

        [final]
        repeats = 5
        epochs = 100
        schedule = "cosine"
    };
    if pretrains {
        merge(&mut defaults, toml! { final = { encoder_epochs = 20 } });
    }
    defaults
}

fn dropout(set: Option<SetName>, network: Option<&str>, algorithm: Option<&str>) -> Table {
    let generations = if algorithm == Some("firefly") { 10 } else { 11 };
    let network =
        network.unwrap_or(if set == Some(SetName::Cifar10) { "cifar-quick" } else { "lenet" });
    let (steps, batch, learning_rate, weight_decay) = match (network, set) {
        ("cifar-quick", _) => (4_000, 100, 0.001, 0.004),
        (_, Some(SetName::Semeion)) => (10_000, 2, 0.001, 0.0005),
        (_, Some(SetName::Usps)) => (10_000, 32, 0.01, 0.0005),
        _ => (10_000, 64, 0.01, 0.0005),
    };
    toml! {
        [dropout]
        network = network
        rate = [0.0, 1.0]
        steps = steps
        batch = batch
        learning_rate = learning_rate
        momentum = 0.9
        weight_decay = weight_decay
        precision = "f32"

        [search]
        population = 7
        generations = generations
        pso = { inertia = 0.7, cognitive = 1.7, social = 1.7 }

        [final]
        repeats = 1
        baselines = [{ rate = 0.0 }, { rate = 0.5 }]
    }
}

fn function(name: Option<&str>) -> Table {
    let max: f64 = match name {
        Some("rosenbrock") => 2.048,
        Some("ackley") => 32.768,
        _ => 5.12,
    };
    let min = -max;
    toml! {
        [function]
        dimensions = 5
        x = [min, max]
        delay = "0s"
    }
}

fn merge(spec: &mut Table, defaults: Table) {
    for (key, default) in defaults {
        match (spec.get_mut(&key), default) {
            (None, default) => drop(spec.insert(key, default)),
            (Some(Value::Table(given)), Value::Table(defaults)) => merge(given, defaults),
            (Some(_), _) => {}
        }
    }
}

/// Gives each searched setting the step that it is rounded to.
pub(super) fn fill_steps(spec: &mut Spec) {
    // One step cannot suit both ends of a log scale, so real values there are not rounded.
    let round = |setting: &mut Setting, step: f64| {
        if !setting.is_fixed() && (setting.scale == Scale::Linear || step == 1.0) {
            setting.step.get_or_insert(step);
        }
    };
    if let Some(fcae) = &mut spec.fcae {
        round(&mut fcae.l2, 0.0001);
        let windows = [&mut fcae.kernel, &mut fcae.pool_size].into_iter();
        let sides = windows.chain(&mut fcae.stride).chain(&mut fcae.pool_stride);
        let counts = [&mut fcae.conv_layers, &mut fcae.maps, &mut fcae.pool_layers];
        sides.flat_map(Sides::settings_mut).chain(counts).for_each(|count| round(count, 1.0));
    }
    if let Some(dropout) = &mut spec.dropout {
        round(&mut dropout.rate, 0.01);
    }
}
