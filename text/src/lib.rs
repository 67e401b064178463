//! Makes names fit to show: printable, short enough, in columns, and with a suggestion where one is misspelt.
//!
//! Widths are those on a terminal, not bytes or characters.

mod columns;
mod printable;
mod shorten;
mod slips;

pub use columns::{MISSING, aligned, indented, push_cell, push_spaces, width};
pub use printable::{printable, printable_fields, printable_lines};
pub use shorten::{MIN_WIDTH, clamp, keep_ends, label, shorten, width_limit};
pub use slips::{did_you_mean, edits, likest, nearest};

/// Such as `1 core` or `2 cores`.
pub fn plural(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
