//! The JSON Schema of a spec file, for editors.
//!
//! Invariant: it accepts every spec that is valid and spelled as the docs spell it. Keys and their
//! descriptions are derived from [`Spec`], and a key may be left out if it has a default. Only
//! the values that have several forms are described here. Limits are left to validation.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};
use toml::Table;

use super::{Augment, Param, Scale, Setting, Sides, Spec, defaults};
use crate::candidate::Rate;
use crate::network::{Architecture, Block};

const OBJECTIVES: [&str; 4] = ["fcae", "dropout", "function", "program"];

/// The schema, in draft 7, which most editors know.
pub fn json_schema() -> Value {
    // Rust's number types are no formats that a validator knows.
    let plain = RecursiveTransform(|schema: &mut Schema| drop(schema.remove("format")));
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut types = settings.with_transform(plain).into_generator();
    let definitions = definitions(&mut types);
    types.definitions_mut().extend(definitions.map(|(name, forms)| (name.to_owned(), forms)));

    let mut schema = types.into_root_schema_for::<Spec>().to_value();
    for objective in OBJECTIVES {
        let mut filled = Table::from_iter([(objective.into(), Table::new().into())]);
        defaults::fill(&mut filled);
        excuse(&mut schema, &filled);
    }
    let network = |candidate| {
        let last = json!({"properties": {"baselines": {"items": reference(candidate)}}});
        json!({"required": ["data"], "properties": {"final": last}})
    };
    schema["title"] = "swarmtune spec".into();
    schema["oneOf"] = one_of(&OBJECTIVES);
    schema["dependencies"] = json!({"fcae": network("architecture"), "dropout": network("rate")});
    schema["properties"]["data"]["oneOf"] = one_of(&["name", "path"]);
    schema
}

/// Stops requiring the keys that have `defaults`.
fn excuse(schema: &mut Value, defaults: &Table) {
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|key| key.as_str().is_some_and(|key| !defaults.contains_key(key)));
    }
    for (key, default) in defaults {
        if let Some(inner) = default.as_table() {
            excuse(&mut schema["properties"][key], inner);
        }
    }
}

/// The forms of each value that [`by_reference`] stands for.
fn definitions(types: &mut SchemaGenerator) -> [(&'static str, Value); 6] {
    let (number, setting) = (json!({"type": "number"}), reference("setting"));
    let pair = json!({"type": "array", "items": number, "minItems": 2, "maxItems": 2});
    let scale = types.subschema_for::<Scale>();
    let range = json!({"min": number, "max": number, "step": number, "scale": scale});
    let blocks = json!({"type": "array", "items": reference("block"), "minItems": 1});
    let typed = |mut keys: Value, required: &[&str], kinds: &[&str]| {
        keys["type"] = json!({"enum": kinds});
        table(keys, required)
    };
    let each = json!({"type": "object", "additionalProperties": reference("param")});
    let param = any_of(json!([
        {"type": ["number", "string", "boolean"]},
        pair,
        typed(range.clone(), &["min", "max"], &["real", "integer"]),
        typed(json!({"choices": {"type": "array", "minItems": 1}}), &["choices"], &["categorical"]),
        typed(json!({"value": {}}), &["value"], &["fixed"]),
        typed(json!({"length": setting, "each": each}), &["length", "each"], &["list"]),
    ]));
    let (range, fixed) =
        (table(range, &["min", "max"]), table(json!({"value": number}), &["value"]));
    let oblong = table(json!({"width": setting, "height": setting}), &["width", "height"]);
    [
        ("setting", any_of(json!([number, pair, range, fixed]))),
        ("sides", any_of(json!([setting, oblong]))),
        ("param", param),
        ("architecture", any_of(json!([reference("block"), blocks]))),
        ("block", types.subschema_for::<Block>().to_value()),
        ("rate", types.subschema_for::<Rate>().to_value()),
    ]
}

/// Gives each type the schema of that name in [`definitions`].
macro_rules! by_reference {
    ($($type:ty: $name:literal),*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                $name.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                reference($name)
            }
        }
    )*};
}

by_reference!(Setting: "setting", Sides: "sides", Param: "param", Architecture: "architecture");

/// A size in bytes, or as in `"8 GB"`.
pub(super) fn bytes(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["string", "integer"]})
}

/// `[final] augment`
pub(super) fn switch_or_table(types: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [{"type": "boolean"}, types.subschema_for::<Augment>()]})
}

fn reference(name: &str) -> Schema {
    Schema::new_ref(format!("#/definitions/{name}"))
}

fn table(keys: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": keys, "required": required, "additionalProperties": false})
}

fn any_of(forms: Value) -> Value {
    json!({"anyOf": forms})
}

/// The cases of a table that has exactly one of `keys`.
fn one_of(keys: &[&str]) -> Value {
    keys.iter().map(|key| json!({"required": [key]})).collect()
}
