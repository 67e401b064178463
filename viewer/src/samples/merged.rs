//! The samples of any number of processes, added up, and their report.

use std::collections::BTreeMap;

use calicore_configs::{By, SampleView};
use calicore_profile::wire::{Damaged, Reader, Writer};
use calicore_profile::{Context, NodeId, Profile, Properties, Records, Value, ValueType};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Amounts, Keys};
use crate::balance::{self, Parts, Spread, Spreads, Style};
use crate::terms::{FUNCTION, HOST, NO_REGION, WAITING, rank_of, regions_of};
use crate::{Reducible, Summary, join_sections};

const RANK: &str = "mpi.rank";
/// In a file of several ranks that has cores: the host that a record's core is on.
const CORE_HOST: &str = "cpuinfo.host";
const ALL: &str = "(all samples)";
/// As many as the table of the hottest has.
const FUNCTIONS: usize = 10;

/// The samples of the processes that were added.
#[derive(Default)]
pub struct Merged {
    /// Has the globals of the first process. `None` before there is one.
    context: Option<Context>,
    rows: Vec<(Vec<NodeId>, Keys, Amounts)>,
    by_key: HashMap<(Vec<NodeId>, Keys), usize>,
    facts: Facts,
}

/// What the sums cannot tell.
#[derive(Default, Serialize, Deserialize)]
struct Facts {
    summary: Option<Summary>,
    /// The whole rank is at the empty path.
    regions: Spreads,
    functions: Spreads,
    parts: Parts,
}

impl Facts {
    fn of(profile: &Profile, by: Option<By>) -> Self {
        let summary = Summary::of(profile);
        let is_rank = summary.as_ref().is_some_and(|summary| summary.ranks > 0.0);
        let (mut facts, cpus) =
            (Self { summary, parts: Parts::new(by), ..Self::default() }, balance::cpus_of(profile));
        let [function, rank, host] = [FUNCTION, RANK, CORE_HOST].map(|name| profile.find_attribute(name));
        let (part, own_host) =
            (by.and_then(|by| profile.find_attribute(balance::attribute(by))), profile.global_text(HOST));
        let (own_rank, mut by_rank) =
            (rank_of(profile), BTreeMap::<u32, [BTreeMap<Vec<String>, f64>; 2]>::new());
        facts.parts.of_host(own_host, &cpus);
        for record in profile.records().iter() {
            let get = |attr: Option<_>| record.get(profile, attr?);
            let number = |attr| get(attr)?.as_integer()?.try_into().ok();
            let (amounts, path, rank) = (
                Amounts::of(profile, record).0,
                regions_of(profile, record),
                number(rank).or(own_rank).filter(|_| is_rank),
            );
            let function = get(function).and_then(Value::as_str).filter(|&name| name != WAITING);
            if let Some(rank) = rank {
                let [regions, functions] = by_rank.entry(rank).or_default();
                let paths = (0..=path.len()).map(|depth| path[..depth].to_vec());
                for path in paths.chain(path.is_empty().then(|| vec![NO_REGION.to_owned()])) {
                    *regions.entry(path).or_default() += amounts.weight();
                }
                function.into_iter().for_each(|name| {
                    *functions.entry(vec![name.to_owned()]).or_default() += amounts.weight()
                });
            }
            match number(part) {
                Some(part) => {
                    let host = get(host).and_then(Value::as_str).unwrap_or(own_host);
                    let load = facts.parts.of_host(host, &cpus).entry(part).or_default();
                    load.add(
                        amounts.samples(),
                        amounts.weight(),
                        [path.last().map(String::as_str), function],
                    );
                    load.rank = rank.filter(|_| by == Some(By::Thread));
                }
                None => facts.parts.unplaced += amounts.samples(),
            }
        }
        for (rank, sums) in by_rank {
            for (spreads, sums) in [&mut facts.regions, &mut facts.functions].into_iter().zip(sums) {
                sums.into_iter().for_each(|(path, sum)| spreads.add(path, Spread::of(rank, sum)));
            }
        }
        facts
    }

    fn merge(&mut self, other: Self) {
        self.summary = self.summary.take().into_iter().chain(other.summary).reduce(Summary::merged);
        self.regions.merge(other.regions);
        self.functions.merge(other.functions);
        self.parts.merge(other.parts);
    }
}

impl Merged {
    /// Adds a profile with names. With `apart`, its records keep their rank and their CPU or thread.
    pub fn add(&mut self, profile: &Profile, by: Option<By>, apart: bool) {
        let facts = Facts::of(profile, by);
        self.facts.merge(facts);
        self.add_records(profile, profile.records(), |context, refs, keys| {
            if !apart {
                keys.clear();
                return refs.retain(|&id| &*context.attr(context.node(id).attr).name != CORE_HOST);
            }
            let Some(rank) = rank_of(profile) else { return };
            let attr = context.attribute(RANK, ValueType::Int, Properties::KEY);
            if keys.iter().all(|(known, _)| *known != attr) {
                if !keys.is_empty() {
                    let host = context.attribute(CORE_HOST, ValueType::Str, Properties::SKIP_EVENTS);
                    refs.push(context.child(None, host, profile.global_text(HOST).into()));
                }
                keys.push((attr, Value::Int(rank.into())));
            }
        });
    }

