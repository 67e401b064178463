//! Splits what a sweep finds among the regions that were open since the sweep before.
//!
//! Each region is expected to have counted at its [`Rate`]. What the exact count has more or less than that goes to
//! each by how unsure its expectation is. An *odd* interval, which is long, or the first of its region, or far longer
//! than its others, is very unsure and teaches no rate. Nothing is scaled up: the parts add up to the count.

use std::ops::Range;

use calicore_os::Discreet;
use calicore_regions::Entry;
use foldhash::HashMap;

use super::Timing;
use super::rate::Rate;

/// An interval of this many times its region's mean is odd.
const ODD_LENGTH: u64 = 16;
/// Time without a rate may have counted about this many times the mean.
const ODD_DOUBT: f64 = 4.0;
/// Lets time decide where nothing was expected.
const LEAST_DOUBT: f64 = 1e-6;

/// The time from one record to the next.
#[derive(Clone, Copy)]
pub struct Interval {
    /// Among those seen. `None` if it is not known.
    pub region: Option<usize>,
    pub span_ns: u64,
    pub is_odd: bool,
}

/// Intervals that wait for a sweep.
#[derive(Clone, Copy, Default)]
struct Claim {
    /// The ordinary ones.
    visits: u64,
    span_ns: u64,
    odd_ns: u64,
}

impl Claim {
    fn add(&mut self, Interval { span_ns, is_odd, .. }: Interval) {
        self.visits += u64::from(!is_odd);
        *if is_odd { &mut self.odd_ns } else { &mut self.span_ns } += span_ns;
    }

    fn all_ns(&self) -> u64 {
        self.span_ns + self.odd_ns
    }
}

#[derive(Clone)]
struct Region {
    path: Entry,
    visits: u64,
    span_ns: u64,
    /// By unit.
    rates: Vec<Rate>,
    /// The time and the counts of its odd intervals that ended in a sweep.
    odd: (u64, Vec<u64>),
    claim: Claim,
    /// Its parts so far, by metric. Empty if it has had none.
    share: Vec<u64>,
}

impl Region {
    /// What `span_ns` of odd intervals may have counted, if other regions' time counted `mean`. That is less where
    /// its earlier ones were idle, as when the thread is merely preempted.
    fn odd_count(&self, metric: usize, span_ns: u64, mean: f64) -> f64 {
        let (seen_ns, counts) = &self.odd;
        mean.min((counts[metric] as f64 + mean) * span_ns as f64 / (seen_ns + span_ns).max(1) as f64)
    }
}

/// Metrics with one rate, which keeps their ratios: a group's counts, or a single metric.
#[derive(Clone)]
struct Unit {
    metrics: Range<usize>,
    group: Option<Timing>,
}

impl Unit {
    /// The share of the time in which it counted.
    fn coverage(&self, counts: &[u64]) -> f64 {
        let group = self.group.as_ref().filter(|group| counts[group.running] < counts[group.enabled]);
        group.map_or(1.0, |group| counts[group.running] as f64 / counts[group.enabled] as f64)
    }
}

/// The rates, claims and shares of one team's regions.
#[derive(Clone)]
pub struct Shares {
    units: Vec<Unit>,
    regions: Vec<Region>,
    by_path: HashMap<Entry, usize>,
    /// The regions that have a claim.
    waiting: Vec<usize>,
    scratch: Vec<f64>,
}

impl Shares {
    pub fn new(width: usize, timings: &[Timing]) -> Self {
        let is_single =
            |&index: &usize| timings.iter().all(|it| it.running != index && !it.counts.contains(&index));
        let singles =
            (0..width).filter(is_single).map(|index| Unit { metrics: index..index + 1, group: None });
        let groups =
            timings.iter().map(|group| Unit { metrics: group.counts.clone(), group: Some(group.clone()) });
        let (regions, by_path, waiting) = Default::default();
        Self { units: singles.chain(groups).collect(), regions, by_path, waiting, scratch: vec![0.0; width] }
    }

    /// Drops the claims and the shares, and keeps the rates.
    pub fn restart(&mut self) {
        self.waiting.clear();
        self.regions.iter_mut().for_each(|region| (region.claim, region.share) = Default::default());
    }

    /// Notes an interval. [`Self::defer`] or [`Self::settle`] follows.
    pub fn interval(&mut self, path: Entry, span_ns: u64, is_long: bool) -> Interval {
        let index = self.by_path.get(&path).copied().unwrap_or_else(|| self.add_region(path));
        let region = &mut self.regions[index];
        let is_odd =
            is_long || span_ns / ODD_LENGTH >= region.span_ns.checked_div(region.visits).unwrap_or(0);
        (region.visits, region.span_ns) = (region.visits + 1, region.span_ns + span_ns);
        Interval { region: Some(index), span_ns, is_odd }
    }

