//! Resolves `CALI_SERVICES_ENABLE` and the services' variables to a [`Channel`].

mod counters;
mod outputs;
mod table;
mod topdown;
mod values;

use calicore_text::did_you_mean;
pub use table::{Service, intended_variable, services};
pub(crate) use values::Values;
use values::distinct;

use crate::error::nearest;
use crate::spec::truth;
use crate::systems::Systems;
use crate::{
    Across, Aggregate, Callpath, Catalog, Channel, ConfigError, Events, Lookup, LoopMonitor, Mpi, Stages,
    Timer, Trace, Variables, View, list,
};

const ENABLE: &str = "CALI_SERVICES_ENABLE";

impl Channel {
    /// What `variables` ask for; `None` if they enable no service.
    ///
    /// A mistake is a warning in the channel, and the rest runs. Only a bad query that leaves nothing
    /// to write is an error.
    pub fn from_variables(name: &str, variables: &Variables) -> Result<Option<Self>, ConfigError> {
        let values = &mut Values { variables, warnings: Vec::new() };
        let enabled = distinct(list::split(&values.text(ENABLE).to_lowercase(), ",:; "));
        if enabled.is_empty() {
            return Ok(None);
        }
        let has = |service: &str| enabled.iter().any(|name| name == service);
        let all_run = check_names(values, &enabled);

        let mut channel = Self {
            name: name.to_owned(),
            events: has("event").then(|| events(values)),
            loop_monitor: has("loop_monitor").then(|| loop_monitor(values)),
            loop_statistics: has("loop_statistics"),
            timer: (has("timer") || has("timestamp"))
                .then(|| Timer { inclusive: values.flag("CALI_TIMER_INCLUSIVE_DURATION") }),
            callpath: has("callpath").then(|| callpath(values)),
            pthread: has("pthread"),
            counters: has("papi").then(|| counters::papi(values)).flatten().into_iter().collect(),
            sources: if has("sources") { sources(values) } else { Vec::new() },
            perf: if has("counters") { topdown::counters(values) } else { Vec::new() },
            topdown: topdown::topdown(values, has("topdown"), has("perf_topdown")),
            mpi: has("mpi").then(|| mpi(values)),
            systems: Systems::resolve(values, &has),
            sampling: has("sampler").then(|| counters::sampler(values, has("callpath"))),
            lookup: has("symbollookup").then(|| lookup(values)),
            timeseries: has("timeseries").then(|| timeseries(values)).flatten(),
            validator: has("validator"),
            aggregate: has("aggregate").then(|| aggregate(values)),
            adiak: if has("adiak_import") { adiak(values) } else { Vec::new() },
            reports: has("recorder").then(|| outputs::recorder(values)).into_iter().collect(),
            flush_on_exit: values.flag("CALI_CHANNEL_FLUSH_ON_EXIT"),
            flush_at_finalize: has("mpiflush")
                || (has("mpireport") && values.flag("CALI_MPIREPORT_WRITE_ON_FINALIZE")),
            ..Self::default()
        };
        if has("libpfm") {
            counters::libpfm(values, &mut channel);
        }

        let mut errors = Vec::new();
        let report = has("report").then(|| outputs::report(values));
        for report in
            report.into_iter().chain(has("mpireport").then(|| outputs::mpireport(values, has("event"))))
        {
            match report {
                Ok(report) => channel.reports.push(report),
                Err(error) => errors.push(error),
            }
        }
        for error in errors {
            if channel.reports.is_empty() {
                return Err(error);
            }
            values.warnings.push(format!("a report is left out: {error}"));
        }
        if has("trace") || (channel.aggregate.is_none() && !channel.reports.is_empty()) {
            channel.trace = Some(trace(values));
        }
        if !channel.reports.is_empty() {
            channel.checkpoint_seconds = checkpoint(values);
        }
        if values.flag("CALI_CHANNEL_CONFIG_CHECK") {
            // A service that is left out has been named, and may be the one that is missed.
            if all_run && !channel.validator {
                check_parts(values, &channel, has("libpfm"));
            }
            check_time_names(values, &channel);
        }
        channel.warnings = std::mem::take(&mut values.warnings);
        Ok(Some(channel))
    }
}

