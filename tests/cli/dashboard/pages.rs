//! The dashboard and the report in Chromium.

use std::fs;

use serde_json::json;

use super::browser::Browser;
use super::*;

/// Markup to a browser, and a formula to a spreadsheet.
const HOSTILE: &str = "=</script><!--<img/src=x/onerror=document.title=1>&amp;";

/// A stack of two blocks with a baseline, trained for a few steps.
const STACK: &str = "name = 's'
data = { name = 'mnist-sample', train = 64 }
fcae = { blocks = 2, conv_layers = [1, 2], maps = [2, 6], epochs = 1, batch = 16 }
search = { population = 6, generations = 2 }
final = { epochs = 2, repeats = 1, baselines = [{ conv = [{ kernel = 3, maps = 2, l2 = 0 }], pool = [{ size = 2 }] }] }";

/// Sorts and filters the table of a search whose first two trials failed with [`HOSTILE`].
fn check_table(browser: &mut Browser, trials: &[Value]) {
    browser.wait_for("#trials output", "1–20 of 64");
    let mut scored = Vec::from_iter(trials.iter().filter(|trial| trial["state"] == "done"));
    scored.sort_by(|a, b| a["fitness"].as_f64().partial_cmp(&b["fitness"].as_f64()).unwrap());
    let shows_first = |browser: &mut Browser, trial: &Value| {
        let place = ["run", "generation", "particle"].map(|key| trial[key].to_string());
        until("that trial is first", || browser.texts("#trials tbody td")[..3] == place);
    };
    shows_first(browser, scored[0]);
    browser.click("#trials .pager button:last-child");
    shows_first(browser, scored[20]);
    browser.click("#trials th [name=fitness]");
    shows_first(browser, scored[scored.len() - 1]);

    let failed = trials.len() - scored.len();
    browser.enter("#trials [name=text]", "<IMG/src=x/onerror=document.title=1>&AMP;!");
    browser.wait_for("#trials output", &format!("1–{failed} of {failed}"));
    assert_eq!(browser.texts("#trials .error"), vec![format!("{HOSTILE}!"); failed]);
    browser.enter("#trials [name=state]", "done");
    browser.wait_for("#trials output", "No trial matches");
}

#[test]
fn the_dashboard_follows_a_search_and_both_pages_keep_text_as_text() {
    let Some(mut browser) = Browser::start() else { return };
    let site = Site::sqlite(&SMOKE.replace("'s'", &format!("'{HOSTILE}'")).replace("60ms", "0s"));
    let (_coordinator, door) = serve(&site, "s.toml");
    let home = format!("http://{}/", door.address);

    // The admin token is not even sent.
    browser.open(&format!("{home}#token={}", site.ok("token --admin").trim()));
    browser.wait_for("code", &format!("swarmtune token --dashboard {}", door.address));
    assert_eq!(browser.requests(), [&home]);
    browser.open(&door.link);
    browser.wait_for(".notice", "no worker with a healthy device is connected");
    assert!(!browser.eval("location.href").to_string().contains("token"));

    let _worker = site.worker(HOSTILE, "");
    browser.wait_for("#summary", "64 of 64");
    browser.wait_for("#summary .badge", "finished");
    browser.wait_for("#timeline", "attempts on 1 device");
    assert_eq!(browser.texts("h1, nav b, #extras b"), [HOSTILE; 3]);
    assert_eq!(browser.texts("#swarm .particle").len(), 8);
    let places = "[...document.querySelectorAll('.particle')].map(dot => dot.style.translate)";
    let at_the_end = browser.eval(places);
    browser.enter("#swarm [name=generation]", "0");
    assert!(
        browser.texts("#swarm output") == ["generation 0"] && browser.eval(places) != at_the_end
    );

    // A reload keeps the token.
    fail_two_trials(&site, &format!("{HOSTILE}!"));
    let lines = site.ok(&format!("trials {HOSTILE}"));
    let trials = Vec::from_iter(lines.lines().map(|line| serde_json::from_str(line).unwrap()));
    browser.open("about:blank");
    browser.open(&home);
    check_table(&mut browser, &trials);
    assert!(browser.requests().iter().all(|url| url.starts_with(&home) && !url.contains("swt-")));

    site.ok(&format!("report {HOSTILE} --out r.html"));
    browser.open(&format!("file://{}", site.path("r.html").display()));
    browser.wait_for("#comparison td", HOSTILE);
    check_table(&mut browser, &trials);
    assert_eq!(
        browser.eval("[document.title, document.images.length]"),
        json!([format!("{HOSTILE} · swarmtune"), 0])
    );

    let table = site.ok(&format!("trials {HOSTILE} --csv"));
    let first = csv::Reader::from_reader(table.as_bytes()).records().next().unwrap().unwrap();
    let inert = Vec::from_iter(first.iter().filter(|cell| cell.contains(HOSTILE)));
    assert_eq!(inert, [format!("'{HOSTILE}"), format!("'{HOSTILE}!")]);
}

