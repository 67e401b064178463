//! What one file contributes to a digest.

use calicore_profile::{AttrId, Profile, Record};
use foldhash::HashMap;

use super::columns::{Columns, Scaled, TOPDOWN_COUNTS, own_rank};
use super::place::Placer;
use super::readings::Reader;
use super::resources::{RESOURCES, Running};
use super::topdown::Sums;
use super::{Amount, Name, NodeIndex, Row, Site, Tree, Unit};
use crate::Summary;

/// Far above any measurement. Sums and squares of smaller numbers stay finite.
const LARGEST: f64 = 1e100;

/// Rows in the order of their first records, one for each site.
#[derive(Default)]
pub struct Rows {
    pub list: Vec<Row>,
    by_site: HashMap<Site, usize>,
}

impl Rows {
    pub fn add(&mut self, site: Site, amount: Amount) {
        let index = *self.by_site.entry(site).or_insert(self.list.len());
        match self.list.get_mut(index) {
            Some(row) => row.amount += amount,
            None => self.list.push(Row { site, amount }),
        }
    }

    /// Takes from each region the time of the nearest regions within it that have one.
    fn make_exclusive(&mut self, tree: &Tree) {
        for Row { site, amount } in self.list.clone() {
            let mut above = tree.chain(site.node).skip(1);
            if let Some(&index) = above.find_map(|node| self.by_site.get(&Site { node, ..site })) {
                self.list[index].amount.value -= amount.value;
            }
        }
        self.list.iter_mut().for_each(|row| row.amount.value = row.amount.value.max(0.0));
    }
}

pub struct Part<'a> {
    pub profile: &'a Profile,
    pub summary: Option<Summary>,
    /// The rank of the process, unless the file holds several.
    pub rank: Option<u32>,
    pub sampled: Option<(Unit, Rows)>,
    pub timed: Option<(Unit, Rows)>,
    pub region_topdown: Vec<(NodeIndex, Sums)>,
    pub function_topdown: Vec<(Name, Sums)>,
    pub estimates: Vec<(Name, f64)>,
    /// For each of [`RESOURCES`], without the regions beneath.
    pub resources: [Running; RESOURCES.len()],
    pub has_callpaths: bool,
    pub has_waiting: bool,
    pub has_old_topdown: bool,
    /// Whether a time or count is negative, or not a number.
    pub has_bad_numbers: bool,
}

impl<'a> Part<'a> {
    pub fn of(profile: &'a Profile, tree: &mut Tree) -> Self {
        let summary = Summary::of(profile);
        let (columns, mut placer) = (Columns::of(profile), Placer::new(profile));
        let has_weights = columns.scount.or(columns.events).is_some();
        let only_samples = has_weights || summary.is_some() && columns.time.is_none();
        let (mut sampled, mut timed) = (Rows::default(), Rows::default());
        let (mut region_topdown, mut function_topdown, mut estimates) = (Vec::new(), Vec::new(), Vec::new());
        // Without a PMU, `topdown-report` has times and no categories.
        let is_topdown = !columns.topdown.is_empty() || profile.global(TOPDOWN_COUNTS).is_some();
        let has_estimates = is_topdown && columns.count.is_none() && !has_weights;

        let mut has_bad_numbers = false;
        let mut number = |record: Record<'_>, column: Option<Scaled>| {
            let (attr, factor) = column?;
            let value = record.get(profile, attr)?.as_f64()? * factor;
            let is_sound = (0.0..LARGEST).contains(&value);
            has_bad_numbers |= !is_sound;
            is_sound.then_some(value)
        };
        let plain = |attr: Option<AttrId>| attr.map(|attr| (attr, 1.0));
        let time_column = columns.time.map(|time| time.column);
        let is_seconds = columns.time.is_some_and(|time| time.is_seconds);
        // Such a time is that of whichever attribute ends, and not all attributes are regions.
        let is_by_event =
            time_column.is_some_and(|(attr, _)| profile.attr(attr).name.starts_with("time.inclusive"));

