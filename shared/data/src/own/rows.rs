//! Pictures that are the rows of an array.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use rayon::prelude::*;
use swarmtune_shared::definition::MAX_DATA_BYTES;
use swarmtune_shared::images::{Preprocessing, Shape};

use crate::formats::Flaw;
use crate::formats::array::Layout;
use crate::picture::{Extent, Pictures, Raster, Survey, to_byte};
use crate::surroundings::{Watched, copy};
use crate::{Error, Surroundings, Unit, part};

/// An axis that is longer than this is not one of channels.
const MOST_CHANNELS: usize = 4;

/// An array in a scratch file.
pub struct Array {
    pub layout: Layout,
    pub content: Mmap,
}

impl Array {
    /// Takes what follows a header in `from`. The outer error is the machine's.
    pub fn spool(
        layout: Layout,
        from: impl Read,
        surroundings: &Surroundings<'_>,
    ) -> Result<Result<Array, Flaw>, Error> {
        let bytes = match u64::try_from(layout.bytes()) {
            Ok(0) => return Ok(Err(Flaw::new("the array is empty"))),
            Ok(bytes @ ..=MAX_DATA_BYTES) => bytes,
            _ => return Ok(Err(Flaw::new(format!("it is over {} GiB", MAX_DATA_BYTES >> 30)))),
        };
        surroundings.progress.start("reading", Some(bytes), Unit::Bytes);
        let (file, from) = (surroundings.scratch_file()?, Watched(from, surroundings.progress));
        let copied = copy(from.take(bytes + 1), &file).map_err(|e| surroundings.cache_fault(e))?;
        let copied =
            copied.map_err(|cause| Flaw::new(format!("it is cut off or damaged ({cause})")));
        match copied.and_then(|bytes| layout.check_length(bytes)) {
            Ok(()) => Array::map(layout, &file, surroundings).map(Ok),
            Err(flaw) => Ok(Err(flaw)),
        }
    }

    pub fn map(
        layout: Layout,
        file: &File,
        surroundings: &Surroundings<'_>,
    ) -> Result<Array, Error> {
        Ok(Array { layout, content: part::map(file).map_err(|e| surroundings.cache_fault(e))? })
    }

    /// The numbers that lie `offsets` past the `first`th.
    pub fn numbers(&self, first: usize, offsets: &[usize]) -> Vec<f64> {
        let mut numbers = Vec::new();
        self.layout.numbers(&self.content, first, offsets, &mut numbers);
        numbers
    }
}

pub struct Rows {
    array: Array,
    shape: Shape,
    /// The elements from one image to the next, and from one row to the next.
    strides: [usize; 2],
    /// Where a row's values lie, in the order of a [`Raster`].
    offsets: Vec<usize>,
    home: PathBuf,
    origin: Box<dyn Fn(usize) -> String + Sync>,
}

impl Rows {
    /// `reshape` is `[data] shape`.
    pub fn new(
        array: Array,
        reshape: Option<&[usize]>,
        home: &Path,
        origin: impl Fn(usize) -> String + Sync + 'static,
    ) -> Result<Rows, Flaw> {
        let (layout, strides) = (&array.layout, array.layout.strides());
        let no_images = |hint: &str| {
            Flaw::new(format!(
                "an array of shape {:?} is not a list of images{hint}",
                layout.extents
            ))
        };
        // The extent and the stride of each axis of one image.
        let axes: Vec<_> = match layout.extents[..] {
            _ if layout.is_text() => return Err(no_images(", since it holds text")),
            [_, pixels] => {
                let extents = unflatten(pixels, reshape)?;
                let stride =
                    |axis: usize| strides[1] * extents[axis + 1..].iter().product::<usize>();
                extents.iter().enumerate().map(|(axis, &extent)| (extent, stride(axis))).collect()
            }
            [_, ref extents @ ..] => extents.iter().copied().zip(strides[1..].to_vec()).collect(),
            [] => Vec::new(),
        };
        let (rows, columns, channels) = match axes[..] {
            [rows, columns] => (rows, columns, (1, 0)),
            [first, _, last] if first.0.min(last.0) > MOST_CHANNELS => {
                let hint = format!(": neither end is an axis of up to {MOST_CHANNELS} channels");
                return Err(no_images(&hint));
            }
            [first, _, last] if first.0 == last.0 && first.0 > 1 => {
                return Err(no_images(" that tells its channels from its sides"));
            }
            [first, rows, columns] if first.0 < columns.0 => (rows, columns, first),
            [rows, columns, last] => (rows, columns, last),
            _ => return Err(no_images("")),
        };
        let shape = Shape { channels: channels.0, height: rows.0, width: columns.0 };
        let along = |(extent, stride): (usize, usize), start: usize| {
            (0..extent).map(move |step| start + step * stride)
        };
        let offsets = along(columns, 0).flat_map(|pixel| along(channels, pixel)).collect();
        let (strides, origin) = ([strides[0], rows.1], Box::new(origin));
        Ok(Rows { array, shape, strides, offsets, home: home.into(), origin })
    }

