//! Top-down analysis and `counters=`: what a channel counts on all threads.
//!
//! Records hold raw counts and times. At a flush they are added up by path ([`Tallies`]), and the viewer divides them.

mod functions;
mod outputs;
mod seats;
mod settle;
mod tally;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use calicore_configs::{Across, Channel, Topdown, View};
use calicore_os::lock;
use calicore_profile::{Context, Properties, ValueType};
use calicore_query::quote;
use calicore_regions::{Entry, process_timeline};
use calicore_sampler::counters::{Countable, Rest, Team, Used, topdown_through_papi};
use calicore_sampler::run_aside;
use calicore_sampler::topdown::Probed;
use calicore_topdown::Plan;
use calicore_viewer::counts::basics::{CPU_TIME, FAULTS, RATIO_TEAM, RATIOS, SWITCHES, WAITS};

pub use outputs::{pool, profile, text, text_across};
pub use seats::Seats;
pub use settle::Settlement;
pub use tally::Tallies;

use crate::flush::HELPER_SECONDS;
use crate::log::say_once;
use crate::record::{Contents, Known};

/// Reading other threads' counters may take one part in this many of the run.
const PARTS: u64 = 100;
/// The name of the team that counts the plans' sums.
const TOPDOWN: &str = "topdown";

/// The teams of one channel.
#[derive(Default)]
pub struct Counting {
    teams: Vec<Arc<Team>>,
    /// One for each kind of core. Their sums, in a row, are the first team's counts.
    pub probed: Vec<Probed>,
    /// Why there is none, if top-down was asked for.
    pub unavailable: Option<String>,
    through_papi: bool,
    is_running: AtomicBool,
    /// The teams' rests at each stop.
    kept: Mutex<Vec<Vec<Entry>>>,
}

impl Counting {
    /// Finds out what can be counted here. The queries of `plan` get the columns that depend on that.
    pub fn new(plan: &mut Channel, warnings: &mut Vec<String>) -> Self {
        let (mut counting, mut countables) = (Self::default(), Vec::new());
        if let Some(topdown) = plan.topdown.clone() {
            let request = topdown.request.clone();
            // The caller's stack may be too small for the parser.
            match run_aside(move || request.probe()).unwrap_or_else(|| Err("its probe failed".to_owned())) {
                Ok(probed) => countables.push(counting.adopt(probed, &topdown, warnings)),
                Err(reason) if has_report(plan) => {
                    countables.extend(basics());
                    counting.unavailable = Some(reason);
                }
                Err(reason) => warnings.push(format!("{} has no top-down analysis: {reason}", plan.name)),
            }
            if topdown.shows_counts {
                counting.add_count_columns(plan);
            }
        }
        if !plan.perf.is_empty() {
            countables.extend(Countable::of_names(&plan.perf, warnings));
        }
        functions::request(plan, &counting.probed);
        let parts = PARTS * countables.len() as u64;
        counting.teams = countables.into_iter().map(|it| Arc::new(Team::new(Arc::new(it), parts))).collect();
        counting
    }

    fn adopt(&mut self, probed: Vec<Probed>, topdown: &Topdown, warnings: &mut Vec<String>) -> Countable {
        let backend = topdown.through_papi.then(|| match &probed[..] {
            [only] => topdown_through_papi(&only.plan),
            _ => Err("this CPU has two kinds of core".to_owned()),
        });
        let backend = backend.transpose().unwrap_or_else(|cause| {
            warnings.push(format!(
                "top-down counts through perf_event_open and not through PAPI: {cause}\n\
                 help: the categories are the same; ask for perf to turn this message off"
            ));
            None
        });
        let groups = probed.iter().flat_map(|probed| probed.groups.clone()).collect();
        (self.probed, self.through_papi) = (probed, backend.is_some());
        Countable::of_groups(TOPDOWN, groups, backend)
    }

    /// Caliper shows these counts with those of the regions inside.
    fn add_count_columns(&self, plan: &mut Channel) {
        let (mut local, mut cross, mut seen) = (String::new(), String::new(), Vec::new());
        for event in self.plans().flat_map(Plan::groups).flat_map(|group| &group.events) {
            let (sum, title) = (format!("sum#{}", event.attribute()), quote(&event.title()));
            if !seen.contains(&sum) {
                local += &format!("\nselect inclusive_sum({}) as {title} optional", quote(&sum));
                cross += &format!("\nselect sum({}) as {title} optional", quote(&format!("inclusive#{sum}")));
                seen.push(sum);
            }
        }
        for report in plan.reports.iter_mut().filter(|_| plan.groups_by_path) {
            if let Some(Across::Stages(stages)) = &mut report.across {
                stages.local += &local;
                stages.cross += &cross;
            }
            match &mut report.view {
                View::Query(query) => *query += &local,
                View::Spot(view) => {
                    view.regions.local += &local;
                    view.regions.cross += &cross;
                }
                _ => {}
            }
        }
    }

    /// The same for a forked child, which has counted nothing. It takes none of the parent's locks.
    pub fn anew(&self) -> Self {
        Self {
            teams: self.teams.iter().map(|team| Arc::new(team.anew())).collect(),
            probed: self.probed.clone(),
            unavailable: self.unavailable.clone(),
            through_papi: self.through_papi,
            ..Self::default()
        }
    }

