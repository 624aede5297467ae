//! Headless Chromium with one tab, driven over its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use swarmtune_testkit::{is_root, on_path, skip};
use tempfile::TempDir;

use crate::harness::until;

pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    events: Vec<Value>,
    /// The tab's, once it is open.
    session: Option<Value>,
    calls: u64,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Option<Browser> {
        let names = ["chromium", "chromium-browser", "google-chrome"];
        let program = names.into_iter().find_map(on_path).or_else(|| skip("`chromium`"))?;
        let profile = TempDir::new().unwrap();
        // Chromium reads commands from descriptor 3, and answers on 4.
        let mut child = Command::new("sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#])
            .arg(program)
            .args(["--headless", "--remote-debugging-pipe", "--disable-gpu", "--no-first-run"])
            .args(["--disable-background-networking", "--disable-component-update"])
            .args(["--disable-sync", "--disable-quic", "--no-proxy-server"])
            .arg(format!("--user-data-dir={}", profile.path().display()))
            // As root, it does not start otherwise.
            .args(is_root().then_some("--no-sandbox"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (sender, messages) = mpsc::channel();
        let answers = BufReader::new(child.stdout.take().unwrap()).split(0).map_while(Result::ok);
        std::thread::spawn(move || {
            answers
                .map(|text| serde_json::from_slice(&text).unwrap())
                .try_for_each(|m| sender.send(m))
        });

        let mut browser =
            Browser { child, messages, events: vec![], session: None, calls: 0, _profile: profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let target = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", target)["sessionId"].take());
        for domain in ["Log", "Network", "Runtime"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1280);
        Some(browser)
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        write!(self.child.stdin.as_ref().unwrap(), "{call}\0").unwrap();
        loop {
            let mut message = self.messages.recv_timeout(Duration::from_secs(120)).unwrap();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{call} gave {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn open(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
    }

    pub fn resize(&mut self, width: u32) {
        let screen =
            json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let request =
            json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", request);
        assert!(answer["exceptionDetails"].is_null(), "`{expression}` gave {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each element that `selector` finds, and that is shown.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let shown = format!(
            "[...document.querySelectorAll(`{selector}`)].filter(e => e.checkVisibility())"
        );
        serde_json::from_value(self.eval(&format!("{shown}.map(e => e.textContent)"))).unwrap()
    }

    #[track_caller]
    pub fn wait_for(&mut self, selector: &str, text: &str) {
        until(&format!("`{selector}` shows `{text}`"), || {
            assert_eq!(self.errors(), [""; 0]);
            self.texts(selector).iter().any(|shown| shown.contains(text))
        });
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        self.eval(&format!("document.querySelector(`{selector}`).click()"));
    }

    /// Gives a field a value, as its user would.
    #[track_caller]
    pub fn enter(&mut self, selector: &str, value: &str) {
        self.eval(&format!(
            "{{ const field = document.querySelector(`{selector}`); field.value = {};
                for (const kind of ['input', 'change']) field.dispatchEvent(new Event(kind)); }}",
            json!(value)
        ));
    }

    fn heard(&self, method: &'static str) -> impl Iterator<Item = &Value> {
        self.events.iter().filter(move |event| event["method"] == method).map(|e| &e["params"])
    }

    /// Exceptions, breaches of the page's policy, and attributes that cannot be drawn.
    pub fn errors(&self) -> Vec<String> {
        let logged = self.heard("Log.entryAdded").map(|params| &params["entry"]);
        let logged =
            logged.filter(|entry| entry["level"] == "error" && entry["source"] != "network");
        logged.chain(self.heard("Runtime.exceptionThrown")).map(Value::to_string).collect()
    }

    /// Every address that the tab has asked for, but for those that hold their own data.
    pub fn requests(&self) -> Vec<&str> {
        let urls = self.heard("Network.requestWillBeSent").map(|params| &params["request"]["url"]);
        urls.filter_map(Value::as_str).filter(|url| !url.starts_with("data:")).collect()
    }
}

impl Drop for Browser {
    /// It exits, with its helper processes, when its pipe closes. `wait` closes it.
    fn drop(&mut self) {
        self.child.wait().ok();
    }
}
