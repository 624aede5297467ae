//! Python, for the tests that hold swarmtune's files against others' readers.

use std::process::Command;

/// The `python3` on the `PATH` if it has `modules`, which are named with commas. If not, this skips
/// the test.
pub fn python(modules: &str) -> Option<Command> {
    let imported = Command::new("python3").args(["-c", &format!("import {modules}")]).output();
    match imported.is_ok_and(|output| output.status.success()) {
        true => Some(Command::new("python3")),
        false => crate::skip(&format!("a `python3` on the PATH that can import {modules}")),
    }
}
