//! The GPU's work, from its launch to the rows or the trace of each channel that was running then.
//!
//! One lock guards it, which a launch holds for a table's insertion. Nothing calls CUPTI under it.

use std::sync::{Arc, Mutex, Weak};

use calicore_adapters::cuda::Delivery;
use calicore_adapters::gpu::{Ledger, Limits, Task, Totals, Work};
use calicore_configs::systems::cuda::Cuda as Plan;
use calicore_os::lock;
use calicore_regions::{Entry, MAX_NAME_BYTES, MAX_ROWS, Node};
use foldhash::{HashMap, HashSet};

use super::names::{Names, names};
use crate::entry::with_room;
use crate::record::{Feed, Pool, Spec};

/// How many origins and kernels' names are kept at hand.
const CACHED: usize = 8192;

static BOOK: Mutex<Option<Book>> = Mutex::new(None);

/// For each channel that ran at a launch, its page and the context there.
type Origin = Arc<Vec<(u64, Vec<Entry>)>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Label {
    Kernel(Option<Entry>),
    Copy(&'static str),
    Fill,
}

pub struct Book {
    ledger: Ledger<Origin, Label>,
    origins: HashSet<Origin>,
    kernels: HashMap<Box<[u8]>, Option<Entry>>,
    pages: Pages,
}

struct Pages {
    names: &'static Names,
    all: Vec<Page>,
    next_number: u64,
    uuids: HashMap<u32, Entry>,
    words: HashMap<&'static str, Option<Entry>>,
}

/// One channel, from one clear to the next.
struct Page {
    number: u64,
    spec: Arc<Spec>,
    pool: Weak<Pool>,
    is_running: bool,
    /// Whether it has run since its last report, and so shares what no launch accounts for.
    is_open: bool,
    /// By context.
    rows: HashMap<Vec<Entry>, Vec<Row>>,
    row_count: usize,
    /// On their way to the trace.
    records: Vec<Vec<Entry>>,
    state: State,
}

/// Like work on one GPU, and its place in the order of arrival.
type Row = (Label, u32, Totals, usize);

/// What a channel has had, and what it lacks.
#[derive(Clone, Copy, Default)]
pub struct State {
    pub launches: u64,
    /// Launches after CUPTI was closed.
    pub late: u64,
    pub delivered: u64,
    pub untimed: u64,
    pub dropped: u64,
}

/// The caller has blocked its signals, and is not in a forked child.
pub fn with_book<T>(work: impl FnOnce(&mut Book) -> T) -> Option<T> {
    let (names, mut book) = (names()?, lock(&BOOK));
    let book = book.get_or_insert_with(|| {
        let (origins, kernels, all, uuids, words) = Default::default();
        let pages = Pages { names, all, next_number: 0, uuids, words };
        Book { ledger: Ledger::new(Limits::default()), origins, kernels, pages }
    });
    let result = work(book);
    for page in book.pages.all.iter_mut().filter(|page| !page.records.is_empty()) {
        let records = std::mem::take(&mut page.records);
        page.pool.upgrade().into_iter().for_each(|pool| pool.append(&records));
    }
    Some(result)
}

/// Whether it is the profile of a time series. That is cleared all the time, so it keeps its page, and work counts
/// in the interval in which it is delivered.
pub fn is_series(spec: &Spec) -> bool {
    spec.plan.name == "timeseries.profile"
}

impl Book {
    pub fn follow(&mut self, started: &[&Feed]) {
        let pages = &mut self.pages;
        pages.all.iter_mut().for_each(|page| page.is_running = false);
        for feed in started.iter().filter(|feed| super::plan(&feed.spec.plan).takes_work()) {
            if pages.of(feed).is_none() {
                let (rows, records, state) = Default::default();
                pages.all.push(Page {
                    number: pages.next_number,
                    spec: Arc::clone(&feed.spec),
                    pool: Arc::downgrade(&feed.pool),
                    is_running: true,
                    is_open: true,
                    rows,
                    row_count: 0,
                    records,
                    state,
                });
                pages.next_number += 1;
            }
            if let Some(page) = pages.of(feed) {
                (page.pool, page.is_running, page.is_open) = (Arc::downgrade(&feed.pool), true, true);
            }
        }
        pages.all.retain(|page| page.pool.strong_count() > 0);
    }

    /// `contexts` are by channel, and stay the caller's to free outside the lock. With `is_late`, its work will not be delivered.
    pub fn launch(&mut self, number: u64, contexts: &mut Vec<(u64, Vec<Entry>)>, is_late: bool) {
        contexts.retain_mut(|(id, _)| {
            let page = self.pages.all.iter_mut().find(|page| page.is_running && page.spec.id == *id);
            page.map(|page| {
                page.state.launches += 1;
                page.state.late += u64::from(is_late);
                *id = page.number;
            })
            .is_some()
        });
        let origin = self.origins.get(contexts).cloned().unwrap_or_else(|| {
            if self.origins.len() >= CACHED {
                self.origins.clear();
            }
            let origin = Arc::new(std::mem::take(contexts));
            self.origins.insert(Arc::clone(&origin));
            origin
        });
        self.ledger.launch(number, origin, |origin, work| self.pages.settle(origin, &work));
    }

    pub fn add_devices_and_losses(&mut self, delivery: &Delivery<'_>) {
        for (device, uuid) in &delivery.devices {
            let text = format!("{:032x}", u128::from_be_bytes(*uuid));
            let entry = Node::text_entry(self.pages.names.uuid, text.as_bytes());
            self.pages.uuids.extend(entry.map(|entry| (*device, entry)));
        }
        let open = self.pages.all.iter_mut().filter(|page| page.is_open);
        open.for_each(|page| page.state.dropped += delivery.dropped);
    }

    pub fn add_work(&mut self, work: &Work<Task<'_>>) {
        let label = match work.task {
            Task::Kernel(symbol) => Label::Kernel(self.kernel(symbol)),
            Task::Copy(direction) => Label::Copy(direction),
            Task::Fill => Label::Fill,
        };
        self.ledger.deliver(work.with_task(label), |origin, work| self.pages.settle(origin, &work));
    }

    /// The value of `cupti.kernel.name` for a symbol.
    pub fn kernel(&mut self, symbol: &[u8]) -> Option<Entry> {
        if let Some(&known) = self.kernels.get(symbol) {
            return known;
        }
        if self.kernels.len() >= CACHED {
            self.kernels.clear();
        }
        let name = with_room(|| calicore_symbolize::readable_name(symbol)).filter(|name| !name.is_empty());
        let entry = name.and_then(|name| {
            Node::text_entry(self.pages.names.kernel, &name.as_bytes()[..name.len().min(MAX_NAME_BYTES)])
        });
        *self.kernels.entry(symbol.into()).or_insert(entry)
    }

    /// Settles what has no launch.
    pub fn close_accounts(&mut self) {
        self.ledger.give_up_early(|origin, work| self.pages.settle(origin, &work));
    }

    /// The channel's sums, and records of its losses. Without `is_flushed`, CUPTI may hold more.
    pub fn report(&mut self, feed: &Feed, is_flushed: bool) -> Option<(Vec<Vec<Entry>>, State)> {
        let (names, page) = (self.pages.names, self.pages.of(feed)?);
        let mut pending = HashMap::<&[Entry], u64>::default();
        for (number, context) in self.ledger.waiting().take_while(|_| !is_flushed).flat_map(|it| it.iter()) {
            if *number == page.number {
                *pending.entry(context).or_default() += 1;
            }
        }
        let (state, is_series) = (page.state, is_series(&page.spec));
        let rows = if is_series { std::mem::take(&mut page.rows) } else { page.rows.clone() };
        if is_series {
            (page.state, page.row_count) = Default::default();
        }
        page.is_open = page.is_running;
        let mut rows: Vec<_> =
            rows.iter().flat_map(|(context, rows)| rows.iter().map(move |row| (context, row))).collect();
        rows.sort_by_key(|(_, (.., order))| *order);
        let row = |(context, &(label, device, totals, _)): (&Vec<Entry>, _)| {
            let mut row = self.pages.record(context, label, device, &totals);
            row.push(Entry { attr: names.count, bits: totals.count });
            row
        };
        let mut rows: Vec<_> = rows.into_iter().map(row).collect();
        let loss = |context: &[Entry], attr, bits| [context, &[Entry { attr, bits }]].concat();
        rows.extend(pending.into_iter().map(|(context, launches)| loss(context, names.pending, launches)));
        let unknown = [Entry::path(Node::unknown())];
        rows.extend((state.dropped > 0).then(|| loss(&unknown, names.dropped, state.dropped)));
        Some((rows, state))
    }
}

impl Pages {
    fn of(&mut self, feed: &Feed) -> Option<&mut Page> {
        let is_of_pool = |page: &Page| is_series(&page.spec) || page.pool.as_ptr() == Arc::as_ptr(&feed.pool);
        self.all.iter_mut().find(|page| page.spec.id == feed.spec.id && is_of_pool(page))
    }

    fn settle(&mut self, origin: Option<&Origin>, work: &Work<Label>) {
        let unknown = [Entry::path(Node::unknown())];
        for index in 0..self.all.len() {
            let page = &mut self.all[index];
            let context = match origin {
                Some(origin) => {
                    origin.iter().find(|(number, _)| *number == page.number).map(|(_, it)| &it[..])
                }
                None => page.is_open.then_some(&unknown[..]),
            };
            page.state.delivered += u64::from(context.is_some());
            let Some(context) = context.filter(|_| page.takes(work.task)) else { continue };
            let context = if page.plan().correlates { context } else { &[] };
            page.state.untimed += u64::from(work.duration_ns().is_none());
            if page.spec.plan.trace.is_some() {
                let record = self.whole_record(context, work);
                self.all[index].records.push(record);
            } else {
                let is_full = page.row_count >= MAX_ROWS && !page.rows.contains_key(context);
                page.add(if is_full { &unknown } else { context }, work);
            }
        }
    }

    fn whole_record(&mut self, context: &[Entry], work: &Work<Label>) -> Vec<Entry> {
        let (names, mut totals) = (self.names, Totals::default());
        totals.add(work);
        let mut record = self.record(context, work.task, work.device, &totals);
        record.push(Entry { attr: names.stream, bits: work.stream.into() });
        if totals.untimed == 0 {
            let times = [(names.start, work.start_ns), (names.end, work.end_ns)];
            record.extend(times.map(|(attr, bits)| Entry { attr, bits }));
        }
        record
    }

    fn record(&mut self, context: &[Entry], label: Label, device: u32, totals: &Totals) -> Vec<Entry> {
        let names = self.names;
        let mut word = |attr, text: &'static str| {
            *self.words.entry(text).or_insert_with(|| Node::text_entry(attr, text.as_bytes()))
        };
        let (kind, detail) = match label {
            Label::Kernel(name) => ("kernel", name),
            Label::Copy(direction) => ("memcpy", word(names.direction, direction)),
            Label::Fill => ("memset", None),
        };
        let texts = [word(names.kind, kind), detail, self.uuids.get(&device).copied()];
        let numbers = [
            (names.device, Some(device.into())),
            (names.duration, totals.duration_ns),
            (if label == Label::Fill { names.filled } else { names.copied }, totals.bytes),
            (names.untimed, Some(totals.untimed).filter(|&untimed| untimed > 0)),
        ];
        let numbers = numbers.into_iter().filter_map(|(attr, bits)| Some(Entry { attr, bits: bits? }));
        context.iter().copied().chain(texts.into_iter().flatten()).chain(numbers).collect()
    }
}

impl Page {
    fn plan(&self) -> Plan {
        super::plan(&self.spec.plan)
    }

    fn takes(&self, label: Label) -> bool {
        match label {
            Label::Kernel(_) => self.plan().kernels,
            Label::Copy(_) => self.plan().copies,
            Label::Fill => self.plan().fills,
        }
    }

    fn add(&mut self, context: &[Entry], work: &Work<Label>) {
        let rows = match self.rows.get_mut(context) {
            Some(rows) => rows,
            None => self.rows.entry(context.to_vec()).or_default(),
        };
        let known = rows.iter().position(|&(label, device, ..)| (label, device) == (work.task, work.device));
        let index = known.unwrap_or_else(|| {
            rows.push((work.task, work.device, Totals::default(), self.row_count));
            self.row_count += 1;
            rows.len() - 1
        });
        rows[index].2.add(work);
    }
}
