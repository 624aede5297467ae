//! Puts the scripts and the styles into one HTML page: the dashboard, or a report.
//!
//! Invariant: the page's policy lets it load nothing, run only its own script, and turn no string
//! into markup. A report can connect to nothing, and the dashboard only to where it came from.

use std::time::SystemTime;

use serde::Serialize;
use serde_json::Value;

use crate::identity::new_secret;

macro_rules! assets {
    ($($name:literal),* $(,)?) => { [$(include_str!(concat!("assets/", $name))),*] };
}

/// The modules that both pages have, each after those that it imports. They share one scope, so
/// no two may declare the same name, and an `import` takes one line.
const MODULES: &[&str] = &assets![
    "dom.js",
    "format.js",
    "scales.js",
    "plot.js",
    "settings.js",
    "views/confusion.js",
    "views/curves.js",
    "views/depth.js",
    "views/history.js",
    "views/network.js",
    "views/reconstructions.js",
    "views/scatter.js",
    "views/summary.js",
    "views/swarm.js",
    "views/timeline.js",
    "views/trials.js",
    "search.js",
    "shell.js",
];

/// The comparison in a report. Where there can be none it has no rows, and its note says why.
#[derive(Debug, Default, Serialize)]
pub struct Table {
    /// The columns' names.
    pub header: Vec<String>,
    /// The cells of each row.
    pub rows: Vec<Vec<String>>,
    /// What a reader needs to know about them.
    pub note: Option<String>,
}

/// A report on searches, given what `Client::chapter` says of each.
pub fn report(chapters: &[Value], comparison: &Table) -> String {
    #[derive(Serialize)]
    struct Data<'a> {
        written: u64,
        chapters: &'a [Value],
        comparison: &'a Table,
    }
    let written = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let data = serde_json::to_string(&Data { written, chapters, comparison });
    // Only a `<` could end the element, and in JSON it occurs only within strings.
    let data = data.expect("it is plain data").replace('<', r"\u003c");
    let element = format!(r#"<script type="application/json" id="report">{data}</script>"#);
    page(include_str!("assets/saved.js"), "'none'", &element)
}

/// The dashboard. It holds nothing of any search.
pub(super) fn dashboard() -> String {
    page(include_str!("assets/live.js"), "'self'", "")
}

fn page(main: &str, may_connect_to: &str, data: &str) -> String {
    let lines = MODULES.iter().chain([&main]).flat_map(|module| module.lines());
    let script = Vec::from_iter(lines.filter(|line| !line.starts_with("import "))).join("\n");
    let (style, nonce) = (include_str!("assets/page.css"), new_secret().reveal());
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; \
         connect-src {may_connect_to}; base-uri 'none'; form-action 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'"
    );
    format!(
        include_str!("assets/page.html"),
        policy = policy,
        nonce = nonce,
        style = style,
        data = data,
        script = script
    )
}
