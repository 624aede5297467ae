//! Specs as users write them: defaults, overrides, mistakes, and the tasks that they lead to.

use serde_json::json;
use swarmtune_shared::definition::{Definition, Purpose, Unfit};
use swarmtune_shared::images::{Blob, Part, SetInfo, Shape};
use swarmtune_shared::plan::{Augmentation, Schedule, Solver};
use swarmtune_shared::space::{Position, Section};
use swarmtune_shared::spec::{MAX_SPEC_BYTES, Source, Spec};
use swarmtune_shared::task::Training;

const DROPOUT: &str = "name = \"d\"\n[data]\nname = \"usps\"\n[dropout]\n";
const FCAE: &str = "name = \"f\"\n[data]\nname = \"usps\"\n[fcae]\n";

fn parse(text: impl AsRef<[u8]>, overrides: &[&str]) -> Result<Spec, String> {
    let overrides: Vec<String> = overrides.iter().map(ToString::to_string).collect();
    let source = Source::new("s.toml", text.as_ref(), &overrides).map_err(|e| e.to_string())?;
    source.parse().map_err(|error| error.to_string())
}

fn images(train: usize, test: Option<usize>) -> SetInfo {
    let part = |name: &str, images| Part { blob: Blob::of(name.as_bytes()), images };
    let shape = Shape { channels: 1, height: 16, width: 16 };
    let classes = (0..10).map(|digit| digit.to_string()).collect();
    SetInfo::new(shape, classes, part("train", train), test.map(|count| part("test", count)))
}

fn define(text: &str, overrides: &[&str]) -> Result<Definition, String> {
    Definition::new(parse(text, overrides)?, Some(images(7291, Some(2007)))).map_err(|e| e.message)
}

fn training(definition: &Definition, run: usize, purpose: Purpose) -> Training {
    let params = match json!(definition.spec()).get("fcae") {
        Some(_) => json!({"conv": [{"kernel": 3, "maps": 8, "l2": 0.001}], "pool": [{"size": 2}]}),
        None => json!({"rate": 0.5}),
    };
    let candidate = definition.spec().candidate("params", &params).unwrap();
    definition.task(run, &candidate, purpose).unwrap().training().unwrap().clone()
}

#[test]
fn a_bare_dropout_spec_is_the_papers_experiment() {
    for (set, paper) in [
        ("usps", include_str!("../../examples/dropout/usps.toml")),
        ("semeion", include_str!("../../examples/dropout/semeion.toml")),
        ("mnist", include_str!("../../examples/dropout/mnist.toml")),
        ("cifar-10", include_str!("../../examples/dropout/cifar-10.toml")),
    ] {
        let define = |text, overrides: &[&str]| {
            Definition::new(parse(text, overrides).unwrap(), Some(images(60_000, Some(9)))).unwrap()
        };
        let (name, set) = (format!("name={set}-pso"), format!("data.name={set}"));
        assert_eq!(define(DROPOUT, &[&name, &set, "seed=1", "runs=20"]), define(paper, &[]));
    }
}

#[test]
fn a_bare_fcae_spec_is_the_papers_experiment() {
    let paper = include_str!("../../examples/fcae/cifar-10.toml");
    let same = ["name=fcae-cifar-10", "seed=1", "data.name=cifar-10", "final.schedule=constant"];
    assert_eq!(parse(FCAE, &same).unwrap(), parse(paper, &[]).unwrap());
}

#[test]
fn a_spec_as_people_save_and_type_it_means_the_same() {
    let clean = parse(format!("{DROPOUT}learning_rate = 1\nrate = [0.0, 0.5]\n"), &[]).unwrap();
    let typed = "Name = 'd'\r\n\r\n[DATA]\r\nname = \"USPS \"\r\n[Dropout]\r\nlearning-rate = 1.0\r\n\
                 rate = { min = 0, max = 0.5, step = 0.01 }";
    let utf16: Vec<u8> =
        format!("\u{feff}{typed}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [typed.into(), format!("\u{feff}{typed}").into_bytes(), utf16] {
        assert_eq!(parse(bytes, &[]).unwrap(), clean);
    }
}

