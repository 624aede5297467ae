//! Who may look, and what a look is worth.

use super::*;

const ROUTES: [&str; 4] = ["searches", "views?search=s", "timeline?search=s", "trials?search=s"];

#[test]
fn only_its_own_token_opens_the_dashboard_and_only_for_reading() {
    let site = Site::sqlite(SMOKE);
    let mut command = site.command(
        "coordinator s.toml --listen 127.0.0.1:0 --join-file join --dashboard 127.0.0.1:0",
    );
    command.env("SWARMTUNE_LOG", "trace");
    let coordinator = site.serve(command);
    let door = Door::of(&coordinator, &site);
    let statuses = |method: &str, token: &str| {
        ROUTES.map(|route| door.ask(&format!("{method} /api/{route}"), token).0)
    };
    assert_eq!(statuses("GET", &door.token), [200; 4]);
    assert_eq!(statuses("POST", &door.token), [405; 4]);
    let of_another_port = site.json("token --dashboard 127.0.0.1:1")["token"].take();
    let admin = site.ok("token --admin");
    let (_, secret) = door.token.rsplit_once('-').unwrap();
    for other in ["", secret, admin.trim(), &site.join().1, of_another_port.as_str().unwrap()] {
        assert_eq!(statuses("GET", other), [401; 4], "{other}");
    }

    // It is no key to the cluster, even with the rest of a real token around it.
    let forged = format!("swt-admin-{secret}-{}", admin.trim().rsplit_once('-').unwrap().1);
    let line = format!("status --coordinator {} --token {forged}", site.join().0);
    site.fails(&line, 1, "does not accept the token");

    let (status, headers, page) = door.ask("GET /", "");
    assert!(status == 200 && !page.contains("rastrigin") && !page.contains(secret));
    for header in ["referrer-policy: no-referrer", "frame-ancestors 'none'", "no-store"] {
        assert!(headers.contains(header), "{headers}");
    }
    assert!(!coordinator.log().contains(secret) && !coordinator.log().contains("plain HTTP"));

    site.ok("token --rotate");
    until("the old token is refused", || statuses("GET", &door.token) == [401; 4]);
    assert_eq!(statuses("GET", &Door::of(&coordinator, &site).token), [200; 4]);
}

#[test]
fn mistakes_are_named() {
    let site = Site::sqlite(SMOKE);
    let (_coordinator, door) = serve(&site, "s.toml");
    for (query, status, cause) in [
        ("views?search=t", 404, "no search called `t`"),
        ("views", 400, "missing field `search`"),
        ("trials?search=s&order=id;--", 400, "expected one of `fitness`"),
        ("trials?search=s&offset=-1", 400, "invalid digit"),
    ] {
        let (found, _, body) = door.ask(&format!("GET /api/{query}"), &door.token);
        assert!(found == status && body.contains(cause), "{query}: {found} {body}");
    }
    site.fails("token --dashboard localhost", 2, "write it as HOST:PORT");
    site.fails("run s.toml --dashboard localhost", 2, "`localhost` is not HOST:PORT");
    site.fails(&format!("run s.toml --dashboard {}", door.address), 1, "the port is in use");
    site.fails("report s --out nowhere/r.html", 2, "cannot write nowhere/r.html");
    site.fails("report s t --out r.html", 2, "no search called `t`");
    assert!(!site.path("r.html").exists());
}
