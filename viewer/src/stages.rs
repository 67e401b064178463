//! Reports in two stages: a query on each process's records, and a second one on all their results.

use std::collections::BTreeMap;

use calicore_configs::{LoopView, Series, SpotView, Stages};
use calicore_profile::{Profile, Properties, RecordBuf, Records, ValueType, wire};
use calicore_query::{Partial, Query, quote};
use serde::{Deserialize, Serialize};

use crate::{loops, spot};

/// A report whose second stage can be merged over processes. Saved profiles hold this as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Staged {
    /// The answer to one query over all processes' records.
    Query(String),
    /// The answer to the second of two.
    Stages(Stages),
    /// The `spot` file.
    Spot(SpotView),
    /// The tables of `loop-report`.
    Loops(LoopView),
}

/// The most records and iterations that a process has of each loop. They decide the size of its blocks.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LoopSizes(Vec<(String, u64, u64)>);

/// The second stage so far. Its size does not grow with the processes, unless the query keeps them apart.
pub struct Tables(pub(crate) Vec<Table>);

pub(crate) struct Table {
    /// The loop whose blocks it shows.
    pub of_loop: Option<String>,
    pub query: Query,
    pub rows: Partial,
}

fn parse(query: &str) -> Result<Query, String> {
    Query::parse(query).map_err(|error| error.to_string())
}

impl Staged {
    /// The report of one process. The `companion` is the trace of `spot`'s timeseries.
    pub fn alone(&self, profile: &Profile, companion: Option<&Profile>) -> Result<Vec<u8>, String> {
        self.finish(self.begin(profile, companion, &self.loop_sizes(profile, companion)?)?)
    }

    /// Whether the processes have to agree on [`LoopSizes`] first.
    pub fn has_series(&self) -> bool {
        self.series().is_some()
    }

    /// Those of one process.
    pub fn loop_sizes(&self, profile: &Profile, companion: Option<&Profile>) -> Result<LoopSizes, String> {
        let Some(trace) = self.trace(profile, companion) else { return Ok(LoopSizes::default()) };
        let query =
            "let loop.name=leaf(loop) where loop aggregate count(), sum(loop.iterations) group by loop.name";
        let loops = parse(query)?.result(trace);
        let sizes = loops.records().iter().filter_map(|row| {
            let value = |name| row.get(&loops, loops.find_attribute(name)?);
            let number = |name| u64::try_from(value(name)?.as_integer()?).ok();
            let iterations = number("sum#loop.iterations").filter(|&iterations| iterations > 0)?;
            Some((value("loop.name")?.to_string(), number("count")?, iterations))
        });
        Ok(LoopSizes(sizes.collect()))
    }

    /// The tables of one process.
    pub fn begin(
        &self,
        profile: &Profile,
        companion: Option<&Profile>,
        sizes: &LoopSizes,
    ) -> Result<Tables, String> {
        let table = |of_loop, local: Option<&str>, cross: &str, profile: &Profile| {
            let (rows, query) = (
                local
                    .filter(|local| !local.trim().is_empty())
                    .map(parse)
                    .transpose()?
                    .map(|local| local.result(profile)),
                parse(cross)?,
            );
            let rows = rows.as_ref().unwrap_or(profile);
            Ok::<_, String>(Table {
                of_loop,
                rows: query.partial(with_rank(rows).as_ref().unwrap_or(rows)),
                query,
            })
        };
        let first = match self {
            Self::Query(query) => Some((None, query)),
            Self::Stages(stages) | Self::Spot(SpotView { regions: stages, .. }) => {
                Some((Some(&*stages.local), &stages.cross))
            }
            Self::Loops(view) => view.summary.as_ref().map(|stages| (Some(&*stages.local), &stages.cross)),
        };
        let mut tables = Vec::from_iter(first.map(|(local, cross)| table(None, local, cross, profile)));
        if let Some(((series, block), trace)) = self.series().zip(self.trace(profile, companion)) {
            tables.extend(sizes.0.iter().map(|(name, records, iterations)| {
                let size =
                    if (1..*records).contains(&series.max_rows) { iterations / series.max_rows } else { 1 };
                let local = format!(
                    "let {block}=truncate(loop.start_iteration,{}) where loop={}\n{}",
                    size.max(1),
                    quote(name),
                    series.stages.local
                );
                table(Some(name.clone()), Some(&local), &series.stages.cross, trace)
            }));
        }
        Ok(Tables(tables.into_iter().collect::<Result<_, _>>()?))
    }

