//! What the page is sent, against what `trials` prints, on both databases.

use serde_json::json;

use super::*;

/// A little more than is plotted whole.
const WIDE: &str = "name = 's'
runs = 3
function = { name = 'rastrigin', dimensions = 2 }
search = { algorithm = 'random', population = 140, generations = 10 }";

#[test]
fn on_sqlite() {
    check(&Site::sqlite(WIDE));
}

#[test]
fn on_postgres() {
    Site::postgres(WIDE).iter().for_each(check);
}

fn check(site: &Site) {
    site.ok("run s.toml --slots 2 --no-dashboard");
    fail_two_trials(site, "100% Odd");
    let (trials, (_coordinator, door)) = (site.trials(), serve(site, ""));
    check_plots(&door.get("views?search=s"), &trials);
    check_table(&door, &trials);

    let timeline = door.get("timeline?search=s");
    let spans = list(&timeline["lanes"][0]["spans"]);
    let attempts = |outcome: &str| -> u64 {
        let spans = spans.iter().filter(|span| span["outcome"] == outcome);
        spans.map(|span| span["attempts"].as_u64().unwrap()).sum()
    };
    assert_eq!([attempts("finished"), attempts("invalid")], [4198, 2]);
    assert!(timeline["is_merged"] == true && spans.len() < 1010);
}

fn fitness(trial: &Value) -> f64 {
    trial["fitness"].as_f64().unwrap_or(f64::INFINITY)
}

fn check_plots(views: &Value, trials: &[Value]) {
    // Evaluations come by run, then by generation.
    let best_until = |run: usize, generation: usize| {
        let so_far = &trials[1400 * run..][..140 * (generation + 1)];
        so_far.iter().map(fitness).fold(f64::INFINITY, f64::min)
    };
    let history = (0..10).map(|generation| {
        let mut bests = [0, 1, 2].map(|run| best_until(run, generation));
        bests.sort_by(f64::total_cmp);
        let [best, median, worst] = bests;
        json!({"generation": generation, "runs": 3, "best": best, "median": median, "worst": worst})
    });
    let block = &views["blocks"][0];
    assert_eq!(list(&block["history"]), Vec::from_iter(history));
    let best = trials.iter().min_by(|a, b| fitness(a).total_cmp(&fitness(b))).unwrap();
    assert!(["run", "generation", "fitness"].iter().all(|key| views["leader"][key] == best[key]));

    let sample = list(&block["sample"]);
    assert!(block["evaluations"] == 4200 && (3900..=4000).contains(&sample.len()));
    for drawn in sample {
        let [run, generation, particle] =
            ["run", "generation", "particle"].map(|key| drawn[key].as_u64().unwrap() as usize);
        let trial = &trials[1400 * run + 140 * generation + particle];
        assert_eq!([&drawn["params"], &drawn["fitness"]], [&trial["params"], &trial["fitness"]]);
        assert_eq!(drawn["has_failed"] == true, trial["state"] == "failed");
    }
}

fn check_table(door: &Door, trials: &[Value]) {
    let check = |query: &str, expected: &[Value], offset: usize| {
        let page = door.get(&format!("trials?search=s&offset={offset}&{query}"));
        let rows = Vec::from_iter(expected.iter().skip(offset).take(20));
        assert_eq!(page, json!({"matches": expected.len(), "rows": rows}), "{query}");
    };
    let only =
        |keep: &dyn Fn(&Value) -> bool| Vec::from_iter(trials.iter().filter(|t| keep(t)).cloned());

    let mut ranked = trials.to_vec();
    ranked.sort_by(|a, b| fitness(a).total_cmp(&fitness(b)));
    check("", &ranked, 0);
    check("order=fitness", &ranked, 4190);
    // Those without a fitness stay last.
    ranked[..4198].reverse();
    check("order=fitness&reverse=true", &ranked, 4190);
    check("order=place&reverse=true", &Vec::from_iter(trials.iter().rev().cloned()), 20);
    check("order=generation&run=1", &only(&|trial| trial["run"] == 1), 130);

    let failed = only(&|trial| trial["error"] == "100% Odd");
    assert_eq!(failed.len(), 2);
    check("order=state&state=failed", &failed, 0);
    check("order=attempts&text=%25+oDD", &failed, 0);
    check("order=seconds&text=1_0%00", &[], 0);
    check("order=worker&text=0.99", &only(&|t| t["params"].to_string().contains("0.99")), 0);
}
