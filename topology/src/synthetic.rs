//! The checks of a synthetic string that hwloc lacks.
//!
//! hwloc builds whatever it is given, so `Core:100000 PU:100000` would take all memory. The
//! grammar is left to hwloc.

use std::ffi::CString;

use crate::cpu_list::CPU_ID_LIMIT;

/// The most that Linux supports.
const MAX_CPUS: u64 = 8192;
const MAX_LEVELS: usize = 16;
const MAX_ATTACHED_NODES: usize = 8;

/// The string as hwloc wants it, or why it is refused.
pub(crate) fn checked(text: &str) -> Result<CString, String> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if text.is_empty() {
        return Err("it is empty".into());
    }
    let counts = counts(&text)?;
    if counts.len() > MAX_LEVELS || text.matches('[').count() > MAX_ATTACHED_NODES {
        return Err(format!("it has more than {MAX_LEVELS} levels or {MAX_ATTACHED_NODES} attached nodes"));
    }
    if counts.into_iter().fold(1, u64::saturating_mul) > MAX_CPUS {
        return Err(format!("it has more than {MAX_CPUS} CPUs, the most that Linux supports"));
    }
    for indexes in text.split("indexes=").skip(1) {
        let list = indexes.split([' ', ')']).next().unwrap_or_default();
        let mut numbers = list.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        if numbers.any(|digits| !digits.parse().is_ok_and(|index: u32| index < CPU_ID_LIMIT)) {
            return Err(format!("its indexes must stay below {CPU_ID_LIMIT}"));
        }
    }
    CString::new(text).map_err(|_| "it contains a NUL character".into())
}

/// The count of each level: the words outside brackets, less their `TYPE:`.
fn counts(text: &str) -> Result<Vec<u64>, String> {
    let mut depth = 0usize;
    let blank_brackets = |c| {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => return c,
            _ => {}
        }
        ' '
    };
    let levels: String = text.chars().map(blank_brackets).collect();
    if depth != 0 {
        return Err("a bracket is not closed".into());
    }
    let count = |level: &str| {
        // hwloc accepts `MemCache`, then aborts when it builds the level.
        if level.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("mem")) {
            return Err(format!("`{level:.40}` cannot be a level; memory is attached as `[NUMANode]`"));
        }
        let digits = level.split_once(':').map_or(level, |(_, digits)| digits);
        let is_count = digits.bytes().all(|b| b.is_ascii_digit()) && digits.bytes().any(|b| b != b'0');
        is_count
            .then(|| digits.parse().unwrap_or(u64::MAX))
            .ok_or_else(|| format!("`{level:.40}` does not end in a count of 1 or more"))
    };
    levels.replace(": ", ":").split_whitespace().map(count).collect()
}
