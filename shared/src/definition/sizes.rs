//! How many images a spec trains and validates on.

use crate::images::SetInfo;
use crate::spec::{Data, Fitness, Mistake, Size, Spec};
use crate::split::Draw;

/// One in this many images is held out for validation, unless a spec or a paper says otherwise.
pub const VALIDATION_ONE_IN: usize = 6;

/// Writes `[data] train` and `validation` as counts, and checks that the set has that many.
pub(super) fn count_images(spec: &mut Spec, images: &SetInfo) -> Result<(), Mistake> {
    let is_dropout = spec.dropout.is_some();
    let validates =
        is_dropout || spec.fcae.as_ref().is_some_and(|fcae| fcae.fitness == Fitness::Validation);
    let tests = spec.final_training.repeats > 0 && !images.classes.is_empty();
    let Some(data) = &mut spec.data else { return Ok(()) };
    if images.classes.is_empty() && validates {
        let (key, fix) = match is_dropout {
            true => ("dropout", "search an auto-encoder with `[fcae]`"),
            false => ("fcae.fitness", "rank by \"reconstruction\""),
        };
        let complaint = format!(
            "ranks classifiers, but {data} has no labels; give each class a folder, or {fix}"
        );
        return Err(Mistake::new(key, complaint));
    }

    let available = images.drawable();
    let [train, validation] =
        [data.train, data.validation].map(|amount| Some(Data::count(amount?, available)));
    let at_fault = if train > validation { "data.train" } else { "data.validation" };
    let (train, validation) = match images.draw {
        Draw::ValidationFirst { images: apart, is_given } => {
            let validation = validation.unwrap_or(if validates || is_given { apart } else { 0 });
            let kept_apart = if validation > 0 || is_given { apart } else { 0 };
            let others = available.saturating_sub(kept_apart);
            let train = train.unwrap_or(others);
            for (role, asked, there) in
                [("validation", validation, apart), ("train", train, others)]
            {
                if asked > there {
                    let complaint =
                        format!("asks for {asked} images, but {data} has {there} for it");
                    return Err(Mistake::new(&format!("data.{role}"), complaint));
                }
            }
            (train, validation)
        }
        _ => {
            let paper = data.dropout_split();
            let all = paper.map_or(available, |(train, validation)| train + validation);
            let held_out = if validates { all / VALIDATION_ONE_IN } else { 0 };
            let usual = paper.filter(|_| is_dropout).unwrap_or((all - held_out, held_out));
            let left_beside = |taken| available.saturating_sub(taken);
            let train = train.unwrap_or(usual.0.min(left_beside(validation.unwrap_or(0))));
            (train, validation.unwrap_or(usual.1.min(left_beside(train))))
        }
    };

    let drawn = train.saturating_add(validation);
    let split = format!("{train} training and {validation} validation images");
    let lacks_test = tests && images.test.is_none();
    let (key, complaint) = if drawn > available {
        (at_fault, format!("asks for {split}, but {data} has {available} to draw them from"))
    } else if train < 2 {
        (
            if data.train.is_some() { "data.train" } else { at_fault },
            "leaves under 2 training images".into(),
        )
    } else if images.classes.is_empty() && validation > 0 {
        ("data.validation", format!("has no use, since {data} has no labels"))
    } else if validates && validation == 0 {
        let key = if data.validation.is_some() { "data.validation" } else { at_fault };
        (key, "leaves no validation images, and candidates are ranked by them".into())
    } else if lacks_test && data.path.is_some() {
        ("data.test", "leaves no test images; add images, or set `final.repeats = 0`".into())
    } else if lacks_test && drawn == images.train.images {
        (
            at_fault,
            format!("asks for {split}, but {data} is tested on those left over, and none are"),
        )
    } else {
        (data.train, data.validation) = (Some(train as f64), Some(validation as f64));
        if images.preprocessing.is_some() {
            data.size = Some(Size(images.shape.height, images.shape.width));
        }
        return Ok(());
    };
    Err(Mistake::new(key, complaint))
}
