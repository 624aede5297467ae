//! A missing set arrives from a server whole and checked, or not at all.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use sha2::Digest;

use super::*;
use crate::named::catalogue::{Checksum, Download};

/// A mirror on this machine that answers every request alike.
pub struct Mirror {
    pub downloads: Downloads,
    asked_for: Arc<Mutex<Vec<String>>>,
}

impl Mirror {
    pub fn of(file: &[u8]) -> Mirror {
        Mirror::answering("200 OK", file.len(), file)
    }

    fn answering(status: &str, promised: usize, body: &[u8]) -> Mirror {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/sets/", listener.local_addr().unwrap());
        let head = format!("HTTP/1.1 {status}\r\nContent-Length: {promised}\r\n\r\n");
        let (answer, asked_for) =
            ([head.as_bytes(), body].concat(), Arc::<Mutex<Vec<_>>>::default());
        let log = asked_for.clone();
        std::thread::spawn(move || {
            for mut link in listener.incoming().flatten() {
                let lines = BufReader::new(&link).lines().map_while(Result::ok);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                log.lock().unwrap().push(request[0].split(' ').nth(1).unwrap().to_owned());
                link.write_all(&answer).ok();
            }
        });
        Mirror { downloads: Downloads::Mirror(url), asked_for }
    }

    fn asked_for(&self) -> Vec<String> {
        self.asked_for.lock().unwrap().clone()
    }
}

/// Makes `content` the one file that the makers publish.
pub fn publish(entry: &mut Entry, content: &[u8]) {
    let checksum = match entry.downloads[0].checksum {
        Checksum::Md5(_) => Checksum::Md5(hex::encode(md5::Md5::digest(content)).leak()),
        Checksum::Sha256(_) => Checksum::Sha256(hex::encode(sha2::Sha256::digest(content)).leak()),
    };
    entry.downloads = vec![Download { file: entry.downloads[0].file, checksum }].leak();
}

pub fn tar_gz<'a>(files: impl IntoIterator<Item = (String, &'a [u8])>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, name, content).unwrap();
    }
    gzip(&archive.into_inner().unwrap())
}

/// A set that is published as a plain file, and one that is published as an archive.
fn published_sets() -> [(SmallSet, Vec<u8>); 2] {
    [Form::Semeion, Form::Cifar].map(|form| {
        let mut set = SmallSet::new(form, 7);
        let batch = (format!("cifar-10-batches-bin/{}", set.file), &set.content[..]);
        let file = if form == Form::Cifar { tar_gz([batch]) } else { set.content.clone() };
        publish(&mut set.entry, &file);
        (set, file)
    })
}

/// All that is in the folder of the named sets, but for locks.
fn left_behind(set: &SmallSet) -> Vec<String> {
    let names = fs::read_dir(set.root.path()).unwrap();
    let names = names.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| !name.ends_with(".lock")).collect()
}

#[test]
fn several_readers_at_once_download_a_set_once() {
    for (set, file) in published_sets() {
        let mirror = Mirror::of(&file);
        let read =
            || assert_eq!(part(&set.read_with(mirror.downloads.clone()).unwrap(), 0), set.images);
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(read))));
        read();
        let name = set.entry.downloads[0].name();
        assert_eq!(mirror.asked_for(), [format!("/sets/{}/{name}", set.name)]);
        assert_eq!(left_behind(&set), [set.name.to_string()]);
    }
}

#[test]
fn a_download_that_goes_wrong_leaves_nothing_and_says_what_to_put_where() {
    for (set, file) in published_sets() {
        let mut changed = file.clone();
        changed[30] ^= 1;
        for (mirror, cause) in [
            (Mirror::of(&changed), "its checksum is"),
            (Mirror::answering("200 OK", file.len(), &file[..100]), "cannot download"),
            (Mirror::answering("404 Not Found", 0, b""), "404"),
        ] {
            let message = set.read_with(mirror.downloads).unwrap_err().to_string();
            assert_says(&message, cause);
            assert_says(&message, &format!("put {} from http", set.entry.downloads[0].name()));
            assert_says(&message, &set.root.path().display().to_string());
            assert_eq!(left_behind(&set), [""; 0]);
        }
    }
}

#[test]
fn what_a_killed_download_left_is_not_taken_for_the_set() {
    for (set, file) in published_sets() {
        let aside = set.root.path().join(format!(".{}.partial/unpacked", set.name));
        put(&aside.join("cifar-10-batches-bin").join(set.file), &set.content[..99]);
        assert_eq!(part(&set.read_with(Mirror::of(&file).downloads).unwrap(), 0), set.images);
        assert_eq!(left_behind(&set), [set.name.to_string()]);
    }
}

#[test]
fn an_archive_that_was_put_in_the_folder_is_unpacked_offline() {
    let [_, (set, archive)] = published_sets();
    set.put("cifar-10-binary.tar.gz", &archive[..archive.len() - 4]);
    assert_says(&set.read().unwrap_err().to_string(), "tar.gz: it cannot be unpacked");
    assert!(!set.path("cifar-10-batches-bin").exists());
    set.put("cifar-10-binary.tar.gz", &archive);
    assert_eq!(part(&set.read().unwrap(), 0), set.images);
}

#[test]
fn a_mirrors_password_stays_out_of_the_message() {
    let [(set, _), _] = published_sets();
    let Downloads::Mirror(url) = Mirror::of(b"no").downloads else { unreachable!() };
    let mirror = Downloads::Mirror(url.replace("//", "//me:secret@"));
    let message = set.read_with(mirror).unwrap_err().to_string();
    assert_says(&message, &format!("cannot download {url}semeion/semeion.data: its checksum"));
}
