//! PostgreSQL fails under a running search, which waits and goes on.

use swarmtune_testkit::{Postgres, SmallDisk};

use crate::harness::*;

#[test]
fn postgres_restarts() {
    let Some(site) = Site::postgres(SMOKE) else { return };
    let (coordinator, _worker) = (site.coordinator("s.toml"), site.worker("w", ""));
    site.wait_for_rows(10, "trials WHERE state = 'done'");
    let postgres = site.postgres.as_ref().unwrap();
    postgres.crash();
    sleep(3.0);
    postgres.start("");
    site.assert_undisturbed();
    site.assert_one_attempt_each();
    assert!(!coordinator.log().contains(Postgres::PASSWORD));
}

#[test]
fn postgres_drops_its_connections_in_the_middle_of_transactions() {
    let spec = SMOKE
        .replace("60ms", "0s")
        .replace("population = 8, generations = 8", "population = 50, generations = 60");
    let Some(site) = Site::postgres(&spec) else { return };
    let server = &site.postgres.as_ref().unwrap().address();
    let link = Proxy::to(server);
    let coordinator =
        site.coordinator(&format!("s.toml --db {}", site.url.replace(server, &link.address)));
    let _workers = [site.worker("a", ""), site.worker("b", "")];
    // With trials that take no time, a transaction is nearly always under way.
    for round in 1..=12 {
        site.wait_for_rows(round * 150, "trials");
        link.drop_connections();
    }
    site.assert_undisturbed();
    site.assert_one_attempt_each();
    assert!(coordinator.log().contains("the database is unavailable"));
}

#[test]
fn postgres_runs_out_of_disk() {
    let Some(disk) = SmallDisk::new(128) else { return };
    let Some(postgres) = Postgres::new_in(disk.path()) else { return };
    let site = Site::new(&SMOKE.replace("generations = 8", "generations = 12"), Some(postgres));
    let (coordinator, _worker) = (site.coordinator("s.toml"), site.worker("w", ""));
    site.wait_for_rows(3, "trials WHERE state = 'done'");
    disk.fill();
    coordinator.wait_for_log("No space left on device");
    sleep(3.0);
    disk.free();
    site.assert_undisturbed();
    site.assert_one_attempt_each();
}