    /// One for each kind of core.
    fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.probed.iter().map(|probed| &probed.plan)
    }

    pub fn is_empty(&self) -> bool {
        self.teams.is_empty()
    }

    /// Starts or stops with the channel.
    pub fn follow(&self, is_started: bool) {
        match (self.is_running.swap(is_started, Relaxed), is_started) {
            (false, true) => self.restart(),
            (true, false) => {
                self.stop_searching();
                let (rest, mut kept) = (self.rest(), lock(&self.kept));
                rest.into_iter().for_each(|rest| keep(&mut kept, rest));
            }
            _ => {}
        }
    }

    /// Ends the threads that look for the program's new ones.
    pub fn stop_searching(&self) {
        self.teams.iter().for_each(|team| team.stop());
    }

    pub fn clear(&self) {
        lock(&self.kept).clear();
        if self.is_running.load(Relaxed) {
            self.restart();
        }
    }

    fn restart(&self) {
        let mut warnings = Vec::new();
        self.teams.iter().for_each(|team| team.restart(&mut warnings));
        warnings.iter().for_each(|warning| say_once(warning));
    }

    /// Records of what no other has: the visits without a sweep, by region, and what came after the last record.
    /// In process scope that belongs to the region that is open.
    fn rest(&self) -> Vec<Vec<Entry>> {
        let (mut records, mut record) = (Vec::new(), Vec::new());
        for team in &self.teams {
            let Some(Rest { last, unswept }) = team.rest() else {
                say_once(
                    "what was counted outside all regions cannot be read, and is left out\n\
                     help: the program must leave descriptors open that are not its own",
                );
                continue;
            };
            let entry = |(name, bits): (&String, u64)| {
                Some(Entry { attr: Known::metric(name, ValueType::UInt)?, bits })
            };
            let entries = |amounts: Vec<u64>| team.metrics().iter().zip(amounts).filter_map(entry);
            record.extend(entries(last));
            for (path, share) in unswept {
                let is_region = path.as_path().is_some_and(|node| node.parent().is_some());
                records.push(entries(share).chain(is_region.then_some(path)).collect());
            }
        }
        let (open, is_any) = (process_timeline().current(), !record.is_empty());
        record.extend((self.is_shared() && open.parent().is_some()).then(|| Entry::path(open)));
        records.extend(is_any.then_some(record));
        records
    }

    fn is_shared(&self) -> bool {
        self.teams.iter().any(|team| team.is_shared())
    }

    /// Adds the rests to what a channel of regions holds, and the plans to its globals.
    pub fn complete(&self, plan: &Channel, contents: &mut Contents, context: &mut Context) {
        let mut rests = lock(&self.kept).clone();
        rests.extend(self.is_running.load(Relaxed).then(|| self.rest()).into_iter().flatten());
        for rest in rests.into_iter().filter(|_| plan.events.is_some()) {
            let sum = |entry: &Entry| match entry.as_path() {
                Some(_) => Some(*entry),
                None => Some(Entry { attr: Known::statistic("sum", entry.attr)?, ..*entry }),
            };
            contents.rows.extend(plan.aggregate.as_ref().map(|_| rest.iter().filter_map(sum).collect()));
            contents.last_records.extend(plan.trace.map(|_| rest));
        }
        for plan in self.plans() {
            let name = format!("topdown.{}.layout", plan.model().name());
            context.set_named_global(&name, plan.layout().into());
            if !plan.model().is_builtin() {
                let (name, flags) = (
                    format!("topdown.{}.model", plan.model().name()),
                    Properties::GLOBAL | Properties::SKIP_EVENTS,
                );
                let attr = context.attribute(&name, ValueType::Str, flags | Properties::HIDDEN);
                context.set_global(attr, plan.model().text().into());
            }
        }
    }
}

/// Adds `rest` to an earlier one of its region, so that stops cost no memory.
fn keep(kept: &mut Vec<Vec<Entry>>, rest: Vec<Entry>) {
    let is_like = |(a, b): (&Entry, &Entry)| a.attr == b.attr && a.as_path() == b.as_path();
    match kept
        .iter_mut()
        .find(|earlier| earlier.len() == rest.len() && earlier.iter().zip(&rest).all(is_like))
    {
        Some(earlier) => {
            let counts = earlier.iter_mut().zip(rest).filter(|(_, entry)| entry.as_path().is_none());
            counts.for_each(|(sum, entry)| sum.bits += entry.bits);
        }
        None => kept.push(rest),
    }
}

/// Whether `plan` writes `topdown-report`, which has something to say without any annotation.
pub fn has_report(plan: &Channel) -> bool {
    plan.reports.iter().any(|report| matches!(report.view, View::Topdown(_)))
}

/// Whether that report is worth writing for a descendant without records, which may be a mere helper.
pub fn has_news(plan: &Channel) -> bool {
    has_report(plan) && calicore_os::process_cpu_seconds() >= HELPER_SECONDS
}

fn basics() -> impl Iterator<Item = Countable> {
    let used =
        [(CPU_TIME, Used::CpuTime), (FAULTS, Used::Faults), (SWITCHES, Used::Switches), (WAITS, Used::Waits)];
    let usage = Countable::of_usage("usage", used.map(|(name, used)| (name.to_owned(), used)));
    std::iter::once(usage).chain(Countable::of_ratios(RATIO_TEAM, &RATIOS.map(|(.., events)| events)))
}
