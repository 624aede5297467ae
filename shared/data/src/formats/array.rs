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

    /// The `index`th element of an array of numbers.
    pub fn number(&self, content: &[u8], index: usize) -> f64 {
        let bits = self.word(&content[index * self.width..][..self.width]);
        match (self.element, self.width) {
            (Element::Real, 2) => half::f16::from_bits(bits as u16).to_f64(),
            (Element::Real, 4) => f32::from_bits(bits as u32).into(),
            (Element::Real, _) => f64::from_bits(bits),
            (Element::Signed, width) => {
                ((bits << (64 - 8 * width)) as i64 >> (64 - 8 * width)) as f64
            }
            _ => bits as f64,
        }
    }

    /// The `index`th element of an array of text.
    pub fn text(&self, content: &[u8], index: usize) -> String {
        let bytes = &content[index * self.width..][..self.width];
        let letter = |unit| char::from_u32(self.word(unit) as u32).unwrap_or('\u{fffd}');
        let text = match self.element {
            Element::Unicode => bytes.chunks(4).map(letter).collect(),
            _ => String::from_utf8_lossy(bytes),
        };
        text.trim_end_matches('\0').into()
    }

    fn word(&self, bytes: &[u8]) -> u64 {
        let append = |word: u64, &byte: &u8| word << 8 | u64::from(byte);
        match self.is_big_endian {
            true => bytes.iter().fold(0, append),
            false => bytes.iter().rev().fold(0, append),
        }
    }
}