/// Warns of the services that do not run. Returns whether all do.
fn check_names(values: &mut Values, enabled: &[String]) -> bool {
    let ours = || services().iter().map(|service| service.name);
    let others = enabled.iter().map(String::as_str).filter(|name| !ours().any(|known| known == *name));
    let (lacking, unknown): (Vec<_>, Vec<_>) =
        others.partition(|name| table::LACKING.split(' ').any(|known| known == *name));
    for name in &unknown {
        let near = nearest(name, ours().chain(table::LACKING.split(' ')));
        let all = || format!("the services are {}", ours().collect::<Vec<_>>().join(", "));
        let help = near.map_or_else(all, did_you_mean);
        values.warn(format!("unknown service `{}` in {ENABLE}", name.escape_debug()), help);
    }
    for name in &lacking {
        let cause = format!("the service `{name}` is not available in calicore; the others run without it");
        values.warn(cause, format!("take it out of {ENABLE}"));
    }
    lacking.is_empty() && unknown.is_empty()
}

/// Warns of a channel that makes no records, or writes none.
fn check_parts(values: &mut Values, channel: &Channel, has_libpfm: bool) {
    let has_trigger = channel.events.is_some()
        || channel.loop_monitor.is_some()
        || channel.loop_statistics
        || channel.sampling.is_some()
        || channel.systems.make_records()
        || (has_libpfm && !values.warnings.is_empty());
    let has_store = channel.trace.is_some() || channel.aggregate.is_some();
    let quiet = "CALI_CHANNEL_CONFIG_CHECK=false turns this hint off";
    if !has_trigger && has_store {
        let cause = "no service makes records, so there are only the snapshots that the program takes";
        values.warn(cause, format!("add event, sampler or loop_monitor to {ENABLE}; {quiet}"));
    }
    if channel.reports.is_empty() && (has_trigger || has_store) {
        values.warn("no service writes the records", format!("add recorder or report to {ENABLE}; {quiet}"));
    }
}

/// Warns of a query that still has the timer's names from before they ended in `.ns`.
fn check_time_names(values: &mut Values, channel: &Channel) {
    for report in &channel.reports {
        let query = match (&report.view, &report.across) {
            (View::Query(query), _) | (_, Some(Across::Stages(Stages { local: query, .. }))) => query,
            _ => continue,
        };
        let old = ["time.duration", "time.inclusive.duration", "time.offset"];
        if let Some(name) = old.iter().find(|name| query.contains(*name) && !query.contains(".ns")) {
            let help = format!("write {name}.ns, which is in nanoseconds; scale(NAME, 1e-9) gives seconds");
            values.warn(format!("the report's query has `{name}`, which the timer does not record"), help);
        }
    }
}

fn events(values: &mut Values) -> Events {
    Events {
        attributes: values.list("CALI_EVENT_TRIGGER", ",:"),
        level: values.parsed(
            "CALI_EVENT_REGION_LEVEL",
            "a level from 0 to 7, or phase",
            |level| match level {
                "phase" => Some(4),
                _ => level.parse().ok().filter(|&level| level < 8),
            },
        ),
        info: values.flag("CALI_EVENT_ENABLE_SNAPSHOT_INFO"),
        include: values.filter("CALI_EVENT_INCLUDE_REGIONS"),
        exclude: values.filter("CALI_EVENT_EXCLUDE_REGIONS"),
        branches: values.filter("CALI_EVENT_INCLUDE_BRANCHES"),
    }
}

/// As in Caliper, no call is a region until a list says which.
fn mpi(values: &mut Values) -> Mpi {
    let [mut include, exclude] =
        ["CALI_MPI_WHITELIST", "CALI_MPI_BLACKLIST"].map(|name| values.list(name, ",:; "));
    let (messages, patterns) = (values.flag("CALI_MPI_MSG_TRACING"), values.flag("CALI_MPI_MSG_PATTERN"));
    let is_idle = include.is_empty() && exclude.is_empty() && !messages && !patterns;
    if include.iter().any(|name| name.eq_ignore_ascii_case("all")) {
        include.clear();
    }
    Mpi { include, exclude, messages, patterns, is_idle }
}

