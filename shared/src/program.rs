//! A user's own program as the work of a trial, and what it gives back.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::spec::Goal;
use crate::text::four_digits;

/// A program and its arguments. They are compared, and started, word for word and with no shell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct CommandLine(pub Vec<String>);

/// Splits words as a shell does, and expands nothing. A JSON list is read as the words themselves.
impl FromStr for CommandLine {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<CommandLine, &'static str> {
        let words = serde_json::from_str(text).ok().or_else(|| shlex::split(text));
        match words.ok_or("a quote is not closed")? {
            words if words.is_empty() => Err("write the whole command, as in \"python3 train.py\""),
            words => Ok(CommandLine(words)),
        }
    }
}

/// One line without control characters, which reads back as the same words.
impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = shlex::try_join(self.0.iter().map(String::as_str)).ok();
        let is_plain = |line: &String| !line.contains(char::is_control) && !line.starts_with('[');
        f.write_str(&line.filter(is_plain).unwrap_or_else(|| printable(&self.0.clone().into())))
    }
}

impl CommandLine {
    /// The flag that lets a worker run this, ready to paste into a shell.
    pub fn as_allow_flag(&self) -> String {
        format!("--allow '{}'", self.to_string().replace('\'', r"'\''"))
    }
}

/// One start of a program, with one candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// What is started.
    pub command: CommandLine,
    /// What it reads from standard input.
    pub params: Value,
    /// Which way its fitness improves.
    pub goal: Goal,
    /// The run, from 0.
    pub run: usize,
    /// The same for all of a run's candidates. It fits in a signed 32-bit integer.
    pub seed: u32,
    /// How long an attempt may take.
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
    /// The time between SIGTERM and SIGKILL.
    #[serde(with = "humantime_serde")]
    pub grace: Duration,
    /// Tells its search from every other, even an earlier one of the same name. The program may
    /// have been edited since, so no result or trial folder may pass between them.
    pub stamp: u64,
}

/// What a program's finished trial leaves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Harvest {
    /// Its fitness, in its own sign.
    pub fitness: f64,
    /// All else that it reported.
    pub metrics: Map<String, Value>,
    /// Its `SWARMTUNE_TRIAL_DIR`.
    pub folder: String,
}

/// `value` as JSON that is safe on a terminal. JSON itself escapes only the first 32 controls.
pub fn printable(value: &Value) -> String {
    let escape =
        |c: char| if c.is_control() { format!("\\u{:04x}", c as u32) } else { c.to_string() };
    value.to_string().chars().map(escape).collect()
}

/// A short form for people: a line for each name, and for each layer of a list.
pub fn outline(named: &Map<String, Value>) -> String {
    let line = |(name, value): (&String, &Value)| match value {
        Value::Array(layers) if layers.first().is_some_and(Value::is_object) => {
            let lines = layers.iter().map(|layer| format!("{} {}", word(name), brief(layer)));
            lines.collect::<Vec<_>>().join("\n")
        }
        value => format!("{} {}", word(name), brief(value)),
    };
    named.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn word(text: &str) -> String {
    if text.contains(char::is_control) { printable(&text.into()) } else { text.to_owned() }
}

/// `value` on one short line, with reals cut to four digits.
pub(crate) fn brief(value: &Value) -> String {
    const WIDTH: usize = 72;
    let text = match (value, value.as_f64()) {
        (_, Some(real)) if value.is_f64() => {
            format!("{:?}", four_digits(real))
        }
        (Value::String(text), _) => word(text),
        (Value::Object(named), _) => format!("({})", outline(named).replace('\n', ", ")),
        (other, _) => printable(other),
    };
    match text.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_command_is_split_like_a_shell_does_and_nothing_is_expanded() {
        let words = |text: &str| text.parse::<CommandLine>().map(|command| command.0.join("|"));
        assert_eq!(
            words("python3  'my model.py' $HOME *;").unwrap(),
            "python3|my model.py|$HOME|*;"
        );
        assert_eq!(words(r#"["sh", "a b"]"#).unwrap(), "sh|a b");
        assert!(["", "[]", "sh 'a"].iter().all(|text| words(text).is_err()));
    }

    #[test]
    fn an_outline_has_a_line_for_each_layer_and_no_escape_codes() {
        let params = json!({"lr": 0.012_345_6, "n": 123_456, "act": "\u{1b}[2J\u{9b}",
            "hidden": [{"units": 64, "p": 1e-7}, {"units": 8, "p": 0.5}]});
        let expected = r#"lr 0.01235
n 123456
act "\u001b[2J\u009b"
hidden (units 64, p 1e-7)
hidden (units 8, p 0.5)"#;
        assert_eq!(outline(params.as_object().unwrap()), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_flag_that_is_suggested_allows_exactly_that_command(
            words in prop::collection::vec("[]\\[ab \"'\\\\$#\n\u{9b}é]{0,5}", 1..4),
        ) {
            let command = CommandLine(words);
            let flag = command.as_allow_flag();
            prop_assert!(!flag.contains(char::is_control));
            prop_assert_eq!(shlex::split(&flag).unwrap()[1].parse(), Ok(command));
        }
    }
}
