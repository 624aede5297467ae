//! Tells a user how the spec that they gave differs from the one that is stored.

use serde_json::{Map, Value};

/// One line for each key whose value differs, such as "`seed` was 1, and is now 2".
pub fn differences(old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    compare("", old, new, &mut found);
    found
}

fn compare(path: &str, old: &Value, new: &Value, found: &mut Vec<String>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(old), Value::Object(new)) => {
            let at = |table: &Map<_, _>, key: &str| table.get(key).cloned().unwrap_or_default();
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare(&path, &at(old, key), &at(new, key), found);
            }
        }
        _ => found.push(format!("`{path}` was {}, and is now {}", show(old), show(new))),
    }
}

fn show(value: &Value) -> String {
    match value {
        Value::Null => "absent".into(),
        Value::Object(_) => "present".into(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}
