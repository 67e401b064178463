//! One channel of this process, as those who start, stop and flush it see it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use calicore_configs::{Across, Channel, Counters, Report, View};
use calicore_os::thread_id;
use calicore_profile::{Context, Properties, Value};
use calicore_query::{Query, ast::Format};
use calicore_regions::{Datum, Entry, Timeline, clock, globals, timelines, with_thread};
use calicore_sampler::Recording;
use calicore_sampler::counters::{self, Claim, Claimant};

use crate::claims;
use crate::counting::Counting;
use crate::dump::Dump;
use crate::entry::CALIPER_VERSION;
use crate::file_names::existing_folder;
use crate::launch;
use crate::outputs::Manner;
use crate::record::{Feed, Needs, Pool, Spec, Unfinished};
use crate::translate::Translator;

/// Who made a channel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// `CALI_CONFIG`.
    Config,
    /// `CALI_SERVICES_ENABLE`.
    Services,
    /// The program, from a recipe.
    Manager,
    /// The program, from variables.
    Program,
    /// This other channel, which starts and stops it.
    Inner(u64),
}

impl Origin {
    fn is_recipe(self) -> bool {
        matches!(self, Self::Config | Self::Manager)
    }
}

pub struct Live {
    pub feed: Feed,
    /// The one before, in the middle of a clear.
    retired: Option<Feed>,
    pub origin: Origin,
    pub companion: Option<u64>,
    /// Since 1970, at the first start.
    pub start_time: Option<Duration>,
    /// What the program has set for this channel alone.
    pub globals: Vec<Entry>,
    pub recording: Option<Arc<Recording>>,
    /// Not said yet.
    pub warnings: Vec<String>,
    /// Counts the clears.
    pub generation: u64,
    /// The pool's progress at the last flush.
    pub flushed_at: Option<u64>,
    /// Whether `MPI_Finalize` has written its reports over all ranks.
    pub is_past_finalize: bool,
    _claim: Claim,
}

/// What only the calling thread can tell. Take it before its annotations are ignored.
pub struct Caller {
    thread: u32,
    context: Vec<Entry>,
    globals: Vec<Entry>,
    is_outside: bool,
}

impl Caller {
    pub fn now() -> Self {
        let mut context = Vec::new();
        with_thread(|thread| thread.describe(None, &mut context));
        Self { thread: thread_id(), context, globals: globals(), is_outside: false }
    }

    /// For a thread of ours. It leaves Adiak alone, which has no lock and calls `malloc`.
    pub fn outside() -> Self {
        Self { is_outside: true, ..Self::now() }
    }
}

impl Live {
    /// A stopped one.
    pub fn new(
        id: u64,
        mut plan: Channel,
        origin: Origin,
        series: Option<u64>,
        companion: Option<u64>,
    ) -> Self {
        let mut warnings = std::mem::take(&mut plan.warnings);
        let (groups_before, expected) = (Claimant::Groups.groups(), claims::expect(&plan));
        let open = |wanted: &Counters| match wanted {
            Counters::Papi { names, multiplex } => counters::papi(names, *multiplex, &mut warnings),
            Counters::Libpfm { names } => counters::libpfm(names, &mut warnings),
        };
        let counters = plan.counters.iter().filter_map(open).collect();
        drop(expected);
        let (late, expected) =
            (claims::of_latecomer(&plan).collect::<Vec<_>>(), claims::expect_others(&plan));
        let counting = Counting::new(&mut plan, &mut warnings);
        drop(expected);
        let _claim = claims::of_functions(&plan);
        warnings.extend(late.into_iter().filter(|_| Claimant::Groups.groups() > groups_before));
        let (pool, needs) = (new_pool(&plan), origin.is_recipe().then(|| Needs::of(&plan)).flatten());
        Self {
            feed: Feed {
                spec: Arc::new(Spec::new(id, plan, counters, counting, series, needs)),
                pool,
                started: None,
            },
            retired: None,
            origin,
            companion,
            start_time: None,
            globals: Vec::new(),
            recording: None,
            warnings,
            generation: 0,
            flushed_at: None,
            is_past_finalize: false,
            _claim,
        }
    }

    pub fn id(&self) -> u64 {
        self.feed.spec.id
    }

    pub fn plan(&self) -> &Channel {
        &self.feed.spec.plan
    }

    /// Whether it is one of `ids`, or an inner channel of one.
    pub fn belongs_to(&self, ids: &[u64]) -> bool {
        ids.contains(&self.id()) || matches!(self.origin, Origin::Inner(outer) if ids.contains(&outer))
    }

    pub fn is_flushed_at_exit(&self) -> bool {
        self.origin == Origin::Config || self.plan().flush_on_exit
    }

    /// Whether it has a report over all ranks.
    pub fn is_collective(&self) -> bool {
        self.plan().reports.iter().any(|report| report.across.is_some())
    }

    pub fn is_flushed_at_finalize(&self) -> bool {
        !self.is_past_finalize
            && (self.plan().flush_at_finalize || (self.origin == Origin::Config && self.is_collective()))
    }

    /// Not if the program's last flush has shown everything.
    pub fn is_due_at_exit(&self) -> bool {
        let is_open = |(_, timeline): &(_, Arc<Timeline>)| {
            timeline.current().is_in_region() || timeline.holds_process_region()
        };
        let has_news = self.plan().sampling.is_some()
            || self.flushed_at != Some(self.feed.pool.progress())
            || (self.feed.started.is_some() && timelines().iter().any(is_open));
        self.is_flushed_at_exit() && has_news
    }

    pub fn start(&mut self, now_ticks: u64) {
        self.start_time.get_or_insert_with(|| UNIX_EPOCH.elapsed().unwrap_or_default());
        self.feed.started.get_or_insert(now_ticks);
    }

