//! Combines files: adds up processes, and takes what several channels measured from only one.

use std::collections::{BTreeMap, BTreeSet};

use calicore_profile::Profile;
use calicore_topdown::Metric;
use foldhash::HashSet;

use super::part::{Part, Rows};
use super::resources::{RESOURCES, Running};
use super::topdown::Sums;
use super::{Amount, Digest, Row, Tree, Unit};
use crate::Summary;
use crate::text::counted;

/// The channels of one run start within this time, also on different ranks.
const SAME_START_SECONDS: f64 = 2.0;

pub fn digest(profiles: &[Profile]) -> Digest {
    let mut tree = Tree::default();
    let parts: Vec<_> = profiles.iter().map(|profile| Part::of(profile, &mut tree)).collect();
    let mut digest = Digest { tree, metadata: metadata(profiles), ..Digest::default() };

    let mut sampled = distinct(&parts, |part| part.sampled.as_ref());
    let timed = distinct(&parts, |part| part.timed.as_ref());
    digest.summary = sampled.iter().filter_map(|(part, _)| part.summary.clone()).reduce(Summary::merged);
    digest.warnings = digest.summary.iter().flat_map(Summary::notes).collect();
    // A run too short for a sample may still have timed its regions.
    if !timed.is_empty()
        && sampled.iter().all(|(_, (_, rows))| rows.list.iter().all(|row| row.amount.samples == 0.0))
    {
        sampled.clear();
    }
    let main = if sampled.is_empty() { &timed } else { &sampled };
    let notes = digest.warnings.len();
    (digest.unit, digest.rows) = add_up(main, &mut digest.warnings);
    digest.is_partial = digest.warnings.len() > notes || parts.iter().any(|part| part.has_bad_numbers);
    if let (false, (Unit::TimedSeconds, rows)) = (sampled.is_empty(), add_up(&timed, &mut Vec::new())) {
        digest.timed = rows;
    }
    let main: Vec<_> = main.iter().map(|(part, _)| *part).collect();
    digest.has_callpaths = main.iter().any(|part| part.has_callpaths);
    digest.has_waiting = sampled.iter().any(|(part, _)| part.has_waiting);
    count_processes(&mut digest, &main);
    add_topdown(&mut digest, &parts);
    add_resources(&mut digest, &parts);
    warn(&mut digest, &parts, &main);
    digest
}

type Measure<'a> = (&'a Part<'a>, &'a (Unit, Rows));

/// The parts that have a measure, without those that repeat another's. The most detailed channel stays.
fn distinct<'a>(
    parts: &'a [Part<'a>],
    measure: fn(&'a Part<'a>) -> Option<&'a (Unit, Rows)>,
) -> Vec<Measure<'a>> {
    let mut found: Vec<_> = parts.iter().filter_map(|part| Some((part, measure(part)?))).collect();
    found.sort_by_key(|(part, (unit, rows))| {
        let has = |detail: fn(&Row) -> bool| rows.list.iter().any(detail);
        let details =
            [part.has_callpaths, has(|row| row.site.rank.is_some()), has(|row| row.site.line.is_some())];
        (preference(*unit), std::cmp::Reverse(details))
    });
    let is_new = unrepeated(found.iter().map(|(part, _)| *part));
    found.into_iter().zip(is_new).filter_map(|(measure, is_new)| is_new.then_some(measure)).collect()
}

/// For each part, whether no earlier one has measured its processes.
fn unrepeated<'a>(parts: impl Iterator<Item = &'a Part<'a>>) -> Vec<bool> {
    let (mut starts, mut processes) = (BTreeMap::<_, Vec<f64>>::new(), HashSet::default());
    let is_new = |part: &Part<'_>| {
        let (channel, start) = (part.global("cali.channel"), part.start_seconds());
        let is_near = |other: &f64| start.is_some_and(|start| (start - other).abs() < SAME_START_SECONDS);
        let repeats = starts.iter().any(|(other, starts)| *other != channel && starts.iter().any(is_near));
        let process =
            ["pid", "starttime.sec", "calicore.host", "calicore.rank"].map(|name| part.global(name));
        let is_known = process[..2].iter().all(Option::is_some);
        let is_new = !repeats && (!is_known || processes.insert(process));
        starts.entry(channel).or_default().extend(start.filter(|_| is_new));
        is_new
    };
    parts.map(is_new).collect()
}

