//! Times a training step beside PyTorch's fastest mode, and prints the table of
//! `docs/performance.md`.
//!
//! ```sh
//! cargo bench -p swarmtune-engine --bench step -- [--threads N] [--no-compile] [PART_OF_A_NAME]
//! ```
//!
//! `PYTHON` names an interpreter that has PyTorch; the default is `python3`. `torch.compile` needs
//! a C++ compiler, and takes most of the time.

use std::error::Error;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use swarmtune_engine::{Device, Samples, Slot};
use swarmtune_shared::images::{Images, Shape};
use swarmtune_shared::network::{Block, ConvSpec, Network, PoolSpec};
use swarmtune_shared::plan::{Plan, Schedule, Solver};
use swarmtune_shared::random::Seed;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// How long each side, and each of PyTorch's modes, is timed on a network.
const SECONDS: f64 = 1.0;
const PEER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches/step/step_time.py");

struct Case {
    family: &'static str,
    /// Each convolution as `KERNELxMAPS`, with `/` between blocks.
    blocks: &'static str,
    side: usize,
    channels: usize,
    batch: usize,
}

/// The dropout paper's four settings, the quickstart's range, and the FCAE paper's architectures.
const CASES: [Case; 12] = [
    Case::new("lenet", "", 16, 1, 2),
    Case::new("lenet", "", 16, 1, 32),
    Case::new("lenet", "", 28, 1, 64),
    Case::new("cifar-quick", "", 32, 3, 100),
    Case::new("auto-encoder", "3x20", 28, 1, 64),
    Case::new("auto-encoder", "3x32,3x32", 28, 1, 64),
    Case::new("auto-encoder", "4x11,5x27,2x19", 28, 1, 64),
    Case::new("auto-encoder", "2x100,2x82,2x100,2x100", 28, 1, 128),
    Case::new("auto-encoder", "2x24,3x57,5x63,5x35,3x76", 32, 3, 128),
    Case::new("classifier", "3x20", 28, 1, 64),
    Case::new("classifier", "3x32,3x32", 28, 1, 64),
    Case::new("classifier", "2x24,3x57,5x63,5x35,3x76/4x36", 32, 3, 128),
];

impl Case {
    const fn new(
        family: &'static str,
        blocks: &'static str,
        side: usize,
        channels: usize,
        batch: usize,
    ) -> Case {
        Case { family, blocks, side, channels, batch }
    }

    fn name(&self) -> String {
        format!("{} {}", self.family, self.blocks).trim().replace('x', "×").replace(',', ", ")
    }

    fn input(&self) -> Shape {
        Shape { channels: self.channels, height: self.side, width: self.side }
    }

    fn plan(&self) -> Result<Plan> {
        let conv = |text: &str| -> Result<ConvSpec> {
            let (kernel, maps) = text.split_once('x').ok_or("a convolution is KERNELxMAPS")?;
            Ok(ConvSpec::square(kernel.parse()?, maps.parse()?, 0.001))
        };
        let block = |text: &str| -> Result<Block> {
            let conv = text.split(',').map(conv).collect::<Result<_>>()?;
            Ok(Block { conv, pool: vec![PoolSpec::square(2)] })
        };
        let blocks = self.blocks.split_terminator('/').map(block).collect::<Result<Vec<_>>>()?;
        let (rate, schedule) = (0.001, Schedule::Constant);
        let adam = Solver::Adam { rate, schedule };
        let sgd = Solver::Sgd { rate, momentum: 0.9, weight_decay: 0.0005, schedule };
        let (network, solver) = match self.family {
            "lenet" => (Network::lenet(self.input(), 10, 0.5)?, sgd),
            "cifar-quick" => (Network::cifar_quick(self.input(), 10, 0.5)?, sgd),
            "auto-encoder" => (Network::auto_encoder(self.input(), &blocks[0])?, adam),
            _ => (Network::classifier(self.input(), 10, &blocks)?, adam),
        };
        Ok(Plan::new(network, solver, self.batch, u64::MAX, Seed(0)))
    }

