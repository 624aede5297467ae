//! Gives each image its role, making the splits that the user did not.

use std::collections::{BTreeMap, HashMap, HashSet};

use swarmtune_shared::definition::VALIDATION_ONE_IN;
use swarmtune_shared::random::Seed;
use swarmtune_shared::spec::Data;
use swarmtune_shared::split::spread_classes;
use swarmtune_shared::text::counted;

use super::words::Role;
use crate::error::listed;
use crate::formats::Flaw;

const TEST_SHARE: f64 = 0.2;

pub struct Sample {
    pub class: Option<u16>,
    pub group: Option<String>,
    pub role: Role,
    /// The hash of its pixels.
    pub look: blake3::Hash,
}

/// Places among the samples, by part.
#[derive(Debug, Default)]
pub struct Dealt {
    /// The validation images, and then the training images.
    pub train: Vec<usize>,
    pub validation: usize,
    pub validation_is_given: bool,
    pub test: Vec<usize>,
    pub unlabelled: Vec<usize>,
}

pub struct Dealer<'a> {
    pub samples: &'a [Sample],
    pub classes: &'a [String],
    pub origin: &'a dyn Fn(usize) -> String,
    pub data: &'a Data,
    pub seed: Seed,
}

/// What ties images together, so that no split may part them.
#[derive(PartialEq, Eq, Hash)]
enum Tie<'a> {
    Look(blake3::Hash),
    Group(&'a str),
}

impl Sample {
    fn ties(&self) -> impl Iterator<Item = Tie<'_>> {
        [Tie::Look(self.look)].into_iter().chain(self.group.as_deref().map(Tie::Group))
    }
}

