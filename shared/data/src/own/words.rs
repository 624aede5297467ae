//! What the names of folders, arrays and columns mean, however they are spelt.

use unicode_normalization::UnicodeNormalization;

/// What the user set an image apart for. Where two claim one picture, the later one keeps it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Unlabelled,
    /// Also any image that was not set apart.
    #[default]
    Train,
    Validation,
    Test,
}

impl Role {
    /// The role that `name` is a word for.
    pub fn named(name: &str) -> Option<Role> {
        Some(match name.trim().to_lowercase().as_str() {
            "unlabelled" | "unlabeled" => Role::Unlabelled,
            "train" | "training" => Role::Train,
            "val" | "valid" | "validation" | "dev" => Role::Validation,
            "test" | "testing" | "t10k" => Role::Test,
            _ => return None,
        })
    }

    /// The one role that `name` mentions, as `seg_train` and `testX` do.
    pub fn mentioned_in(name: &str) -> Option<Role> {
        let mut roles = words(name).into_iter().filter_map(|word| Role::named(&word));
        roles.next().filter(|&first| roles.all(|role| role == first))
    }
}

/// `trainImages`, `Train images` and `train_images` are all `train`, `images`.
pub fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for letter in name.chars() {
        if letter.is_uppercase() && last.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        last = letter;
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

/// The same for texts that differ only in letter case, in the spaces around them, or in how an
/// accent is encoded.
pub fn folded(text: &str) -> String {
    text.trim().to_lowercase().nfc().collect()
}

/// Orders numbers by value and ahead of words, and words as a dictionary does.
pub fn natural_order(a: &str, b: &str) -> std::cmp::Ordering {
    let number = |text: &str| text.parse::<i64>().map_err(|_| text.to_lowercase());
    number(a).cmp(&number(b)).then(a.cmp(b))
}
