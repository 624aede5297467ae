//! swarmtune's side: times its steps, and the core's peak.

use std::hint::black_box;
use std::time::Instant;

use cpu_time::ProcessTime;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use swarmtune_engine::{Device, Samples};
use swarmtune_shared::images::Images;
use swarmtune_shared::plan::Plan;
use swarmtune_shared::random::Seed;

use crate::Result;
use crate::timer::{Answer, Request};

/// Answers each line of standard input.
pub fn serve() -> Result<()> {
    println!("ready");
    for line in std::io::stdin().lines() {
        println!("{}", serde_json::to_string(&answer(serde_json::from_str(&line?)?)?)?);
    }
    Ok(())
}

/// A step includes the fetching of its batch.
fn answer(Request { case, precision, threads, seconds, steps, .. }: Request) -> Result<Answer> {
    let (shape, rows, mut random) = (case.input(), Vec::from_iter(0..1024), Seed(1).stream());
    let pixels = Vec::from_iter((0..rows.len() * shape.values()).map(|_| random.below(256) as u8));
    let labels = Vec::from_iter(rows.iter().map(|_| random.below(10) as u16));
    let samples = Samples::new(Images { shape, pixels: &pixels, labels: &labels }, &rows);
    let mut device = swarmtune_engine::open(Device::Cpu, 1, threads)?;
    let before = bytes("VmRSS:");
    let mut trainer = device.slots[0].trainer(&Plan { precision, ..case.plan()? }, samples)?;
    trainer.advance()?;

    let epoch = Instant::now();
    let now = || if threads == 1 { processor_seconds() } else { epoch.elapsed().as_secs_f64() };
    let (mut times, beginning) = (Vec::new(), now());
    while times.len() < steps || now() - beginning < seconds {
        let (first, start) = (trainer.step(), now());
        trainer.advance()?;
        times.push(1e3 * (now() - start) / (trainer.step() - first) as f64);
    }
    times.sort_by(f64::total_cmp);
    let memory = before.zip(bytes("VmHWM:")).map(Into::into);
    let milliseconds = times[times.len() / 2];
    Ok(Answer { version: device.model, compiled: false, milliseconds, memory })
}

fn processor_seconds() -> f64 {
    ProcessTime::now().as_duration().as_secs_f64()
}

fn bytes(key: &str) -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(key))?;
    Some(1024.0 * line.trim().trim_end_matches(" kB").parse::<f64>().ok()?)
}

/// The most f32 operations that one core does in a second, on multiply-adds in its registers.
pub fn peak() -> f64 {
    let burst = |_| {
        let start = processor_seconds();
        let operations = dispatch!(Level::new(), simd => multiply_add(simd));
        operations / (processor_seconds() - start)
    };
    (0..50).map(burst).fold(0.0, f64::max)
}

/// Gives the count of its operations.
#[inline(always)]
fn multiply_add<S: Simd>(simd: S) -> f64 {
    /// Enough to hide the latency of each, and few enough for 16 registers.
    const SUMS: usize = 12;
    const ROUNDS: usize = 4_000_000;

    let half = black_box(S::f32s::splat(simd, 0.5));
    let mut sums = black_box([half; SUMS]);
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = sum.mul_add(half, half);
        }
    }
    black_box(sums);
    (2 * SUMS * ROUNDS * S::f32s::LEN) as f64
}
