//! Event names, spelled as `perf list` spells them, or as libpfm and PAPI do.

use std::fs;
use std::path::Path;

use calicore_text::{did_you_mean, likest};
use perf_event_open_sys::bindings::{
    PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_RAW, PERF_TYPE_SOFTWARE,
};

const PMU_FOLDER: &str = "/sys/bus/event_source/devices";

/// In the order of the kernel's numbers; aliases share an entry.
const HARDWARE: [&str; 10] = [
    "cycles cpu-cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches branch-instructions",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const SOFTWARE: [&str; 9] = [
    "cpu-clock",
    "task-clock",
    "page-faults faults",
    "context-switches cs",
    "cpu-migrations migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
];
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
/// For each operation, its accesses and its misses.
const CACHE_OPERATIONS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// Something that the kernel can count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    name: String,
    pub(crate) kind: u32,
    /// `config`, `config1` and `config2`.
    pub(crate) config: [u64; 3],
    pub(crate) modes: Modes,
}

/// What an event's name leaves out, as `:u` and `:k` do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Modes {
    pub user_excluded: bool,
    pub kernel_excluded: bool,
}

/// A name that is no event.
#[derive(Debug, thiserror::Error)]
#[error("{cause}\nhelp: {help}")]
pub struct UnknownEvent {
    /// What is wrong with the name.
    pub cause: String,
    /// The remedy.
    pub help: String,
}

impl Event {
    /// Reads a generic name (`cycles`), a raw code (`r01c2`) or a PMU's terms (`cpu/event=0xc2,umask=1/`).
    ///
    /// Any other name loads libpfm, and a preset such as `PAPI_L1_DCM` also PAPI.
    pub fn parse(name: &str) -> Result<Self, UnknownEvent> {
        Self::parse_in(name, Path::new(PMU_FOLDER)).or_else(|error| {
            let foreign = if name.contains('/') { None } else { crate::counters::foreign_event(name) };
            foreign.unwrap_or(Err(error))
        })
    }

    /// An event by its `type`, and its `config`, `config1` and `config2`.
    pub fn raw(name: &str, kind: u32, config: [u64; 3]) -> Self {
        Self { name: name.to_owned(), kind, config, modes: Modes::default() }
    }

    /// This event under another name.
    pub fn named(&self, name: &str) -> Self {
        Self { name: name.to_owned(), ..*self }
    }

    /// The name as it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn cycles() -> Self {
        Self::simple("cycles", PERF_TYPE_HARDWARE, 0)
    }

    pub(crate) fn task_clock() -> Self {
        Self::simple("task-clock", PERF_TYPE_SOFTWARE, 1)
    }

    /// Whether it counts nanoseconds.
    pub fn is_clock(&self) -> bool {
        self.kind == PERF_TYPE_SOFTWARE && self.config[0] <= 1
    }

    /// Whether it advances steadily while a thread runs, so that its samples stand for time.
    pub(crate) fn is_cycles(&self) -> bool {
        self.kind == PERF_TYPE_HARDWARE && matches!(self.config[0], 0 | 6 | 9)
    }

    pub(crate) fn is_software(&self) -> bool {
        self.kind == PERF_TYPE_SOFTWARE
    }

    pub(crate) fn is_switches(&self) -> bool {
        self.is_software() && self.config[0] == 3
    }

    /// Whether it only happens in kernel mode: switches, migrations and switches of cgroups.
    pub(crate) fn is_in_kernel(&self) -> bool {
        self.is_software() && matches!(self.config[0], 3 | 4 | 11)
    }

    /// Whether `config` is a PMU's own code.
    pub(crate) fn is_raw(&self) -> bool {
        self.kind >= PERF_TYPE_RAW
    }

    /// The type of the PMU that counts it.
    pub(crate) fn pmu(&self) -> u32 {
        if matches!(self.kind, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE) { PERF_TYPE_RAW } else { self.kind }
    }

    fn simple(name: &str, kind: u32, config: u64) -> Self {
        Self::raw(name, kind, [config, 0, 0])
    }

    fn parse_in(name: &str, pmus: &Path) -> Result<Self, UnknownEvent> {
        let generic = generic_events();
        if let Some(event) = generic.iter().find(|event| event.name.eq_ignore_ascii_case(name)) {
            return Ok(event.clone());
        }
        if let Some(code) = name.strip_prefix('r').and_then(|code| u64::from_str_radix(code, 16).ok()) {
            return Ok(Self::simple(name, PERF_TYPE_RAW, code));
        }
        let unknown = |detail, help| UnknownEvent {
            cause: format!("unknown event `{}`{detail}", name.escape_debug()),
            help,
        };
        if let Some((pmu, terms)) = name.strip_suffix('/').and_then(|name| name.split_once('/')) {
            let help = format!("{PMU_FOLDER} lists each PMU with its `events` and `format` terms");
            return Self::from_terms(name, &pmus.join(pmu), terms)
                .map_err(|why| unknown(format!(": {why}"), help));
        }
        let forms = "use a generic event (cycles, instructions, cache-misses, task-clock, page-faults), \
                     a raw code (r01c2) or a PMU's terms (\"cpu/event=0xc2,umask=1/\")";
        let near = likest(name, generic.iter().map(Self::name));
        Err(unknown(String::new(), near.map_or_else(|| forms.to_owned(), did_you_mean)))
    }

    fn from_terms(name: &str, pmu: &Path, terms: &str) -> Result<Self, String> {
        let read = |file: &str| fs::read_to_string(pmu.join(file)).ok().map(|text| text.trim().to_owned());
        let kind = read("type").and_then(|text| text.parse().ok()).ok_or("this machine has no such PMU")?;
        let mut event = Self::simple(name, kind, 0);
        let expand = |term: &str| read(&format!("events/{term}")).unwrap_or_else(|| term.to_owned());
        for term in terms.split(',').map(expand).collect::<Vec<_>>().join(",").split(',') {
            let (key, value) = term.split_once('=').unwrap_or((term, "1"));
            let value = value.strip_prefix("0x").map_or(value.parse(), |hex| u64::from_str_radix(hex, 16));
            let value = value.map_err(|_| format!("`{}` has no number", term.escape_debug()))?;
            let whole = key.starts_with("config").then(|| format!("{key}:0-63"));
            let format = read(&format!("format/{key}")).or(whole);
            let format = format.ok_or_else(|| format!("the PMU has no term `{}`", key.escape_debug()))?;
            event.place(&format, value).ok_or_else(|| format!("`{term}` does not fit {format}"))?;
        }
        Ok(event)
    }

    /// Spreads `value` over the bits that a format such as `config:0-7,32-35` names.
    fn place(&mut self, format: &str, mut value: u64) -> Option<()> {
        let (field, ranges) = format.split_once(':')?;
        let field =
            &mut self.config[["config", "config1", "config2"].iter().position(|&name| name == field)?];
        for range in ranges.split(',') {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            for bit in low.parse().ok()?..=high.parse().ok()? {
                *field |= (value & 1).checked_shl(bit)?;
                value >>= 1;
            }
        }
        (value == 0).then_some(())
    }
}

