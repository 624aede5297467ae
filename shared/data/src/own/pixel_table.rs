//! A table with an image in each row: a label, and a column for each pixel.

use std::io::{BufWriter, Write};

use super::Batch;
use super::find::Finder;
use super::rows::{Array, Rows, unflatten};
use super::table::{Fault, Table};
use super::words::{Role, words};
use crate::formats::array::{Element, Layout};
use crate::{Error, Unit};

/// Headings of columns that only number the rows. pandas leaves its own empty.
const ROW_NUMBER: &[&str] = &["", "unnamed0", "id", "imageid", "index", "row"];

pub fn read(finder: &mut Finder<'_>, mut table: Table, role: Role) -> Result<Batch, Error> {
    let (surroundings, reshape) = (finder.surroundings, finder.data.shape.as_deref());
    let columns = pixel_columns(finder, &mut table)?;
    let fault = |cause| surroundings.cache_fault(cause);
    let mut spool = BufWriter::new(surroundings.scratch_file()?);
    let (mut tags, mut lines, mut pixels) = (Vec::new(), Vec::new(), Vec::new());
    surroundings.progress.start("reading", None, Unit::Images);
    table.each_row(|row| {
        pixels.clear();
        for &column in &columns {
            let pixel = number(row.cell(column));
            pixels.extend(
                pixel.map_err(|cause| format!("cell {} {cause}", column + 1))?.to_le_bytes(),
            );
        }
        tags.push(table.tag(row, role)?);
        lines.push(row.line);
        surroundings.progress.advance(1);
        spool.write_all(&pixels).map_err(|cause| Fault::Elsewhere(fault(cause)))
    })?;
    spool.flush().map_err(fault)?;

    let layout = Layout {
        element: Element::Real,
        width: size_of::<f32>(),
        is_big_endian: false,
        extents: vec![tags.len(), columns.len()],
        is_column_major: false,
    };
    let (array, file) = (Array::map(layout, spool.get_ref(), surroundings)?, table.path.clone());
    let origin = move |index: usize| format!("{}:{}", file.display(), lines[index]);
    let rows = Rows::new(array, reshape, &table.path, origin);
    Ok(Batch { pictures: Box::new(rows.map_err(|flaw| Error::unusable(&table.path, flaw))?), tags })
}

/// The columns of the pixels in order. It settles the labels' column too, if nothing names it.
fn pixel_columns(finder: &mut Finder<'_>, table: &mut Table) -> Result<Vec<usize>, Error> {
    let reshape = finder.data.shape.as_deref();
    let numbers_rows =
        |name| table.header.is_some() && ROW_NUMBER.contains(&&*words(name).concat());
    let mut columns: Vec<_> =
        table.other_columns().filter(|(_, name)| !numbers_rows(name)).collect();
    let mut label = table.columns.label;
    if label.is_none()
        && unflatten(columns.len(), reshape).is_err()
        && let [first, _, .., last] = columns[..]
        && unflatten(columns.len() - 1, reshape).is_ok()
    {
        // One end is the label. A corner of a digit is always blank, and a label never the same.
        let varies = |(at, _): (usize, &str)| {
            table.sample.iter().any(|row| row.cell(at) != table.sample[0].cell(at))
        };
        let is_label = |column: (usize, &str)| match table.header {
            Some(_) => !column.1.ends_with(|last: char| last.is_ascii_digit()),
            None => varies(column),
        };
        label = match (is_label(first), is_label(last)) {
            (true, false) => Some(first.0),
            (false, true) => Some(last.0),
            _ => {
                let cause = "the first or the last column may hold the labels; set `data.label` \
                             to \"first\" or \"last\"";
                return Err(Error::unusable(&table.path, cause));
            }
        };
        columns.retain(|&(at, _)| Some(at) != label);
    }
    let numbered = |name: &str| {
        let stem = name.trim_end_matches(|last: char| last.is_ascii_digit());
        Some((stem.to_lowercase(), name[stem.len()..].parse::<usize>().ok()?))
    };
    let stem = |name| numbered(name).map(|(stem, _)| stem);
    let usual = columns.get(columns.len() / 2).and_then(|(_, name)| stem(name));
    let (mut series, others): (Vec<_>, Vec<(usize, &str)>) =
        columns.iter().partition(|(_, name)| usual.is_some() && stem(name) == usual);
    // Where most headings count up, the rest are remarks, unless the labels may be among them.
    if series.len() > others.len() && (label.is_some() || others.is_empty()) {
        finder.note_unused(&table.path, "column", &Vec::from_iter(others.iter().map(|it| it.1)));
        // A sheet that was sorted by its headings has `pixel10` before `pixel2`.
        series.sort_by_cached_key(|(_, name)| numbered(name));
        columns = series;
    }
    unflatten(columns.len(), reshape).map_err(|flaw| {
        let kinds =
            "A table has a column `label`, and either a column `file` or one for each pixel";
        Error::unusable(&table.path, format_args!("{flaw}. {kinds}"))
    })?;
    let columns = columns.into_iter().map(|(at, _)| at).collect();
    table.columns.label = label;
    Ok(columns)
}

/// Reads a pixel, which may have a decimal comma.
fn number(cell: &str) -> Result<f32, String> {
    if let Some(value) = cell.parse().ok().filter(|value: &f32| value.is_finite()) {
        return Ok(value);
    }
    let may_be_thousands = |(whole, rest): (&str, &str)| {
        rest.len() == 3 && !whole.trim_start_matches('-').starts_with('0')
    };
    match cell.replacen(',', ".", 1).parse::<f32>() {
        _ if cell.is_empty() => Err("is empty, and should be a pixel".into()),
        Ok(_) if cell.split_once(',').is_some_and(may_be_thousands) => Err(format!(
            "is {cell:?}, whose comma may mark decimals or thousands; save it with a decimal point"
        )),
        Ok(value) if value.is_finite() => Ok(value),
        _ => {
            Err(format!("is {:?}, and should be a pixel", String::from_iter(cell.chars().take(24))))
        }
    }
}
