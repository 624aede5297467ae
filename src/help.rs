//! The examples that `--help` ends with.

use clap::Command;

/// Those of the program as a whole: the way from images to a model.
const FIRST_STEPS: &[&str] =
    &["init photos/", "run photos.toml", "export photos --out model", "predict model new-photos/"];

/// What a user wants, and the words after `swarmtune` that do it. The first word picks the page.
const EXAMPLES: &[(&str, &str)] = &[
    ("Search on this machine, or resume", "run examples/quickstart.toml"),
    ("Extend that search", "run examples/quickstart.toml --set search.generations=20"),
    ("Let other machines join", "run mine.toml --listen 0.0.0.0:7700"),
    ("Write photos.toml, for a folder with a sub-folder for each class", "init photos/"),
    ("Choose the size of the images", "init photos/ --set data.size=64 --out small.toml"),
    ("See what would run", "check mine.toml"),
    ("See every default", "check mine.toml --json"),
    ("Train one candidate", r#"train examples/dropout-usps.toml --params '{"rate": 0.5}'"#),
    ("Train it in full, and test it", r#"train mine.toml --params '{"rate": 0.5}' --final"#),
    ("Serve a search to a cluster", "coordinator mine.toml --listen 0.0.0.0:7700"),
    (
        "Serve a batch job, then leave",
        "coordinator mine.toml --join-file join.json --exit-when-done",
    ),
    ("Join a cluster, with SWARMTUNE_TOKEN set", "worker --coordinator head:7700"),
    ("Join through a shared folder", "worker --join-file join.json --exit-when-idle 10m"),
    ("Run a [program] search too", "worker --coordinator head:7700 --allow 'python3 train.py'"),
    ("Print the line to paste on a node", "token"),
    ("Replace the tokens", "token --rotate"),
    ("Add a search to the database", "submit mine.toml"),
    ("Add it from another machine", "submit mine.toml --coordinator head:7700"),
    ("List the searches", "status"),
    ("Get one search's results for a script", "status mine --json"),
    ("Save the evaluations for a spreadsheet", "trials mine --csv > mine.csv"),
    ("See the accuracy of each class", "finals mine"),
    ("Save the learning curves", "finals mine --csv > curves.csv"),
    ("Ask whether the swarm beat random search", "compare mine chance"),
    ("Make a paper's table", "compare pso bat cuckoo firefly --format latex"),
    ("Put two searches on one page", "report mine chance --out report.html"),
    ("Export the fittest run's model", "export mine --out model"),
    ("Replace it with another run's", "export mine --out model --run 2 --repeat 1 --force"),
    ("Label a file and a folder", "predict model photo.jpg more-photos/"),
    (
        "Save features, and which file each row is",
        "predict model photos/ --features x.npy > rows.jsonl",
    ),
    ("See who is connected", "workers --coordinator head:7700"),
    ("Make room for another search", "pause mine"),
    ("Go on from where it stopped", "resume mine"),
    ("Stop at once", "cancel mine"),
    ("Free its name and its space", "delete mine"),
    ("Check this machine", "doctor"),
    ("Check the way to a coordinator too", "doctor --coordinator head:7700"),
    ("Save it for your editor", "schema > swarmtune.schema.json"),
    ("Bash", "completions bash > ~/.local/share/bash-completion/completions/swarmtune"),
    ("Zsh, with ~/.zfunc in your fpath", "completions zsh > ~/.zfunc/_swarmtune"),
    ("Fish", "completions fish > ~/.config/fish/completions/swarmtune.fish"),
];

/// `program`, with examples below its own help and each command's.
pub fn with_examples(program: Command) -> Command {
    let steps: String = FIRST_STEPS.iter().map(|words| format!("\n  swarmtune {words}")).collect();
    let program = program.after_help(format!("From a folder of images to a model:{steps}"));
    program.mut_subcommands(|command| {
        let shown: String = examples_of(&command)
            .map(|(wish, words)| format!("\n  # {wish}\n  swarmtune {words}"))
            .collect();
        command.after_help(format!("Examples:{shown}"))
    })
}

fn examples_of(command: &Command) -> impl Iterator<Item = &(&str, &str)> {
    EXAMPLES.iter().filter(|(_, words)| words.split(' ').next() == Some(command.get_name()))
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::Cli;

    #[test]
    fn every_command_has_an_example() {
        for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            assert!(examples_of(command).next().is_some(), "`{command}` has none");
        }
    }

    #[test]
    fn every_example_parses() {
        for line in EXAMPLES.iter().map(|(_, words)| words).chain(FIRST_STEPS) {
            let words = shlex::split(&format!("swarmtune {line}")).unwrap();
            let parsed = Cli::try_parse_from(words.into_iter().take_while(|word| word != ">"));
            assert!(parsed.is_ok(), "`{line}`: {}", parsed.err().unwrap());
        }
    }
}