#[test]
fn overrides_take_toml_or_a_bare_string() {
    let spec = parse(DROPOUT, &["name=2024", "search.algorithm=random", "dropout.rate=[0.2, 0.4]"]);
    let spec = json!(spec.unwrap());
    assert_eq!(spec["name"], "2024");
    assert_eq!(spec["search"]["algorithm"], "random");
    assert_eq!(spec["dropout"]["rate"]["max"], 0.4);
}

#[test]
fn a_mistake_names_its_line_its_cause_and_its_fix() {
    let cases = [
        ("kernal = 3", "s.toml:5: unknown key `fcae.kernal`; did you mean `kernel`?"),
        (
            "maps = [32, 8]",
            "s.toml:5: `fcae.maps` is an empty range, from 32 down to 8; write [8, 32]",
        ),
        ("maps = []", "s.toml:5: `fcae.maps` is wrong: a range is two numbers"),
        ("maps = 8.5", "s.toml:5: `fcae.maps` takes whole numbers only"),
        ("maps = { min = 1, mx = 2 }", "s.toml:5: unknown key `fcae.maps.mx`; did you mean `max`?"),
        (
            "epochs = \"5\"",
            "s.toml:5: `fcae.epochs` must be a whole number, 0 or more, not string \"5\"",
        ),
        ("l2 = nan", "s.toml:5: `fcae.l2` is NaN, but must be from 0 to 1000"),
        ("l2 = [1e-6, 1e-5]", "s.toml:5: `fcae.l2` is rounded to multiples of 0.0001"),
        ("l2 = { min = 0, max = 1, scale = 'log' }", "s.toml:5: `fcae.l2` starts at 0"),
        (
            "[search]\nalgorithm = 'psp'",
            "s.toml:6: `search.algorithm` cannot be \"psp\"; did you mean \"pso\"?",
        ),
        ("[search]\n\npopulation = 0", "s.toml:7: `search.population` is 0, but must be from 1 to"),
        ("[search]\npopulation = 9999999", "s.toml:6: `search.population` is 9999999"),
        ("[final]\nbaselines = [{ rate = 0 }]", "s.toml:6: `final.baselines[0]` does not fit"),
        (
            "kernel = { widht = 3 }",
            "s.toml:5: unknown key `fcae.kernel.widht`; did you mean `width`?",
        ),
        (
            "stride = { width = 2 }",
            "s.toml:5: `fcae.stride` is wrong: give both `width` and `height`",
        ),
        ("pool_size = { width = 2, height = [0, 2] }", "s.toml:5: `fcae.pool_size.height` is 0"),
        ("noise = 30", "s.toml:5: `fcae.noise` is 30, but must be from 0 to 0.99"),
        ("max_memory = 8", "s.toml:5: `fcae.max_memory` is 8 bytes"),
        ("architecture = []", "s.toml:5: `fcae.architecture` needs 1 to 8 blocks"),
        (
            "[[fcae.architecture]]\nconv = [{ kernal = 3 }]",
            "s.toml:6: unknown key `fcae.architecture[0].conv[0].kernal`",
        ),
        (
            "[final]\naugment = { flips = true }",
            "s.toml:6: unknown key `final.augment.flips`; did you mean `flip`?",
        ),
        ("[final]\npretrain = true\nencoder_epochs = 0", "s.toml:7: `final.encoder_epochs` is 0"),
        ("batch = 1\nBatch = 2", "`fcae.batch` is given twice"),
        ("[dropout]", "s.toml:5: "),
        ("batch = ", "s.toml:5: "),
    ];
    for (line, expected) in cases {
        let message = parse(format!("{FCAE}{line}\n"), &[]).unwrap_err();
        assert!(message.contains(expected), "{line:?} gave: {message}");
    }
    assert_eq!(parse("[function]\nname = 'sphere'", &[]).unwrap_err(), "s.toml: `name` is missing");
    assert!(parse("name = 'x'", &[]).unwrap_err().contains("exactly one of `[fcae]`"));
    assert!(parse(FCAE, &["dropout.steps=1"]).unwrap_err().contains("exactly one of `[fcae]`"));
    assert!(parse(vec![b' '; MAX_SPEC_BYTES + 1], &[]).unwrap_err().contains("256 KiB"));
}