#[test]
fn run_leaves_its_dashboard_with_the_final_results() {
    let Some(mut browser) = Browser::start() else { return };
    let site = Site::sqlite(ENDLESS);
    let mut run = site.spawn("run s.toml --slots 1");
    browser.open(&Door::of(&run, &site).link);
    browser.wait_for("#timeline .legend", "running");
    assert_eq!(browser.texts("#trials .badge").len(), 2);
    site.ok("cancel s");
    assert_eq!(run.wait(), Some(1));
    browser.wait_for("#status", "not connected");
    assert_eq!(browser.texts("#summary .badge"), ["cancelled"]);
}

#[test]
fn a_report_draws_every_view_from_one_file_wide_or_narrow_and_light_or_dark() {
    let Some(mut browser) = Browser::start() else { return };
    let site = Site::sqlite(STACK);
    let run = site.json("run s.toml")["runs"][0].take();
    let (_coordinator, (address, _)) = (site.coordinator(""), site.join());
    site.ok("report s --out direct.html");
    site.ok(&format!("report s --out r.html --coordinator {address} --db sqlite://none.db"));
    let [direct, remote] = ["direct.html", "r.html"].map(|name| {
        let page = fs::read_to_string(site.path(name)).unwrap();
        page.split_once(r#""chapters":"#).unwrap().1.split_once("</script>").unwrap().0.to_owned()
    });
    assert!(direct == remote);

    let file = format!("file://{}", site.path("r.html").display());
    browser.open(&file);
    browser.wait_for("#trials output", "1–20 of 24");
    let views = [
        "Best fitness by generation",
        "The swarm",
        "The best architecture",
        "Fitness against each setting",
        "Depth across the swarm",
        "Originals and reconstructions",
        "Learning curves",
        "Confusion matrix",
        "Results",
        "Trials",
        "What each worker did",
        "Comparison",
    ];
    assert_eq!(browser.texts("h2"), views);
    let compared = site.ok("compare s");
    let cells = browser.texts("#comparison td");
    assert!(cells.len() == 12 && cells.iter().all(|cell| compared.contains(cell)), "{cells:?}");
    check_models(&mut browser, &run["best"]["params"], list(&site.json("finals s")["trainings"]));

    let line = "document.querySelector('#history .line').getAttribute('d')";
    let of_the_last_block = browser.eval(line);
    browser.enter("article > label select", "0");
    assert_ne!(browser.eval(line), of_the_last_block);

    browser.resize(360);
    let fits = "document.documentElement.scrollWidth <= innerWidth
        && [...document.querySelectorAll('svg')].every(plot => plot.getBoundingClientRect().right <= 360)";
    until("every plot fits", || browser.eval(fits) == true);
    let [light, dark] = ["light", "dark"].map(|scheme| {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        browser.call("Emulation.setEmulatedMedia", features);
        let red = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))";
        browser.eval(red).as_u64().unwrap()
    });
    assert!(light > 200 && dark < 50);
    assert_eq!((browser.requests(), browser.errors()), (vec![file.as_str()], vec![]));

    // The policy holds even against a script in the page.
    let refusal = browser.eval("try { document.body.innerHTML = '<b>' } catch (e) { e.name }");
    assert_eq!(refusal, "TypeError");
}

