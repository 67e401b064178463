//! From the options of top-down analysis to groups that are known to count here, or to the reason why not.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use calicore_os::{Discreet, current_cpu};
pub use calicore_topdown::Level;
use calicore_topdown::{Choice, Model, Plan, ProbeError, Processor, Source, select, select_model};
use calicore_topology::parse_cpu_list;

use crate::Event;
use crate::counters::{Group, Groups};

/// No model is nearly as long.
const LONGEST_MODEL_BYTES: u64 = 1 << 20;

/// What the options ask for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The deepest level.
    pub level: Level,
    /// A built-in model or a file, in place of this processor's own.
    pub model: Option<String>,
}

/// The plan for one kind of core, whose groups have opened and counted.
#[derive(Clone, Debug)]
pub struct Probed {
    /// It evaluates the groups' totals.
    pub plan: Plan,
    /// For user mode. The metrics of [`Groups`] made of them are the plan's sums, under its names.
    pub groups: Vec<Group>,
}

impl Request {
    /// One plan for each kind of core, the performance cores first; never none. The error is a cause and a remedy.
    ///
    /// It runs a busy loop on the calling thread until each group has had its turn.
    pub fn probe(&self) -> Result<Vec<Probed>, String> {
        let _discreet = Discreet::begin();
        let processor = Processor::detect();
        let choices = match &self.model {
            Some(name) => select_model(load_model(name)?, &processor).map(|choice| vec![choice]),
            None => select(&processor),
        };
        let probe = |choice: Choice| {
            let trial = |plan: &Plan| {
                let groups = Groups::new(groups_of(plan, &choice, false))?;
                // The program's thread is not ours to move to the other kind of core.
                let is_here = !choice.conditions.is_hybrid || runs_on(&choice.pmu.name);
                is_here.then(|| groups.trial()).transpose()
            };
            let plan = settle(choice.clone(), self.level, trial)?;
            Ok(Probed { groups: groups_of(&plan, &choice, true), plan })
        };
        choices.map_err(|reason| reason.to_string())?.into_iter().map(probe).collect()
    }
}

/// What a user means by `NAME|FILE`.
pub fn load_model(name: &str) -> Result<Model, String> {
    let read = |path: &Path| io::read_to_string(File::open(path)?.take(LONGEST_MODEL_BYTES));
    Model::load(name, read).map_err(|error| error.to_string())
}

/// The first plan that passes its `trial`, which gives the sums of a busy loop if it can run one.
///
/// A guest may lack `PERF_METRICS` or read 0 from it, and others may hold counters. So it does without the former,
/// and then with ever fewer of the latter. The error is that of the first plan.
fn settle(
    mut choice: Choice,
    level: Level,
    mut trial: impl FnMut(&Plan) -> Result<Option<Vec<u64>>, String>,
) -> Result<Plan, String> {
    let (mut first_fault, mut tried) = (None, Vec::new());
    loop {
        let plan = match choice.plan(level) {
            Ok(plan) => plan,
            Err(error) => return Err(first_fault.unwrap_or_else(|| error.to_string())),
        };
        let mut lacks_counters = true;
        if !tried.contains(&plan.layout()) {
            tried.push(plan.layout());
            let fault = match trial(&plan).map(|sums| sums.map_or(Ok(()), |sums| plan.check_probe(&sums))) {
                Ok(Ok(())) => return Ok(plan),
                Ok(Err(error)) => {
                    lacks_counters = matches!(error, ProbeError::NeverRan { .. });
                    error.to_string()
                }
                Err(refusal) => refusal,
            };
            first_fault.get_or_insert(fault);
        }
        let conditions = &mut choice.conditions;
        match choice.model.free_counters(*conditions) {
            free @ 2.. if lacks_counters => conditions.free_counters = Some(free - 1),
            _ => conditions.free_counters = Some(0),
        }
        if conditions.free_counters == Some(0) || choice.plan(level).is_err() {
            if !std::mem::take(&mut choice.conditions.has_perf_metrics) {
                return Err(first_fault.unwrap_or_default());
            }
            choice.conditions.free_counters = None;
        }
    }
}

