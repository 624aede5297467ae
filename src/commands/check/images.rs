//! What `check` says of the images: how they were read, and which has which role in a run.

use anyhow::Result;
use serde_json::{Map, Value, json};
use swarmtune_shared::images::SetInfo;
use swarmtune_shared::split::Split;
use swarmtune_shared::text::counted;

use super::Lines;
use crate::output::Output;
use crate::search_file::SearchFile;

/// More rows than this would push everything else off the screen.
const MOST_CLASSES_SHOWN: usize = 120;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Train,
    Validation,
    Test,
    Unlabelled,
}

/// The images of one run that have one role.
struct Members {
    role: Role,
    split: Split,
    /// Each one's row in its part, and its class.
    images: Vec<(usize, Option<usize>)>,
}

pub struct Census<'a> {
    file: &'a SearchFile,
    set: &'a SetInfo,
    roles: Vec<Members>,
}

impl<'a> Census<'a> {
    pub fn of(file: &'a SearchFile, run: usize) -> Result<Option<Census<'a>>> {
        let Some((set, splits)) = file.definition.images().zip(file.definition.splits(run)) else {
            return Ok(None);
        };
        let labelled = [
            (Role::Train, splits.train),
            (Role::Validation, splits.validation),
            (Role::Test, splits.test),
        ];
        let mut roles = Vec::new();
        for (role, split) in
            labelled.into_iter().chain(Some(Role::Unlabelled).zip(splits.unlabelled))
        {
            let part = file.part(split.part.blob)?;
            let labels = part.images().labels;
            let image = |row: u32| (row as usize, labels.get(row as usize).map(|&it| it.into()));
            let images = split.rows(labels).into_iter().map(image).collect();
            roles.push(Members { role, split, images });
        }
        Ok(Some(Census { file, set, roles }))
    }

    pub fn json(&self) -> Value {
        let SetInfo { shape, classes, preprocessing, unlabelled, .. } = self.set;
        let by_class = self.by_class().map(|(role, counts)| (word(role), json!(counts)));
        json!({
            "shape": shape,
            "classes": classes,
            "split": self.file.definition.split_sizes(),
            "by_class": Map::from_iter(by_class),
            "unlabelled": unlabelled.map_or(0, |part| part.images),
            "preprocessing": preprocessing,
        })
    }

    pub fn describe(&self, lines: &mut Lines) {
        let SetInfo { shape, classes, preprocessing, .. } = self.set;
        let data = self.file.definition.spec().data.as_ref().expect("images come with `[data]`");
        let classes = match classes.len() {
            0 => "with no labels".into(),
            count => format!("of {count} classes"),
        };
        lines.push(("data", format!("{data}: {shape} images {classes}")));
        if let Some(preprocessing) = preprocessing {
            let (height, width) = (shape.height, shape.width);
            lines.push((
                "  size",
                format!("{height} high and {width} wide; other sizes are stretched"),
            ));
            let range =
                |[black, white]: [f64; 2]| format!("{black} is black, and {white} is white");
            lines.extend(preprocessing.range.map(|ends| ("  range", range(ends))));
        }
        let size = |Members { role, images, .. }: &Members| match role {
            Role::Train => format!("{} training", images.len()),
            _ => format!("{} {}", images.len(), word(*role)),
        };
        lines.push(("split", Vec::from_iter(self.roles.iter().map(size)).join(", ")));
        self.tabulate(lines);
    }

    /// Prints the images of one role as their files' names, or those of all with role and label.
    pub fn list(&self, only: Option<Role>, output: &Output) -> Result<()> {
        for Members { role, split, images } in &self.roles {
            let mut images =
                if only.is_none_or(|only| only == *role) { images.clone() } else { vec![] };
            images.sort_unstable();
            let origins = self.file.origins.get(&split.part.blob);
            for (row, class) in images {
                // The makers' images are known by their place in the makers' files.
                let file = origins.map_or_else(|| row.to_string(), |origins| origins[row].clone());
                let label = class.map(|class| self.set.classes[class].as_str());
                output.result(
                    &json!({"file": file, "label": label, "split": role}),
                    || match only {
                        Some(_) => file.clone(),
                        None => format!("{}\t{}\t{file}", word(*role), label.unwrap_or_default()),
                    },
                )?;
            }
        }
        Ok(())
    }

    fn by_class(&self) -> impl Iterator<Item = (Role, Vec<usize>)> {
        self.roles.iter().filter(|members| members.role != Role::Unlabelled).map(|members| {
            let mut counts = vec![0; self.set.classes.len()];
            members.images.iter().filter_map(|image| image.1).for_each(|class| counts[class] += 1);
            (members.role, counts)
        })
    }

    /// The names come last, since they are of any length and script.
    fn tabulate(&self, lines: &mut Lines) {
        let (classes, columns) = (&self.set.classes, Vec::from_iter(self.by_class()));
        type Column = (Role, Vec<usize>);
        let row = |cell: &dyn Fn(&Column) -> String, name: &str| {
            let cells: String = columns.iter().map(|it| format!("{:>10}  ", cell(it))).collect();
            ("", cells + &name.replace(char::is_control, "\u{fffd}"))
        };
        lines.extend((!classes.is_empty()).then(|| row(&|(role, _)| word(*role), "class")));
        for (class, name) in classes.iter().enumerate().take(MOST_CLASSES_SHOWN) {
            lines.push(row(&|(_, counts)| counts[class].to_string(), name));
        }
        if let Some(more @ 1..) = classes.len().checked_sub(MOST_CLASSES_SHOWN) {
            lines.push(("", format!("and {} that --json shows", counted(more, "more row"))));
        }
    }
}

fn word(role: Role) -> String {
    json!(role).as_str().expect("a role is a word").into()
}
