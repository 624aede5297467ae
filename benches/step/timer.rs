//! The processes that time each side. Each prints a line once it is ready, and then answers a line
//! of JSON with a line of JSON.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde::{Deserialize, Serialize};
use swarmtune_shared::plan::Precision;

use crate::Result;
use crate::cases::Case;

const PEER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches/step/step_time.py");
/// The argument that makes this program swarmtune's timer.
pub const SERVE: &str = "--serve";
const WITHOUT_AVX512: [(&str, &str); 4] = [
    ("SWARMTUNE_SIMD", "avx2"),
    ("ATEN_CPU_CAPABILITY", "avx2"),
    ("ONEDNN_MAX_CPU_ISA", "AVX2"),
    ("MKL_ENABLE_INSTRUCTIONS", "AVX2"),
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    #[serde(flatten)]
    pub case: Case,
    pub precision: Precision,
    /// One thread is timed by the processor time that it takes, and more by the clock on the wall.
    pub threads: usize,
    /// Whether PyTorch tries `torch.compile` too.
    pub compile: bool,
    /// The least time to measure for, in at least `steps` steps after the first.
    pub seconds: f64,
    pub steps: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// swarmtune's instruction set, or PyTorch's version.
    pub version: String,
    /// Whether `torch.compile` was the faster.
    pub compiled: bool,
    /// The median of a step.
    pub milliseconds: f64,
    /// The process's bytes before it made the network, and its peak. Only Linux tells them.
    pub memory: Option<[f64; 2]>,
}

/// How both sides' processes are set up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setup {
    Fastest,
    WithoutAvx512,
    /// PyTorch gives freed memory back, as it does by default.
    Lean,
}

pub struct Timer {
    child: Child,
    answers: BufReader<ChildStdout>,
    /// What to say if it does not answer.
    advice: String,
}

impl Timer {
    pub fn ours(setup: Setup) -> Result<Timer> {
        let mut command = Command::new(std::env::current_exe()?);
        Timer::start(command.arg(SERVE), setup, "swarmtune's step could not be timed".into())
    }

    pub fn peer(setup: Setup) -> Result<Timer> {
        let python = std::env::var("PYTHON").unwrap_or("python3".into());
        let mut command = Command::new(&python);
        command.arg(PEER);
        if setup == Setup::Lean {
            command.arg("--lean");
        } else {
            // The engine asks for huge pages, so the peer gets them too.
            command.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
        }
        let advice = format!("`{python}` did not time PyTorch; set PYTHON to a Python that has it");
        Timer::start(&mut command, setup, advice)
    }

    fn start(command: &mut Command, setup: Setup, advice: String) -> Result<Timer> {
        if setup == Setup::WithoutAvx512 {
            command.envs(WITHOUT_AVX512);
            // PyTorch's cache of compiled code mixes up instruction sets, and then fails.
            command.env("TORCHINDUCTOR_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/avx2"));
        }
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.map_err(|_| advice.as_str())?;
        let mut answers = BufReader::new(child.stdout.take().expect("it is piped"));
        // Its start-up must not run beside another's timing.
        answers.read_line(&mut String::new())?;
        Ok(Timer { child, answers, advice })
    }

    pub fn ask(&mut self, request: &Request) -> Result<Answer> {
        let (requests, mut line) = (self.child.stdin.as_mut().expect("it is piped"), String::new());
        writeln!(requests, "{}", serde_json::to_string(request)?)
            .and_then(|()| self.answers.read_line(&mut line))
            .map_err(|_| self.advice.as_str())?;
        Ok(serde_json::from_str(&line).map_err(|_| self.advice.as_str())?)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.child.wait().ok();
    }
}
