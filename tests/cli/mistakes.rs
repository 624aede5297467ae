//! What goes wrong before a search starts: one clear message, and nothing half stored.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use swarmtune_testkit::{is_root, on_path, skip};

use crate::harness::*;

fn unused_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

#[test]
fn a_bad_spec_or_bad_data_stores_nothing() {
    let site = Site::sqlite(&FCAE.replace("epochs = 6, batch", "epoks = 6, batch"));
    for command in ["run", "submit", "check", "coordinator"] {
        site.fails(
            &format!("{command} s.toml"),
            2,
            "s.toml:3: unknown key `fcae.epoks`; did you mean `epochs`?",
        );
    }
    fs::write(site.path("s.toml"), FCAE).unwrap();
    site.fails("run absent.toml", 2, "cannot read the spec absent.toml");
    site.fails("run /dev/zero", 2, "256 KiB");
    site.fails(
        "run s.toml --set data.train=9999",
        2,
        "--set data.train=9999: `data.train` asks for 9999",
    );
    site.fails("run s.toml --set search.population=1000000000", 2, "must be from 1 to");
    site.fails("train s.toml --params {\"rate\":0.5}", 2, "unknown field `rate`");
    site.fails("run s.toml --set data.name=semeion", 2, "has no `semeion.data`");

    let mut cut_off = site.command("run s.toml --set data.name=semeion");
    fs::create_dir(site.path("semeion")).unwrap();
    fs::write(site.path("semeion/semeion.data"), "0.0000 1.0000 ".repeat(70)).unwrap();
    let output = cut_off.env("SWARMTUNE_DATA_DIR", site.path("")).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("semeion.data"));

    site.fails("status", 2, "no search has been stored in");
    assert!(!site.path("swarmtune.db").exists());

    // Another program's database is left as it is.
    fs::write(site.path("swarmtune.db"), "").unwrap();
    site.sql("CREATE TABLE theirs (x)");
    site.fails("status", 2, "no search has been stored in");
    assert_eq!(site.sql("SELECT name FROM sqlite_schema"), ["theirs"]);
}

#[test]
fn another_spec_under_a_stored_name_is_refused_with_the_difference() {
    let site = Site::sqlite(SMOKE);
    site.ok("submit s.toml");
    site.fails("run s.toml --set seed=7", 2, "`seed` was 0, and is now 7");
    site.fails("trials z", 2, "there is no search called `z`; the newest are `s`");
}

#[test]
fn a_port_in_use_stores_nothing() {
    let (site, taken) = (Site::sqlite(SMOKE), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap();
    site.fails(
        &format!("coordinator s.toml --listen {address}"),
        1,
        &format!("{address}: the port is in use"),
    );
    site.fails("coordinator s.toml --listen 7700", 2, "`7700` is not HOST:PORT");
    assert!(!site.path("swarmtune.db").exists());
}

#[test]
fn a_database_that_cannot_be_opened_is_named() {
    let (site, nowhere) = (Site::sqlite(SMOKE), unused_address());
    let message =
        site.fails(&format!("run s.toml --db postgres://me:hunter2@{nowhere}/x"), 1, "refused");
    assert!(
        message.contains(&format!("postgres://me@{nowhere}/x")) && !message.contains("hunter2")
    );
    site.fails("run s.toml --db sqlite://no/such/folder.db", 1, "no/such/folder.db");
    site.fails("run s.toml --db sqlite://s.toml", 1, "not a database");
    assert_eq!(fs::read_to_string(site.path("s.toml")).unwrap(), SMOKE);
    site.fails("status --db mysql://x", 2, "must start with postgres:// or sqlite://");
}

#[test]
fn a_coordinator_that_cannot_be_reached_is_named() {
    let (site, nowhere) = (Site::sqlite(SMOKE), unused_address());
    site.ok("submit s.toml --db sqlite://a%20b#c.db");
    let token = site.ok("token --admin --db sqlite://a%20b#c.db");
    let expected = format!("cannot reach the coordinator at {nowhere}");
    site.fails(&format!("status --coordinator {nowhere}"), 1, &expected);
    site.fails(&format!("submit s.toml --coordinator {nowhere} --token {token}"), 1, &expected);
    site.fails("worker --coordinator localhost", 2, "`localhost` is not HOST:PORT");
    site.fails(
        &format!("doctor --coordinator {nowhere} --db postgres://{nowhere}/x"),
        1,
        "database, coordinator",
    );
    // A worker gives a coordinator that has never answered half a minute.
    site.fails(&format!("worker --coordinator {nowhere} --token {token}"), 1, &expected);
}

#[test]
fn run_does_not_wait_on_a_machine_that_cannot_train() {
    let site = Site::sqlite(FCAE);
    site.fails("run s.toml --device cuda:99", 1, "cannot use cuda:99");
    site.fails("run s.toml --memory 1MB", 1, "a trial needs");
    assert_eq!(site.count("attempts"), 0);
    site.fails("run s.toml --cache-dir s.toml/cache", 1, "cannot keep images in s.toml/cache");
}

#[test]
fn sqlite_on_a_network_file_system_is_refused() {
    const SFTP_SERVER: &str = "/usr/lib/openssh/sftp-server";
    if !is_root() || on_path("sshfs").is_none() || !fs::exists(SFTP_SERVER).unwrap() {
        return skip("root, and `apt install sshfs openssh-sftp-server`").unwrap_or(());
    }
    // The real sshfs, talking to a server through a pipe instead of through ssh.
    let site = Site::sqlite(SMOKE);
    fs::write(site.path("ssh"), format!("#!/bin/sh\nexec {SFTP_SERVER}\n")).unwrap();
    fs::set_permissions(site.path("ssh"), PermissionsExt::from_mode(0o755)).unwrap();
    ["far", "near"].iter().for_each(|name| fs::create_dir(site.path(name)).unwrap());
    let line = format!(
        "-f -o ssh_command={} localhost:{} near",
        site.path("ssh").display(),
        site.path("far").display()
    );
    let _sshfs = Process::spawn(site.command_of("sshfs", &line));
    fs::write(site.path("far/marker"), "").unwrap();
    until("it is mounted", || site.path("near/marker").exists());

    let output = site.command("run s.toml --db sqlite://near/x.db").output().unwrap();
    Command::new("umount").arg(site.path("near")).status().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("network file system (fuse.sshfs)"),
        "{output:?}"
    );
    assert!(!site.path("far/x.db").exists());
}
