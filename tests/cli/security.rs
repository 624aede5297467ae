//! Tokens, TLS, and secrets that stay secret.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use swarmtune_proto::{CallError, Client, Join, Secret, Token};
use swarmtune_shared::ids::AttemptId;
use swarmtune_shared::images::Blob;
use swarmtune_shared::lease::{Event, Report};
use swarmtune_shared::task::Outcome;
use swarmtune_testkit::Postgres;

use crate::harness::*;

fn secret_of(token: &str) -> String {
    token.parse::<Token>().unwrap().secret.reveal()
}

/// A certificate for this machine, and its key.
fn certificate() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}

#[tokio::test]
async fn every_service_needs_a_token_and_steering_needs_the_admins() {
    let site = Site::sqlite(SMOKE);
    let _coordinator = site.coordinator("s.toml");
    let (address, token) = site.join();
    let token: Token = token.parse().unwrap();
    let is_denied = |result: Result<(), CallError>| matches!(result, Err(CallError::Denied(_)));
    let calls = async |token: Token| {
        let client = Client::connect(&address, &token).unwrap();
        let upload = client.upload(Blob::of(b"x"), &"x".into()).await;
        [client.record(Vec::new()).await, upload, client.tokens(false).await.map(drop)]
            .map(is_denied)
    };
    assert_eq!(calls(Token { secret: Secret([0; 16]), ..token }).await, [true, true, true]);
    assert_eq!(calls(token).await, [false, false, true]);
    assert_eq!(calls(site.ok("token --admin").parse().unwrap()).await, [false, false, false]);

    // A worker's token stays one whatever its text claims.
    let relabelled = token.reveal().replace("worker", "admin");
    site.fails(
        &format!("delete s --coordinator {address} --token {relabelled}"),
        1,
        "a worker's token cannot",
    );
    assert_eq!(site.count("searches"), 1);
}

#[tokio::test]
async fn another_release_and_an_oversized_message_are_refused() {
    let site = Site::sqlite(SMOKE);
    let _coordinator = site.coordinator("");
    let (address, token) = site.join();
    let old =
        Client::connect_as(&address, &token.parse().unwrap(), "0.0 (training version 0)").unwrap();
    let Err(CallError::Incompatible(message)) = old.record(Vec::new()).await else {
        panic!("it was let in")
    };
    assert!(
        message.contains(&swarmtune_proto::version()) && message.contains("this is 0.0"),
        "{message}"
    );

    let client = Client::connect(&address, &token.parse().unwrap()).unwrap();
    let event = Event::Finished(Outcome::Invalid("x".repeat(5 << 20)));
    let refusal = client.record(vec![Report { attempt: AttemptId(1), event }]).await.unwrap_err();
    assert!(refusal.to_string().contains("too large"), "{refusal}");
}

#[test]
fn a_token_pins_its_own_coordinator() {
    let (ours, theirs) = (Site::sqlite(SMOKE), Site::sqlite(SMOKE));
    let _coordinators = [ours.coordinator(""), theirs.coordinator("")];
    let line = format!("worker --coordinator {} --token {}", theirs.join().0, ours.join().1);
    ours.fails(&line, 1, "its key is not the one that the token pins");
    // Another user of the same machine has no token to find.
    ours.fails(
        &format!("status --coordinator {}", theirs.join().0),
        1,
        "pass --token or set SWARMTUNE_TOKEN",
    );
}

