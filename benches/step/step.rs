//! Times a training step beside PyTorch's fastest mode, and prints the tables of
//! `docs/performance.md`, which describes the options.
//!
//! ```sh
//! cargo bench -p swarmtune-engine --bench step -- [--only f32,bf16,avx2,threads,memory]
//!     [--compile none|small|all] [--seed N] [named | drawn | PART_OF_A_NAME]
//! ```

mod cases;
mod measure;
mod ours;
mod timer;

use std::error::Error;
use std::process::ExitCode;
use std::time::UNIX_EPOCH;

use swarmtune_shared::random::Seed;

use crate::cases::Case;
use crate::measure::{Bench, Measure};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Options {
    only: Option<Vec<Measure>>,
    /// PyTorch tries `torch.compile` up to this batch.
    compile: usize,
    seed: Seed,
    filter: String,
}

impl Options {
    /// None unless `cargo bench` is the caller: `cargo test --all-targets` runs benchmarks too.
    fn parse() -> Result<Option<Options>> {
        /// Compiling takes longer than all else, so the FCAE paper's batches of 128 go without.
        const SMALL: usize = 127;

        let seed = Seed(UNIX_EPOCH.elapsed()?.as_secs());
        let mut options = Options { only: None, compile: SMALL, seed, filter: String::new() };
        let (mut arguments, mut wanted) = (std::env::args().skip(1), false);
        while let Some(argument) = arguments.next() {
            let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
            match argument.as_str() {
                "--bench" => wanted = true,
                "--only" => {
                    options.only = Some(value()?.split(',').map(str::parse).collect::<Result<_>>()?)
                }
                "--compile" => {
                    options.compile = match value()?.as_str() {
                        "none" => 0,
                        "small" => SMALL,
                        "all" => usize::MAX,
                        _ => return Err("--compile takes none, small or all".into()),
                    }
                }
                "--seed" => options.seed = Seed(value()?.parse()?),
                _ => options.filter = argument,
            }
        }
        Ok(wanted.then_some(options))
    }
}

/// Prints a row for each case, and then the geometric mean and the least of each measure's ratios.
fn table(bench: &mut Bench, cases: &[Case], measures: &[Measure]) -> Result<()> {
    let headings = Vec::from_iter(measures.iter().flat_map(|measure| measure.headings()).copied());
    println!("| Network | Images | Batch | {} |", headings.join(" | "));
    println!("|---|---|--:|{}", "--:|".repeat(headings.len()));
    let mut ratios = vec![Vec::new(); measures.len()];
    for case in cases {
        let mut row = vec![case.name(), case.input().to_string(), case.batch.to_string()];
        for (&measure, ratios) in measures.iter().zip(&mut ratios) {
            let (cells, ratio) = bench.take(measure, case)?;
            row.extend(cells);
            ratios.push(ratio);
        }
        println!("| {} |", row.join(" | "));
    }
    println!();
    for (measure, ratios) in measures.iter().zip(ratios) {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / cases.len() as f64).exp();
        let least = ratios.into_iter().fold(f64::INFINITY, f64::min);
        println!("{measure:?}: the ratios' geometric mean is {mean:.2}, and the least {least:.2}.");
    }
    println!();
    Ok(())
}

fn run() -> Result<()> {
    if std::env::args().any(|argument| argument == timer::SERVE) {
        return ours::serve();
    }
    let Some(Options { only, compile, seed, filter }) = Options::parse()? else { return Ok(()) };
    let mut named = cases::named();
    named.retain(|case| filter == "named" || case.name().contains(&filter));
    let draws = filter.is_empty() || filter == "drawn";
    if named.is_empty() && !draws {
        return Err(format!("no network's name contains `{filter}`").into());
    }

    let mut bench = Bench::new(compile)?;
    if !named.is_empty() {
        table(&mut bench, &named, only.as_deref().unwrap_or(&Measure::ALL))?;
    }
    if draws {
        println!("Candidates drawn with --seed {}:\n", seed.0);
        for family in ["auto-encoder", "classifier"] {
            let measures = only.as_deref().unwrap_or(&[Measure::F32, Measure::Bf16]);
            table(&mut bench, &cases::drawn(family, seed), measures)?;
        }
    }
    println!("{}", bench.footnote());
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