fn preference(unit: Unit) -> u8 {
    match unit {
        Unit::SampledSeconds | Unit::TimedSeconds => 0,
        Unit::Events => 1,
        Unit::Samples | Unit::UnknownTime => 2,
    }
}

/// In the best unit among them. Rows in another keep their samples, without a value.
fn add_up(measures: &[Measure<'_>], warnings: &mut Vec<String>) -> (Unit, Vec<Row>) {
    let unit = measures.first().map_or(Unit::default(), |(_, (unit, _))| *unit);
    let (mut sum, mut apart) = (Rows::default(), 0.0);
    for (_, (own_unit, rows)) in measures {
        apart += f64::from(*own_unit != unit && !rows.list.is_empty());
        for row in &rows.list {
            let value = if *own_unit == unit { row.amount.value } else { 0.0 };
            sum.add(row.site, Amount { value, ..row.amount });
        }
    }
    warnings.extend((apart > 0.0).then(|| {
        format!(
            "the totals leave out {} in another unit\nhelp: report those by themselves",
            counted(apart, "file")
        )
    }));
    (unit, sum.list)
}

fn count_processes(digest: &mut Digest, parts: &[&Part<'_>]) {
    let stated = ["mpi.world.size", "jobsize"].iter().find_map(|name| digest.global(name)?.parse().ok());
    let seen: BTreeSet<u32> = digest.rows.iter().filter_map(|row| row.site.rank).collect();
    digest.ranks = stated.or((!seen.is_empty()).then_some(seen.len() as u32));
    digest.files = parts.len();

    let is_launched = |part: &&&Part<'_>| part.summary.as_ref().is_none_or(|it| it.descendant_pid == 0.0);
    let launched: Vec<_> = parts.iter().filter(is_launched).collect();
    let mut ranks: Vec<u32> =
        launched.iter().map(|part| part.rank).collect::<Option<_>>().unwrap_or_default();
    ranks.sort_unstable();
    let is_whole_job = |part: &&&&Part<'_>| {
        part.rank.is_none()
            && part.global("mpi.world.size").is_some_and(|size| size != "1")
            && (part.profile.find_attribute("mpi.rank").is_some()
                || part.global("spot.format.version").is_some())
    };
    let together = launched.iter().filter_map(|part| part.summary.clone()).reduce(Summary::merged);
    digest.mixes_runs = ranks.windows(2).any(|pair| pair[0] == pair[1])
        || launched.iter().filter(is_whole_job).count() > 1
        || together.is_some_and(|it| it.programs.len() == 1 && it.last_start_seconds > it.first_end_seconds);
    digest.rank_files = ranks;
}

fn add_topdown(digest: &mut Digest, parts: &[Part<'_>]) {
    let has_any = |part: &&Part<'_>| {
        !part.region_topdown.is_empty() || !part.function_topdown.is_empty() || !part.estimates.is_empty()
    };
    let mut parts: Vec<_> = parts.iter().filter(has_any).collect();
    parts.sort_by_key(|part| part.function_topdown.is_empty());
    let (mut regions, mut functions) = (BTreeMap::<_, Sums>::new(), BTreeMap::<_, Sums>::new());
    for (part, _) in parts.iter().zip(unrepeated(parts.iter().copied())).filter(|(_, is_new)| *is_new) {
        part.region_topdown.iter().for_each(|&(node, sums)| *regions.entry(node).or_default() += sums);
        part.function_topdown.iter().for_each(|&(name, sums)| *functions.entry(name).or_default() += sums);
        part.estimates.iter().for_each(|&(name, time)| *digest.estimates.entry(name).or_default() += time);
    }
    // Children come after their parents, so the last region has all that it will get.
    while let Some((node, sums)) = regions.pop_last() {
        digest.region_topdown.extend(sums.mean().map(|mean| (node, mean)));
        if node != super::ROOT {
            *regions.entry(digest.tree.node(node).parent).or_default() += sums;
        }
    }
    digest.function_topdown =
        functions.into_iter().filter_map(|(name, sums)| Some((name, sums.mean()?))).collect();
}

fn add_resources(digest: &mut Digest, parts: &[Part<'_>]) {
    for (index, resource) in RESOURCES.iter().enumerate() {
        let having = || parts.iter().filter(|part| !part.resources[index].is_empty());
        let mut regions = Running::new();
        for (part, _) in having().zip(unrepeated(having())).filter(|(_, is_new)| *is_new) {
            part.resources[index].iter().for_each(|(&node, &more)| resource.add(&mut regions, node, more));
        }
        while let Some((node, running)) = regions.pop_last() {
            digest.resources[index].extend(resource.value(running).map(|value| (node, value)));
            if node != super::ROOT {
                resource.add(&mut regions, digest.tree.node(node).parent, running);
            }
        }
    }
}

fn warn(digest: &mut Digest, parts: &[Part<'_>], main: &[&Part<'_>]) {
    let mut notes: Vec<String> = Vec::new();
    for problems in
        parts.iter().filter(|part| part.summary.is_none()).filter_map(|it| it.global("calicore.problems"))
    {
        notes.extend(problems.split("\n\n").map(str::to_owned));
    }
    notes.extend(gaps(digest, parts));
    let mut note = |applies: bool, text: &str| notes.extend(applies.then(|| text.to_owned()));
    let is_described = |part: &&Part<'_>| part.summary.is_some();
    if let Some(summary) = digest.summary.as_ref().filter(|_| digest.unit.is_sampled()) {
        let differs = !main.iter().all(is_described) || summary.samples != digest.total().samples;
        digest.is_partial |= differs;
        note(
            differs,
            "the summary does not describe the samples: a file was filtered, cut short or written by another tool\n\
             help: report the files that the runs wrote",
        );
    }
    note(
        digest.has_callpaths
            && main
                .iter()
                .any(|it| !it.has_callpaths && it.summary.as_ref().is_some_and(|it| it.samples > 0.0)),
        "some of the files were recorded without callpath\nhelp: record with sample-profile(callpath)",
    );
    note(
        digest.unit == Unit::UnknownTime,
        "the files do not name the unit of their time\nhelp: Caliper's runtime-report and spot write seconds, and its traces microseconds",
    );
    note(
        parts.iter().any(|part| part.has_bad_numbers),
        "times or counts that are negative or not finite are left out\nhelp: find them with cali-query -e",
    );
    note(
        parts.iter().any(|part| part.has_old_topdown),
        "top-down has only level 1: the level 2 of these files is not a share of all slots\nhelp: cali-query -T shows it",
    );
    let is_implausible = |topdown: &super::Topdown| {
        Metric::ALL
            .into_iter()
            .filter(|it| it.parent().is_none())
            .filter_map(|it| topdown.get(it))
            .sum::<f64>()
            > 110.0
    };
    note(
        digest.region_topdown.values().any(is_implausible),
        "top-down level 1 adds up to over 110 % in some regions\nhelp: trust it only in regions that are long enough for every counter group",
    );
    for note in notes {
        if !digest.warnings.contains(&note) {
            digest.warnings.push(note);
        }
    }
}

/// Why this is not one whole run, where no summary says so.
fn gaps(digest: &Digest, parts: &[Part<'_>]) -> Vec<String> {
    let is_told =
        |part: &Part<'_>| ["calicore.end", "calicore.problems"].iter().all(|it| part.global(it).is_some());
    let end = digest.global("calicore.end").filter(|_| !parts.iter().any(is_told)).map(|cause| {
        format!("the run was cut short ({cause}), and this is its profile up to then\nhelp: regions that were open count until that moment")
    });
    let ranks = digest.some_ranks().map(|(found, all)| {
        format!("this covers {found} of the job's {all} ranks\nhelp: for the whole job, report all ranks' files together")
    });
    let runs = (digest.mixes_runs && digest.summary.is_none()).then(|| {
        "these files are from several runs, which are added up\nhelp: give each run a folder of its own"
            .to_owned()
    });
    [end, ranks, runs].into_iter().flatten().collect()
}

fn metadata(profiles: &[Profile]) -> BTreeMap<String, Vec<String>> {
    let (mut all, mut seen) = (BTreeMap::<String, Vec<String>>::new(), HashSet::default());
    for profile in profiles {
        for (attr, value) in profile.globals().pairs(profile) {
            let (name, text) = (&*profile.attr(attr).name, value.to_string());
            if seen.insert((name, text.clone())) {
                all.entry(name.to_owned()).or_default().push(text);
            }
        }
    }
    all
}
