//! CSV files as programs write them, and as spreadsheets save them again.

use serde_json::json;

use super::own::{Own, assert_noted, files, noise};
use super::*;

/// The same table in other forms.
fn resaved(table: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{table}");
    let (header, rows) = table.split_once('\n').unwrap();
    let quoted = |line: &str| format!("\"{}\"\n", line.replace(',', "\",\""));
    vec![
        marked.replace(',', "\t").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.replace('\n', "\r\n").into(),
        table.replace('\n', "\r").into(),
        format!("sep=;\n{}", table.replace(',', ";")).into(),
        table.replace(',', " , ").into(),
        table.lines().map(quoted).collect::<String>().into(),
        table.replace('\n', ",,\n,,,\n\n").into(),
        format!("Our images, of May\n\n{}\n{rows}{}", header.to_uppercase(), header.to_uppercase())
            .into(),
        gzip(table.trim_end().as_bytes()),
    ]
}

/// Twelve images of 3 by 3 and a blank last corner, with `label` giving the cells before and after each one's pixels.
fn pixel_rows(pixel: fn(u8) -> String, label: fn(u64) -> [String; 2]) -> String {
    let row = |index| {
        let ([before, after], pixels) = (label(index), noise(index, 8).into_iter().map(pixel));
        format!("{before}{},0{after}\n", Vec::from_iter(pixels).join(","))
    };
    (0..12).map(row).collect()
}

const PIXELS: &str = "p1,p2,p3,p4,p5,p6,p7,p8,p9";

fn whole(pixel: u8) -> String {
    pixel.to_string()
}

fn first(index: u64) -> [String; 2] {
    [format!("{},", index % 2), String::new()]
}

#[test]
fn a_table_of_pixels_means_the_same_in_any_form() {
    let (own, clean) = (Own::new(), format!("label,{PIXELS}\n{}", pixel_rows(whole, first)));
    own.put("set", &clean);
    let expected = own.at("set");
    let third = &own.members(&expected)["set:5"];
    assert_eq!((&third.pixels[..8], third.label.as_deref()), (&noise(3, 8)[..], Some("1")));

    let unit = pixel_rows(|pixel| format!("{:.5}", f64::from(pixel) / 255.0), first);
    let indexed = pixel_rows(whole, |index| [format!("{index},"), format!(",{}.0", index % 2)]);
    let numpy_label_and_remark = |index| [format!("{}.000e+00,", index % 2), ",fine".into()];
    let mut forms = resaved(&clean);
    forms.extend(
        [
            pixel_rows(whole, first),
            format!("digit,{PIXELS}\n{}", pixel_rows(whole, first)),
            format!("Class,{PIXELS}\n{unit}").replace(',', ";").replace('.', ","),
            format!("label,{PIXELS},remark\n{}", pixel_rows(whole, numpy_label_and_remark)),
            format!(",0,1,2,3,4,5,6,7,8,target\n{indexed}"),
        ]
        .map(Vec::from),
    );
    for (index, form) in forms.iter().enumerate() {
        own.put("set", form);
        let set = own.try_load(json!({}), 0).unwrap_or_else(|error| panic!("{index}: {error}"));
        assert!(set.blobs == expected.blobs && set.info.classes == ["0", "1"], "form {index}");
    }
}

#[test]
fn a_doubt_about_a_table_of_pixels_is_refused_with_its_line() {
    let (own, rows) = (Own::new(), pixel_rows(whole, first));
    let with = |row: &str| format!("label,{PIXELS}\n{rows}{row}\n");
    for (table, cause) in [
        (with("1,2,3"), "line 14: cell 4 is empty"),
        (with("1,1,2,3,4,5,6,7,8,9,10"), "line 14: it has 11 cells, and the table 10 columns"),
        (with("1,1,2,3,4,five,6,7,8,9"), "line 14: cell 6 is \"five\""),
        (with("1,\"1,024\",2,3,4,5,6,7,8,9"), "decimals or thousands"),
        (with("NA,1,2,3,4,5,6,7,8,9"), "a class or a missing value"),
        (format!("label,{PIXELS}\n"), "no rows below its header"),
        ("label,a,b,c\n1,2,3,4".into(), "set `data.shape`"),
        (format!("{rows}1,5,5,5,5,5,5,5,5,5").replace("\n1,", "\n7,"), "\"first\" or \"last\""),
    ] {
        own.put("set", table);
        assert_says(&own.refusal(json!({})), cause);
    }
    assert_eq!(own.load(json!({"label": "first"})).info.classes, ["0", "7"]);
}

#[test]
fn a_list_of_files_gives_what_the_same_folders_do_in_any_form() {
    let names = files(&["café", "dog"], 5);
    let own = Own::with(&names);
    let expected = own.at("set").info;
    let rows = |path: fn(&str) -> String| {
        let row = |name: &String| format!("{},{}\n", path(name), name.split('/').next().unwrap());
        format!("file,label\n{}", names.iter().rev().map(row).collect::<String>())
    };
    let mut forms = resaved(&rows(|name| format!("set/{name}")));
    forms.extend(
        [
            rows(|name| format!(".\\set\\{}", name.replace('/', "\\"))),
            rows(|name| name.replace('é', "e\u{301}").to_uppercase()),
            rows(|name| name.replace(".png", "")).replace("file,", "File Name,"),
        ]
        .map(Vec::from),
    );
    for (index, form) in forms.iter().enumerate() {
        own.put("list.csv", form);
        assert_eq!(own.at("list.csv").info, expected, "form {index}");
    }
}

#[test]
fn a_list_names_what_it_cannot_find_or_does_not_use() {
    let own = Own::with(files(&["a", "b"], 2));
    let list = json!({"path": "list.csv"});
    for (table, cause) in [
        (&b"file,label\na/0.png,x\na/9.png,y"[..], "line 3: \"a/9.png\" is not there"),
        (b"file,label\n0.png,x", "line 2: \"0.png\" may be"),
        (b"file,species\na/0.png,x", "no column is called `label`"),
        (b"file,label\na/0.png,caf\xe9", "save the file as \"CSV UTF-8\""),
        (b"file,label,group\na/0.png,x,", "line 2: its group is empty"),
    ] {
        own.put("list.csv", table);
        assert_says(&own.refusal(list.clone()), cause);
    }
    own.put("list.csv", "file,species,camera\na/0.png,x,1\na/1.png,,1\nb/0.png,y,2\n");
    let set = own.load(json!({"path": "list.csv", "label": "Species"}));
    assert_eq!(own.counts(&set), ["train x: 1", "train y: 1", "unlabelled -: 1"]);
    assert_noted(&set, "1 column not used:\n  camera");
}