    fn add_records(
        &mut self,
        from: &Context,
        records: &Records,
        adjust: impl Fn(&mut Context, &mut Vec<NodeId>, &mut Keys),
    ) {
        let (context, mut copies) = (self.context.get_or_insert_with(|| from.clone()), Records::default());
        context.adopt(from, 0).records(records, &mut copies);
        for record in copies.iter() {
            let (mut refs, (amounts, mut keys)) = (record.refs.to_vec(), Amounts::of(context, record));
            adjust(context, &mut refs, &mut keys);
            let index = *self.by_key.entry((refs.clone(), keys.clone())).or_insert(self.rows.len());
            if index == self.rows.len() {
                self.rows.push((refs, keys, Amounts::default()));
            }
            self.rows[index].2.add(amounts);
        }
    }

    fn take_records(&mut self) -> Option<Profile> {
        let mut profile = Profile::from_parts(self.context.take()?, Records::default());
        self.rows.drain(..).for_each(|(refs, keys, amounts)| amounts.push(&mut profile, refs, &keys));
        Some(profile)
    }

    /// `None` while no process has one.
    pub fn summary(&mut self) -> Option<&mut Summary> {
        self.facts.summary.as_mut()
    }

    /// All records, with the summary of all processes.
    pub fn profile(&mut self) -> Option<Profile> {
        self.close_hosts();
        let (mut profile, summary) = (self.take_records()?, self.facts.summary.get_or_insert_default());
        summary.hosts = summary.hosts.max(self.facts.parts.hosts);
        summary.store(&mut profile);
        Some(profile)
    }

    /// What `view` makes of them. `None` without any process.
    pub fn render(mut self, view: &SampleView) -> Option<Result<Vec<u8>, String>> {
        let (profile, summary) = (self.profile()?, self.facts.summary.take()?);
        let sums = super::render(view, &summary, &profile);
        if !view.has_header() {
            return Some(sums);
        }
        let number = |option| view.option(option).and_then(|text| text.parse::<f64>().ok()).unwrap_or(0.0);
        let (is_time, name_width) = (summary.measured().time, number("max_column_width") as usize);
        let style =
            Style { is_time, all_ranks: Some(summary.ranks), shows_ranks: view.shows_ranks(), name_width };
        let mut tables = Vec::new();
        if summary.ranks > 1.0 && summary.samples > 0.0 {
            let hottest = self.facts.functions.by_sum().into_iter().take(FUNCTIONS);
            tables.push(self.facts.functions.table("Functions by rank", hottest, style));
            tables.push(regions(self.facts.regions, number("threshold") / 100.0 / summary.ranks, style));
        }
        tables.push(self.facts.parts.text(is_time, name_width, (Vec::new(), &|_| Vec::new())));
        Some(
            sums.map(|sums| {
                join_sections([sums].into_iter().chain(tables.into_iter().map(String::into_bytes)))
            }),
        )
    }
}

/// Leaves out the regions in which no rank has `least_share` of all ranks' time.
fn regions(mut spreads: Spreads, least_share: f64, style: Style) -> String {
    let Some(all) = spreads.0.remove(&Vec::new()) else { return String::new() };
    let has_regions = spreads.0.keys().any(|path| *path != [NO_REGION]);
    spreads.0.retain(|_, spread| has_regions && spread.max >= least_share * all.sum);
    let mut paths: Vec<_> = spreads.by_sum().into_iter().map(<[String]>::to_vec).collect();
    paths.push(vec![ALL.to_owned()]);
    spreads.add(vec![ALL.to_owned()], all);
    spreads.table("Regions by rank", paths.iter().map(Vec::as_slice), style)
}

impl Reducible for Merged {
    fn encode(mut self) -> Vec<u8> {
        let mut out = Writer::default();
        out.bytes(&serde_json::to_vec(&self.facts).unwrap_or_default());
        out.list(self.take_records().iter(), |out, profile| {
            out.context(profile);
            out.records(profile.records());
        });
        out.finish()
    }

    fn absorb(&mut self, bytes: &[u8]) -> Result<(), String> {
        let read = |input: &mut Reader<'_>| {
            self.facts.merge(serde_json::from_slice(input.bytes()?).or(Err(Damaged))?);
            input.list(|input| {
                let context = input.context()?;
                self.add_records(&context, &input.records(&context)?, |_, _, _| ());
                Ok(())
            })
        };
        Reader::read(bytes, read).map(drop).map_err(|error| error.to_string())
    }

    fn close_hosts(&mut self) {
        self.facts.parts.close();
    }
}