impl Dealer<'_> {
    pub fn deal(&self, notes: &mut Vec<String>) -> Result<Dealt, Flaw> {
        self.check_groups()?;
        let kept = self.without_leaks(notes);
        let labelled = |role| {
            let has =
                |&at: &usize| self.samples[at].role == role && self.samples[at].class.is_some();
            Vec::from_iter(kept.iter().copied().filter(has))
        };
        let [mut others, mut validation, mut test] =
            [Role::Train, Role::Validation, Role::Test].map(labelled);
        let validation_is_given = !validation.is_empty();
        if test.is_empty() && !self.classes.is_empty() {
            let wanted = Data::count(self.data.test.unwrap_or(TEST_SHARE), others.len());
            (test, others) = self.divide(&others, wanted, "test");
            test.sort_unstable();
            others.sort_unstable();
        } else if self.data.test.is_some() {
            let reason = if test.is_empty() { "no labels" } else { "its own test images" };
            return Err(Flaw::new(format!("it has {reason}, so remove `data.test`")));
        }
        if !validation_is_given {
            let wanted = self.data.validation.map(|amount| Data::count(amount, others.len()));
            let wanted = wanted.unwrap_or(others.len() / VALIDATION_ONE_IN);
            (validation, others) = self.divide(&others, wanted, "validation");
        }
        self.check_classes(&others, &test, notes)?;

        let unlabelled = self.pool(kept, &[&validation[..], &test].concat(), notes);
        if !self.classes.is_empty() {
            let (train, validation) = ([&validation[..], &others].concat(), validation.len());
            Ok(Dealt { train, validation, validation_is_given, test, unlabelled })
        } else if unlabelled.len() < 2 {
            Err(Flaw::new("it has under 2 images to train on"))
        } else {
            Ok(Dealt { train: unlabelled, ..Dealt::default() })
        }
    }

    fn check_groups(&self) -> Result<(), Flaw> {
        let mut first = HashMap::new();
        for (at, sample) in self.samples.iter().enumerate() {
            let Some(group) = sample.group.as_ref().filter(|_| sample.class.is_some()) else {
                continue;
            };
            let other = *first.entry(group).or_insert(at);
            if self.samples[other].role != sample.role {
                let [one, other] = [other, at].map(self.origin);
                return Err(Flaw::new(format!(
                    "the group {group:?} is in two splits, with {one} and {other}; put it in one"
                )));
            }
        }
        Ok(())
    }

    /// All samples but the labelled ones whose picture the user also set apart for a later role.
    fn without_leaks(&self, notes: &mut Vec<String>) -> Vec<usize> {
        let mut keepers = HashMap::<blake3::Hash, usize>::new();
        let labelled = || self.samples.iter().enumerate().filter(|(_, it)| it.class.is_some());
        for (at, sample) in labelled() {
            let keeper = keepers.entry(sample.look).or_insert(at);
            if self.samples[*keeper].role < sample.role {
                *keeper = at;
            }
        }
        let (mut leaks, mut disputed, mut copies) = (BTreeMap::new(), BTreeMap::new(), 0);
        for (at, sample) in labelled() {
            let keeper = keepers[&sample.look];
            if sample.role < self.samples[keeper].role {
                leaks.insert(at, keeper);
            } else if sample.class != self.samples[keeper].class {
                disputed.insert(at, keeper);
            } else if at != keeper {
                copies += 1;
            }
        }
        let mut report = |pairs: &BTreeMap<usize, usize>, what: &str| {
            let origin = self.origin;
            let lines = pairs.iter().map(|(&a, &b)| format!("{} = {}", origin(a), origin(b)));
            if !pairs.is_empty() {
                notes.push(format!("{what} ({}):{}", counted(pairs.len(), "pair"), listed(lines)));
            }
        };
        report(&leaks, "the same picture is in two splits, so the first of each pair is left out");
        report(&disputed, "the same picture has two labels");
        if copies > 0 {
            let copies = counted(copies, "duplicate");
            notes.push(format!("{copies} of other images: copies of a picture stay in one split"));
        }
        (0..self.samples.len()).filter(|at| !leaks.contains_key(at)).collect()
    }

    /// Takes at least `wanted` of `images`, if it can while leaving some of every class. The order
    /// of the two lists together does not depend on `wanted`.
    fn divide(&self, images: &[usize], wanted: usize, purpose: &str) -> (Vec<usize>, Vec<usize>) {
        let units = self.units(images);
        let mut order: Vec<_> = units.iter().map(|unit| (self.main_class(unit), unit)).collect();
        self.seed.derive(purpose, 0).stream().shuffle(&mut order);
        spread_classes(&mut order, |(class, unit)| (*class, unit.len() as u64));
        let last: HashMap<_, _> = order.iter().map(|(class, unit)| (*class, unit[0])).collect();
        let (spare, needed): (Vec<_>, Vec<_>) =
            order.into_iter().partition(|(class, unit)| last[class] != unit[0]);

        let (mut taken, mut left) = (Vec::new(), Vec::new());
        for (_, unit) in spare {
            if taken.len() < wanted { &mut taken } else { &mut left }.extend(unit);
        }
        left.extend(needed.into_iter().flat_map(|(_, unit)| unit));
        (taken, left)
    }

    /// The sets of `images` that are tied together, directly or through others.
    fn units(&self, images: &[usize]) -> Vec<Vec<usize>> {
        fn leader(above: &mut [usize], mut at: usize) -> usize {
            while above[at] != at {
                above[at] = above[above[at]];
                at = above[at];
            }
            at
        }
        let (mut above, mut first) = (Vec::from_iter(0..self.samples.len()), HashMap::new());
        for &at in images {
            for tie in self.samples[at].ties() {
                let [a, b] = [*first.entry(tie).or_insert(at), at].map(|at| leader(&mut above, at));
                above[a.max(b)] = a.min(b);
            }
        }
        let mut units = BTreeMap::<_, Vec<_>>::new();
        images.iter().for_each(|&at| units.entry(leader(&mut above, at)).or_default().push(at));
        units.into_values().collect()
    }

    fn main_class(&self, unit: &[usize]) -> u16 {
        let mut classes: Vec<_> = unit.iter().filter_map(|&at| self.samples[at].class).collect();
        classes.sort_unstable();
        classes.chunk_by(u16::eq).max_by_key(|same| same.len()).map_or(0, |same| same[0])
    }

    fn check_classes(
        &self,
        train: &[usize],
        test: &[usize],
        notes: &mut Vec<String>,
    ) -> Result<(), Flaw> {
        let absent_from = |images: &[usize]| {
            let present: HashSet<_> = images.iter().map(|&at| self.samples[at].class).collect();
            let classes = self.classes.iter().zip(0..=u16::MAX);
            listed(classes.filter(|&(_, class)| !present.contains(&Some(class))).map(|it| it.0))
        };
        let (untrained, untested) = (absent_from(train), absent_from(test));
        if !untrained.is_empty() {
            return Err(Flaw::new(format!(
                "no images are left to train these classes on; add some, mend the name, or list \
                 the folder in `data.exclude`:{untrained}"
            )));
        } else if !untested.is_empty() && !test.is_empty() {
            notes.push(format!("these classes have no test images:{untested}"));
        }
        Ok(())
    }

    /// Those of `images` that have no label, and no tie to any that is set apart or `held_out`.
    fn pool(&self, images: Vec<usize>, held_out: &[usize], notes: &mut Vec<String>) -> Vec<usize> {
        let unlabelled = images.into_iter().filter(|&at| self.samples[at].class.is_none());
        let (apart, free): (Vec<_>, Vec<_>) =
            unlabelled.partition(|&at| self.samples[at].role > Role::Train);
        let barred = held_out.iter().chain(&apart).flat_map(|&at| self.samples[at].ties());
        let barred: HashSet<_> = barred.collect();
        let (tied, pool): (Vec<_>, Vec<_>) = free
            .into_iter()
            .partition(|&at| self.samples[at].ties().any(|it| barred.contains(&it)));
        for (left_out, why) in [
            (apart, "set apart for testing or validation, but with no label"),
            (tied, "unlabelled, but the same picture or group as a test or validation image"),
        ] {
            if let Some(&first) = left_out.first() {
                let (images, first) = (counted(left_out.len(), "image"), (self.origin)(first));
                notes.push(format!("{images} left out, such as {first}: {why}"));
            }
        }
        pool
    }
}
