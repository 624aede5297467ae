//! Results as people read them.

use comfy_table::{Table, presets};
use swarmtune_shared::program::outline;
use swarmtune_shared::status::{Best, Counts, SearchStatus, TestResult, WorkerStatus};

pub fn table(header: &[&str]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED).set_header(header);
    table
}

/// A fitness, to four significant digits.
pub fn fitness(value: f64) -> String {
    match value.abs().log10().floor() {
        _ if value == 0.0 => "0".into(),
        exponent @ -3.0..6.0 => format!("{value:.*}", (3.0 - exponent).max(0.0) as usize),
        _ => format!("{value:.3e}"),
    }
}

/// The best fitness of any run.
pub fn best_fitness(search: &SearchStatus) -> Option<f64> {
    best_of_all(search)?.fitness
}

fn best_of_all(search: &SearchStatus) -> Option<&Best> {
    let bests = search.runs.iter().filter_map(|run| run.best.as_ref());
    let ranked = bests.filter_map(|best| Some((search.goal.turn(best.fitness?), best)));
    ranked.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, best)| best)
}

fn accuracy(test: Option<&TestResult>) -> String {
    match test {
        None => String::new(),
        Some(TestResult { accuracy: Some(mean), std: Some(std), repeats, .. })
            if repeats.len() > 1 =>
        {
            format!("{:.2}% ± {:.2}", 100.0 * mean, 100.0 * std)
        }
        Some(TestResult { accuracy: Some(mean), .. }) => format!("{:.2}%", 100.0 * mean),
        Some(TestResult { error, .. }) => {
            format!("failed: {}", error.as_deref().unwrap_or_default())
        }
    }
}

/// One search, with each run's best and its baselines.
pub fn search(search: &SearchStatus) -> String {
    let Counts { total, done, trained, reused, failed } = search.evaluations;
    let mut lines = vec![format!(
        "{}: {}, {done} of {total} evaluations ({trained} trained, {reused} reused, {failed} failed)",
        search.name, search.state
    )];
    lines.extend(search.error.iter().map(|error| format!("Stopped: {error}")));
    lines.extend(search.waiting.iter().map(|waiting| format!("Waiting: {waiting}")));

    let has_metrics = search.runs.iter().flat_map(|run| &run.best).any(|b| !b.metrics.is_empty());
    let columns = if has_metrics || search.final_trainings.total > 0 { 4 } else { 3 };
    let last = if has_metrics { "metrics" } else { "test accuracy" };
    let mut runs = table(&["run", "best", "fitness", last][..columns]);
    for run in &search.runs {
        let Some(best) = &run.best else { continue };
        let row = [
            run.run.to_string(),
            best.params.to_string(),
            best.fitness.map(fitness).unwrap_or_default(),
            if has_metrics { outline(&best.metrics) } else { accuracy(run.test.as_ref()) },
        ];
        runs.add_row(&row[..columns]);
        for baseline in run.baselines.iter().filter(|baseline| baseline.test.is_some()) {
            runs.add_row([
                "",
                &format!("baseline: {}", baseline.params),
                "",
                &accuracy(baseline.test.as_ref()),
            ]);
        }
    }
    lines.extend((!runs.is_empty()).then(|| runs.to_string()));
    if let Some(Best { folder: Some(folder), worker: Some(worker), .. }) = best_of_all(search) {
        let folder = folder.replace(char::is_control, " ");
        lines.push(format!("The best trial's folder, on {worker}: {folder}"));
    }
    lines.join("\n")
}

/// Many searches, a line each.
pub fn searches(searches: &[SearchStatus]) -> String {
    let mut rows = table(&["search", "state", "evaluations", "best fitness"]);
    for search in searches {
        let state =
            if search.waiting.is_some() { "waiting".into() } else { search.state.to_string() };
        let done = format!("{} of {}", search.evaluations.done, search.evaluations.total);
        rows.add_row([
            search.name.clone(),
            state,
            done,
            best_fitness(search).map(fitness).unwrap_or_default(),
        ]);
    }
    if rows.is_empty() { "There are no searches.".into() } else { rows.to_string() }
}

/// The connected devices, a line each.
pub fn workers(workers: &[WorkerStatus]) -> String {
    let mut rows = table(&["worker", "device", "model", "memory", "slots", "trials", "state"]);
    for WorkerStatus { worker, device, trials } in workers {
        let state = match &device.fault {
            Some(fault) => format!("set aside: {fault}"),
            None if device.programs_only => "ready, for programs only".into(),
            None => "ready".into(),
        };
        let lines = [state].into_iter().chain(device.allows.iter().map(|c| format!("allows {c}")));
        rows.add_row([
            worker.clone(),
            device.name.clone(),
            device.model.clone(),
            if device.programs_only {
                String::new()
            } else {
                bytesize::ByteSize(device.memory).to_string()
            },
            device.slots.to_string(),
            trials.to_string(),
            lines.collect::<Vec<_>>().join("\n"),
        ]);
    }
    if rows.is_empty() { "No worker is connected.".into() } else { rows.to_string() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_fitness_has_four_significant_digits_at_any_size() {
        let shown = [0.088_123, -12.345_6, 54_321.9, 0.000_012_34, 0.0].map(super::fitness);
        assert_eq!(shown, ["0.08812", "-12.35", "54322", "1.234e-5", "0"]);
    }
}
