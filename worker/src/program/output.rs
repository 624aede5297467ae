//! What a program prints: its log, its last line, and its last words.
//!
//! Invariant: memory and disk are bounded, however much it prints.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use swarmtune_proto::MAX_TEXT_CHARS;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::result::MAX_RESULT_BYTES;

/// A program that prints more is stopped. Ten lines a second take a fortnight to get there.
pub(super) const MAX_OUTPUT_BYTES: u64 = 1 << 30;
/// What the log takes of each attempt.
const MAX_LOG_BYTES: u64 = 16 << 20;
const TAIL_BYTES: usize = 2 * MAX_RESULT_BYTES;

/// The end of a stream: all of it, or at least [`TAIL_BYTES`].
#[derive(Default)]
struct Tail {
    bytes: Vec<u8>,
    is_cut: bool,
}

impl Tail {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > 4 * TAIL_BYTES {
            self.bytes.drain(..self.bytes.len() - TAIL_BYTES);
            self.is_cut = true;
        }
    }

    /// The last line that is not blank, or none if it is too long to have been kept whole.
    fn last_line(&self) -> Option<&[u8]> {
        let text = self.bytes.trim_ascii_end();
        match text.iter().rposition(|byte| matches!(byte, b'\n' | b'\r')) {
            Some(end_of_previous) => Some(&text[end_of_previous + 1..]),
            None => (!self.is_cut).then_some(text),
        }
    }
}

pub(super) struct Output {
    path: PathBuf,
    log: File,
    total: u64,
    stdout: Tail,
    both: Tail,
}

impl Output {
    /// Adds to the log at `path`.
    pub fn new(path: PathBuf) -> io::Result<Output> {
        let log = File::options().create(true).append(true).open(&path)?;
        Ok(Output { path, log, total: 0, stdout: Tail::default(), both: Tail::default() })
    }

    /// Locks the log, so that an earlier attempt has finished saving before this one begins. That
    /// attempt's worker may be frozen or cut off, so it is waited for only with `patience`.
    pub async fn take_turn(&self, patience: Duration) {
        let locking = async {
            while matches!(self.log.try_lock(), Err(TryLockError::WouldBlock)) {
                sleep(Duration::from_millis(20)).await;
            }
        };
        timeout(patience, locking).await.ok();
    }

    /// Reads both pipes to their ends, or until they have brought too much, which `flood` is told.
    pub async fn read(
        &mut self,
        mut stdout: impl AsyncRead + Unpin,
        mut stderr: impl AsyncRead + Unpin,
        flood: oneshot::Sender<()>,
    ) {
        let (mut out, mut err) = (vec![0; 64 << 10], vec![0; 64 << 10]);
        while self.total <= MAX_OUTPUT_BYTES {
            tokio::select! {
                Ok(count @ 1..) = stdout.read(&mut out) => {
                    self.stdout.push(&out[..count]);
                    self.keep(&out[..count]);
                }
                Ok(count @ 1..) = stderr.read(&mut err) => self.keep(&err[..count]),
                else => return,
            }
        }
        flood.send(()).ok();
        // Closing the pipes now would end the program by SIGPIPE, and hide the cause.
        std::future::pending().await
    }

    /// A full disk costs the log, and not the trial.
    fn keep(&mut self, bytes: &[u8]) {
        self.both.push(bytes);
        let was_open = self.total < MAX_LOG_BYTES;
        self.total += bytes.len() as u64;
        if was_open {
            self.log.write_all(bytes).ok();
        }
        if was_open && self.total >= MAX_LOG_BYTES {
            writeln!(self.log, "\n[This attempt's log ends at {} MiB.]", MAX_LOG_BYTES >> 20).ok();
        }
    }

    /// The last line of standard output that is not blank, unless that is far too long.
    pub fn last_line(&self) -> Option<&[u8]> {
        self.stdout.last_line()
    }

    /// `what` happened, with as much of the end of the output as a cause has room for.
    pub fn explain(&self, what: &str) -> String {
        let text = readable(&self.both.bytes);
        if text.is_empty() {
            return format!("{what}, and printed nothing");
        }
        let head = format!("{what}. Its output is in {}, and ends:\n", self.path.display());
        let room = MAX_TEXT_CHARS.saturating_sub(head.chars().count());
        let start = text.char_indices().rev().take(room).last().map_or(text.len(), |(at, _)| at);
        head + &text[start..]
    }
}

/// The last lines as a terminal would leave them: a progress bar in its last state, and no colours.
fn readable(bytes: &[u8]) -> String {
    const LINES: usize = 30;
    let text = String::from_utf8_lossy(bytes);
    let last = Vec::from_iter(text.trim_end().lines().rev().take(LINES));
    let shown = |line: &str| plain(line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or(""));
    Vec::from_iter(last.into_iter().rev().map(shown)).join("\n").trim().to_owned()
}

/// `line` without control characters, and without the sequences that begin with `ESC [`.
pub(super) fn plain(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let first = pieces.next().unwrap_or_default();
    let after_code =
        |piece| str::split_once(piece, |c| ('@'..='~').contains(&c)).map(|(_, rest)| rest);
    let chars = [first].into_iter().chain(pieces.filter_map(after_code)).flat_map(str::chars);
    chars.map(|c| if c == '\t' { ' ' } else { c }).filter(|c| !c.is_control()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn last_words_lose_their_colours_and_the_earlier_states_of_a_bar() {
        let printed = b"\n10%\r50%\r90%\r\n\x1b[1;31mError\x1b[0m:\ta\0b\xff\x1b]0;t\x07\n\n";
        assert_eq!(readable(printed), "90%\nError: ab\u{fffd}]0;t");
    }

    #[test]
    fn the_end_of_a_line_that_was_cut_is_not_taken_for_a_line() {
        let mut tail = Tail::default();
        (0..5).for_each(|_| tail.push(&[b'7'; TAIL_BYTES]));
        assert_eq!(tail.last_line(), None);
        tail.push(b"\r0.5\r\n \n");
        assert_eq!(tail.last_line(), Some(&b"0.5"[..]));
        assert!(tail.bytes.len() <= 4 * TAIL_BYTES);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_output_gives_a_cause_that_fits_and_keeps_the_last_words(
            noise in prop::collection::vec(any::<u8>(), 0..4000),
        ) {
            let folder = tempfile::tempdir().unwrap();
            let mut output = Output::new(folder.path().join("log")).unwrap();
            output.keep(&noise);
            output.keep(b"\nthe end\n");
            let cause = output.explain("it failed");
            prop_assert!(cause.ends_with("\nthe end") && cause.chars().count() <= MAX_TEXT_CHARS);
            prop_assert!(!cause.contains(|c: char| c.is_control() && c != '\n'));
        }
    }
}