fn generic_events() -> Vec<Event> {
    let mut events = Vec::new();
    for (kind, table) in [(PERF_TYPE_HARDWARE, &HARDWARE[..]), (PERF_TYPE_SOFTWARE, &SOFTWARE[..])] {
        for (number, names) in (0..).zip(table) {
            events.extend(names.split(' ').map(|name| Event::simple(name, kind, number)));
        }
    }
    for (number, cache) in (0..).zip(CACHES) {
        for (operation, results) in (0..).zip(CACHE_OPERATIONS) {
            for (result, suffix) in (0..).zip(results) {
                let config = number | operation << 8 | result << 16;
                events.push(Event::simple(&format!("{cache}-{suffix}"), PERF_TYPE_HW_CACHE, config));
            }
        }
    }
    events
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(name: &str, pmus: &Path) -> Result<(u32, [u64; 3]), String> {
        Event::parse_in(name, pmus).map(|event| (event.kind, event.config)).map_err(|error| error.to_string())
    }

    #[test]
    fn generic_and_raw_names_have_the_kernels_codes() {
        for (name, kind, config) in [
            ("cpu-cycles", 0, 0),
            ("ref-cycles", 0, 9),
            ("Task-Clock", 1, 1),
            ("minor-faults", 1, 5),
            ("LLC-store-misses", 3, 0x1_01_02),
            ("dTLB-loads", 3, 3),
            ("r01c2", 4, 0x1c2),
        ] {
            assert_eq!(code(name, Path::new("")), Ok((kind, [config, 0, 0])), "{name}");
        }
        assert_eq!(
            code("cylces", Path::new("")).unwrap_err(),
            "unknown event `cylces`\nhelp: did you mean `cycles`?"
        );
    }

    #[test]
    fn terms_follow_the_pmus_format() {
        let pmus = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("cpu/type", "4\n"),
            ("cpu/format/event", "config:0-7,32-35\n"),
            ("cpu/format/umask", "config:8-15\n"),
            ("cpu/format/edge", "config:18\n"),
            ("cpu/events/slots", "event=0x1a0,umask=0x01\n"),
        ] {
            let path = pmus.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let code = |name| code(name, pmus.path());
        assert_eq!(code("cpu/event=0x1a0,umask=1/"), Ok((4, [0x1_0000_01a0, 0, 0])));
        assert_eq!(code("cpu/slots,edge,config1=7/"), Ok((4, [0x1_0004_01a0, 7, 0])));
        assert!(code("cpu/umask=256/").unwrap_err().contains("`umask=256` does not fit config:8-15"));
        assert!(code("cpu/mask=1/").unwrap_err().contains("no term `mask`"));
        assert!(code("gpu/event=1/").unwrap_err().contains("no such PMU"));
    }
}
