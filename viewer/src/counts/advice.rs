//! The lines under the table of `topdown-report`: what holds up the hottest regions.

use calicore_text::label;
use calicore_topdown::Breakdown;

use super::rows::Row;

const MOST_LINES: usize = 5;
/// Regions with a smaller share of the time get no line, unless none has more.
const LEAST_PERCENT: f64 = 5.0;
/// From here on, page faults take a noticeable share of a CPU.
const MANY_FAULTS_A_SECOND: f64 = 50_000.0;

/// A line for each of the regions with the most `weight` of their own.
pub fn hottest(
    rows: &[Row],
    name_width: usize,
    (measure, weight): (&str, &dyn Fn(&Row) -> f64),
    verdict: &dyn Fn(&Row) -> String,
) -> String {
    let mut ranked: Vec<_> =
        rows.iter().map(|row| (weight(row), row)).filter(|(weight, _)| *weight > 0.0).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let total: f64 = ranked.iter().map(|(weight, _)| weight).sum();
    let shares =
        ranked.iter().map(|&(weight, row)| (100.0 * weight / total, row)).take(MOST_LINES).enumerate();
    let line = |(_, (share, row)): (usize, (f64, &Row))| {
        let names: Vec<_> = row.path.iter().map(|name| label(name, name_width)).collect();
        let is_ambiguous = rows.iter().filter(|other| other.path.last() == row.path.last()).count() > 1;
        let name = names[if is_ambiguous { 0 } else { names.len() - 1 }..].join("/");
        let alone = if row.has_children { " without the regions inside it" } else { "" };
        let share =
            if rows.len() > 1 { format!(" ({share:.0} % of {measure}{alone})") } else { String::new() };
        format!("{name}{share}: {}\n", verdict(row))
    };
    shares.filter(|(rank, (share, _))| *rank == 0 || *share >= LEAST_PERCENT).map(line).collect()
}

pub fn of_breakdown(breakdown: &Breakdown) -> String {
    let found = breakdown.bottleneck().and_then(|metric| Some((metric, breakdown.percent(metric)?)));
    let Some((metric, percent)) = found else {
        return "too little was counted to name a bottleneck".to_owned();
    };
    let share = |title, percent: f64| format!("{title} {percent:.0} %");
    let parent = metric
        .parent()
        .and_then(|parent| Some(share(parent.title(), breakdown.percent(parent)?) + ", including "));
    let doubt = breakdown.implausible_sum().map(|sum| format!(" (doubtful: level 1 adds up to {sum:.0} %)"));
    let [parent, doubt] = [parent, doubt].map(Option::unwrap_or_default);
    format!("{parent}{}{doubt}: {}", share(metric.title(), percent), metric.advice())
}

/// What is known of a region without top-down.
pub struct Basics {
    /// Each in seconds. The first is `None` outside the regions.
    pub time: Option<f64>,
    pub cpu: f64,
    pub faults: f64,
    pub switches: f64,
    pub waits: f64,
    /// Instructions a cycle, then the percentages of branches and of cache references that miss.
    pub ratios: [Option<f64>; 3],
}

impl Basics {
    pub fn verdict(&self) -> String {
        let Self { time, cpu, faults, switches, waits, ratios: [ipc, branch_misses, _] } = *self;
        let idle = time.map(|time| 100.0 * (1.0 - cpu / time)).filter(|&idle| idle >= 50.0);
        match (idle, ipc, branch_misses) {
            (Some(idle), ..) if waits > 0.0 && 2.0 * waits >= switches => {
                format!(
                    "off the CPU {idle:.0} % of its time, blocked; look at I/O, locks, sleeps and load balance"
                )
            }
            (Some(idle), ..) => {
                format!(
                    "off the CPU {idle:.0} % of its time, mostly preempted; run no more threads than there are free cores"
                )
            }
            _ if faults >= 1000.0 && faults >= MANY_FAULTS_A_SECOND * cpu => format!(
                "{:.0} page faults a millisecond; reuse buffers, or back large ones with huge pages",
                faults / cpu / 1e3
            ),
            (_, _, Some(misses @ 5.0..)) => {
                format!("{misses:.0} % of branches are mispredicted; sort the data, or use selects or masks")
            }
            (_, Some(ipc @ ..1.0), _) => {
                format!("only {ipc:.2} instructions a cycle; look at memory access and dependency chains")
            }
            _ => "computing; callpath-sample-report shows in which functions and lines".to_owned(),
        }
    }
}
