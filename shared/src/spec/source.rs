//! Turns a spec file and its `--set` overrides into a [`Spec`], and traces mistakes back to them.

use std::ops::Range;

use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::{Mistake, Spec, defaults};

/// The largest spec file that is read.
pub const MAX_SPEC_BYTES: usize = 256 * 1024;

/// A mistake in a spec, with the line or the `--set` that holds it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SpecError(String);

/// A spec as the user gave it.
#[derive(Clone, Debug)]
pub struct Source {
    file: String,
    text: String,
    overrides: Vec<String>,
}

impl Source {
    /// The contents of `file`, with `KEY=VALUE` overrides to apply in order.
    pub fn new(file: &str, bytes: &[u8], overrides: &[String]) -> Result<Source, SpecError> {
        if bytes.len() > MAX_SPEC_BYTES {
            let limit = MAX_SPEC_BYTES / 1024;
            return Err(SpecError(format!("{file} is over the {limit} KiB that a spec may have")));
        }
        // A byte order mark, as Windows editors write, picks the encoding.
        let text = encoding_rs::UTF_8.decode(bytes).0.into_owned();
        Ok(Source { file: file.to_owned(), text, overrides: overrides.to_vec() })
    }

    /// The spec, with its defaults filled in and every key checked.
    pub fn parse(&self) -> Result<Spec, SpecError> {
        self.parse_with(|_| {})
    }

    /// Like [`Source::parse`], with the batches and lengths of training that suit so many labelled
    /// and unlabelled training images in place of the papers'.
    pub fn parse_for(&self, labelled: usize, unlabelled: usize) -> Result<Spec, SpecError> {
        self.parse_with(|table| defaults::suit(table, labelled, unlabelled))
    }

    fn parse_with(&self, first_defaults: impl Fn(&mut Table)) -> Result<Spec, SpecError> {
        let table = self.text.parse::<Table>().map_err(|e| self.point(e.span(), e.message()))?;
        let mut table = fold_case(table, "").map_err(|mistake| self.trace(&mistake))?;
        for assignment in &self.overrides {
            assign(&mut table, assignment)
                .map_err(|cause| SpecError(format!("--set {assignment}: {cause}")))?;
        }
        let mut table = fold_case(table, "").map_err(|mistake| self.trace(&mistake))?;
        first_defaults(&mut table);
        defaults::fill(&mut table);
        let mut spec: Spec =
            serde_path_to_error::deserialize(table).map_err(|error| self.trace(&reword(&error)))?;
        defaults::fill_steps(&mut spec);
        spec.validate().map_err(|mistake| self.trace(&mistake))?;
        Ok(spec)
    }

    /// Points `mistake` at the override or the line that set its key.
    pub fn trace(&self, mistake: &Mistake) -> SpecError {
        let path = segments(&mistake.key);
        let overridden = self.overrides.iter().rev().find(|assignment| {
            let key = segments(assignment.split('=').next().unwrap_or_default());
            !path.is_empty() && key.iter().zip(&path).all(|(a, b)| a == b)
        });
        match overridden {
            Some(assignment) => SpecError(format!("--set {assignment}: {mistake}")),
            None => self.point(self.locate(&path), &mistake.message),
        }
    }

    /// Where the file writes `path`, or as much of it as the file has.
    fn locate(&self, path: &[String]) -> Option<Range<usize>> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let (mut value, mut span) = (&root, None);
        for segment in path {
            let found = match value {
                DeValue::Table(table) => table
                    .iter()
                    .find(|(key, _)| fold_key(key.get_ref()) == *segment)
                    .map(|(key, inner)| (key.span(), inner)),
                DeValue::Array(items) => {
                    items.get(segment.parse::<usize>().ok()?).map(|item| (item.span(), item))
                }
                _ => None,
            };
            let Some((at, inner)) = found else { break };
            (value, span) = (inner.get_ref(), Some(at));
        }
        span
    }

    fn point(&self, span: Option<Range<usize>>, message: &str) -> SpecError {
        let Some(before) = span.and_then(|span| self.text.get(..span.start)) else {
            return SpecError(format!("{}: {message}", self.file));
        };
        let number = before.matches('\n').count() + 1;
        let line = self.text.lines().nth(number - 1).unwrap_or_default();
        let line: String = line.chars().filter(|c| !c.is_control()).take(120).collect();
        SpecError(format!("{}:{number}: {message}\n{number:>5} | {line}", self.file))
    }
}

/// `final.baselines[1].rate` as `final`, `baselines`, `1`, `rate`.
fn segments(key: &str) -> Vec<String> {
    key.split(['.', '[', ']']).map(fold_key).filter(|segment| !segment.is_empty()).collect()
}

fn fold_key(key: &str) -> String {
    key.trim().to_lowercase().replace('-', "_")
}

/// Whether the string at `path` is the user's own text, and not a word that chooses an option.
fn is_own_text(path: &str) -> bool {
    ["name", "data.path", "data.unlabelled", "data.exclude", "data.label", "program.workdir"]
        .contains(&path)
        || is_a_programs(path) && path.ends_with(".*")
}

/// Whether `path` is within `[program.params]`. In paths there, `*` stands for a user's name.
fn is_a_programs(path: &str) -> bool {
    path.starts_with("program.params.")
}