/// Events are named `for_sums`, or else as perf names them, which suits messages.
fn groups_of(plan: &Plan, choice: &Choice, for_sums: bool) -> Vec<Group> {
    let pmu = choice.pmu.perf_type;
    let group = |(index, group): (usize, &calicore_topdown::Group)| {
        let name = format!("topdown.{}.{index}", plan.model().name());
        let event = |event: &calicore_topdown::Event| {
            // On a hybrid part, the upper half of a generic event's code names its PMU.
            let names_pmu = choice.conditions.is_hybrid && event.source == Source::Hardware;
            let config = event.config | if names_pmu { u64::from(pmu) << 32 } else { 0 };
            let name = if for_sums { format!("{name}.{}", event.symbol) } else { event.name.clone() };
            let mut event = Event::raw(&name, event.perf_type(pmu), [config, 0, 0]);
            event.modes.kernel_excluded = true;
            event
        };
        Group { events: group.events.iter().map(event).collect(), name: Some(name) }
    };
    plan.groups().iter().enumerate().map(group).collect()
}

/// Whether the calling thread is on a core of this PMU just now.
fn runs_on(pmu: &str) -> bool {
    let cpus = fs::read_to_string(format!("/sys/bus/event_source/devices/{pmu}/cpus")).unwrap_or_default();
    parse_cpu_list(&cpus).zip(current_cpu()).is_some_and(|(cpus, cpu)| cpus.contains(&cpu))
}

#[cfg(test)]
mod tests {
    use calicore_topdown::{Conditions, Counter, Pmu};

    use super::*;

    fn choice(model: &str, has_perf_metrics: bool) -> Choice {
        Choice {
            model: Model::builtin(model).unwrap(),
            pmu: Pmu { name: "cpu".to_owned(), perf_type: 4, events: Vec::new() },
            conditions: Conditions { has_perf_metrics, ..Conditions::default() },
        }
    }

    fn widest(plan: &Plan) -> usize {
        plan.groups().iter().map(|group| group.events.len()).max().unwrap()
    }

    #[test]
    fn groups_that_never_run_are_made_smaller() {
        let trial = |plan: &Plan| Ok((widest(plan) > 5).then(|| vec![0; plan.width()]));
        assert_eq!(widest(&choice("zen4", false).plan(Level::Two).unwrap()), 6);
        assert_eq!(widest(&settle(choice("zen4", false), Level::Two, trial).unwrap()), 5);
    }

    #[test]
    fn slots_that_read_zero_give_way_to_general_events() {
        let has_slots = |plan: &Plan| plan.groups()[0].events[0].counter == Counter::Slots;
        let trial = |plan: &Plan| Ok(has_slots(plan).then(|| [vec![9, 9], vec![0; plan.width()]].concat()));
        assert!(has_slots(&choice("sapphirerapids", true).plan(Level::Two).unwrap()));
        assert!(!has_slots(&settle(choice("sapphirerapids", true), Level::Two, trial).unwrap()));
    }

    #[test]
    fn the_first_fault_is_the_reason() {
        let mut faults = 0..;
        let trial = |_: &Plan| Err(format!("fault {}", faults.next().unwrap()));
        assert_eq!(settle(choice("icelake", true), Level::Two, trial).unwrap_err(), "fault 0");
    }

    #[test]
    fn the_groups_metrics_are_the_plans_sums() {
        let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../topdown/tests/data/page-faults.toml");
        if let Err(reason) = Groups::new(vec![Group { name: None, events: vec![Event::task_clock()] }]) {
            return eprintln!("SKIPPED: {reason}");
        }
        let probed = Request { level: Level::Two, model: Some(model.to_owned()) }.probe().unwrap().remove(0);
        let groups = Groups::new(probed.groups).unwrap();
        assert_eq!(crate::counters::Source::metrics(&groups), probed.plan.sum_names());
    }
}