    /// Visits one image's values, a row at a time.
    fn visit(&self, index: usize, mut visit: impl FnMut(&[f64])) {
        let (Array { layout, content }, mut values) = (&self.array, Vec::new());
        for row in 0..self.shape.height {
            let first = index * self.strides[0] + row * self.strides[1];
            layout.numbers(content, first, &self.offsets, &mut values);
            visit(&values);
        }
    }
}

/// The extents of an image that was flattened to so many `pixels`.
pub fn unflatten(pixels: usize, reshape: Option<&[usize]>) -> Result<Vec<usize>, Flaw> {
    let (grey, colour) = (pixels.isqrt(), (pixels / 3).isqrt());
    let fix = match reshape {
        Some(extents) if extents.iter().product::<usize>() == pixels => return Ok(extents.into()),
        Some(extents) => format!("do not fill `data.shape`, {extents:?}"),
        None if grey * grey == pixels && grey > 1 => return Ok(vec![grey; 2]),
        None if 3 * colour * colour == pixels && colour > 1 => format!(
            "may be colour in either order; set `data.shape` to [{colour}, {colour}, 3] if a \
             pixel's colours are side by side, or to [3, {colour}, {colour}] if all red comes first"
        ),
        None => "are no square; set `data.shape` to [height, width]".into(),
    };
    Err(Flaw::new(format!("the {pixels} pixels of each image {fix}")))
}

impl Pictures for Rows {
    fn home(&self) -> &Path {
        &self.home
    }

    fn count(&self) -> usize {
        self.array.layout.extents[0]
    }

    fn origin(&self, index: usize) -> String {
        (self.origin)(index)
    }

    fn survey(&self, surroundings: &Surroundings<'_>) -> Result<Survey, Error> {
        surroundings.progress.start("looking at", Some(self.count() as u64), Unit::Images);
        let extent_of = |index| {
            let mut extent = None;
            self.visit(index, |row| Extent::include(&mut extent, row));
            surroundings.progress.advance(1);
            extent
        };
        let extent =
            (0..self.count()).into_par_iter().filter_map(extent_of).reduce_with(Extent::join);
        let Shape { channels, height, width } = self.shape;
        Ok(Survey { sizes: vec![(height, width); self.count()], channels, extent })
    }

    fn raster(&self, index: usize, preprocessing: &Preprocessing) -> Result<Raster, Flaw> {
        let Shape { channels, height, width } = self.shape;
        let range = preprocessing.range.unwrap_or([0.0, 1.0]);
        let (mut values, mut is_finite) = (Vec::with_capacity(self.shape.values()), true);
        self.visit(index, |row| {
            is_finite &= row.iter().all(|value| value.is_finite());
            values.extend(row.iter().map(|&value| to_byte(value, range)));
        });
        if !is_finite {
            return Err(Flaw::new("it holds NaN or infinity"));
        }
        Ok(Raster { height, width, channels, values })
    }
}