    /// The report.
    pub fn finish(&self, tables: Tables) -> Result<Vec<u8>, String> {
        match self {
            Self::Spot(view) => spot::file(view, tables),
            Self::Loops(_) => loops::text(tables),
            Self::Query(_) | Self::Stages(_) => {
                let mut bytes = Vec::new();
                for table in tables.0 {
                    table.rows.write(&mut bytes).map_err(|error| error.to_string())?;
                }
                Ok(bytes)
            }
        }
    }

    /// With what its queries call a block.
    fn series(&self) -> Option<(&Series, &str)> {
        match self {
            Self::Spot(view) => Some((view.series.as_ref()?, "block")),
            Self::Loops(view) => Some((view.series.as_ref()?, "Block")),
            Self::Query(_) | Self::Stages(_) => None,
        }
    }

    fn trace<'a>(&self, profile: &'a Profile, companion: Option<&'a Profile>) -> Option<&'a Profile> {
        self.series().and(if matches!(self, Self::Spot(_)) { companion } else { Some(profile) })
    }
}

impl LoopSizes {
    /// Adds those of a later process.
    pub fn merge(&mut self, later: Self) {
        let places: BTreeMap<String, usize> = self.0.iter().map(|size| size.0.clone()).zip(0..).collect();
        for (name, records, iterations) in later.0 {
            match places.get(&name).map(|&place| &mut self.0[place]) {
                Some(size) => (size.1, size.2) = (size.1.max(records), size.2.max(iterations)),
                None => self.0.push((name, records, iterations)),
            }
        }
    }
}

impl Tables {
    /// Adds those of later processes, which began with the same [`LoopSizes`].
    pub fn merge(&mut self, later: Self) {
        self.0.iter_mut().zip(later.0).for_each(|(table, later)| table.rows.merge(later.rows));
    }

    /// The tables, for another process.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = wire::Writer::default();
        self.0.iter().for_each(|table| out.bytes(&table.rows.encode()));
        out.finish()
    }

    /// The same as [`merge`](Self::merge), from what [`encode`](Self::encode) gave.
    pub fn merge_encoded(&mut self, bytes: &[u8]) -> Result<(), String> {
        let parts: Vec<_> = wire::Reader::read(bytes, |from| self.0.iter().map(|_| from.bytes()).collect())
            .or(Err("a rank has sent other tables"))?;
        for (table, part) in self.0.iter_mut().zip(parts) {
            table.rows.merge(Partial::decode(&table.query, part)?);
        }
        Ok(())
    }
}

/// A copy in which every record has the rank of the globals. `None` if there is none.
fn with_rank(profile: &Profile) -> Option<Profile> {
    let rank = profile.global("calicore.rank")?.clone();
    let (mut context, mut records, mut copy) =
        (profile.context().clone(), Records::default(), RecordBuf::default());
    let attr = context.attribute("mpi.rank", ValueType::Int, Properties::AS_VALUE | Properties::SKIP_EVENTS);
    let is_value = context.attr(attr).is(Properties::AS_VALUE);
    let node = (!is_value).then(|| context.child(None, attr, rank.clone()));
    for record in profile.records().iter() {
        copy.clear();
        copy.refs.extend(record.refs);
        copy.values.extend_from_slice(record.values);
        match (record.get(&context, attr), node) {
            (Some(_), _) => {}
            (None, Some(node)) => copy.refs.push(node),
            (None, None) => copy.values.push((attr, rank.clone())),
        }
        records.push(copy.as_record());
    }
    Some(Profile::from_parts(context, records))
}
