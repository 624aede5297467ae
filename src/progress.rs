//! Shows a running search: a bar on a terminal, and a line now and then anywhere else.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use swarmtune_shared::definition::{Definition, Purpose};
use swarmtune_shared::status::SearchStatus;

use crate::tables;

const LINE_EVERY: Duration = Duration::from_secs(10);

pub struct Progress<'a> {
    bar: ProgressBar,
    definition: &'a Definition,
    slots: usize,
    started: Instant,
    first: SearchStatus,
    /// The evaluations and final trainings that were done at the last change, and when the search
    /// was then expected to end.
    forecast: ((u64, u64), Option<Instant>),
    last_line: Instant,
}

impl<'a> Progress<'a> {
    /// Starts from `status`, on a machine with so many `slots`.
    pub fn new(
        bar: ProgressBar,
        definition: &'a Definition,
        slots: usize,
        status: &SearchStatus,
    ) -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {prefix} {bar:20} {pos}/{len} {wide_msg}");
        bar.set_style(style.expect("the template is valid"));
        let now = Instant::now();
        Progress {
            bar,
            definition,
            slots,
            started: now,
            first: status.clone(),
            forecast: ((0, 0), None),
            last_line: now,
        }
    }

    pub fn show(&mut self, status: &SearchStatus) {
        let (search, last) = (status.evaluations, status.final_trainings);
        let has_moved = self.forecast.0 != (search.done, last.done);
        if has_moved {
            let left =
                self.seconds_left(status).and_then(|left| Duration::try_from_secs_f64(left).ok());
            self.forecast =
                ((search.done, last.done), left.and_then(|left| Instant::now().checked_add(left)));
        }
        let best =
            tables::best_fitness(status).map(|best| format!("best {}", tables::fitness(best)));
        let left = self.forecast.1.and_then(|end| end.checked_duration_since(Instant::now()));
        let left = left.map(|left| format!("about {} left", HumanDuration(left)));
        let message = best.into_iter().chain(left).collect::<Vec<_>>().join(", ");
        let (phase, done, total) = match search.done < search.total || last.total == 0 {
            true => ("searching", search.done, search.total),
            false => ("final training", last.done, last.total),
        };
        if self.bar.is_hidden() && has_moved && self.last_line.elapsed() >= LINE_EVERY {
            tracing::info!("{phase} {done}/{total}, {message}");
            self.last_line = Instant::now();
        }
        self.bar.set_prefix(phase);
        self.bar.set_length(total);
        self.bar.set_position(done);
        self.bar.set_message(message);
        self.bar.tick();
    }

    /// Takes the pace so far to hold, with each final training weighed in search trials by its
    /// arithmetic.
    fn seconds_left(&self, status: &SearchStatus) -> Option<f64> {
        let best = &status.runs.iter().find_map(|run| run.best.as_ref())?.params;
        let cost = |purpose| Some(self.definition.task(0, best, purpose).ok()?.cost());
        let final_weight = cost(Purpose::Final { repeat: 0 })? / cost(Purpose::Search)?;
        let (first, search, last) = (&self.first, status.evaluations, status.final_trainings);

        let trained = search.trained.saturating_sub(first.evaluations.trained) as f64;
        let finals_done = last.done.saturating_sub(first.final_trainings.done) as f64;
        let share_trained = search.trained as f64 / search.done.max(1) as f64;
        let to_train = (search.total - search.done) as f64 * share_trained;
        // A last, partial round of final trainings takes as long as a full one.
        let finals_left = (last.total - last.done).next_multiple_of(self.slots as u64) as f64;
        let pace = self.started.elapsed().as_secs_f64() / (trained + finals_done * final_weight);
        Some(pace * (to_train + finals_left * final_weight))
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
