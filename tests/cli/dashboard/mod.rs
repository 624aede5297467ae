//! The dashboard and the report: over plain sockets, and in a real browser.

mod access;
mod browser;
mod figures;
mod pages;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::harness::*;

/// Where a process serves its dashboard, and what opens it.
struct Door {
    address: String,
    token: String,
    link: String,
}

impl Door {
    /// Does what the process's log says to do.
    fn of(process: &Process, site: &Site) -> Door {
        process.wait_for_log("prints the link");
        let log = process.log();
        let command = log.split('`').find_map(|part| part.strip_prefix("swarmtune token --dash"));
        let address = command.unwrap().rsplit(' ').next().unwrap().to_owned();
        let printed = site.json(&format!("token --dashboard {address}"));
        let [token, link] = ["token", "link"].map(|key| printed[key].as_str().unwrap().to_owned());
        Door { address, token, link }
    }

    /// The status, the headers and the body of the answer to a request such as `GET /`.
    fn ask(&self, request: &str, token: &str) -> (u16, String, String) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        let request = format!("{request} HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), head.into(), body.into())
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        let (status, _, body) = self.ask(&format!("GET /api/{path}"), &self.token);
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }
}

fn serve(site: &Site, more: &str) -> (Process, Door) {
    let coordinator = site.coordinator(&format!("--dashboard 127.0.0.1:0 {more}"));
    let door = Door::of(&coordinator, site);
    (coordinator, door)
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Gives the first two trials of a search an error in place of their fitness.
fn fail_two_trials(site: &Site, error: &str) {
    site.sql(&format!(
        "UPDATE trials SET state = 'invalid', fitness = NULL, error = '{error}'
         WHERE id IN (SELECT id FROM trials ORDER BY id LIMIT 2)"
    ));
}