fn checkpoint(values: &mut Values) -> f64 {
    values.parsed("CALICORE_CHECKPOINT", "a number of seconds, or false", |value| {
        let seconds = value.parse().ok().filter(|seconds| (0.0..=1e9).contains(seconds));
        seconds.or((truth(value) == Some(false)).then_some(0.0))
    })
}

fn loop_monitor(values: &mut Values) -> LoopMonitor {
    LoopMonitor {
        iterations: values.integer("CALI_LOOP_MONITOR_ITERATION_INTERVAL", 0..=1_000_000_000_000),
        seconds: values.parsed("CALI_LOOP_MONITOR_TIME_INTERVAL", "seconds, such as 0.5", |seconds| {
            seconds.parse().ok().filter(|seconds| (0.0..1e9).contains(seconds))
        }),
        targets: values.list("CALI_LOOP_MONITOR_TARGET_LOOPS", ","),
    }
}

fn callpath(values: &mut Values) -> Callpath {
    Callpath {
        addresses: values.flag("CALI_CALLPATH_USE_ADDRESS"),
        names: values.flag("CALI_CALLPATH_USE_NAME"),
        skip: values.integer("CALI_CALLPATH_SKIP_FRAMES", 0..=10_000),
    }
}

fn sources(values: &mut Values) -> Vec<String> {
    let names = values.list("CALICORE_SOURCES", ",:");
    if names.is_empty() {
        values
            .warn("the service `sources` has nothing to read", "set CALICORE_SOURCES to the sources' names");
    }
    names
}

fn lookup(values: &mut Values) -> Lookup {
    Lookup {
        attributes: values.list("CALI_SYMBOLLOOKUP_ATTRIBUTES", ",:"),
        function: values.flag("CALI_SYMBOLLOOKUP_LOOKUP_FUNCTIONS"),
        location: values.flag("CALI_SYMBOLLOOKUP_LOOKUP_SOURCELOC"),
        file: values.flag("CALI_SYMBOLLOOKUP_LOOKUP_FILE"),
        line: values.flag("CALI_SYMBOLLOOKUP_LOOKUP_LINE"),
        module: values.flag("CALI_SYMBOLLOOKUP_LOOKUP_MODULE"),
    }
}

fn timeseries(values: &mut Values) -> Option<Box<Channel>> {
    let name = "CALI_TIMESERIES_PROFILE_OPTIONS";
    let profile = Catalog::timeseries_profile(&values.text(name)).or_else(|error| {
        values.warnings.push(format!("{name} is left out: {error}"));
        Catalog::timeseries_profile("")
    });
    let mut profile = profile.ok()?;
    values.warnings.append(&mut profile.warnings);
    Some(Box::new(profile))
}

/// Old keys also name the region path, which always keeps records apart.
fn aggregate(values: &Values) -> Aggregate {
    let mut keys =
        distinct(list::split(&values.text("CALI_AGGREGATE_KEY").replace("prop:nested", "path"), ",:"));
    keys.retain(|key| key != "path" && key != "*");
    Aggregate { keys }
}

fn adiak(values: &mut Values) -> Vec<i32> {
    values.parsed("CALI_ADIAK_IMPORT_CATEGORIES", "a list of whole numbers", |categories| {
        list::split(categories, ",: ").iter().map(|category| category.parse().ok()).collect()
    })
}

fn trace(values: &mut Values) -> Trace {
    Trace {
        buffer_bytes: values.integer::<usize>("CALI_TRACE_BUFFER_SIZE", 1..=65_536) << 20,
        stops_when_full: values.parsed("CALI_TRACE_BUFFER_POLICY", "grow, flush or stop", |policy| {
            ["grow", "flush", "stop"].contains(&policy).then_some(policy == "stop")
        }),
    }
}