#[test]
fn the_join_line_works_and_nothing_shows_a_secret() {
    let site = Site::sqlite(&SMOKE.replace("60ms", "0s"));
    let mut command = site.command("coordinator s.toml --listen 127.0.0.1:0 --join-file join");
    command.env("SWARMTUNE_LOG", "trace");
    let (coordinator, (address, token)) = (site.serve(command), site.join());
    assert_eq!(
        site.ok("token"),
        format!("SWARMTUNE_TOKEN={token} swarmtune worker --coordinator {address}\n")
    );

    let link = Proxy::to(&address);
    let with_token = |line: &str, token: &str| {
        let mut command = site.command(line);
        command.env("SWARMTUNE_TOKEN", token).env("SWARMTUNE_LOG", "trace");
        Process::spawn(command)
    };
    let worker = with_token(&format!("worker --coordinator {}", link.address), &token);
    site.wait_until_finished();
    let mut others =
        [with_token("worker --help", &token), with_token("worker --coordinator x:1", &token[..60])];
    assert_eq!(others.each_mut().map(Process::wait), [Some(0), Some(2)]);

    let shown =
        [coordinator.log(), worker.log(), link.seen(), others[0].log(), others[1].log()].concat();
    assert!(
        !shown.contains(&secret_of(&token))
            && !shown.contains(&secret_of(&site.ok("token --admin")))
    );
    assert!(!link.seen().contains("rastrigin"), "tasks travel encrypted");

    let local = Join::local_path(address.rsplit(':').next().unwrap().parse().unwrap()).unwrap();
    let local = site.path("").join(local.strip_prefix(dirs::home_dir().unwrap()).unwrap());
    for file in [site.path("join"), site.path("swarmtune.db"), site.path("swarmtune.db-wal"), local]
    {
        assert_eq!(
            fs::metadata(&file).unwrap().permissions().mode() & 0o777,
            0o600,
            "{}",
            file.display()
        );
    }
}

#[test]
fn rotating_the_tokens_shuts_out_all_who_do_not_follow_the_join_file() {
    let site = Site::sqlite(SMOKE);
    let _coordinator = site.coordinator("");
    let (address, old) = site.join();
    let mut fixed = site.spawn(&format!("worker --coordinator {address} --token {old}"));
    let _follower = site.worker("follower", "");
    site.wait_for_rows(2, "devices");
    let new = site.json("token --rotate")["token"].as_str().unwrap().to_owned();
    assert_eq!(fixed.wait(), Some(1));
    assert!(fixed.log().contains("does not accept the token"));

    until("the join file follows", || site.join().1 == new);
    site.ok(&format!("submit s.toml --coordinator {address} --set function.delay=0s"));
    site.wait_until_finished();
}

#[test]
fn a_users_own_certificate_is_pinned_and_outlives_its_files() {
    let site = Site::sqlite(SMOKE);
    drop(site.coordinator(""));
    let made_for_us = site.join().1;
    let ((chain, key), (_, other_key)) = (certificate(), certificate());
    for (name, content) in [("cert.pem", chain), ("key.pem", key), ("other.pem", other_key)] {
        fs::write(site.path(name), content).unwrap();
    }
    site.fails("coordinator --tls-cert cert.pem --tls-key other.pem", 2, "do not go together");
    drop(site.coordinator("--tls-cert cert.pem --tls-key key.pem"));
    let own = site.join().1;

    let _coordinator = site.coordinator("");
    let doctor = |token: &str| format!("doctor --coordinator {} --token {token}", site.join().0);
    site.ok(&doctor(&own));
    site.fails(&doctor(&made_for_us), 1, "coordinator");
}

#[test]
fn a_servers_tokens_can_be_had_before_its_first_coordinator() {
    let Some(site) = Site::postgres(SMOKE) else { return };
    let early = site.json("token");
    let _coordinator = site.coordinator("");
    assert_eq!(early["token"], site.join().1);
}

#[test]
fn postgres_works_over_tls_and_its_password_stays_hidden() {
    let Some(site) = Site::postgres(&SMOKE.replace("60ms", "0s")) else { return };
    let (postgres, (chain, key)) = (site.postgres.as_ref().unwrap(), certificate());
    postgres.crash();
    postgres.add_file("data/server.crt", &chain);
    postgres.add_file("data/server.key", &key);
    postgres.add_file("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n");
    postgres.start("-c ssl=on");
    fs::write(site.path("root.crt"), chain).unwrap();

    let status = site
        .json(&format!("run s.toml --db {}?sslmode=verify-full&sslrootcert=root.crt", site.url));
    assert_eq!(status["state"], "finished");
    let wrong_password = site.url.replace(Postgres::PASSWORD, &format!("{}2", Postgres::PASSWORD));
    for (url, cause) in [
        (format!("{}?sslmode=verify-full", site.url), "certificate"),
        (format!("{}?sslmode=disable", site.url), "no encryption"),
        (wrong_password, "password authentication failed"),
    ] {
        assert!(!site.fails(&format!("status --db {url}"), 1, cause).contains(Postgres::PASSWORD));
    }
}
