//! The `calicore` command.

fn main() {}
