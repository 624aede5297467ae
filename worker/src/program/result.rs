//! Reads a program's result: a number, or an object with `fitness` and other metrics.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};

use super::output::plain;

pub(super) const MAX_RESULT_BYTES: usize = 64 << 10;
/// Well within what the JSON readers on its way to the database will take.
const MAX_DEPTH: usize = 32;

/// A finite fitness and the metrics, or else what is wrong.
type Parsed = Result<(f64, Map<String, Value>), String>;

/// The result in `file` if the program wrote one, or else in its `last_line`.
pub(super) fn read(file: &Path, last_line: Option<&[u8]>) -> Parsed {
    let mut written = Vec::new();
    if file.is_file() {
        File::open(file)
            .and_then(|file| file.take(MAX_RESULT_BYTES as u64 + 1).read_to_end(&mut written))
            .map_err(|cause| format!("its SWARMTUNE_RESULT cannot be read: {cause}"))?;
    }
    let (source, bytes) = match written.is_empty() {
        true => ("its last line", last_line),
        false => ("its SWARMTUNE_RESULT", Some(&written[..])),
    };
    let bytes = bytes.filter(|bytes| bytes.len() <= MAX_RESULT_BYTES).ok_or_else(|| {
        format!("{source} is over the {} KiB that a result may have", MAX_RESULT_BYTES >> 10)
    })?;
    parse(source, String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').trim())
}

fn parse(source: &str, text: &str) -> Parsed {
    let (fitness, metrics) = match (text.parse::<f64>(), serde_json::from_str(&strict(text))) {
        (Ok(fitness), _) => (Some(fitness), Map::new()),
        (_, Ok(Value::Object(mut metrics))) => match metrics.shift_remove("fitness") {
            Some(Value::Null) => (None, metrics),
            Some(Value::Number(fitness)) => (fitness.as_f64(), metrics),
            _ => return Err(format!("{source} needs a number under `fitness`")),
        },
        _ if text.is_empty() => {
            return Err("it gave no result, in SWARMTUNE_RESULT or on standard output".into());
        }
        _ => {
            let start: String = plain(text).chars().take(100).collect();
            return Err(format!(
                "{source}, `{start}`, is neither a number nor a JSON object with `fitness`"
            ));
        }
    };
    match fitness {
        _ if metrics.values().any(|value| depth(value) > MAX_DEPTH) => {
            Err(format!("{source} is nested over {MAX_DEPTH} deep"))
        }
        Some(fitness) if fitness.is_finite() => Ok((fitness + 0.0, metrics)),
        Some(fitness) => Err(format!("the fitness is {fitness}")),
        None => Err("the fitness is NaN, infinite or null".into()),
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(named) => 1 + named.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// `text` with null for each `NaN` and `Infinity` outside its strings. Python writes them, though
/// JSON has neither, and one such metric should not cost a trial its fitness.
fn strict(mut text: &str) -> String {
    let (mut json, mut in_string, mut is_escaped) = (String::new(), false, false);
    while let Some(next) = text.chars().next() {
        let after_word = ["NaN", "Infinity", "-Infinity"].iter().find_map(|w| text.strip_prefix(w));
        if let Some(rest) = after_word.filter(|_| !in_string) {
            json.push_str("null");
            text = rest;
            continue;
        }
        in_string ^= next == '"' && !is_escaped;
        is_escaped = next == '\\' && !is_escaped;
        json.push(next);
        text = &text[next.len_utf8()..];
    }
    json
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_are_read_as_any_language_prints_them() {
        for (text, fitness) in [("3", 3.0), (".5", 0.5), ("+1.25E-2", 0.0125), ("-7.", -7.0)] {
            assert_eq!(parse("it", text), Ok((fitness, Map::new())));
        }
    }

    #[test]
    fn a_metric_may_be_nan_but_the_fitness_may_not() {
        let (fitness, metrics) =
            parse("it", r#"{"a": NaN, "fitness": 2, "b": [-Infinity]}"#).unwrap();
        assert_eq!((fitness, json!(metrics)), (2.0, json!({"a": null, "b": [null]})));
        for text in ["nan", "-inf", "1e999", r#"{"fitness": NaN}"#, r#"{"fitness": Infinity}"#] {
            assert!(parse("it", text).unwrap_err().starts_with("the fitness is "), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused_with_the_cause() {
        let deep = format!(r#"{{"fitness": 1, "a": {}{}}}"#, "[".repeat(33), "]".repeat(33));
        for (text, cause) in [
            ("", "it gave no result"),
            ("loss 0.5", "`loss 0.5`, is neither a number"),
            ("{'fitness': 1}", "is neither a number"),
            (r#"{"loss": 1}"#, "needs a number under `fitness`"),
            (r#"{"fitness": "1"}"#, "needs a number under `fitness`"),
            (&deep, "nested over 32 deep"),
        ] {
            assert!(parse("it", text).unwrap_err().contains(cause), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_result_arrives_bit_for_bit(
            fitness in prop::num::f64::NORMAL,
            note in r#"(NaN|-Infinity|"|\\|é| ){0,8}"#,
        ) {
            let text = format!(r#"{{"note": {}, "n": NaN, "fitness": {fitness:e}}}"#, json!(note));
            let (read, metrics) = parse("it", &text).unwrap();
            prop_assert_eq!((read, json!(metrics)), (fitness, json!({"note": note, "n": null})));
        }
    }
}
