//! One measurement as plain data: what triggers a record, what it holds, where it is kept and how it is written.

use calicore_sampler::Settings;
use calicore_sampler::topdown::Request;
use serde::{Deserialize, Serialize};

use crate::systems::Systems;
use crate::{Filter, Output, SampleView};

/// What a recipe, or a list of services with their variables, asks for.
#[derive(Clone, Debug, Default)]
pub struct Channel {
    /// The recipe's name, or `default`.
    pub name: String,
    /// A record at each begin, set and end.
    pub events: Option<Events>,
    /// A record every few iterations of a loop.
    pub loop_monitor: Option<LoopMonitor>,
    /// A record with each iteration's duration, and one with each loop's length.
    pub loop_statistics: bool,
    /// Records have `time.offset.ns` and `time.duration.ns`.
    pub timer: Option<Timer>,
    /// Records have the call stack.
    pub callpath: Option<Callpath>,
    /// Records have `pthread.id` and `pthread.is_master`.
    pub pthread: bool,
    /// Records have what these counted since the thread's last record.
    pub counters: Vec<Counters>,
    /// The same for the sources that the program has added under these names.
    pub sources: Vec<String>,
    /// The same for these perf events, as `perf.NAME`. Threads that never annotate are counted too.
    pub perf: Vec<String>,
    /// The same for the events of top-down analysis.
    pub topdown: Option<Topdown>,
    /// Whether its report has a row for each region path, so that counts are divided per path and not per context.
    pub groups_by_path: bool,
    /// MPI's calls are regions.
    pub mpi: Option<Mpi>,
    /// What is asked of OpenMP, I/O, memory, Kokkos, GPUs and other tools.
    pub systems: Systems,
    /// A record for each sample.
    pub sampling: Option<Sampling>,
    /// Addresses get names when the records are written.
    pub lookup: Option<Lookup>,
    /// Each record also takes over, and clears, what this profile has gathered.
    pub timeseries: Option<Box<Channel>>,
    /// Starts and stops with this one. A [`View::Spot`] gets its records too.
    pub companion: Option<Box<Channel>>,
    /// Checks that begins and ends match.
    pub validator: bool,
    /// Keeps every record.
    pub trace: Option<Trace>,
    /// Adds up records that have the same context.
    pub aggregate: Option<Aggregate>,
    /// The categories of Adiak's values that become globals.
    pub adiak: Vec<i32>,
    /// Globals of this channel alone: `opts:NAME` and `metadata(...)`.
    pub globals: Vec<(String, String)>,
    /// What a flush writes.
    pub reports: Vec<Report>,
    /// Whether it is flushed at exit without being asked. `CALI_CONFIG`'s channels always are.
    pub flush_on_exit: bool,
    /// Whether it is flushed in `MPI_Finalize`, as are `CALI_CONFIG`'s channels that report over all ranks.
    pub flush_at_finalize: bool,
    /// The seconds between two checkpoints; 0 writes none.
    pub checkpoint_seconds: f64,
    /// What is left out of the config, each with its cause and a remedy. They are said once, at the start.
    pub warnings: Vec<String>,
}

/// Which annotations make a record.
#[derive(Clone, Debug, Default)]
pub struct Events {
    /// Only these attributes, if there are any.
    pub attributes: Vec<String>,
    /// Only attributes of at least this level. A phase has 4.
    pub level: u8,
    /// Whether records have `event.begin#NAME`, `event.set#NAME` or `event.end#NAME`.
    pub info: bool,
    /// Only text values that match.
    pub include: Option<Filter>,
    /// No text values that match.
    pub exclude: Option<Filter>,
    /// Only regions that match, and what is inside them.
    pub branches: Option<Filter>,
}

/// What is recorded of MPI's calls.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mpi {
    /// Only the functions of these names, if there are any.
    pub include: Vec<String>,
    /// None of these.
    pub exclude: Vec<String>,
    /// Whether each message and each collective call makes a record, with its size.
    pub messages: bool,
    /// Whether the end of a communication region has the statistics of its messages.
    pub patterns: bool,
    /// No function at all, as the service has no list. Records still have `mpi.rank`.
    pub is_idle: bool,
}

impl Mpi {
    /// Whether a call of `function`, such as `MPI_Send`, is a region.
    pub fn takes(&self, function: &str) -> bool {
        let has = |list: &[String]| list.iter().any(|name| name.eq_ignore_ascii_case(function));
        !self.is_idle && (self.include.is_empty() || has(&self.include)) && !has(&self.exclude)
    }
}

/// When a loop makes a record, besides at its begin and end. 0 means never.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoopMonitor {
    /// After this many iterations.
    pub iterations: u64,
    /// After the first iteration that ends this long after the last record.
    pub seconds: f64,
    /// Loops whose names start with one of these; without any, the outermost loops.
    pub targets: Vec<String>,
}

/// Which times are taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timer {
    /// Whether an end has `time.inclusive.duration.ns`.
    pub inclusive: bool,
}

/// What is kept of the call stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Callpath {
    /// `callpath.address`.
    pub addresses: bool,
    /// `callpath.regname`.
    pub names: bool,
    /// Innermost frames of the program to leave out.
    pub skip: usize,
}

