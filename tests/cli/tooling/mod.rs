//! What shells and editors are told, read by a real shell and a real validator.

use std::fs;
use std::path::Path;

use swarmtune_shared::spec::Source;

use crate::harness::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const BLOCK: &str = "{ conv = [{ kernel = 3, maps = 8, l2 = 0 }], pool = [{ size = 2 }] }";

/// Specs without their `name`. One with `[fcae]` or `[dropout]` gets `[data]`, unless it has that.
const VALID: &[&str] = &[
    "[fcae]",
    "[dropout]",
    "function.name = 'ackley'",
    "function = { name = 'sphere', x = { value = 1 }, delay = '5ms' }",
    "fcae = { kernel = 3, maps = { min = 16, max = 64, step = 8 }, conv_layers = [1, 2] }",
    "fcae = { l2 = { min = 1e-6, max = 1, scale = 'log' }, max_memory = '8 GB' }",
    "fcae = { stride = { width = [1, 2], height = { value = 1 } }, max_memory = 8_000_000_000 }",
    "fcae.architecture = BLOCK\nfinal = { augment = true, pretrain = true, schedule = 'constant' }",
    "fcae.architecture = [BLOCK, BLOCK]\nfinal = { augment.flip = true, baselines = [[BLOCK]] }",
    "fcae.architecture = { conv = [{ kernel = { width = 1, height = 3 }, stride = 2, maps = 8, l2 = 0 }], \
     pool = [{ size = 3, stride = 2 }] }",
    "dropout.momentum = [0, 0.9]\nfinal.baselines = [{ rate = 0.1 }, { rate = 0, momentum = 0 }]",
    "search = { algorithm = 'bat', bat.loudness = 1, pso = {} }\n[dropout]",
    "data = { path = 'x', size = 32, exclude = ['y'], range = [0, 4095], test = 0.2 }\n[fcae]",
    "data = { path = 'x.csv', size = [8, 9], shape = [8, 9], label = 'Kind', train = 50 }\n[fcae]",
    "[program]\ncommand = ['./go']\ntimeout = '1h'\n[program.params]\nA = 1\nb = 'x'\nc = true\nd = [1, 9]",
    "[program]\ncommand = ['./go']\ngoal = 'maximize'\n[program.params]\ne.value = [1, 'x']\n\
     f.choices = [1, 'x']\ng = { min = 1, max = 9, scale = 'log', type = 'real' }\n\
     h = { length = [1, 3], each = { units = [8, 16], kind.choices = ['a'] } }",
];

const MISTAKEN: &[&str] = &[
    "",
    "[fcae]\n[dropout]",
    "[function]",
    "function.name = 'cube'",
    "runs = -1\n[fcae]",
    "serach = {}\n[fcae]",
    "search.pso.inertias = 1\n[fcae]",
    "search.algorithm = 'ants'\n[fcae]",
    "data = {}\n[fcae]",
    "data = { name = 'mnist', path = 'x' }\n[fcae]",
    "data = { path = 'x', size = [1, 2, 3] }\n[fcae]",
    "fcae.epochs = [1, 2]",
    "fcae.maps = '8'",
    "fcae.maps = [1, 2, 3]",
    "fcae.maps = { min = 1 }",
    "fcae.maps = { min = 1, max = 9, value = 2 }",
    "fcae.maps = { width = 1, height = 2 }",
    "fcae.kernel = { width = 1 }",
    "fcae.l2 = { min = 1, max = 9, scale = 'cubic' }",
    "fcae.architecture = { conv = [{ kernel = 3 }], pool = [{ size = 2 }] }",
    "final.schedule = 'inverse'\n[fcae]",
    "final.augment = { rotate = 1 }\n[fcae]",
    "final.baselines = [{ rate = 0.5 }]\n[fcae]",
    "final.baselines = [BLOCK]\n[dropout]",
    "program.params.a = 1",
    "program = { command = './go', params.a = 1 }",
    "program = { command = ['./go'], params.a = ['x', 'y'] }",
    "program = { command = ['./go'], params.a = { length = 2 } }",
    "program = { command = ['./go'], params.a = { value = 2, type = 'list' } }",
];

fn completed(part: &str) -> String {
    let lacks_data = (part.contains("fcae") || part.contains("dropout")) && !part.contains("data");
    let data = if lacks_data { "data.name = 'mnist'" } else { "" };
    format!("name = 's'\n{data}\n{}", part.replace("BLOCK", BLOCK))
}

fn examples(folder: &Path) -> Vec<String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let specs = paths.flat_map(|path| match path.extension() {
        Some(ending) if ending == "toml" => vec![fs::read_to_string(path).unwrap()],
        _ if path.is_dir() => examples(&path),
        _ => Vec::new(),
    });
    specs.collect()
}

#[test]
fn the_schema_and_the_parser_agree_on_examples_forms_resolved_specs_and_mistakes() {
    let Some(mut python) = swarmtune_testkit::python("jsonschema, tomllib") else { return };
    let site = Site::sqlite("");
    fs::write(site.path("schema.json"), site.ok("schema")).unwrap();

    let parse = |text: &str| Source::new("s.toml", text.as_bytes(), &[]).unwrap().parse();
    let mut cases = Vec::new();
    let forms = VALID.iter().copied().map(completed);
    for text in forms.chain(examples(&Path::new(ROOT).join("examples"))) {
        let resolved = serde_json::to_string(&parse(&text).unwrap()).unwrap();
        cases.extend([("toml", text, "accepted"), ("json", resolved, "accepted")]);
    }
    for text in MISTAKEN.iter().copied().map(completed) {
        assert!(parse(&text).is_err(), "{text}");
        cases.push(("toml", text, "refused"));
    }

    python.arg(Path::new(ROOT).join("tests/cli/tooling/validate.py")).arg(site.path("schema.json"));
    for (number, (ending, text, _)) in cases.iter().enumerate() {
        let file = site.path(&format!("{number}.{ending}"));
        fs::write(&file, text).unwrap();
        python.arg(file);
    }
    let output = python.output().unwrap();
    let verdicts = String::from_utf8(output.stdout).unwrap();
    assert_eq!(
        verdicts.lines().count(),
        cases.len(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    for ((_, text, expected), verdict) in cases.iter().zip(verdicts.lines()) {
        assert_eq!(verdict, *expected, "{text}");
    }
}

#[test]
fn bash_completes_commands_and_their_flags_but_no_hidden_command() {
    let site = Site::sqlite("");
    fs::write(site.path("script"), site.ok("completions bash")).unwrap();
    let offered = |typed: &str| {
        let press_tab = r#"source ./script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _swarmtune "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}""#;
        let mut bash = site.command_of("bash", "-c");
        let output = bash.args([press_tab, "bash", "swarmtune"]).args(typed.split(' ')).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert_eq!(offered("ex"), "export\n");
    assert_eq!(offered("predict --f"), "--features\n");
    assert_eq!(offered("status --j"), "--json\n");
    assert!(site.ok("completions zsh").starts_with("#compdef swarmtune"));
}

#[test]
fn a_commands_help_ends_with_its_own_examples() {
    let help = Site::sqlite("").ok("export --help");
    let (_, examples) = help.split_once("\nExamples:\n").unwrap();
    let lines = Vec::from_iter(examples.lines().filter(|line| !line.starts_with("  # ")));
    assert!(!lines.is_empty() && lines.iter().all(|line| line.starts_with("  swarmtune export ")));
}