/// The drawings of the best networks hold what `finals` prints of them.
fn check_models(browser: &mut Browser, blocks: &Value, finals: &[Value]) {
    let convolutions = list(blocks).iter().flat_map(|block| list(&block["conv"]));
    let names = Vec::from_iter(convolutions.map(|conv| format!("conv {0}×{0}", conv["kernel"])));
    let mut drawn = browser.texts("#network ol:last-child b");
    drawn.retain(|name| name.starts_with("conv"));
    assert_eq!(drawn, names);

    let [encoder, classifier, baseline] = finals else { panic!("{finals:?}") };
    let counts = Vec::from_iter(list(&classifier["confusion"]).iter().map(|c| c[2].to_string()));
    assert_eq!(browser.texts("#confusion .count"), counts);
    let points = "[...document.querySelectorAll('#curves svg:first-child .line')]
        .map(line => line.getAttribute('d').split('L').length)";
    assert_eq!(
        browser.eval(points),
        json!([baseline, classifier].map(|t| list(&t["curve"]).len()))
    );

    for (side, key) in [("first", "originals"), ("last", "copies")] {
        let greys = format!(
            "[...document.querySelectorAll('.pairs canvas:{side}-child')]
                .flatMap(canvas => [...canvas.getContext('2d').getImageData(0, 0, 28, 28).data])
                .filter((_, index) => index % 4 == 1).map(grey => grey.toString(16).padStart(2, 0)).join('')"
        );
        assert!(browser.eval(&greys) == encoder["reconstructions"][key], "{key}");
    }
}

/// Its fitness is the length of its `params`.
const PROGRAM_SEARCH: &str = r#"name = 's'
search = { population = 8, generations = 2 }
[program]
command = ['sh', '-c', '''echo "{\"fitness\": $(wc -c), \"mood\": \"<b>\"}"''']
goal = 'maximize'
[program.params]
rate = { min = 1e-5, max = 1e-1, scale = 'log' }
activation = { choices = ['relu', 'softplus'] }
hidden = { length = [1, 4], each = { units = [16, 512] } }"#;

#[test]
fn a_programs_own_settings_are_plotted_and_its_fitness_keeps_its_sign() {
    let Some(mut browser) = Browser::start() else { return };
    let site = Site::sqlite(PROGRAM_SEARCH);
    let best = site.json("run s.toml")["runs"][0]["best"].take();
    let highest =
        site.trials().iter().map(|t| t["fitness"].as_f64().unwrap() as u64).max().unwrap();
    site.ok("report s --out r.html");
    browser.open(&format!("file://{}", site.path("r.html").display()));
    browser.wait_for("#history .note", "Higher is better");
    browser.wait_for("#trials .note", "mood <b>");
    let places =
        ".tile:nth-child(3) b, #runs td:last-child, #trials tr:first-child td:nth-child(4)";
    assert_eq!(browser.texts(places), vec![highest.to_string(); 3]);
    let settings = ["activation", "hidden layers", "hidden.units", "rate (log scale)"];
    assert_eq!(browser.texts("#scatter .label.middle"), settings);
    assert_eq!(browser.texts("#network li").len(), list(&best["params"]["hidden"]).len());

    // The pointer is told of the generation that is nearest to it.
    browser.eval(
        "{ const plot = document.querySelector('#history svg'), { right, top } = plot.getBoundingClientRect();
           plot.dispatchEvent(new PointerEvent('pointermove', { clientX: right, clientY: top })); }",
    );
    assert_eq!(browser.texts("#tooltip"), [format!("generation 1\nbest so far {highest}")]);
}
