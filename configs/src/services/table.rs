//! The services, their variables and the defaults.

use std::sync::LazyLock;

use std::collections::BTreeSet;

use calicore_text::{edits, nearest};

/// A name for `CALI_SERVICES_ENABLE`.
#[derive(Clone, Copy, Debug)]
pub struct Service {
    /// As it is enabled.
    pub name: &'static str,
    /// What it does.
    pub help: &'static str,
    /// Each variable's name, default and meaning.
    pub variables: &'static [(&'static str, &'static str, &'static str)],
}

/// The services that run here.
pub fn services() -> &'static [Service] {
    static ALL: LazyLock<Vec<Service>> = LazyLock::new(|| {
        let mut all = [SERVICES, &crate::systems::SERVICES.concat()].concat();
        all.sort_by_key(|service| service.name);
        all
    });
    &ALL
}

#[rustfmt::skip]
const SERVICES: &[Service] = &[
    Service { name: "adiak_import", help: "Makes Adiak's values globals of the profile", variables: &[
        ("CALI_ADIAK_IMPORT_CATEGORIES", "2,3", "The numbers of the categories to take"),
    ] },
    Service { name: "aggregate", help: "Adds up the records that have the same context", variables: &[
        ("CALI_AGGREGATE_KEY", "", "Attributes stored as values that also keep records apart"),
    ] },
    Service { name: "async_event", help: "Is accepted, and adds nothing", variables: &[] },
    Service { name: "callpath", help: "Adds the call stack to each record", variables: &[
        ("CALI_CALLPATH_USE_ADDRESS", "true", "Keep the addresses, as callpath.address"),
        ("CALI_CALLPATH_USE_NAME", "false", "Keep the functions' names, as callpath.regname"),
        ("CALI_CALLPATH_SKIP_FRAMES", "0", "Innermost frames of the program to leave out"),
    ] },
    Service { name: "counters", help: "Adds the counts of perf events to each record, as perf.NAME", variables: &[
        ("CALICORE_COUNTERS", "", "The events"),
    ] },
    Service { name: "event", help: "Makes a record at each begin, set and end", variables: &[
        ("CALI_EVENT_TRIGGER", "", "Only for these attributes"),
        ("CALI_EVENT_REGION_LEVEL", "0", "Only from this level on: 0 to 7, or phase"),
        ("CALI_EVENT_ENABLE_SNAPSHOT_INFO", "true", "Add event.begin#NAME, event.set#NAME or event.end#NAME"),
        ("CALI_EVENT_INCLUDE_REGIONS", "", "Only for the regions that this filter takes"),
        ("CALI_EVENT_EXCLUDE_REGIONS", "", "Not for the regions that this filter takes"),
        ("CALI_EVENT_INCLUDE_BRANCHES", "", "Only for the regions that this filter takes, and all inside them"),
    ] },
    Service { name: "libpfm", help: "Counts and samples perf events by libpfm's names", variables: &[
        ("CALI_LIBPFM_EVENTS", "cycles", "The events; only the first is sampled"),
        ("CALI_LIBPFM_RECORD_COUNTERS", "true", "Add the counts to each record, as libpfm.counter.NAME"),
        ("CALI_LIBPFM_ENABLE_SAMPLING", "true", "Make a record for each sample"),
        ("CALI_LIBPFM_SAMPLE_PERIOD", "20000000", "Events per sample"),
        ("CALI_LIBPFM_SAMPLE_ATTRIBUTES", "ip", "What a sample holds; only ip is available"),
    ] },
    Service { name: "loop_monitor", help: "Makes a record every few iterations of a loop", variables: &[
        ("CALI_LOOP_MONITOR_ITERATION_INTERVAL", "0", "Iterations between records; 0 is never"),
        ("CALI_LOOP_MONITOR_TIME_INTERVAL", "0", "Seconds between records; 0 is never"),
        ("CALI_LOOP_MONITOR_TARGET_LOOPS", "", "The starts of the loops' names; without any, the outermost loops"),
    ] },
    Service { name: "loop_statistics", help: "Records each iteration's duration and each loop's length", variables: &[] },
    Service { name: "mpi", help: "Makes MPI's calls regions, if a list says which, and adds mpi.rank", variables: &[
        ("CALI_MPI_WHITELIST", "", "Only these functions, or all"),
        ("CALI_MPI_BLACKLIST", "", "All functions but these"),
        ("CALI_MPI_MSG_TRACING", "false", "Make a record for each message and collective call, with its size"),
        ("CALI_MPI_MSG_PATTERN", "false", "Add the statistics of its messages to each communication region"),
    ] },
    Service { name: "mpiflush", help: "Flushes the channel in MPI_Finalize", variables: &[] },
    Service { name: "mpireport", help: "Answers a query on the records of all ranks", variables: &[
        ("CALI_MPIREPORT_CONFIG", "", "The CalQL query; without any, the calls and time of each region"),
        ("CALI_MPIREPORT_LOCAL_CONFIG", "", "A query on each rank's records, whose rows the other then reads"),
        ("CALI_MPIREPORT_WRITE_ON_FINALIZE", "true", "Flush the channel in MPI_Finalize"),
        ("CALI_MPIREPORT_FILENAME", "stdout", "A file, stdout or stderr"),
        ("CALI_MPIREPORT_APPEND", "false", "Add to the file"),
    ] },
    Service { name: "papi", help: "Adds PAPI's counts to each record, as papi.NAME", variables: &[
        ("CALI_PAPI_COUNTERS", "", "Presets and native events"),
        ("CALI_PAPI_ENABLE_MULTIPLEXING", "false", "Let them share the hardware in turns"),
    ] },
    Service { name: "perf_topdown", help: "Adds the top-down categories to each record, as topdown.NAME", variables: &[
        ("CALI_PERF_TOPDOWN_LEVEL", "top", "top for level 1, or all"),
        ("CALICORE_TOPDOWN_MODEL", "", "A model's name or file, in place of this processor's"),
        ("CALICORE_TOPDOWN_BACKEND", "", "perf or papi, in place of the service's own"),
        ("CALICORE_TOPDOWN_COUNTS", "false", "Add each event's count, as papi.NAME"),
    ] },
    Service { name: "pthread", help: "Adds pthread.id and pthread.is_master to each record", variables: &[] },
    Service { name: "recorder", help: "Writes the records as a .cali file", variables: &[
        ("CALI_RECORDER_FILENAME", "", "A file, stdout or stderr; without one, a new name from the date and pid"),
        ("CALI_RECORDER_DIRECTORY", "", "The file's folder"),
    ] },
    Service { name: "report", help: "Answers a query on the records", variables: &[
        ("CALI_REPORT_CONFIG", "", "The CalQL query; without FORMAT it gives a table"),
        ("CALI_REPORT_FILENAME", "stdout", "A file, stdout or stderr"),
        ("CALI_REPORT_APPEND", "false", "Add to the file"),
    ] },
    Service { name: "sampler", help: "Makes a record for each sample of CPU time", variables: &[
        ("CALI_SAMPLER_FREQUENCY", "50", "Samples per second of a thread's CPU time"),
    ] },
    Service { name: "sources", help: "Adds the program's own measurement sources to each record", variables: &[
        ("CALICORE_SOURCES", "", "Their names"),
    ] },
    Service { name: "symbollookup", help: "Gives names to addresses when the records are written", variables: &[
        ("CALI_SYMBOLLOOKUP_ATTRIBUTES", "", "The attributes that hold addresses; without any, all of them"),
        ("CALI_SYMBOLLOOKUP_LOOKUP_FUNCTIONS", "true", "Add source.function#NAME"),
        ("CALI_SYMBOLLOOKUP_LOOKUP_SOURCELOC", "true", "Add sourceloc#NAME"),
        ("CALI_SYMBOLLOOKUP_LOOKUP_FILE", "false", "Add source.file#NAME"),
        ("CALI_SYMBOLLOOKUP_LOOKUP_LINE", "false", "Add source.line#NAME"),
        ("CALI_SYMBOLLOOKUP_LOOKUP_MODULE", "true", "Add module#NAME"),
    ] },
    Service { name: "timer", help: "Adds time.offset.ns and time.duration.ns to each record", variables: &[
        ("CALI_TIMER_INCLUSIVE_DURATION", "false", "Add time.inclusive.duration.ns to each end"),
    ] },
    Service { name: "timeseries", help: "Adds to each record a region profile of the time since the last", variables: &[
        ("CALI_TIMESERIES_PROFILE_OPTIONS", "", "That profile's options, as in a config string"),
    ] },
    Service { name: "timestamp", help: "Is an older name for timer", variables: &[] },
    Service { name: "topdown", help: "Is perf_topdown through PAPI, and takes its CALICORE_ variables", variables: &[
        ("CALI_TOPDOWN_LEVEL", "top", "top for level 1, or all"),
    ] },
    Service { name: "trace", help: "Keeps every record", variables: &[
        ("CALI_TRACE_BUFFER_SIZE", "2", "MiB that a thread holds in memory"),
        ("CALI_TRACE_BUFFER_POLICY", "grow", "When that is full, grow and flush go on to disk, and stop ends the trace"),
    ] },
    Service { name: "validator", help: "Checks that begins and ends match", variables: &[] },
];

