//! What is measured of each network, and its columns in the table.

use std::error::Error;
use std::str::FromStr;

use swarmtune_shared::plan::Precision;

use crate::cases::Case;
use crate::timer::{Answer, Request, Setup, Timer};
use crate::{Result, ours};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    F32,
    Bf16,
    /// f32, with AVX-512 switched off on both sides.
    Avx2,
    /// swarmtune on two threads, against itself on one.
    Threads,
    Memory,
}

impl Measure {
    pub const ALL: [Measure; 5] =
        [Measure::F32, Measure::Bf16, Measure::Avx2, Measure::Threads, Measure::Memory];

    pub fn headings(self) -> &'static [&'static str] {
        match self {
            Measure::F32 => &["f32, ms", "PyTorch", "Ratio", "Of peak"],
            Measure::Bf16 => &["bf16, ms", "PyTorch", "Ratio"],
            Measure::Avx2 => &["AVX2, ms", "PyTorch", "Ratio"],
            Measure::Threads => &["Two threads, ms", "One", "Ratio"],
            Measure::Memory => &["MB (growth)", "PyTorch", "Ratio"],
        }
    }
}

impl FromStr for Measure {
    type Err = Box<dyn Error>;

    fn from_str(name: &str) -> Result<Measure> {
        let named = |measure: &Measure| format!("{measure:?}").eq_ignore_ascii_case(name);
        let found = Measure::ALL.into_iter().find(named);
        Ok(found.ok_or(format!("`{name}` is none of f32, bf16, avx2, threads and memory"))?)
    }
}

/// swarmtune's timer and PyTorch's.
fn timers(setup: Setup) -> Result<[Timer; 2]> {
    Ok([Timer::ours(setup)?, Timer::peer(setup)?])
}

fn ask([ours, peer]: &mut [Timer; 2], request: &Request) -> Result<[Answer; 2]> {
    Ok([ours.ask(request)?, peer.ask(request)?])
}

pub struct Bench {
    /// PyTorch tries `torch.compile` up to this batch.
    compile: usize,
    /// The core's operations in a second.
    peak: f64,
    fastest: [Timer; 2],
    without_avx512: [Timer; 2],
    versions: String,
}

impl Bench {
    pub fn new(compile: usize) -> Result<Bench> {
        let peak = ours::peak();
        let (fastest, without_avx512) = (timers(Setup::Fastest)?, timers(Setup::WithoutAvx512)?);
        Ok(Bench { compile, peak, fastest, without_avx512, versions: String::new() })
    }

    /// The cells under the measure's headings, and its ratio, of which more is better.
    pub fn take(&mut self, measure: Measure, case: &Case) -> Result<(Vec<String>, f64)> {
        let request = Request {
            case: case.clone(),
            precision: if measure == Measure::Bf16 { Precision::Bf16 } else { Precision::F32 },
            threads: 1,
            compile: case.batch <= self.compile,
            seconds: 0.2,
            steps: 3,
        };
        let mut rounds = Vec::new();
        // A shared machine's speed changes from second to second, which short steps do not outlast.
        for _ in 0..if case.batch < 128 { 7 } else { 1 } {
            rounds.push(match measure {
                Measure::F32 | Measure::Bf16 => ask(&mut self.fastest, &request)?,
                Measure::Avx2 => ask(&mut self.without_avx512, &request)?,
                Measure::Threads => {
                    let mut on =
                        |threads| self.fastest[0].ask(&Request { threads, ..request.clone() });
                    [on(2)?, on(1)?]
                }
                Measure::Memory => return memory(request),
            });
        }
        let ratio = |[ours, theirs]: &[Answer; 2]| theirs.milliseconds / ours.milliseconds;
        rounds.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
        let middle @ [ours, theirs] = &rounds[rounds.len() / 2];
        let ratio = ratio(middle);
        let mark = if theirs.compiled { "†" } else { "" };
        let mut cells = vec![
            rounded(ours.milliseconds),
            rounded(theirs.milliseconds) + mark,
            format!("{ratio:.2}"),
        ];
        if measure == Measure::F32 {
            let operations = 3.0 * case.plan()?.network.flops() * case.batch as f64;
            cells.push(format!("{:.0}%", 1e5 * operations / ours.milliseconds / self.peak));
            self.versions = format!(" {}, PyTorch {}.", ours.version, theirs.version);
        }
        Ok((cells, ratio))
    }

    pub fn footnote(&self) -> String {
        let (peak, versions) = (self.peak / 1e9, &self.versions);
        format!("† is `torch.compile`. The core's peak is {peak:.0} GFLOP/s.{versions}")
    }
}

/// The peaks of two new processes that each take two steps, and how far they grew to get there.
fn memory(request: Request) -> Result<(Vec<String>, f64)> {
    let request = Request { compile: false, seconds: 0.0, steps: 1, ..request };
    let answers = ask(&mut timers(Setup::Lean)?, &request)?;
    let [Some(ours), Some(theirs)] = answers.map(|answer| answer.memory) else {
        return Err("memory is measured only on Linux; leave it out with --only".into());
    };
    let cell =
        |[before, peak]: [f64; 2]| format!("{:.0} ({:.0})", peak / 1e6, (peak - before) / 1e6);
    let ratio = theirs[1] / ours[1];
    Ok((vec![cell(ours), cell(theirs), format!("{ratio:.2}")], ratio))
}

/// Three significant digits, or a whole number.
fn rounded(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).max(0.0) as usize)
}
