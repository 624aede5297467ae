//! `[program]`: how it is written, and the candidates that it gives.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use swarmtune_shared::random::Seed;
use swarmtune_shared::space::Position;
use swarmtune_shared::spec::{Goal, Source, Spec};
use swarmtune_shared::status::Best;

const HEAD: &str = "name = 's'\n[program]\ncommand = ['p']\n[program.params]\n";

const MIXED: &str = "rate = { min = 1e-5, max = 1e-1, scale = 'log' }
act = { choices = ['a', 'b', 3, false] }
batch = { min = 20, max = 100, step = 16 }
epochs = 7
deep.length = [0, 3]
deep.each = { units = [16, 512], drop = [0, 0.8], l2 = { min = 1e-6, max = 1, scale = 'log', type = 'real' }, kind.choices = ['x', 'y'] }";

fn parse(text: &str, overrides: &[&str]) -> Result<Spec, String> {
    let overrides = Vec::from_iter(overrides.iter().map(ToString::to_string));
    Source::new("s.toml", text.as_bytes(), &overrides).unwrap().parse().map_err(|e| e.to_string())
}

fn with(params: &str) -> Spec {
    parse(&format!("{HEAD}{params}"), &[]).unwrap()
}

fn decode(spec: &Spec, position: &Position) -> Value {
    json!(spec.objective().decode(position, &[]))
}

#[test]
fn each_setting_gets_the_type_that_its_form_implies() {
    let expected = "act     categorical: a, b, 3, false
batch   integer: 32 to 96 in steps of 16
deep    list of layers: 0 to 3
  drop  real: 0 to 0.8
  kind  categorical: x, y
  l2    real: 0.000001 to 1, on a log scale
  units integer: 16 to 512
epochs  fixed: 7
rate    real: 0.00001 to 0.1, on a log scale";
    let words = |text: &str| Vec::from_iter(text.split_whitespace().map(String::from));
    assert_eq!(words(&with(MIXED).program.unwrap().describe().join("\n")), words(expected));
    for (form, kind) in [
        ("[0, 1]", "integer"),
        ("[0.0, 1.0]", "real"),
        ("{ min = 0, max = 1, step = 0.25 }", "real"),
        ("{ min = 1, max = 64, scale = 'log' }", "integer"),
        ("{ value = [1, 2] }", "fixed"),
    ] {
        assert_eq!(json!(with(&format!("x = {form}")))["program"]["params"]["x"]["type"], kind);
    }
}

#[test]
fn a_stored_spec_reads_back_the_same() {
    let spec = with(&format!("{MIXED}\nall = {{ value = {{ A = [1, 2.0] }} }}"));
    assert_eq!(serde_json::from_value::<Spec>(json!(spec)).unwrap(), spec);
}

#[test]
fn users_names_and_strings_keep_their_case_and_option_words_need_not() {
    let text = "name = 's'
[Program]
Command = ['Python3', 'My_Train.py']
GOAL = 'Maximize'
[Program.Params]
Learning-Rate = { MIN = 1.0, Max = 4.0, scale = 'LOG' }
'model.Act' = { Choices = ['Leaky_ReLU'] }
Table = { value = { Key = 'A_b' } }
each = 'As_Is'
Net = { Length = 1, EACH = { Value = 'V_v', Scale = 'Big' } }";
    let spec = parse(text, &["program.params.Net.each.Scale=Huge_One", "PROGRAM.params.n=3"]);
    let spec = spec.unwrap();
    assert_eq!(spec.goal(), Goal::Maximize);
    assert_eq!(spec.program.as_ref().unwrap().command.0, ["Python3", "My_Train.py"]);
    let expected = json!({"Learning-Rate": 1.0, "model.Act": "Leaky_ReLU", "Table": {"Key": "A_b"},
        "each": "As_Is", "n": 3, "Net": [{"Value": "V_v", "Scale": "Huge_One"}]});
    assert_eq!(decode(&spec, &Position(vec![vec![vec![0.0, 0.5]], vec![vec![]]])), expected);
}

#[test]
fn a_missing_layers_log_scaled_or_categorical_setting_counts_as_its_lowest_value() {
    let space = with(MIXED).objective().space();
    let short = Position(vec![vec![vec![0.0; 3]], vec![]]);
    let long = Position(vec![vec![vec![0.0; 3]], vec![vec![1.0; 4]]]);
    // In the order of their names: drop, kind, l2, units. ln 1e-6 is −6 × 2.302585093.
    let padding = &space.align(&short, &long).0[1][0];
    assert_eq!([padding[0], padding[1], padding[3]], [0.0; 3]);
    assert!((padding[2] + 13.815_510_558).abs() < 1e-9);
    assert_eq!(decode(&with(MIXED), &space.align(&short, &long))["deep"][0]["kind"], "x");
}