/// Counters that each thread reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Counters {
    /// Through PAPI, as `papi.NAME`.
    Papi {
        /// Presets and native names.
        names: Vec<String>,
        /// Whether they may share the hardware in turns.
        multiplex: bool,
    },
    /// Through `perf_event_open`, by libpfm's names, as `libpfm.counter.NAME`.
    Libpfm {
        /// The events.
        names: Vec<String>,
    },
}

/// A request for top-down analysis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topdown {
    /// The level and the model.
    pub request: Request,
    /// Whether a thread reads its counters through PAPI.
    pub through_papi: bool,
    /// Whether each event's count is shown, as `papi.NAME`.
    pub shows_counts: bool,
}

/// A request for samples.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sampling {
    /// How they are taken.
    pub settings: Settings,
    /// Whether a forked child gets a sampler of its own.
    pub follows_forks: bool,
    /// Whether the address is `libpfm.ip`, beside `libpfm.event_sample_name`, and not `cali.sampler.pc`.
    pub libpfm: bool,
    /// `sample.by`.
    pub by: Option<By>,
}

/// What a report is broken down by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum By {
    /// The CPU's core.
    Core,
    /// The cores that share an L3 cache.
    L3,
    /// The NUMA node.
    Numa,
    /// The thread.
    Thread,
}

impl By {
    /// The value of `sample.by`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::L3 => "l3",
            Self::Numa => "numa",
            Self::Thread => "thread",
        }
    }

    /// The inverse of [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        [Self::Core, Self::L3, Self::Numa, Self::Thread].into_iter().find(|by| by.name() == name)
    }
}

/// What is looked up for an address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lookup {
    /// The attributes that hold addresses; without any, all of the class `class.symboladdress`.
    pub attributes: Vec<String>,
    /// `source.function#NAME`.
    pub function: bool,
    /// `sourceloc#NAME`.
    pub location: bool,
    /// `source.file#NAME`.
    pub file: bool,
    /// `source.line#NAME`.
    pub line: bool,
    /// `module#NAME`.
    pub module: bool,
}

/// How a trace is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    /// What a thread holds in memory.
    pub buffer_bytes: usize,
    /// Whether a thread stops recording when that is full. Otherwise the buffer goes to disk.
    pub stops_when_full: bool,
}

/// How records are added up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Aggregate {
    /// Attributes stored as values that keep records apart. All other context always does.
    pub keys: Vec<String>,
}

/// One output of a flush.
#[derive(Clone, Debug)]
pub struct Report {
    /// Where it goes. A file's name may have `%attribute%` in it.
    pub output: Output,
    /// Whether it adds to its file.
    pub append: bool,
    /// What it shows.
    pub view: View,
    /// How ranks give one report. Without it, each writes its own.
    pub across: Option<Across>,
    /// Whether it is written as an HTML page.
    pub page: Option<Page>,
}

/// How the ranks of an MPI job give one report.
#[derive(Clone, Debug)]
pub enum Across {
    /// The view knows how. Records and the rows of a query are joined.
    View,
    /// These take the place of the view.
    Stages(Stages),
}

/// The options of an HTML page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Page {
    /// Whether it holds the hot lines of source files.
    pub source: bool,
}

/// What a report makes of the records.
#[derive(Clone, Debug)]
pub enum View {
    /// All of them, as a `.cali` file.
    Records,
    /// The answer to a CalQL query that is known to be valid.
    Query(String),
    /// The `spot` file.
    Spot(SpotView),
    /// The tables of `loop-report`.
    Loops(LoopView),
    /// A sampling recipe's tables or records.
    Samples(SampleView),
    /// The text of `topdown-report`.
    Topdown(TopdownView),
}

/// The options of `topdown-report`.
#[derive(Clone, Debug, Default)]
pub struct TopdownView {
    /// The characters after which a region's name is shortened; 0 never does.
    pub column_width: usize,
    /// `topdown.functions`, if it is given.
    pub functions: Option<bool>,
    /// `sample.by`.
    pub by: Option<By>,
    /// `rank.stats`.
    pub shows_ranks: bool,
    /// How functions are sampled, but for the groups, which only the run knows.
    pub settings: Settings,
}

/// Two valid queries. The second reads what the first makes of each process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stages {
    /// On the records of a process.
    pub local: String,
    /// On its result.
    pub cross: String,
}

/// How a loop's iterations are shown, in blocks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Series {
    /// They get one loop's records, each with the first iteration of its `block` (or `Block`).
    pub stages: Stages,
    /// A loop with more records is cut into about this many blocks; 0 is no limit.
    pub max_rows: u64,
}

/// The queries of `spot`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpotView {
    /// The region profile.
    pub regions: Stages,
    /// On the companion's records.
    pub series: Option<Series>,
    /// The flags that are on.
    pub options: Vec<String>,
}

/// The queries of `loop-report`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopView {
    /// A row for each loop.
    pub summary: Option<Stages>,
    /// A table for each loop.
    pub series: Option<Series>,
}