#[test]
fn a_mistake_in_an_override_names_the_override() {
    let message = parse(FCAE, &["search.generation=3"]).unwrap_err();
    assert!(message.starts_with("--set search.generation=3: unknown key"), "{message}");
    assert!(message.contains("did you mean `generations`?"), "{message}");
    assert!(
        parse(FCAE, &["search.population=201", "runs=1000"]).unwrap_err().contains("over 200000")
    );
    assert!(!parse(FCAE, &["data.qqq=x"]).unwrap_err().contains("did you mean"));
    assert!(parse(FCAE, &["runs"]).unwrap_err().contains("KEY=VALUE"));
}

#[test]
fn split_sizes_take_counts_fractions_and_what_is_left() {
    let sizes = |overrides: &[&str]| {
        define(DROPOUT, overrides)
            .map(|d| d.split_sizes().map(|s| (s.train, s.validation)).unwrap())
    };
    assert_eq!(sizes(&["data.train=0.5", "data.validation=100"]), Ok((3645, 100)));
    assert_eq!(sizes(&["data.train=7000"]), Ok((7000, 291)));
    assert!(sizes(&["data.train=7000", "data.validation=292"]).unwrap_err().contains("has 7291"));
    assert!(sizes(&["data.train=7291"]).unwrap_err().contains("no validation images"));
    assert!(sizes(&["data.train=1.5"]).unwrap_err().contains("a fraction below 1"));
}

#[test]
fn only_final_training_reads_the_test_images() {
    for text in [DROPOUT, FCAE] {
        let definition = define(text, &[]).unwrap();
        let search = training(&definition, 0, Purpose::Search);
        assert_eq!([search.fit.part.blob, search.score.part.blob], [Blob::of(b"train"); 2]);
        let last = training(&definition, 0, Purpose::Final { repeat: 0 });
        assert_eq!((last.fit.count, last.score.count), (7291, 2007));
        assert_eq!(last.score.part.blob, Blob::of(b"test"));
    }
}

#[test]
fn validation_fitness_scores_the_classifier_on_a_sixth_that_it_never_saw() {
    let definition = define(FCAE, &["fcae.fitness=validation"]).unwrap();
    let search = training(&definition, 0, Purpose::Search);
    assert_eq!([search.fit, search.score].map(|s| (s.start, s.count)), [(0, 6076), (6076, 1215)]);
    let last = training(&definition, 0, Purpose::Final { repeat: 0 });
    assert_eq!((search.plan.network, last.fit.count), (last.plan.network, 7291));
    assert!(define(FCAE, &["fcae.fitness=validation", "data.validation=0"]).is_err());
}

#[test]
fn a_set_with_no_test_part_is_tested_on_the_images_left_over() {
    let spec = parse(DROPOUT, &["data.name=semeion"]).unwrap();
    let definition = Definition::new(spec, Some(images(1593, None))).unwrap();
    let search = training(&definition, 3, Purpose::Search);
    let last = training(&definition, 3, Purpose::Final { repeat: 1 });
    let splits = [search.fit, search.score, last.fit, last.score];
    assert_eq!(splits.map(|s| (s.start, s.count)), [(0, 200), (200, 400), (0, 600), (600, 993)]);
    assert!(splits.iter().all(|split| split.order == search.fit.order));
}

#[test]
fn a_task_depends_on_its_run_and_not_on_the_algorithm_or_the_budget() {
    let plain = define(FCAE, &[]).unwrap();
    let other =
        ["name=g", "runs=9", "search.algorithm=random", "fcae.maps=[1,9]", "final.epochs=1"];
    let first = training(&plain, 0, Purpose::Search);
    assert_eq!(first, training(&define(FCAE, &other).unwrap(), 0, Purpose::Search));
    assert_ne!(first.plan.seed, training(&plain, 1, Purpose::Search).plan.seed);
    // 5 epochs of 7,291 images in batches of 128 are 284.8 steps.
    assert_eq!(first.plan.steps, 285);
}

#[test]
fn a_stored_definition_reads_back_and_is_checked_again() {
    let definition = define(FCAE, &["fcae.l2={min=1e-6,max=0.1,scale='log'}"]).unwrap();
    let mut stored = json!(definition);
    assert_eq!(serde_json::from_str::<Definition>(&stored.to_string()).unwrap(), definition);
    stored["spec"]["search"]["population"] = json!(0);
    assert!(serde_json::from_value::<Definition>(stored).is_err());
}