/// Whether the keys of the table at `path` are the user's own names.
fn holds_own_keys(path: &str) -> bool {
    path == "program.params" || is_a_programs(path) && path.ends_with(".each")
}

/// Whether all that is at `path` is passed on as its user wrote it.
fn holds_own_values(path: &str) -> bool {
    path == "program.command"
        || is_a_programs(path) && (path.contains(".value") || path.contains(".choices"))
}

/// The keys along the dotted path of a `--set`.
fn keys_along(dotted: &str) -> Vec<String> {
    let (mut keys, mut path) = (Vec::new(), Vec::new());
    for key in dotted.split(['.', '[', ']']).map(str::trim).filter(|key| !key.is_empty()) {
        let parent = path.join(".");
        let is_own = holds_own_keys(&parent) || holds_own_values(&parent);
        keys.push(if is_own { key.to_owned() } else { fold_key(key) });
        path.push(if is_own { "*".to_owned() } else { fold_key(key) });
    }
    keys
}

/// Puts keys, and the words that choose among options, in the form that the docs use.
fn fold_case(table: Table, path: &str) -> Result<Table, Mistake> {
    fn fold(value: Value, path: &str) -> Result<Value, Mistake> {
        Ok(match value {
            _ if holds_own_values(path) => value,
            Value::Table(table) if holds_own_keys(path) => {
                let each = |(key, value)| Ok((key, fold(value, &format!("{path}.*"))?));
                Value::Table(table.into_iter().map(each).collect::<Result<_, Mistake>>()?)
            }
            Value::Table(table) => Value::Table(fold_case(table, &format!("{path}."))?),
            Value::Array(items) => Value::Array(
                items.into_iter().map(|item| fold(item, path)).collect::<Result<_, _>>()?,
            ),
            Value::String(word) if !is_own_text(path) => {
                Value::String(word.trim().to_lowercase().replace('_', "-"))
            }
            other => other,
        })
    }

    let mut folded = Table::new();
    for (key, value) in table {
        let key = fold_key(&key);
        let path = format!("{path}{key}");
        if folded.insert(key, fold(value, &path)?).is_some() {
            return Err(Mistake::new(&path, "is given twice, in different spellings"));
        }
    }
    Ok(folded)
}

/// Applies one `KEY=VALUE`. The value is TOML, or else a bare string.
fn assign(mut table: &mut Table, assignment: &str) -> Result<(), String> {
    const FORM: &str = "write KEY=VALUE, as in search.generations=20";
    let (key, text) = assignment.split_once('=').ok_or(FORM)?;
    let mut path = keys_along(key);
    let last = path.pop().ok_or(FORM)?;
    let value = match text.trim().parse::<Value>() {
        // A name such as 2024 is still a name.
        Ok(value) if value.is_str() || value.is_array() || !is_own_text(&fold_key(key)) => value,
        _ => Value::String(text.to_owned()),
    };
    for key in path {
        let inner = table.entry(&key).or_insert_with(|| Table::new().into());
        // `augment = true` is short for a table of defaults.
        if inner.is_bool() {
            *inner = Table::new().into();
        }
        table = inner.as_table_mut().ok_or(format!("`{key}` is not a table; set it as a whole"))?;
    }
    table.insert(last, value);
    Ok(())
}

/// Says what serde found in a spec's own terms, with the nearest valid word for an unknown one.
fn reword(error: &serde_path_to_error::Error<toml::de::Error>) -> Mistake {
    let key = error.path().to_string().trim_matches('.').to_owned();
    let cause = error.inner().message();
    // serde's messages quote the word found, then the words expected.
    let mut quoted = cause.split('`').skip(1).step_by(2);
    let found = quoted.next().unwrap_or_default();
    let valid: Vec<&str> = quoted.collect();
    let likeness = |word: &&str| {
        // The first measure is blind to a letter dropped from a very short word.
        strsim::jaro_winkler(found, word).max(strsim::normalized_damerau_levenshtein(found, word))
    };
    let nearest = valid.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = |quote: char| match nearest.filter(|word| likeness(word) > 0.65) {
        Some(word) => format!("; did you mean {quote}{word}{quote}?"),
        None => ".".into(),
    };
    let all = valid.join(", ");
    let message = if cause.starts_with("unknown field") {
        format!("unknown key `{key}`{} The keys here are: {all}", hint('`'))
    } else if cause.starts_with("unknown variant") {
        format!("`{key}` cannot be \"{found}\"{} It takes: {all}", hint('"'))
    } else if cause.starts_with("missing field") {
        format!("`{}` is missing", format!("{key}.{found}").trim_start_matches('.'))
    } else {
        let (found, expected) = cause.rsplit_once(", expected ").unwrap_or((cause, ""));
        let expected = match expected {
            "" => return Mistake::new(&key, format_args!("is wrong: {cause}")),
            "usize" | "u64" => "a whole number, 0 or more",
            "f64" => "a number",
            "a duration" => "a duration such as \"50ms\"",
            "string or table" | "string only" => "a string",
            table if table.starts_with("struct ") => "a table",
            other => other,
        };
        let found = found.split_once(": ").map_or(found, |(_, found)| found);
        let found = found.replace("sequence", "a list").replace("map", "a table");
        format!("`{key}` must be {expected}, not {found}")
    };
    Mistake { key, message }
}