    pub fn stop(&mut self, caller: &Caller) {
        let unfinished = Unfinished::of(&self.feed, (caller.thread, &caller.context), clock::ticks(), false);
        self.feed.pool.keep(self.plan(), &unfinished);
        self.feed.started = None;
    }

    /// Takes a new pool. Until [`finish_clear`](Self::finish_clear), a dump is of the old one.
    pub fn begin_clear(&mut self) {
        self.retired = Some(self.feed.clone());
        self.feed.pool = new_pool(self.plan());
    }

    pub fn finish_clear(&mut self) {
        if let Some(retired) = self.retired.take() {
            retired.pool.close();
            self.forget();
        }
    }

    /// What a dump reads.
    pub fn readable(&self) -> &Feed {
        self.retired.as_ref().unwrap_or(&self.feed)
    }

    /// Starts empty, and leaves alone what is the parent's: its temporary file, and locks that its other threads held.
    pub fn renew_in_child(&mut self) {
        let spec = &self.feed.spec;
        let (plan, counters) = (spec.plan.clone(), spec.counters.clone());
        self.feed.spec = Arc::new(Spec::new(
            spec.id,
            plan,
            counters,
            spec.counting.anew(),
            spec.series,
            spec.needs.clone(),
        ));
        self.feed.pool = new_pool(self.plan());
        self.forget();
        (self.flushed_at, self.warnings) = (None, Vec::new());
    }

    fn forget(&mut self) {
        self.feed.spec.counting.clear();
        (self.recording, self.generation, self.flushed_at) =
            (None, self.generation + 1, self.flushed_at.map(|_| 0));
    }

    /// With `closes`, what is open on other threads ends now.
    pub fn dump(&self, caller: &Caller, closes: bool) -> Dump {
        let until = if self.retired.is_some() { self.feed.pool.born_ticks } else { clock::ticks() };
        let unfinished = Unfinished::of(self.readable(), (caller.thread, &caller.context), until, closes);
        let (mut contents, mut context) =
            (self.readable().pool.contents(self.plan(), &unfinished), self.globals(caller));
        self.feed.spec.counting.complete(self.plan(), &mut contents, &mut context);
        crate::systems::complete(self.readable(), &mut contents, &mut context, caller.is_outside);
        Dump { spec: Arc::clone(&self.feed.spec), contents, recording: self.recording.clone(), context }
    }

    /// The text of `attribute` for a file's name: the caller's value, or else a global.
    pub fn value_of(caller: &Caller, dump: &Dump, attribute: &str) -> Option<String> {
        let mut entries = caller.context.iter().flat_map(|entry| entry.flattened());
        let own = entries.find(|entry| entry.attr.name().to_bytes() == attribute.as_bytes());
        own.map(|entry| entry.datum().to_string())
            .or_else(|| Some(dump.context.global(attribute)?.to_string()))
    }

    /// What a further flush does to the file. Caliper's printing recipes add to it.
    pub fn manner(&self, report: &Report) -> Manner {
        let text = if self.origin.is_recipe() { Manner::AddsText } else { Manner::Text };
        let of_query = |query| match Query::parse(query).map(|query| query.format) {
            Ok(Format::Tree(_) | Format::Table(_) | Format::Flat(_)) => text,
            Ok(Format::Expand | Format::Template { .. }) => Manner::Text,
            _ => Manner::Document,
        };
        match (&report.view, &report.across) {
            _ if report.page.is_some() => Manner::Page,
            _ if report.append => Manner::Appends,
            (View::Records, Some(Across::Stages(stages))) => of_query(&stages.cross),
            (View::Records, _) => Manner::Records,
            (View::Loops(_) | View::Topdown(_), _) => text,
            (View::Samples(view), _) if view.has_header() => text,
            (View::Spot(_) | View::Samples(_), _) => Manner::Document,
            (View::Query(query), _) => of_query(query),
        }
    }

    fn globals(&self, caller: &Caller) -> Context {
        let (mut context, plan, start) = (Context::new(), self.plan(), self.start_time.unwrap_or_default());
        let own: [(&str, Value); 5] = [
            ("cali.caliper.version", Datum::Text(CALIPER_VERSION.to_bytes()).to_string().into()),
            (calicore_profile::cali::VERSION, env!("CARGO_PKG_VERSION").into()),
            ("cali.channel", plan.name.as_str().into()),
            ("starttime.sec", start.as_secs().into()),
            ("starttime.nsec", u64::from(start.subsec_nanos()).into()),
        ];
        let given = plan.globals.iter().map(|(name, value)| (name.as_str(), value.as_str().into()));
        for (name, value) in own.into_iter().chain(given) {
            context.set_named_global(name, value);
        }
        for (name, number) in launch::world()
            .into_iter()
            .flat_map(|(rank, size)| [("calicore.rank", rank), ("mpi.world.size", size)])
        {
            context.set_named_global(name, Value::Int(number as i64));
        }
        let mut translator = Translator::default();
        let shown =
            caller.globals.iter().chain(&self.globals).filter(|entry| !entry.attr.is(Properties::HIDDEN));
        shown.for_each(|&entry| translator.set_global(&mut context, entry));
        if !plan.adiak.is_empty() && !caller.is_outside {
            calicore_adapters::adiak::import(&plan.adiak, &mut context);
        }
        context
    }
}

fn new_pool(plan: &Channel) -> Arc<Pool> {
    let folders = plan.trace.map(|_| {
        let outputs = plan.reports.iter().filter_map(|report| existing_folder(&report.output));
        outputs.chain(std::env::current_dir()).chain([std::env::temp_dir()]).collect::<Vec<PathBuf>>()
    });
    Arc::new(Pool::new(plan, folders.unwrap_or_default()))
}
