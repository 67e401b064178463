//! `topdown.functions` and `sample.by`: has the report's groups sampled, and adds up their readings by place
//! and by core.

use std::collections::BTreeMap;

use calicore_configs::{By, Channel, Sampling, TopdownView, View};
use calicore_regions::annotated;
use calicore_sampler::topdown::Probed;
use calicore_sampler::{GroupSums, Recording, Settings, Split};
use calicore_viewer::Summary;
use calicore_viewer::balance::{Parts, Readings, Splitter, Spreads, add_readings};
use calicore_viewer::counts::Samples;
use calicore_viewer::names::{File, place_text};
use calicore_viewer::terms::rank_of;

use crate::dump::Dump;
use crate::flush::Place;
use crate::on_request::shown;
use crate::records::path_of;
use crate::{launch, summary};

/// Unless told, a report covers functions only where it has no regions to show.
fn is_wanted(view: &TopdownView) -> bool {
    view.functions.unwrap_or_else(|| launch::config().is_some() && !annotated())
}

/// Makes `plan` sample, if it has a top-down report that may cover functions or cores.
pub fn request(plan: &mut Channel, kinds: &[Probed]) {
    for report in &plan.reports {
        if let View::Topdown(view) = &report.view
            && (is_wanted(view) || view.by.is_some())
        {
            let groups =
                kinds.iter().flat_map(|kind| &kind.groups).map(|group| group.events.clone()).collect();
            let split = view.by.map(|by| if by == By::Thread { Split::Thread } else { Split::Cpu });
            let groups_yield = view.functions.is_none() && view.by.is_none();
            let settings = Settings { groups, groups_yield, split, ..view.settings.clone() };
            plan.sampling = Some(Sampling { settings, follows_forks: true, libpfm: false, by: view.by });
        }
    }
}

/// Reads no symbol. Adds to `parts`, which are of this host.
pub fn samples(dump: &Dump, view: &TopdownView, place: Place, parts: &mut Parts) -> Option<Samples> {
    let recording = dump.recording.as_deref().filter(|_| is_wanted(view) || view.by.is_some())?;
    let (groups, probed) = (&recording.groups, &dump.spec.counting.probed[..]);
    let has_readings =
        recording.method.layout.is_some() && (groups.refusal.is_none() || groups.frames().next().is_some());
    // The rate may be another recipe's, and regions do not matter here.
    let summary = summary::of(place, &view.settings, recording, &[]);
    let mut samples = Samples {
        summary: Summary { requested_samples: 0.0, region_unknown: 0.0, workers_outside: 0.0, ..summary },
        // Without plans, the head of the report has said why.
        gaps: if probed.is_empty() { Vec::new() } else { gaps(recording) },
        period_ns: groups.period_ns,
        has_readings,
        with_functions: f64::from(u8::from(is_wanted(view))),
        functions: BTreeMap::new(),
        files: recording.modules.iter().map(|module| File::of(module)).collect(),
        spreads: Spreads::default(),
    };
    let (splitter, scale) =
        (Splitter::new(view.by, recording), recording.seconds_per_weight().unwrap_or(1.0));
    let (loads, mut unplaced) = (parts.of_host(&summary::host(), splitter.cpus), 0.0);
    let none: Readings = probed.iter().map(|kind| vec![Default::default(); kind.groups.len()]).collect();
    for (region, stack, noted, weight) in recording.tally.rows_by() {
        let (place, amount) =
            (recording.tally.nodes()[stack as usize].1.place(), weight.weight as f64 * scale);
        if is_wanted(view) {
            // The groups count user mode only.
            let readings =
                || if place == calicore_sampler::Place::Kernel { Readings::new() } else { none.clone() };
            samples.functions.entry(place_text(place)).or_insert_with(|| (0.0, readings())).0 += amount;
        }
        let Some(part) = noted.and_then(|noted| splitter.part(noted)) else {
            unplaced += weight.samples as f64;
            continue;
        };
        let name = path_of(shown(&dump.spec.plan, region)).pop().map(String::from_utf8_lossy);
        let load = loads.entry(part).or_default();
        load.add(weight.samples as f64, amount, [name.as_deref(), None]);
        load.rank = rank_of(&dump.context).filter(|_| view.by == Some(By::Thread));
    }
    let clock_share = recording.clock_share();
    for (kind, probed) in probed.iter().enumerate() {
        for (index, group) in probed.groups.iter().enumerate() {
            let reading = |GroupSums { samples, totals }: &GroupSums| {
                let (mut one, mut totals) = (none.clone(), totals.clone());
                totals.iter_mut().take(2).for_each(|time| *time = (*time as f64 * clock_share) as u64);
                one[kind][index] = (*samples, totals);
                one
            };
            for (frame, sums) in groups.of(&group.events) {
                if let Some((_, readings)) =
                    samples.functions.get_mut(&place_text(frame.place())).filter(|it| !it.1.is_empty())
                {
                    add_readings(readings, &reading(sums));
                }
            }
            for (part, sums) in
                groups.parts_of(&group.events).filter_map(|(noted, sums)| Some((splitter.part(noted)?, sums)))
            {
                add_readings(&mut loads.entry(part).or_default().readings, &reading(sums));
            }
        }
    }
    parts.unplaced += unplaced;
    Some(samples)
}

/// What the groups missed: each a cause, then a line of help.
fn gaps(Recording { method, groups, .. }: &Recording) -> Vec<String> {
    let timer = method.layout.is_none().then(|| {
        "samples came from timers, which cannot read counters\nhelp: use sample.source=perf; see `calicore doctor`".to_owned()
    });
    let refusal = groups.refusal.as_ref().map(|cause| {
        format!("on {} of the threads, no counters were sampled: {cause}", groups.refused_threads)
    });
    let lost = (groups.lost > 0).then(|| {
        format!("{} readings of counters were lost, and are left out\nhelp: leave a core free for the profiler, or raise `ulimit -l`", groups.lost)
    });
    [timer, refusal, lost].into_iter().flatten().collect()
}