        let placed: Vec<_> = profile.records().iter().map(|record| placer.place(tree, record)).collect();
        let records = || profile.records().iter().zip(&placed).filter(|(_, placed)| !placed.is_series);
        let has_samples = only_samples || records().any(|(_, placed)| placed.is_sample);
        // Between events, a sample's time is only that since the record before it.
        let has_events = !only_samples
            && records().any(|(record, placed)| {
                !placed.is_sample
                    && number(record, time_column).is_some()
                    && number(record, plain(columns.waiting)).is_none()
            });
        let frequency = profile.global("sample.frequency").and_then(|it| it.to_string().parse::<f64>().ok());
        let period = frequency.filter(|&frequency| frequency >= 1.0).map(f64::recip);
        let (unit, weight, per_sample) = match (columns.scount, columns.events, period) {
            (Some(_), ..) => (Unit::SampledSeconds, plain(columns.scount), 0.0),
            (_, Some(_), _) => (Unit::Events, plain(columns.events), 0.0),
            _ if is_seconds && !has_events => (Unit::SampledSeconds, time_column, 0.0),
            (.., Some(period)) if profile.find_attribute("libpfm.ip").is_none() => {
                (Unit::SampledSeconds, None, period)
            }
            _ => (Unit::Samples, None, 1.0),
        };

        let mut resources: [Running; RESOURCES.len()] = Default::default();
        if let Some(reader) = Reader::new(profile) {
            for (record, placed) in records() {
                let readings =
                    reader.read(profile, record, |attr, factor| number(record, Some((attr, factor))));
                for (resource, running) in RESOURCES.iter().zip(&mut resources) {
                    if let Some(more) = resource.read(&readings) {
                        resource.add(running, placed.site.node, more);
                    }
                }
            }
        }

        for (record, placed) in records() {
            let (site, time) = (placed.site, number(record, time_column));
            let slots = number(record, plain(columns.slots));
            let topdown =
                Sums::of(profile, record, &columns.topdown, slots.or(time), time.filter(|_| is_seconds));
            match (topdown, site.function) {
                (Some(sums), Some(function)) => function_topdown.push((function, sums)),
                (Some(sums), None) => region_topdown.push((site.node, sums)),
                (None, _) => {}
            }
            // A function's estimate repeats time that its regions have.
            if let Some(function) = site.function.filter(|_| has_estimates) {
                estimates.push((function, time.filter(|_| is_seconds).unwrap_or(0.0)));
                continue;
            }
            let waiting = number(record, plain(columns.waiting));
            if only_samples || placed.is_sample || has_samples && waiting.is_some() {
                let samples = number(record, plain(columns.count)).unwrap_or(1.0);
                let value = number(record, weight).unwrap_or(samples * per_sample);
                let site = Site { node: placer.frame(tree, site, record), ..site };
                sampled.add(site, Amount { value, samples, waiting: waiting.unwrap_or(0.0) });
            }
            if let Some(value) = time.filter(|_| has_events && (!is_by_event || placed.ends_region)) {
                let node = if has_samples { site.node } else { placer.frame(tree, site, record) };
                let site = Site { node, function: None, line: None, module: None, ..site };
                timed.add(site, Amount { value, ..Amount::default() });
            }
        }
        if columns.time.is_some_and(|time| time.is_inclusive) {
            timed.make_exclusive(tree);
        }

        let rank = own_rank(profile).or_else(|| placed.first()?.site.rank);
        let timed_unit = if is_seconds { Unit::TimedSeconds } else { Unit::UnknownTime };
        Self {
            profile,
            rank: rank
                .filter(|&rank| placed.iter().all(|placed| placed.site.rank.is_none_or(|it| it == rank))),
            sampled: (only_samples || !sampled.list.is_empty()).then_some((unit, sampled)),
            timed: (!timed.list.is_empty()).then_some((timed_unit, timed)),
            region_topdown,
            function_topdown,
            estimates,
            resources,
            has_callpaths: placer.has_callpaths,
            has_waiting: summary.as_ref().map_or(columns.waiting.is_some(), |it| it.measured().waiting),
            has_old_topdown: columns.has_old_topdown,
            has_bad_numbers,
            summary,
        }
    }

    pub fn global(&self, name: &str) -> Option<String> {
        self.profile.global(name).map(ToString::to_string)
    }

    /// When the channel started, in seconds since 1970.
    pub fn start_seconds(&self) -> Option<f64> {
        let number = |name| self.profile.global(name)?.as_f64();
        Some(number("starttime.sec")? + number("starttime.nsec").unwrap_or(0.0) * 1e-9)
    }
}
