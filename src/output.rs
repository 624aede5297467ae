//! Where words go: results to standard output, and progress and logs to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use indicatif::{MultiProgress, ProgressBar};
use serde::Serialize;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub struct Output {
    json: bool,
    bars: MultiProgress,
}

impl Output {
    /// Starts logging at `level`, or at the one that `SWARMTUNE_LOG` names.
    pub fn start(json: bool, level: Level) -> Output {
        let level =
            std::env::var("SWARMTUNE_LOG").ok().and_then(|name| name.parse().ok()).unwrap_or(level);
        let bars = MultiProgress::new();
        let above = bars.clone();
        let lines = tracing_subscriber::fmt::layer()
            .with_target(false)
            .with_writer(move || AboveBars(above.clone()));
        let lines = match json {
            true => lines.json().flatten_event(true).boxed(),
            false => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        };
        // Libraries stay silent: sqlx logs statements and URL parameters, which can hold secrets.
        let targets = Targets::new().with_target("swarmtune", level);
        let targets = targets.with_target("swarmtune::progress", Level::INFO);
        tracing_subscriber::registry().with(lines).with(targets).init();
        Output { json, bars }
    }

    /// Prints `value` as JSON if that was asked for, and as `text` if not.
    pub fn result<T: Display>(
        &self,
        value: &impl Serialize,
        text: impl FnOnce() -> T,
    ) -> anyhow::Result<()> {
        let text = if self.json { serde_json::to_string(value)? } else { text().to_string() };
        Ok(writeln!(io::stdout(), "{text}")?)
    }

    pub fn error(&self, message: &str) {
        self.bars.clear().ok();
        match self.json {
            true => tracing::error!("{message}"),
            false => eprintln!("error: {message}"),
        }
    }

    /// A bar that log lines scroll past. It is hidden where standard error is no terminal.
    pub fn bar(&self) -> ProgressBar {
        self.bars.add(ProgressBar::no_length())
    }
}

struct AboveBars(MultiProgress);

impl Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| io::stderr().write(line))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