#[test]
fn budgets_only_grow_and_other_changes_are_shown() {
    let stored = define(DROPOUT, &["runs=3"]).unwrap();
    let extend = |overrides: &[&str]| stored.extended_by(&define(DROPOUT, overrides).unwrap());
    assert_eq!(extend(&["search.bat.loudness=0.1"]).unwrap(), stored);
    assert!(extend(&["search.pso.inertia=0.1"]).is_err());
    assert_eq!(extend(&["search.generations=2"]).unwrap(), stored);
    assert_eq!(extend(&["final.baselines=[{rate=0},{rate=0.5}]"]).unwrap(), stored);
    assert_eq!(extend(&["search.generations=20"]).unwrap().spec().evaluations(), 3 * 7 * 20);
    assert_eq!(extend(&["final.repeats=4"]).unwrap().spec().final_training.repeats, 4);
    assert_eq!(
        extend(&["seed=2", "dropout.rate=[0,0.5]"]).unwrap_err(),
        ["`seed` was 0, and is now 2", "`dropout.rate.max` was 1, and is now 0.5"],
    );
    let other_images = Definition::new(parse(DROPOUT, &[]).unwrap(), Some(images(7291, Some(9))));
    assert_eq!(
        stored.extended_by(&other_images.unwrap()).unwrap_err(),
        ["the images are not the same"]
    );
}

#[test]
fn every_example_is_a_valid_spec() {
    let mut paths = vec![std::path::PathBuf::from("../examples")];
    let mut specs = 0;
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "toml") {
            parse(std::fs::read(&path).unwrap(), &[]).unwrap_or_else(|e| panic!("{path:?}: {e}"));
            specs += 1;
        }
    }
    assert!(specs >= 17);
}

/// The candidate at the top of every range.
fn largest(definition: &Definition) -> serde_json::Value {
    let objective = definition.spec().objective();
    let layers = |section: &Section| {
        vec![section.axes.iter().map(|a| a.max).collect(); *section.lengths.last().unwrap()]
    };
    json!(objective.decode(&Position(objective.space().0.iter().map(layers).collect()), &[]))
}

#[test]
fn each_side_and_stride_that_is_searched_is_a_number_of_its_own() {
    let ranges = "conv_layers = 1\nkernel = { width = [2, 5], height = [1, 3] }\nstride = [1, 2]
                  pool_layers = 2\npool_size = [2, 3]\npool_stride = { width = 1, height = [1, 2] }";
    let definition = define(&format!("{FCAE}{ranges}"), &[]).unwrap();
    let numbers = |d: &Definition| {
        Vec::from_iter(d.spec().objective().space().0.iter().map(|s| s.axes.len()))
    };
    assert_eq!(
        (numbers(&definition), numbers(&define(FCAE, &[]).unwrap())),
        (vec![5, 2], vec![3, 1])
    );
    let (conv, pool) = (
        json!({"kernel": {"width": 5, "height": 3}, "maps": 100, "l2": 0.01, "stride": 2}),
        json!({"size": 3, "stride": {"width": 1, "height": 2}}),
    );
    assert_eq!(largest(&definition), json!({"conv": [conv], "pool": [pool, pool]}));

    // 16 rows become 8, 4 and 2, and 16 columns 8.
    let candidate = definition.spec().candidate("params", &largest(&definition)).unwrap();
    let task = definition.task(0, &candidate, Purpose::Search).unwrap();
    let stages = Vec::from_iter(task.training().unwrap().plan.network.stages());
    assert_eq!(stages[0].filter(), Some([100, 1, 3, 5]));
    assert_eq!(stages[3].output, Shape { channels: 100, height: 2, width: 8 });
    assert_eq!(serde_json::from_value::<Definition>(json!(definition)).unwrap(), definition);
}

#[test]
fn an_architecture_has_one_spelling() {
    let long = json!([{"conv": [{"kernel": {"width": 3, "height": 3}, "maps": 8, "l2": 0, "stride": 1}],
                       "pool": [{"size": 2, "stride": 2}]}]);
    let short = json!({"conv": [{"kernel": 3, "maps": 8, "l2": 0.0}], "pool": [{"size": 2}]});
    assert_eq!(json!(parse(FCAE, &[]).unwrap().candidate("params", &long).unwrap()), short);
}