    #[cold]
    fn add_region(&mut self, path: Entry) -> usize {
        let _discreet = Discreet::begin();
        let rates = self.units.iter().map(|unit| Rate::new(unit.metrics.len())).collect();
        let ((claim, share), odd) = (Default::default(), (0, vec![0; self.scratch.len()]));
        self.by_path.insert(path, self.regions.len());
        self.regions.push(Region { path, visits: 0, span_ns: 0, rates, odd, claim, share });
        self.waiting.reserve(self.regions.len());
        self.regions.len() - 1
    }

    /// The interval ended without a sweep.
    pub fn defer(&mut self, interval: Interval) {
        let Some(index) = interval.region else { return };
        let claim = &mut self.regions[index].claim;
        self.waiting.extend((claim.all_ns() == 0).then_some(index));
        claim.add(interval);
    }

    /// The `last` interval ended in a sweep, which found `counts`. It leaves that interval's own part there, and
    /// gives the time of the others, which is 0 if that part is exact.
    pub fn settle(&mut self, last: Interval, counts: &mut [u64]) -> u64 {
        let others_ns = if self.waiting.is_empty() { 0 } else { self.share_out(last, counts) };
        match last.region {
            Some(index) if last.is_odd => {
                let (seen_ns, sums) = &mut self.regions[index].odd;
                *seen_ns += last.span_ns;
                sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum = sum.saturating_add(*count));
            }
            Some(index) if others_ns == 0 => self.learn(index, last.span_ns, counts),
            _ => {}
        }
        others_ns
    }

    fn share_out(&mut self, last: Interval, counts: &mut [u64]) -> u64 {
        let _discreet = Discreet::begin();
        let mut own = Claim::default();
        own.add(last);
        let others =
            self.waiting.iter().map(|&index| (Some(&self.regions[index]), self.regions[index].claim));
        let claims: Vec<_> = others.chain([(last.region.map(|index| &self.regions[index]), own)]).collect();
        let (parts, mut others_ns) = (self.split(&claims, counts), 0);
        counts.copy_from_slice(&parts[self.waiting.len()]);
        for (index, part) in self.waiting.drain(..).zip(parts) {
            let Region { claim, share, .. } = &mut self.regions[index];
            others_ns += std::mem::take(claim).all_ns();
            share.resize(part.len(), 0);
            share.iter_mut().zip(part).for_each(|(sum, count)| *sum += count);
        }
        others_ns
    }

    /// The path of each region that had intervals without a sweep, and what those counted.
    pub fn into_shares(self) -> impl Iterator<Item = (Entry, Vec<u64>)> {
        self.regions
            .into_iter()
            .filter(|region| !region.share.is_empty())
            .map(|region| (region.path, region.share))
    }

    fn learn(&mut self, region: usize, span_ns: u64, counts: &[u64]) {
        for (unit, rate) in self.units.iter().zip(&mut self.regions[region].rates) {
            let (coverage, whole) = (unit.coverage(counts), &mut self.scratch[unit.metrics.clone()]);
            if coverage >= 0.5 {
                let counts = &counts[unit.metrics.clone()];
                whole.iter_mut().zip(counts).for_each(|(whole, &count)| *whole = count as f64 / coverage);
                rate.learn(span_ns as f64, whole);
            }
        }
    }

    /// By claim, then by metric.
    fn split(&self, claims: &[(Option<&Region>, Claim)], counts: &[u64]) -> Vec<Vec<u64>> {
        let all_ns = claims.iter().map(|(_, claim)| claim.all_ns()).sum::<u64>() as f64;
        let (mut parts, mut guesses) = (vec![vec![0; counts.len()]; claims.len()], Vec::new());
        for (number, unit) in self.units.iter().enumerate() {
            let coverage = unit.coverage(counts);
            for (event, metric) in unit.metrics.clone().enumerate().filter(|&(_, metric)| counts[metric] > 0)
            {
                let mean = |span_ns: u64| counts[metric] as f64 * span_ns as f64 / all_ns;
                let guess = |(region, claim): &(Option<&Region>, Claim)| {
                    let Some((region, rate)) =
                        region.map(|it| (it, &it.rates[number])).filter(|it| it.1.is_known())
                    else {
                        return (mean(claim.all_ns()), ODD_DOUBT * mean(claim.all_ns()));
                    };
                    let expect =
                        |visits, span_ns| coverage * rate.expect(event, visits as f64, span_ns as f64);
                    let (usual, odd) =
                        (expect(claim.visits, claim.span_ns), expect(claim.odd_ns.min(1), claim.odd_ns));
                    let doubt = rate.doubt() * usual + LEAST_DOUBT * mean(claim.span_ns);
                    (
                        usual + odd,
                        doubt
                            + ODD_DOUBT * odd.max(region.odd_count(metric, claim.odd_ns, mean(claim.odd_ns))),
                    )
                };
                guesses.clear();
                guesses.extend(claims.iter().map(guess));
                let (expected, doubts) =
                    guesses.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
                let surprise = (counts[metric] as f64 - expected) / doubts;
                let weights = guesses.iter().map(|(expected, doubt)| (expected + doubt * surprise).max(0.0));
                parts
                    .iter_mut()
                    .zip(deal(counts[metric], weights))
                    .for_each(|(part, count)| part[metric] = count);
            }
            // Which interval had a group's turn is not known, so all have the same coverage.
            if let Some(&Timing { enabled, running, .. }) = unit.group.as_ref() {
                let times: Vec<_> =
                    deal(counts[running], parts.iter().map(|part| part[enabled] as f64)).collect();
                parts.iter_mut().zip(times).for_each(|(part, time_ns)| part[running] = time_ns);
            }
        }
        parts
    }
}

