//! An array of numbers or of text, laid out as its file's header says.

use super::Flaw;

/// What an array holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Unsigned,
    Signed,
    Real,
    /// UTF-32, padded with zeros.
    Unicode,
    /// UTF-8, padded with zeros.
    Bytes,
}

/// What a header says of the bytes that follow it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub element: Element,
    /// The bytes of one element. Those of a number are 1, 2, 4 or 8.
    pub width: usize,
    pub is_big_endian: bool,
    pub extents: Vec<usize>,
    /// Whether the first axis moves fastest.
    pub is_column_major: bool,
}

impl Layout {
    /// How many bytes the header promises.
    pub fn bytes(&self) -> u128 {
        let factors = self.extents.iter().map(|&extent| extent as u128);
        factors.fold(self.width as u128, u128::saturating_mul)
    }

    pub fn check_length(&self, found: u64) -> Result<(), Flaw> {
        let (promised, found) = (self.bytes(), u128::from(found));
        let state = match found.cmp(&promised) {
            std::cmp::Ordering::Equal => return Ok(()),
            std::cmp::Ordering::Less => "cut off",
            std::cmp::Ordering::Greater => "too long",
        };
        Err(Flaw(format!("the file is {state}: its header promises {promised} bytes")))
    }

    /// How many elements a step along each axis passes.
    pub fn strides(&self) -> Vec<usize> {
        let faster = |axis: usize| match self.is_column_major {
            true => &self.extents[..axis],
            false => &self.extents[axis + 1..],
        };
        (0..self.extents.len()).map(|axis| faster(axis).iter().product()).collect()
    }

    pub fn is_text(&self) -> bool {
        matches!(self.element, Element::Unicode | Element::Bytes)
    }

    /// Fills `into` with the elements of an array of numbers that lie `offsets` past the `first`th.
    pub fn numbers(&self, content: &[u8], first: usize, offsets: &[usize], into: &mut Vec<f64>) {
        into.clear();
        let content = &content[first * self.width..];
        macro_rules! read {
            ($type:ty, $widen:expr) => {{
                let elements = offsets.iter().map(|&offset| content.as_chunks().0[offset]);
                match self.is_big_endian {
                    true => into.extend(elements.map(<$type>::from_be_bytes).map($widen)),
                    false => into.extend(elements.map(<$type>::from_le_bytes).map($widen)),
                }
            }};
        }
        match (self.element, self.width) {
            (Element::Real, 2) => read!(half::f16, f64::from),
            (Element::Real, 4) => read!(f32, f64::from),
            (Element::Real, _) => read!(f64, f64::from),
            (Element::Signed, 1) => read!(i8, f64::from),
            (Element::Signed, 2) => read!(i16, f64::from),
            (Element::Signed, 4) => read!(i32, f64::from),
            (Element::Signed, _) => read!(i64, |whole| whole as f64),
            (_, 1) => read!(u8, f64::from),
            (_, 2) => read!(u16, f64::from),
            (_, 4) => read!(u32, f64::from),
            _ => read!(u64, |whole| whole as f64),
        }
    }

    /// The `index`th element of an array of text.
    pub fn text(&self, content: &[u8], index: usize) -> String {
        let bytes = &content[index * self.width..][..self.width];
        let code = if self.is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let letter = |&unit| char::from_u32(code(unit)).unwrap_or('\u{fffd}');
        let text = match self.element {
            Element::Unicode => bytes.as_chunks().0.iter().map(letter).collect(),
            _ => String::from_utf8_lossy(bytes),
        };
        text.trim_end_matches('\0').into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_number_of_any_width_is_read_with_its_sign_and_in_its_order() {
        for width in [1, 2, 4, 8] {
            // The top bit alone, after an element that is stepped over.
            let mut content = vec![0; 2 * width];
            content[width] = 0x80;
            let read = |element, is_big_endian| {
                let (extents, mut numbers) = (vec![2], vec![9.0]);
                let layout =
                    Layout { element, width, is_big_endian, extents, is_column_major: false };
                layout.numbers(&content, 1, &[0], &mut numbers);
                numbers
            };
            let top = 2_f64.powi(8 * width as i32 - 1);
            assert_eq!(read(Element::Unsigned, true), [top]);
            assert_eq!(read(Element::Signed, true), [-top]);
            assert_eq!(read(Element::Unsigned, false), [128.0]);
        }
    }
}