/// Caliper's services that do not run here.
pub(super) const LACKING: &str = "adiak_export cpuinfo craypat debug env instlookup ldms measurement_template mpit pcp \
    pcp.memory region_monitor rocprofiler roctracer sos statistics tau textlog thread_monitor umpire variorum";

/// Variables of no service.
const GENERAL: [(&str, &str); 11] = [
    ("CALICORE_CHECKPOINT", "60"),
    ("CALI_CONFIG", ""),
    ("CALI_CONFIG_FILE", ""),
    ("CALI_CONFIG_PROFILE", ""),
    ("CALI_SERVICES_ENABLE", ""),
    ("CALI_CHANNEL_FLUSH_ON_EXIT", "true"),
    ("CALI_CHANNEL_CONFIG_CHECK", "true"),
    ("CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE", ""),
    ("CALI_CALIPER_ATTRIBUTE_PROPERTIES", ""),
    ("CALI_LOG_VERBOSITY", ""),
    ("CALI_LOG_LOGFILE", ""),
];

fn defaults() -> impl Iterator<Item = (&'static str, &'static str)> {
    services()
        .iter()
        .flat_map(|service| service.variables)
        .map(|&(name, default, _)| (name, default))
        .chain(GENERAL)
}

/// Empty if it has none.
pub(super) fn default_of(variable: &str) -> &'static str {
    defaults().find(|&(name, _)| name == variable).map_or("", |(_, default)| default)
}

/// The variable that `name` is a slip for. Other unknown names may belong to a service that does not
/// run here, or to an older Caliper.
pub fn intended_variable(name: &str) -> Option<&'static str> {
    let distance = |known: &str| match known.strip_prefix("CALI_") {
        Some(short) if short == name => 1,
        _ if known.len().abs_diff(name.len()) > 2 => usize::MAX,
        _ => edits(known, name),
    };
    let known = BTreeSet::from_iter(defaults().map(|(known, _)| known));
    nearest(known, distance, |_| 2).filter(|&near| near != name)
}