/// Whole numbers in the proportions of `weights` that add up to `total`.
fn deal(total: u64, weights: impl ExactSizeIterator<Item = f64> + Clone) -> impl Iterator<Item = u64> {
    let (all, last, mut so_far, mut dealt) = (weights.clone().sum::<f64>(), weights.len() - 1, 0.0, 0);
    weights.enumerate().map(move |(index, weight)| {
        so_far += weight;
        let due =
            if index == last { total } else { ((so_far / all * total as f64).round() as u64).min(total) };
        due - std::mem::replace(&mut dealt, due)
    })
}

#[cfg(test)]
mod tests {
    use calicore_regions::REGION;

    use super::*;

    /// For intervals of a region, a length and true counts: the sums that each region gets. The first 30 records
    /// sweep, then 7 of every 1,000, and so do those after odd intervals.
    fn run<const N: usize>(timings: &[Timing], intervals: &[(u64, u64, [u64; N])]) -> [[u64; N]; 4] {
        let (mut shares, mut sums, mut counts) = (Shares::new(N, timings), [[0; N]; 4], [0; N]);
        let add =
            |sum: &mut [u64; N], part: &[u64]| sum.iter_mut().zip(part).for_each(|(sum, it)| *sum += it);
        for (index, &(bits, span_ns, own)) in intervals.iter().enumerate() {
            add(&mut counts, &own);
            let interval = shares.interval(Entry { attr: &REGION, bits }, span_ns, span_ns > 1_000_000);
            if index < 30 || index % 1000 < 7 || interval.is_odd || index + 1 == intervals.len() {
                shares.settle(interval, &mut counts);
                add(&mut sums[bits as usize], &std::mem::replace(&mut counts, [0; N]));
            } else {
                shares.defer(interval);
            }
        }
        shares.into_shares().for_each(|(path, share)| add(&mut sums[path.bits as usize], &share));
        let [mut found, mut truth] = [[0; N]; 2];
        sums.iter().for_each(|sum| add(&mut found, sum));
        intervals.iter().for_each(|(.., own)| add(&mut truth, own));
        assert_eq!(found, truth);
        sums
    }

    #[track_caller]
    fn assert_near(found: u64, expected: u64, percent: u64) {
        assert!(found.abs_diff(expected) <= expected * percent / 100, "{found}, not {expected}");
    }

    /// From 0 to 1,023.
    fn noise(round: u64) -> u64 {
        (round.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54
    }

    #[test]
    fn heavy_intervals_count_once_whether_long_or_short() {
        let round = |round| [(0, 100, [0]), (1, 3000 + noise(round), [2]), (2, 2000, [0])];
        let mut intervals: Vec<_> = (0..100_000).flat_map(round).collect();
        intervals[0] = (0, 50_000_000, [30_000]);
        intervals[3] = (0, 100, [500]);
        intervals[150_600] = (3, 20_000_000, [9000]);
        intervals[200_700] = (0, 500_000, [700]);
        // Preempted.
        intervals[250_502] = (2, 8_000_000, [0]);
        let [[outside], [faulting], [quiet], [once]] = run(&[], &intervals);
        [(outside, 31_200), (faulting, 200_000), (once, 9000)]
            .into_iter()
            .for_each(|it| assert_near(it.0, it.1, 1));
        assert!(quiet < 10, "{quiet}");
    }

    #[test]
    fn visits_of_any_length_keep_their_ratios_while_a_group_takes_turns() {
        let visit = |round: u64, region, span_ns, (cycles, retired)| {
            let running_ns = if (round / 1777).is_multiple_of(3) { span_ns } else { 0 };
            (region, span_ns, [span_ns, running_ns, cycles * running_ns, retired * running_ns])
        };
        let round = |n| [visit(n, 0, 500 + noise(n) * 4, (3, 9)), visit(n, 1, 200 + noise(!n), (2, 1))];
        let intervals: Vec<_> = (0..200_000).flat_map(round).collect();
        let sums = run(&[Timing { enabled: 0, running: 1, counts: 2..4, scales: true }], &intervals);
        for (region, metric) in (0..2).flat_map(|region| (0..4).map(move |metric| (region, metric))) {
            let truth = intervals.iter().filter(|it| it.0 == region).map(|it| it.2[metric]).sum();
            assert_near(sums[region as usize][metric], truth, 2);
        }
    }
}
