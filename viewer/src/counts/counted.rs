//! The raw counts of `topdown-report`, added up over processes. Nothing is divided before the report.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::functions::Samples;
use super::rows::rows;
use super::setup::Setup;
use super::tally::Tally;
use crate::balance::{Parts, Spread, Spreads};
use crate::names::Names;
use crate::{Reducible, Summary};

/// Of processes with one setup. The names of the fields are part of the file format.
#[derive(Serialize, Deserialize)]
pub struct Counted {
    /// What was counted.
    pub setup: Setup,
    /// Says whose the counts are, and how they ended.
    pub summary: Summary,
    /// Whether other processes had another setup.
    #[serde(skip)]
    pub is_one_of_many: bool,
    /// Whether regions have process scope.
    pub is_shared: bool,
    /// Whether PAPI counted the plans.
    pub through_papi: bool,
    /// Whether PAPI held counters for another channel.
    pub has_rival: bool,
    /// In the order of their first records.
    pub tallies: Vec<Tally>,
    /// The [`region_times`] of the ranks.
    pub regions: Spreads,
    /// `None` if nothing was sampled.
    pub samples: Option<Samples>,
    /// The hosts, and the rows of `sample.by`.
    pub parts: Parts,
    /// `max_column_width`.
    pub name_width: usize,
    /// `rank.stats`.
    pub shows_ranks: bool,
}

impl Counted {
    /// Names the functions: by the process's `own` names, or else by the files that ran.
    ///
    /// It comes before a merge or a report.
    pub fn name(mut self, own: impl FnOnce() -> Option<Names>, rank: Option<u32>) -> Self {
        if let Some(samples) = &mut self.samples {
            samples.name(own, rank);
        }
        self
    }

    fn merge(&mut self, other: Self) {
        self.summary = std::mem::take(&mut self.summary).merged(other.summary);
        self.is_shared |= other.is_shared;
        self.through_papi &= other.through_papi;
        self.has_rival |= other.has_rival;
        let mut known: HashMap<_, _> = self.tallies.iter().map(|tally| tally.path.clone()).zip(0..).collect();
        for tally in other.tallies {
            let index = *known.entry(tally.path.clone()).or_insert(self.tallies.len());
            match self.tallies.get_mut(index) {
                Some(sum) => sum.absorb(&tally),
                None => self.tallies.push(tally),
            }
        }
        self.regions.merge(other.regions);
        self.samples = self.samples.take().into_iter().chain(other.samples).reduce(Samples::merged);
        self.parts.merge(other.parts);
    }
}

/// The time of each region of `rank`, with the regions inside it.
pub fn region_times(rank: u32, tallies: &[Tally], parts: usize) -> Spreads {
    let mut regions = Spreads::default();
    for row in rows(tallies, parts).into_iter().filter(|row| row.is_timed) {
        regions.add(row.path, Spread::of(rank, row.all.time_ns as f64 * 1e-9));
    }
    regions
}

/// One for each setup, in the order of their first processes.
#[derive(Default)]
pub struct BySetup(pub(super) Vec<Counted>);

impl BySetup {
    /// `counted` has its [names](Counted::name).
    pub fn add(&mut self, counted: Counted) {
        match self.0.iter_mut().find(|known| known.setup == counted.setup) {
            Some(known) => known.merge(counted),
            None => self.0.push(counted),
        }
    }
}

impl Reducible for BySetup {
    fn encode(self) -> Vec<u8> {
        serde_json::to_vec(&self.0).unwrap_or_default()
    }

    fn absorb(&mut self, bytes: &[u8]) -> Result<(), String> {
        let more: Vec<Counted> = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        more.into_iter().for_each(|counted| self.add(counted));
        Ok(())
    }

    fn close_hosts(&mut self) {
        let is_mixed = self.0.len() > 1;
        for counted in &mut self.0 {
            counted.parts.close();
            (counted.summary.hosts, counted.is_one_of_many) = (counted.parts.hosts, is_mixed);
        }
    }
}
