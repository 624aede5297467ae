//! Reads a CSV file as spreadsheets save it: finds its separator, its header and its columns.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use super::Tag;
use super::classes::tidy;
use super::words::{Role, folded, words};
use crate::Error;
use crate::formats::unpacked;

/// A comma comes late, since it may be a decimal one between semicolons.
const SEPARATORS: [u8; 5] = *b"\t;|, ";
/// Spaces separate only where there are enough for pixels, since a file's name may have a few.
const FEWEST_SPACED_CELLS: usize = 16;
/// How much of the start of a file its form is told from.
const SAMPLE_BYTES: u64 = 8 << 20;
const SAMPLE_ROWS: usize = 200;

const FILE: &[&str] =
    &["file", "filename", "filepath", "path", "imagepath", "imagefile", "imagename", "image"];
const LABEL: &[&str] = &["label", "labels", "class", "classname", "category", "target", "y"];
const GROUP: &[&str] = &["group", "groupid", "patient", "patientid", "subject", "plate"];
const SPLIT: &[&str] = &["split", "subset", "set"];
/// What programs write for a missing value, and could still be a class's name.
const MISSING: &[&str] =
    &["na", "n/a", "<na>", "nan", "null", "#n/a", "#div/0!", "#name?", "#ref!", "#value!"];

/// A row that is not blank. Its cells are trimmed.
#[derive(Clone)]
pub struct Row {
    pub line: u64,
    pub cells: csv::StringRecord,
}

#[derive(Clone, Copy, Default)]
pub struct Columns {
    pub file: Option<usize>,
    pub label: Option<usize>,
    pub group: Option<usize>,
    pub split: Option<usize>,
}

pub struct Table {
    pub path: PathBuf,
    pub header: Option<Row>,
    pub columns: Columns,
    /// The cells of a row, without empty ones at the end of all.
    pub width: usize,
    /// The first rows below the header.
    pub sample: Vec<Row>,
    separator: u8,
}

impl Table {
    /// `label` is `[data] label`.
    pub fn open(path: &Path, label: Option<&str>) -> Result<Table, Error> {
        let mut start = Vec::new();
        let read = text(path)?.take(SAMPLE_BYTES).read_to_end(&mut start);
        let is_cut = read.map_err(Error::unreadable(path))? as u64 == SAMPLE_BYTES;
        if start.contains(&0) {
            return Err(Error::unusable(path, "it is no text, .npz or IDX; save it as CSV UTF-8"));
        }
        let sample_with = |separator| {
            let mut rows = Vec::from_iter(rows(&start[..], separator).flatten().take(SAMPLE_ROWS));
            rows.truncate(rows.len().saturating_sub(is_cut.into()));
            (separator, rows)
        };
        let divides = |(separator, rows): &(u8, Vec<Row>)| {
            usual_width(rows) >= if *separator == b' ' { FEWEST_SPACED_CELLS } else { 2 }
        };
        let found = SEPARATORS.into_iter().map(sample_with).find(divides);
        let (separator, mut sample) = found.unwrap_or_else(|| sample_with(b','));

        // What comes before the first row that is about full is a title, or notes.
        let width = sample.iter().map(Row::width).max().unwrap_or(0);
        let is_full = |row: &Row| 2 * row.cells.iter().filter(|it| !it.is_empty()).count() > width;
        let names_files = |row: &Row| row.column(FILE).is_some();
        let first = sample.iter().position(names_files).or_else(|| sample.iter().position(is_full));
        sample.drain(..first.ok_or_else(|| Error::unusable(path, "it has no rows"))?);
        let header = (!sample[0].is_data()).then(|| sample.remove(0));
        let width = header.as_ref().or(sample.first()).map_or(0, Row::width);

        let column = |names: &[&str]| header.as_ref().and_then(|header| header.column(names));
        let label = match label.map(|name| words(name).concat()).as_deref() {
            None => column(LABEL),
            Some(name) if column(&[name]).is_some() => column(&[name]),
            Some("first") => Some(0),
            Some("last") => Some(width - 1),
            Some(name) => {
                return Err(Error::unusable(path, format!("`data.label`: no column is `{name}`")));
            }
        };
        let columns =
            Columns { file: column(FILE), label, group: column(GROUP), split: column(SPLIT) };
        Ok(Table { path: path.into(), header, columns, width, sample, separator })
    }

    /// Gives `visit` every row of data. Its complaint gets the file and the line put before it.
    pub fn each_row(&self, mut visit: impl FnMut(&Row) -> Result<(), Fault>) -> Result<(), Error> {
        let Some(first) = self.sample.first() else {
            return Err(Error::unusable(&self.path, "it has no rows below its header"));
        };
        for row in rows(text(&self.path)?, self.separator) {
            let row = row.map_err(|cause| Error::unusable(&self.path, cause))?;
            // Files that were joined repeat their header.
            let is_header = self.header.as_ref().is_some_and(|header| header.cells == row.cells);
            if row.line < first.line || is_header {
                continue;
            }
            let checked = match row.width() {
                cells if cells > self.width => {
                    Err(format!("it has {cells} cells, and the table {} columns", self.width)
                        .into())
                }
                _ => visit(&row),
            };
            checked.map_err(|fault| match fault {
                Fault::InRow(cause) => {
                    Error::unusable(&self.path, format!("line {}: {cause}", row.line))
                }
                Fault::Elsewhere(error) => error,
            })?;
        }
        Ok(())
    }