#[test]
fn a_candidate_over_the_memory_limit_is_known_without_training() {
    let definition = define(FCAE, &["fcae.max_memory=200 MB", "fcae.maps=[1,400]"]).unwrap();
    let candidate = definition.spec().candidate("params", &largest(&definition)).unwrap();
    // Ten sets of 400 maps of 16×16 floats for 128 images are 524 MB alone.
    let Err(Unfit::Memory { needed, limit }) = definition.task(0, &candidate, Purpose::Search)
    else {
        panic!("it was accepted")
    };
    assert!(needed > 524_000_000 && limit == 200_000_000);
    assert_eq!(training(&definition, 0, Purpose::Search).plan.batch, 128);
}

#[test]
fn a_searched_solver_setting_joins_the_candidate_and_baselines_take_the_papers() {
    let definition =
        define(DROPOUT, &["dropout.momentum=[0.5,0.95]", "dropout.learning_rate=0.02"]).unwrap();
    assert_eq!(largest(&definition), json!({"rate": 1.0, "momentum": 0.95}));
    assert_eq!(json!(definition.baselines()[1]), json!({"rate": 0.5, "momentum": 0.9}));
    let candidate = |params| definition.spec().candidate("params", &params);
    let task =
        definition.task(0, &candidate(largest(&definition)).unwrap(), Purpose::Search).unwrap();
    let solver = Solver::Sgd {
        rate: 0.02,
        momentum: 0.95,
        weight_decay: 0.0005,
        schedule: Schedule::Inverse,
    };
    assert_eq!(task.training().unwrap().plan.solver, solver);
    assert!(
        candidate(json!({"rate": 0.5}))
            .unwrap_err()
            .message
            .contains("`params.momentum` is missing")
    );
}

#[test]
fn few_labels_and_augmentation_reach_the_classifier_alone() {
    let last = ["final.labels=300", "final.augment=true", "final.pretrain=true"];
    let (definition, plain) = (define(FCAE, &last).unwrap(), define(FCAE, &[]).unwrap());
    assert_eq!(training(&definition, 0, Purpose::Search), training(&plain, 0, Purpose::Search));
    let classifier = training(&definition, 0, Purpose::Final { repeat: 0 });
    // 100 epochs of 300 images in batches of 128 are 234.4 steps.
    assert_eq!((classifier.fit.count, classifier.plan.steps), (300, 235));
    assert_eq!(classifier.plan.augmentation, Some(Augmentation { shift: 1, flip: false }));
    let auto_encoder = training(&definition, 0, Purpose::AutoEncoder);
    assert_eq!((auto_encoder.fit.count, auto_encoder.plan.augmentation), (7291, None));
    assert!(auto_encoder.splits().all(|split| split.part.blob == Blob::of(b"train")));

    for (mistake, expected) in [
        ("final.labels=9", "too few for 10 classes"),
        ("final.labels=7292", "only 7291 training images"),
        ("final.augment.shift=9", "allow at most 8"),
    ] {
        assert!(define(FCAE, &[mistake]).unwrap_err().contains(expected), "{mistake}");
    }
}

#[test]
fn a_stack_takes_more_runs_but_not_more_generations() {
    let stored = define(FCAE, &["fcae.blocks=2"]).unwrap();
    let extend = |change| stored.extended_by(&define(FCAE, &["fcae.blocks=2", change]).unwrap());
    assert_eq!(extend("runs=3").unwrap().spec().evaluations(), 3 * 2 * 50 * 50);
    assert_eq!(extend("search.generations=49").unwrap(), stored);
    assert_eq!(
        extend("search.generations=51").unwrap_err(),
        ["`search.generations` was 50, and is now 51"]
    );
}

#[test]
fn unlabelled_images_shorten_only_the_trainings_that_read_them() {
    let suited = |fitness: &str| {
        let overrides = [format!("fcae.fitness={fitness}")];
        let spec = json!(
            Source::new("s", FCAE.as_bytes(), &overrides).unwrap().parse_for(160, 40_000).unwrap()
        );
        json!([spec["fcae"]["epochs"], spec["final"]["encoder_epochs"]])
    };
    // In batches of 16, a pass is 10 steps over the labelled images, and 2,510 over all.
    assert_eq!(suited("validation"), json!([20, 1]));
    assert_eq!(suited("reconstruction"), json!([1, null]));
}

#[test]
fn an_override_can_open_the_short_form_of_augment() {
    let spec = parse(format!("{FCAE}[final]\naugment = true"), &["final.augment.flip=true"]);
    assert!(spec.unwrap().final_training.augment.unwrap().flip);
}
