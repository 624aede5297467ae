//! How many images a spec trains and validates on.

use crate::images::SetInfo;
use crate::spec::{Fitness, Mistake, Spec};

/// Writes `[data] train` and `validation` as counts, and checks that the set has that many.
pub(super) fn count_images(spec: &mut Spec, images: &SetInfo) -> Result<(), Mistake> {
    let (is_dropout, tests) = (spec.dropout.is_some(), spec.final_training.repeats > 0);
    let validates =
        is_dropout || spec.fcae.as_ref().is_some_and(|fcae| fcae.fitness == Fitness::Validation);
    let Some(data) = &mut spec.data else { return Ok(()) };
    let (name, available) = (data.name, images.train.images);
    let count = |key, amount: Option<f64>| match amount {
        None => Ok(None),
        // The nudge keeps 0.29 of 100 from becoming 28.
        Some(share) if (0.0..1.0).contains(&share) => {
            Ok(Some((share * available as f64 + 1e-6) as usize))
        }
        Some(count) if count >= 1.0 && count.fract() == 0.0 => Ok(Some(count as usize)),
        Some(other) => Err(Mistake::new(
            key,
            format_args!("is {other}, but must be a count of images or a fraction below 1"),
        )),
    };
    let (train, validation) =
        (count("data.train", data.train)?, count("data.validation", data.validation)?);
    let at_fault = if train > validation { "data.train" } else { "data.validation" };
    let usual = match data.dropout_split() {
        split if is_dropout => split,
        (train, validation) => {
            let held_out = if validates { (train + validation) / 6 } else { 0 };
            (train + validation - held_out, held_out)
        }
    };
    let train = train.unwrap_or(usual.0.min(available.saturating_sub(validation.unwrap_or(0))));
    let validation = validation.unwrap_or(usual.1.min(available.saturating_sub(train)));

    let drawn = train.saturating_add(validation);
    let split = format!("{train} training and {validation} validation images");
    let (key, complaint) = if drawn > available {
        (at_fault, format!("asks for {split}, but {name} has {available} to draw them from"))
    } else if train < 2 {
        (
            if data.train.is_some() { "data.train" } else { at_fault },
            "leaves under 2 training images".into(),
        )
    } else if validates && validation == 0 {
        let key = if data.validation.is_some() { "data.validation" } else { at_fault };
        (key, "leaves no validation images, and candidates are ranked by them".into())
    } else if tests && images.test.is_none() && drawn == available {
        (
            at_fault,
            format!("asks for {split}, but {name} is tested on those left over, and none are"),
        )
    } else {
        (data.train, data.validation) = (Some(train as f64), Some(validation as f64));
        return Ok(());
    };
    Err(Mistake::new(key, complaint))
}
