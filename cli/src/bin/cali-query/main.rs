//! The `cali-query` command.

fn main() {}
