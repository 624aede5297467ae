//! The `swarmtune` command.

fn main() {}
