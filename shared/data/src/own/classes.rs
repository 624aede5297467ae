//! Numbers the classes that labels name, however each is spelt.

use std::collections::{BTreeMap, HashMap};

use unicode_normalization::UnicodeNormalization;

use super::words::{folded, natural_order};
use crate::error::listed;
use crate::formats::Flaw;

const MOST_CLASSES: usize = u16::MAX as usize;

pub struct Classes {
    /// Numbers come in order of value, and words in that of the alphabet.
    pub names: Vec<String>,
    numbers: HashMap<String, u16>,
}

impl Classes {
    pub fn of<'a>(
        labels: impl Iterator<Item = &'a str>,
        notes: &mut Vec<String>,
    ) -> Result<Classes, Flaw> {
        let mut spellings = BTreeMap::<String, BTreeMap<String, usize>>::new();
        for label in labels {
            *spellings.entry(identity(label)).or_default().entry(spelling(label)).or_default() += 1;
        }
        let (mut classes, mut merged) = (Vec::new(), Vec::new());
        for (identity, counts) in spellings {
            let commonest = counts.iter().max_by_key(|&(_, count)| count);
            classes.push((tidy(commonest.expect("a class has a label").0), identity));
            if counts.len() > 1 {
                merged.push(Vec::from_iter(counts.into_keys()).join(", "));
            }
        }
        if !merged.is_empty() {
            notes.push(format!("each line is taken for spellings of one class:{}", listed(merged)));
        }
        match classes.as_slice() {
            [(only, _)] => {
                return Err(Flaw::new(format!(
                    "every labelled image is of the class {only:?}, and a classifier needs two"
                )));
            }
            all if all.len() > MOST_CLASSES => {
                return Err(Flaw::new(format!("it has over {MOST_CLASSES} different labels")));
            }
            _ => {}
        }
        classes.sort_by(|a, b| natural_order(&a.0, &b.0));
        let (names, identities): (_, Vec<_>) = classes.into_iter().unzip();
        Ok(Classes { names, numbers: identities.into_iter().zip(0..).collect() })
    }

    /// The class of one of the labels that these were made from.
    pub fn number(&self, label: &str) -> u16 {
        self.numbers[&identity(label)]
    }
}

/// Without odd spaces, and with each accent in one form.
fn spelling(label: &str) -> String {
    Vec::from_iter(label.split_whitespace()).join(" ").nfc().collect()
}

/// Also without the decimals of a whole number, which may be `3.0`, `3,0` or NumPy's `3.000e+00`.
/// Three zeros stay, since `10.000` and `10,000` may be ten thousand.
pub fn tidy(label: &str) -> String {
    let label = spelling(label);
    let is_whole = |&(whole, decimals): &(&str, &str)| {
        whole.parse::<i64>().is_ok()
            && decimals != "000"
            && decimals.bytes().all(|digit| digit == b'0')
    };
    match label.parse::<f64>() {
        Ok(number) if label.contains('+') && label.contains(['e', 'E']) => number.to_string(),
        _ => label.split_once(['.', ',']).filter(is_whole).map_or(&*label, |it| it.0).to_owned(),
    }
}

/// The same for all spellings of one class. In a label of one or two letters, the case is meant:
/// `a` and `A` are two glyphs, and `Aa` and `AA` two genotypes.
fn identity(label: &str) -> String {
    let label: String = tidy(label).nfkc().collect();
    match label.parse::<i64>() {
        Ok(number) => number.to_string(),
        Err(_) if label.chars().count() <= 2 && label.to_lowercase() != "no" => label,
        Err(_) => folded(&label),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_classes_of_their_own_and_every_merge_is_told() {
        let (labels, mut notes) = (["10", "10.000", "50", "50,000", "7", "7.0"], Vec::new());
        let classes = Classes::of(labels.into_iter(), &mut notes).unwrap();
        let numbers = labels.map(|label| classes.number(label));
        assert_eq!((classes.names.len(), numbers[4]), (5, numbers[5]));
        assert!(notes.len() == 1 && notes[0].contains("7, 7.0"), "{notes:?}");
    }
}