    /// What `row` says of its image, whose role is `usual` unless there is a column for that.
    pub fn tag(&self, row: &Row, usual: Role) -> Result<Tag, String> {
        let cell = |column: Option<usize>| column.map(|column| row.text(column)).transpose();
        let role = match cell(self.columns.split)? {
            None | Some("") => usual,
            Some(split) => Role::named(split).ok_or_else(|| {
                format!("the split {split:?} is not train, val, test or unlabelled")
            })?,
        };
        let label =
            cell(self.columns.label)?.filter(|it| !it.is_empty() && role != Role::Unlabelled);
        if let Some(label) = label.filter(|label| MISSING.contains(&folded(label).as_str())) {
            return Err(format!(
                "the label {label:?} may be a class or a missing value; leave the cell empty, or \
                 rename the class"
            ));
        }
        let group = match cell(self.columns.group)? {
            Some("") if label.is_some() => {
                return Err("its group is empty; give it one, if only its own".into());
            }
            group => group.filter(|group| !group.is_empty()).map(|group| folded(&tidy(group))),
        };
        Ok(Tag { label: label.map(String::from), group, role })
    }

    /// The columns with no known purpose, each with its name or an empty one.
    pub fn other_columns(&self) -> impl Iterator<Item = (usize, &str)> {
        let Columns { file, label, group, split } = self.columns;
        let others =
            (0..self.width).filter(move |&at| ![file, label, group, split].contains(&Some(at)));
        others.map(|at| (at, self.header.as_ref().map_or("", |header| header.cell(at))))
    }
}

/// Why a row was not taken.
pub enum Fault {
    InRow(String),
    Elsewhere(Error),
}

impl From<String> for Fault {
    fn from(cause: String) -> Fault {
        Fault::InRow(cause)
    }
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }

    /// A cell whose every letter matters.
    pub fn text(&self, column: usize) -> Result<&str, String> {
        match self.cell(column) {
            cell if cell.contains('\u{fffd}') => {
                Err(format!("{cell:?} is not UTF-8; save the file as \"CSV UTF-8\""))
            }
            cell => Ok(cell),
        }
    }

    fn width(&self) -> usize {
        self.cells.len() - self.cells.iter().rev().take_while(|cell| cell.is_empty()).count()
    }

    /// The column with the first of `names` that any has.
    fn column(&self, names: &[&str]) -> Option<usize> {
        let own: Vec<_> = self.cells.iter().map(|cell| words(cell).concat()).collect();
        names.iter().find_map(|name| own.iter().position(|own| own == name))
    }

    /// Whether it is mostly numbers, and not the 0, 1, 2… with which pandas heads columns.
    fn is_data(&self) -> bool {
        let numbers =
            self.cells.iter().filter_map(|cell| cell.replace(',', ".").parse::<f64>().ok());
        let numbers: Vec<_> = numbers.collect();
        let counts_up = numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
        2 * numbers.len() > self.width() && !counts_up
    }
}

/// The file as UTF-8. A byte order mark picks the encoding.
fn text(path: &Path) -> Result<impl Read, Error> {
    let bytes = File::open(path).map(BufReader::new).and_then(unpacked);
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    Ok(decoder.strip_bom(true).build(bytes.map_err(Error::unreadable(path))?))
}

fn rows(text: impl Read, separator: u8) -> impl Iterator<Item = csv::Result<Row>> {
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.delimiter(separator).has_headers(false).flexible(true).from_reader(text);
    let row = move |record: csv::ByteRecord| {
        let line = record.position().map_or(0, csv::Position::line);
        let record = csv::StringRecord::from_byte_record_lossy(record);
        if separator != b' ' && record.as_slice().bytes().all(|byte| byte.is_ascii_graphic()) {
            return Row { line, cells: record };
        }
        let cells = record.iter().map(str::trim).filter(|it| separator != b' ' || !it.is_empty());
        Row { line, cells: cells.collect() }
    };
    let rows = reader.into_byte_records().map(move |record| record.map(row));
    rows.filter(|row| row.as_ref().map_or(true, |row| row.width() > 0))
}

/// The number of cells that most cells share a row with, so that a long title counts for little.
fn usual_width(rows: &[Row]) -> usize {
    let mut cells = BTreeMap::<usize, usize>::new();
    rows.iter().for_each(|row| *cells.entry(row.cells.len()).or_default() += row.cells.len());
    cells.into_iter().max_by_key(|&(_, cells)| cells).map_or(0, |(width, _)| width)
}
