//! What every text report is made of: a head, the answers to queries, and notes.

use std::fmt;

use calicore_profile::Profile;
use calicore_query::Query;
use calicore_text::{plural, printable, printable_lines};

use crate::{Summary, notes};

/// The output of one query.
pub fn answer(query: &str, profile: &Profile) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let query = Query::parse(query).map_err(|error| error.to_string())?;
    query.run(profile, &mut bytes).map_err(|error| error.to_string())?;
    Ok(bytes)
}

/// Joins the parts of a text report with blank lines, leaving out empty ones.
pub fn join_sections(sections: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join(&b'\n')
}

/// Each note is a cause, then a line of help.
pub fn notes_text(notes: &[String]) -> String {
    notes.iter().map(|note| format!("note: {}\n", printable_lines(note).replace('\n', "\n  "))).collect()
}

/// Two lines of totals, then a note for each thing that limits the numbers.
impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text =
            self.programs.iter().take(3).map(|name| printable(name)).collect::<Vec<_>>().join(", ");
        if self.programs.len() > 3 {
            text += &format!(" and {} more", self.programs.len() - 3);
        }
        if self.descendant_pid > 0.0 {
            text += &format!(" (pid {})", self.descendant_pid);
        }
        text += ": ";
        if self.processes > 1.0 {
            text += &format!("{}, ", self.members());
        }
        if self.threads > 0.0 {
            text += &format!("{}, ", counted(self.threads, "thread"));
        }
        let (wall, samples, methods) =
            (seconds(self.wall_seconds), counted(self.samples, "sample"), self.methods.join(" and "));
        text += &format!("{wall}. {samples} of {methods}; {} lost", grouped(self.lost));
        if self.callpath_processes > 0.0 && self.samples > 0.0 {
            text += &format!(", {} truncated", self.share(self.too_deep + self.untabled + self.crowded_out));
        }

        text +=
            &format!("\nCPU {} user, {} kernel", seconds(self.user_seconds), seconds(self.kernel_seconds));
        if self.user_only_processes > 0.0 {
            text += " (not sampled)";
        }
        text += &match (self.measured().waiting, self.timer_processes > 0.0) {
            (true, false) => format!("; {} waiting", seconds(self.waiting_seconds)),
            (true, true) => {
                format!("; {} waiting where sample.source=perf measured it", seconds(self.waiting_seconds))
            }
            (false, _) => "; waiting is measured only with sample.source=perf".to_owned(),
        };
        write!(out, "{}\n{}", printable_lines(&text), notes_text(&self.notes()))
    }
}

impl Summary {
    /// What limits the numbers: each a cause, then a line of help.
    pub fn notes(&self) -> Vec<String> {
        [self.problems.clone(), notes::of(self)].concat()
    }

    /// Such as `4 ranks on 2 hosts`, or `3 processes`.
    pub fn members(&self) -> String {
        let is_job = self.ranks == self.processes;
        let members = if is_job {
            counted(self.ranks, "rank")
        } else {
            format!("{} processes", grouped(self.processes))
        };
        if self.hosts > 1.0 || (is_job && self.hosts > 0.0) {
            return format!("{members} on {}", counted(self.hosts, "host"));
        }
        members
    }

    /// `samples` as a percentage of all. What is not none never shows as 0.0.
    pub(crate) fn share(&self, samples: f64) -> String {
        match 100.0 * samples / self.samples {
            share if share > 0.0 && share < 0.05 => "under 0.1 %".to_owned(),
            share => format!("{share:.1} %"),
        }
    }
}

pub(crate) fn seconds(seconds: f64) -> String {
    let decimals = if seconds == 0.0 || seconds >= 10.0 { 1 } else { 2 + usize::from(seconds < 0.1) };
    format!("{seconds:.decimals$} s")
}

/// A count with commas between its thousands.
pub(crate) fn grouped(count: f64) -> String {
    let digits = (count as u64).to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub(crate) fn counted(count: f64, noun: &str) -> String {
    plural(grouped(count), noun)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_head_spells_out_what_would_steer_a_terminal_as_the_tables_do() {
        let (programs, problems) = (vec!["a\n\u{202e}b".to_owned()], vec!["c\x1b[2J\nhelp: d".to_owned()]);
        let head = Summary { programs, problems, ..Summary::default() }.to_string();
        assert!(head.starts_with("a\\n\\u{202e}b: 0.0 s. "), "{head}");
        assert!(head.contains("\nnote: c\\u{1b}[2J\n  help: d\n"), "{head}");
    }
}
