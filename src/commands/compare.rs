//! `swarmtune compare`

use swarmtune_coordinator::report::{Comparison, Measure, Row, Standing};
use swarmtune_proto::Client;
use swarmtune_shared::definition::Definition;
use swarmtune_shared::program::outline;
use swarmtune_shared::status::SearchStatus;

use crate::args::{ClusterArgs, IfMissing};
use crate::failure::mistake;
use crate::output::Output;
use crate::tables::{self, fitness};

#[derive(clap::Args)]
pub struct Args {
    /// Finished searches with one seed and the same data
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    /// What to compare [default: test accuracy, where there is one]
    #[arg(long, value_enum)]
    by: Option<By>,
    /// How to write the table
    #[arg(long, value_enum, default_value = "table", conflicts_with = "json")]
    format: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Accuracy,
    Fitness,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Markdown,
    Latex,
}

pub async fn run(args: Args, output: &Output) -> anyhow::Result<()> {
    let fetch = async |client: &Client| fetch(client, &args.names).await;
    let searches = args.cluster.with(IfMissing::Refuse, fetch).await?;
    let comparison = match args.by {
        None => Comparison::new(&searches),
        Some(By::Accuracy) => Comparison::by(Measure::TestAccuracy, &searches),
        Some(By::Fitness) => Comparison::by(Measure::Fitness, &searches),
    };
    let comparison = comparison.map_err(mistake)?;
    output.result(&comparison, || {
        let (header, rows) = tabulate(&comparison);
        let table = match args.format {
            Format::Table => {
                tables::table(&header.each_ref().map(String::as_str)).add_rows(rows).to_string()
            }
            Format::Markdown => markdown(header, &rows),
            Format::Latex => latex(header, &rows),
        };
        [table].into_iter().chain(comparison.note()).collect::<Vec<_>>().join("\n\n")
    })
}

pub(super) async fn fetch(
    client: &Client,
    names: &[String],
) -> anyhow::Result<Vec<(Definition, SearchStatus)>> {
    let mut searches = Vec::new();
    for name in names {
        searches.push((client.definition(name).await?, client.status(name).await?));
    }
    Ok(searches)
}

type Cells = [String; 6];

/// The header and the rows.
pub(super) fn tabulate(comparison: &Comparison) -> (Cells, Vec<Cells>) {
    let measure = match comparison.measure {
        Measure::TestAccuracy => "test accuracy, %",
        Measure::Fitness => "best fitness",
    };
    let header = ["search", "n", measure, "mean settings", "trained", "standing"];
    let rows = comparison.searches.iter().map(|row| cells(row, comparison)).collect();
    (header.map(String::from), rows)
}

fn cells(row: &Row, comparison: &Comparison) -> Cells {
    let value = match comparison.measure {
        Measure::TestAccuracy => format!("{:.2} ± {:.2}", 100.0 * row.mean, 100.0 * row.std),
        Measure::Fitness => format!("{} ± {}", fitness(row.mean), fitness(row.std)),
    };
    let settings = outline(&row.settings).replace('\n', ", ");
    let best =
        comparison.searches.iter().find(|row| row.standing == Standing::Best).map(|row| &row.name);
    let against_best = comparison.pairs.iter().find(|pair| {
        (&pair.a, Some(&pair.b)) == (&row.name, best)
            || (&pair.b, Some(&pair.a)) == (&row.name, best)
    });
    let p_value =
        against_best.map(|pair| format!(", p = {}", fitness(pair.p_value))).unwrap_or_default();
    let standing = match row.standing {
        Standing::Best => "best".into(),
        Standing::Tied => format!("tied{p_value}"),
        Standing::Worse => format!("worse{p_value}"),
        Standing::Unknown => String::new(),
    };
    [
        row.name.clone(),
        row.values.len().to_string(),
        value,
        settings,
        row.trained.to_string(),
        standing,
    ]
}

fn markdown(header: Cells, rows: &[Cells]) -> String {
    let escape =
        |c: char| if r"\`*_[]<>|&~$".contains(c) { format!(r"\{c}") } else { c.to_string() };
    let line = |cells: &Cells| format!("| {} |", escaped(cells, escape).join(" | "));
    let head = [line(&header), format!("|{}", "---|".repeat(header.len()))];
    head.into_iter().chain(rows.iter().map(line)).collect::<Vec<_>>().join("\n")
}

fn latex(header: Cells, rows: &[Cells]) -> String {
    let escape = |c: char| match c {
        '±' => r"$\pm$".into(),
        '×' => r"$\times$".into(),
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!(r"\{c}"),
        '\\' => r"\textbackslash{}".into(),
        '~' | '^' => format!(r"\{c}{{}}"),
        '<' | '>' | '|' => format!("${c}$"),
        // After a line break, these would be read as its options.
        '[' | '*' => format!("{{{c}}}"),
        _ => c.to_string(),
    };
    let line = |cells: &Cells| format!(r"{} \\", escaped(cells, escape).join(" & "));
    let body = rows.iter().map(line).collect::<Vec<_>>().join("\n");
    format!("\\begin{{tabular}}{{lrrlrl}}\n{}\n\\hline\n{body}\n\\end{{tabular}}", line(&header))
}

fn escaped(cells: &Cells, escape: impl Fn(char) -> String) -> Cells {
    cells.each_ref().map(|cell| cell.chars().map(&escape).collect())
}