#[test]
fn every_choice_has_an_equal_stretch_of_its_axis() {
    let spec = with("x.choices = ['a', 'b', 'c']");
    let axis = spec.objective().space().0[0].axes[0];
    let at =
        |share: f64| decode(&spec, &Position(vec![vec![vec![axis.min + share * axis.width()]]]));
    let picked = [0.0, 0.33, 0.34, 0.66, 0.67, 1.0].map(|share| at(share)["x"].clone());
    assert_eq!(json!(picked), json!(["a", "a", "b", "b", "c", "c"]));
}

#[test]
fn a_mistake_is_refused_with_its_line_and_its_cause() {
    for (params, cause) in [
        ("x = [3, 1]", "s.toml:5: `program.params.x` is an empty range"),
        (
            "X = { min = 1, mx = 2 }",
            "s.toml:5: unknown key `program.params.X.mx`; did you mean `max`?",
        ),
        ("x = ['a', 'b']", "write `{ choices = […] }`"),
        ("x = [1, 2, 4]", "a range is two finite numbers"),
        ("x = [0, inf]", "a range is two finite numbers"),
        ("x = nan", "not finite"),
        ("x.choices = []", "has no `choices`"),
        ("x = { choices = [1], min = 0 }", "and no more"),
        ("x = { min = 0.5, max = 9, type = 'integer' }", "takes whole numbers only"),
        ("x = { min = 0.0, max = 1.0, scale = 'log' }", "a log scale must start above 0"),
        ("x.length = [1, 2]", "`length` and `each`"),
        ("x = { length = [1, 2000], each.a = 1 }", "must be from 0 to 1000"),
        ("x = { length = 1, each = { min = 1, max = 2 } }", "needs names"),
        ("x = { length = 1, each.y = { length = 1, each.a = 1 } }", "a list within a list"),
        ("x = { length = 1000, each = { a = [1, 2], b = [1, 2], c = [1, 2] } }", "over 64 KiB"),
        ("", "needs a setting"),
    ] {
        let error = parse(&format!("{HEAD}{params}"), &[]).unwrap_err();
        assert!(error.contains(cause), "{params}: {error}");
    }
    for (assignment, cause) in [
        ("program.command=python3 train.py", "write a list of strings"),
        ("program.command=[]", "must start with the name of a program"),
        ("program.goal=maximise", "did you mean \"maximize\"?"),
        ("program.timeout=0s", "must be above zero"),
        ("program.timeout=30", "must be a duration"),
        ("data.name=mnist", "has no use with `[program]`"),
    ] {
        let error = parse(&format!("{HEAD}x = 1"), &[assignment]).unwrap_err();
        assert!(error.contains(cause), "{assignment}: {error}");
    }
}

#[test]
fn a_candidate_given_by_hand_is_checked_and_gets_the_fixed_values() {
    let spec = with("n = [1, 5]\nseed = 3\nl = { length = 1, each.p = [0.0, 1.0] }");
    let read = |params| spec.candidate("params", &params).map(|c| json!(c)).map_err(|e| e.message);
    let expected = json!({"n": 9, "seed": 3, "l": [{"p": 1.0}, {"p": 0.5}]});
    assert_eq!(read(json!({"n": 9, "l": [{"p": 1}, {"p": 0.5}]})), Ok(expected));
    assert_eq!(read(json!({"n": 1, "l": [{}]})).unwrap_err(), "`params.l[0].p` is missing");
    assert_eq!(read(json!({"n": 1.5, "l": []})).unwrap_err(), "`params.n` must be a whole number");
    assert_eq!(
        read(json!({"m": 1})).unwrap_err(),
        "`params` has no setting \"m\". It has: l, n, seed"
    );
}

#[test]
fn settings_that_are_named_like_another_objectives_keep_their_types() {
    for params in [json!({"rate": 1}), json!({"x": [16, 32]})] {
        let best = json!({"params": params, "fitness": 0.5, "folder": "/f"});
        assert_eq!(json!(serde_json::from_value::<Best>(best.clone()).unwrap()), best);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_position_gives_values_of_the_right_type_within_their_ranges(seed: u64) {
        let spec = with(MIXED);
        let (space, mut random) = (spec.objective().space(), Seed(seed).stream());
        let position = space.align(&space.draw(&mut random), &space.draw(&mut random));
        let params = decode(&spec, &position);
        let real = |value: &Value, min, max| value.is_f64() && (min..=max).contains(&value.as_f64().unwrap());
        prop_assert!(real(&params["rate"], 1e-5, 0.1));
        prop_assert!([json!("a"), json!("b"), json!(3), json!(false)].contains(&params["act"]));
        prop_assert!([32, 48, 64, 80, 96].contains(&params["batch"].as_i64().unwrap()));
        prop_assert_eq!(&params["epochs"], &json!(7));
        for layer in params["deep"].as_array().unwrap() {
            prop_assert!(real(&layer["drop"], 0.0, 0.8) && real(&layer["l2"], 1e-6, 1.0));
            prop_assert!((16..=512).contains(&layer["units"].as_i64().unwrap()));
        }
        prop_assert_eq!(json!(spec.candidate("params", &params).unwrap()), params);
    }
}