    /// The median milliseconds of a step, with the fetching of its batch.
    fn time(&self, slot: &mut Slot) -> Result<f64> {
        let (shape, rows, mut random) = (self.input(), Vec::from_iter(0..1024), Seed(1).stream());
        let pixels = (0..rows.len() * shape.values()).map(|_| random.below(256) as u8);
        let pixels = Vec::from_iter(pixels);
        let labels = Vec::from_iter(rows.iter().map(|_| random.below(10) as u16));
        let images = Images { shape, pixels: &pixels, labels: &labels };
        let mut trainer = slot.trainer(&self.plan()?, Samples::new(images, &rows))?;
        trainer.advance()?;

        let (mut times, beginning) = (Vec::new(), Instant::now());
        while times.len() < 3 || beginning.elapsed().as_secs_f64() < SECONDS {
            let (first, start) = (trainer.step(), Instant::now());
            trainer.advance()?;
            times.push(1e3 * start.elapsed().as_secs_f64() / (trainer.step() - first) as f64);
        }
        times.sort_by(f64::total_cmp);
        Ok(times[times.len() / 2])
    }

    /// PyTorch's version, its fastest mode, and the milliseconds of a step in that mode.
    fn time_peer(&self, options: &Options) -> Result<(String, String, f64)> {
        let python = std::env::var("PYTHON").unwrap_or("python3".into());
        let Case { family, blocks, side, channels, batch } = self;
        let arguments = format!(
            "{family} --blocks={blocks} --side={side} --channels={channels} --batch={batch} \
             --threads={} --seconds={SECONDS}",
            options.threads
        );
        let mut peer = Command::new(&python);
        peer.arg(PEER).args(arguments.split(' ')).args(options.compile.then_some("--compile"));
        // The engine asks for huge pages, so the peer gets them too.
        peer.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
        let advice = format!("`{python}` did not time PyTorch; set PYTHON to a Python that has it");
        let output = peer.stderr(Stdio::inherit()).output().map_err(|_| advice.as_str())?;
        match Vec::from_iter(String::from_utf8_lossy(&output.stdout).split_whitespace())[..] {
            [version, mode, time] => Ok((version.into(), mode.into(), time.parse()?)),
            _ => Err(advice.into()),
        }
    }
}

struct Options {
    threads: usize,
    compile: bool,
    filter: String,
}

impl Options {
    /// None unless `cargo bench` is the caller: `cargo test --all-targets` runs benchmarks too.
    fn parse() -> Result<Option<Options>> {
        let mut options = Options { threads: 1, compile: true, filter: String::new() };
        let (mut arguments, mut wanted) = (std::env::args().skip(1), false);
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--bench" => wanted = true,
                "--no-compile" => options.compile = false,
                "--threads" => {
                    let count = arguments.next().and_then(|count| count.parse().ok());
                    options.threads = count.ok_or("--threads needs a number")?;
                }
                _ => options.filter = argument,
            }
        }
        Ok(wanted.then_some(options))
    }
}

/// Three significant digits, or a whole number.
fn rounded(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).max(0.0) as usize)
}

fn run() -> Result<()> {
    let Some(options) = Options::parse()? else { return Ok(()) };
    let cases = Vec::from_iter(CASES.iter().filter(|case| case.name().contains(&options.filter)));
    if cases.is_empty() {
        return Err(format!("no network's name contains `{}`", options.filter).into());
    }
    let mut device = swarmtune_engine::open(Device::Cpu, 1, options.threads)?;
    println!(
        "| Network | Images | Batch | swarmtune, ms | PyTorch, ms | Its mode | Ratio | GFLOP/s |"
    );
    println!("|---|---|--:|--:|--:|---|--:|--:|");
    let mut pytorch = String::new();
    for case in cases {
        let ours = case.time(&mut device.slots[0])?;
        let (version, mode, theirs) = case.time_peer(&options)?;
        let flops = 3.0 * case.plan()?.network.flops() * case.batch as f64;
        println!(
            "| {} | {} | {} | {} | {} | {mode} | {:.1} | {:.0} |",
            case.name(),
            case.input(),
            case.batch,
            rounded(ours),
            rounded(theirs),
            theirs / ours,
            flops / ours / 1e6
        );
        pytorch = version;
    }
    println!("\nf32, {}, threads: {}, PyTorch {pytorch}.", device.model, options.threads);
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
