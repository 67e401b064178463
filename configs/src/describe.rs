//! A channel in plain words, for `calicore config` and the log.

use std::fmt;

use crate::{
    Across, Callpath, Channel, Counters, Events, Lookup, LoopMonitor, Measured, Mpi, Output, Page, Report,
    Sampling, Series, Stages, Topdown, TopdownView, Trace, View,
};

/// A title, and the text beside it.
type Row = (&'static str, String);

/// Lines under the channel's name, without a last newline. The warnings are not among them.
impl fmt::Display for Channel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Channel {}", calicore_text::printable(&self.name))?;
        let mut last = "";
        for (title, text) in rows(self) {
            for line in text.lines().filter(|line| !line.trim().is_empty()) {
                let is_new = std::mem::replace(&mut last, title) != title;
                let line = calicore_text::printable(line.trim_end());
                write!(out, "\n  {:<9}{line}", if is_new { title } else { "" })?;
            }
        }
        Ok(())
    }
}

fn rows(channel: &Channel) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut add = |title, texts: Vec<String>| rows.extend(texts.into_iter().map(|text| (title, text)));
    add("Records", triggers(channel));
    add("With", contents(channel));
    add("MPI", channel.mpi.iter().flat_map(mpi).collect());
    channel.systems.describe().for_each(|(title, text)| add(title, vec![text]));
    add("Checks", when(channel.validator, "that begins and ends match").into_iter().collect());
    add("Keeps", stores(channel));
    add("Globals", globals(channel));
    for report in &channel.reports {
        rows.extend(report_rows(report));
    }
    rows.extend(when(channel.flush_at_finalize, "in MPI_Finalize").map(|text| ("Flushes", text)));
    let seconds = channel.checkpoint_seconds;
    rows.extend((seconds > 0.0).then(|| ("Saves", format!("a checkpoint every {seconds} s"))));
    for (title, inner) in [("Series", &channel.timeseries), ("Beside", &channel.companion)] {
        rows.extend(inner.iter().map(|inner| (title, inner.to_string())));
    }
    rows
}

fn when(condition: bool, text: &str) -> Option<String> {
    condition.then(|| text.to_owned())
}

fn triggers(channel: &Channel) -> Vec<String> {
    let mut texts: Vec<_> = channel.events.iter().flat_map(events).collect();
    texts.extend(channel.loop_monitor.as_ref().map(loop_monitor));
    texts.extend(when(channel.loop_statistics, "each iteration's duration, and each loop's length"));
    texts.extend(channel.sampling.as_ref().map(sampling));
    if texts.is_empty() && !channel.systems.make_records() {
        texts.push("only the snapshots that the program takes".to_owned());
    }
    texts
}

fn events(events: &Events) -> impl Iterator<Item = String> {
    let Events { attributes, level, include, exclude, branches, .. } = events;
    let texts = [
        when(true, "each begin, set and end of an annotation"),
        (!attributes.is_empty()).then(|| format!("  only of the attributes {}", attributes.join(", "))),
        (*level > 0).then(|| format!("  only of level {level} or higher (a phase has 4)")),
        include.as_ref().map(|filter| format!("  only if the name {filter}")),
        exclude.as_ref().map(|filter| format!("  not if the name {filter}")),
        branches.as_ref().map(|filter| format!("  only in and under a region whose name {filter}")),
    ];
    texts.into_iter().flatten()
}

fn mpi(Mpi { include, exclude, messages, patterns, is_idle }: &Mpi) -> impl Iterator<Item = String> {
    let calls = match include.as_slice() {
        _ if *is_idle => "no call is a region; CALI_MPI_WHITELIST=all makes each one".to_owned(),
        [] => "each call is a region".to_owned(),
        _ => format!("each call of {} is a region", include.join(", ")),
    };
    let texts = [
        Some(calls),
        (!exclude.is_empty()).then(|| format!("  but not of {}", exclude.join(", "))),
        when(*messages, "each message and collective call makes a record, with its size"),
        when(*patterns, "each communication region has the statistics of its messages"),
    ];
    texts.into_iter().flatten()
}

fn loop_monitor(LoopMonitor { iterations, seconds, targets }: &LoopMonitor) -> String {
    let mut text = match targets.as_slice() {
        [] => "the begin and end of each outermost loop".to_owned(),
        _ => format!("the begin and end of each loop whose name starts with `{}`", targets.join("` or `")),
    };
    text.extend(when(*iterations == 1, ", and each iteration"));
    text.extend((*iterations > 1).then(|| format!(", and every {iterations} iterations")));
    text.extend((*seconds > 0.0).then(|| format!(", and an iteration every {seconds} s")));
    text
}

fn sampling(Sampling { settings, follows_forks, by, .. }: &Sampling) -> String {
    let event = settings.event.as_ref().map_or("cycles (or else task-clock)", |event| event.name());
    let is_timed = settings.source == Some(calicore_sampler::Source::Timer);
    let mut text = match settings.period {
        _ if is_timed => format!("{} samples a second from each thread's CPU timer", settings.frequency),
        Some(period) => format!("a sample every {period} of {event}"),
        None => format!("{} samples of {event} a second of each thread's CPU time", settings.frequency),
    };
    text.extend(settings.layout.map(|layout| format!(", with a ring per {}", layout.name())));
    text.extend(by.map(|by| format!(", by {}", by.name())));
    text.extend(when(!follows_forks, ", not in forked children"));
    text
}

fn contents(channel: &Channel) -> Vec<String> {
    let mut texts = vec!["the open regions".to_owned()];
    texts.extend(when(
        channel.events.as_ref().is_some_and(|events| events.info),
        "what began, was set or ended",
    ));
    texts.extend(when(channel.timer.is_some(), "the time, and the time since the thread's last record"));
    texts.extend(when(
        channel.timer.is_some_and(|timer| timer.inclusive),
        "at an end, the time since its begin",
    ));
    let has_stacks = channel.sampling.as_ref().is_some_and(|sampling| sampling.settings.callpath);
    texts.extend(channel.callpath.map(callpath).or(when(has_stacks, "the call stack")));
    texts.extend(when(channel.pthread, "the thread's id"));
    texts.extend(channel.counters.iter().map(|counters| match counters {
        Counters::Papi { names, multiplex: false } => format!("PAPI's counts of {}", names.join(", ")),
        Counters::Papi { names, .. } => format!("PAPI's counts of {}, multiplexed", names.join(", ")),
        Counters::Libpfm { names } => format!("perf's counts of {}", names.join(", ")),
    }));
    texts.extend((!channel.perf.is_empty()).then(|| format!("perf's counts of {}", channel.perf.join(", "))));
    texts.extend(channel.topdown.as_ref().map(|Topdown { request, through_papi, .. }| {
        let model =
            request.model.as_ref().map_or("this CPU's model".into(), |name| format!("the model {name}"));
        let backend = if *through_papi { "PAPI" } else { "perf" };
        format!("{backend}'s counts for top-down level {}, by {model}", request.level as u8)
    }));
    let sources = &channel.sources;
    texts.extend((!sources.is_empty()).then(|| format!("the program's sources {}", sources.join(", "))));
    texts.extend(channel.lookup.as_ref().and_then(lookup));
    texts
}

fn callpath(Callpath { names, skip, .. }: Callpath) -> String {
    let mut text = "the call stack".to_owned();
    text.extend(when(names, ", with the functions' names"));
    text.extend((skip > 0).then(|| format!(", less its innermost frames ({skip})")));
    text
}

fn lookup(lookup: &Lookup) -> Option<String> {
    let Lookup { attributes, function, location, file, line, module } = lookup;
    let all = [
        (function, "function"),
        (location, "source location"),
        (file, "file"),
        (line, "line"),
        (module, "module"),
    ];
    let wanted: Vec<_> = all.iter().filter(|(is_wanted, _)| **is_wanted).map(|&(_, name)| name).collect();
    let of = if attributes.is_empty() { "each address".to_owned() } else { attributes.join(", ") };
    (!wanted.is_empty()).then(|| format!("for {of}: {}", wanted.join(", ")))
}

fn stores(channel: &Channel) -> Vec<String> {
    let trace = channel.trace.map(|Trace { buffer_bytes, stops_when_full }| match buffer_bytes >> 20 {
        size if stops_when_full => format!("every record, until a thread has {size} MiB"),
        size => format!("every record; over {size} MiB a thread, on disk"),
    });
    let aggregate = channel.aggregate.as_ref().map(|aggregate| {
        let keys: String = aggregate.keys.iter().map(|key| format!(" and {key}")).collect();
        format!("totals for each context{keys}")
    });
    trace.into_iter().chain(aggregate).collect()
}

fn globals(channel: &Channel) -> Vec<String> {
    let given = channel.globals.iter().filter(|(name, _)| !name.starts_with("opts:"));
    let categories: Vec<_> = channel.adiak.iter().map(i32::to_string).collect();
    let adiak = format!("Adiak's values of the categories {}", categories.join(", "));
    given.map(|(name, value)| format!("{name}={value}")).chain(when(!categories.is_empty(), &adiak)).collect()
}

fn report_rows(report: &Report) -> Vec<Row> {
    let stages = |Stages { local, cross }: &Stages| [("Query", local.clone()), ("then", cross.clone())];
    let series = |series: &Option<Series>| series.as_ref().map(|series| stages(&series.stages));
    let (what, queries): (_, Vec<Row>) = match &report.view {
        _ if report.page == Some(Page { source: true }) => {
            ("an HTML page, with hot source lines,", Vec::new())
        }
        _ if report.page.is_some() => ("an HTML page, without source lines,", Vec::new()),
        View::Records if matches!(report.across, Some(Across::Stages(_))) => ("a query's answer", Vec::new()),
        View::Records => ("the records, in .cali format,", Vec::new()),
        View::Query(query) => ("a query's answer", vec![("Query", query.clone())]),
        View::Spot(view) => (
            "a Spot profile",
            [Some(stages(&view.regions)), series(&view.series)].into_iter().flatten().flatten().collect(),
        ),
        View::Loops(view) => (
            "tables of the loops",
            [view.summary.as_ref().map(stages), series(&view.series)]
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
        ),
        View::Topdown(view) if view.functions == Some(true) => {
            ("top-down categories and advice for regions and sampled functions,", Vec::new())
        }
        View::Topdown(_) => ("each region's top-down categories, and advice,", Vec::new()),
        View::Samples(view) => {
            // Only the run shows whether waiting can be measured.
            let queries = view.queries(Measured { time: true, waiting: false });
            let titles = std::iter::once("Query").chain(["and", "also"].into_iter().cycle());
            ("the answers to queries on the samples", titles.zip(queries).collect())
        }
    };
    let place = match &report.output {
        Output::Stdout => "standard output".to_owned(),
        Output::Stderr => "standard error".to_owned(),
        Output::File(path) if report.append => format!("the end of the file {}", path.display()),
        Output::File(path) => format!("the file {}", path.display()),
        Output::Unique { folder } => format!("a new file {}", folder.join("DATE_PID_RANDOM.cali").display()),
    };
    let mut rows: Vec<Row> =
        std::iter::once(("Writes", format!("{what} to {place}"))).chain(queries).collect();
    if let View::Topdown(TopdownView { by: Some(by), .. }) = &report.view {
        rows.push(("By", by.name().to_owned()));
    }
    let ranks = if report.across.is_some() { "give one report" } else { "each write their own" };
    rows.push(("Ranks", format!("under MPI, {ranks}")));
    match &report.across {
        Some(Across::Stages(across)) if !across.local.is_empty() && report.page.is_none() => {
            rows.extend(stages(across))
        }
        _ => {}
    }
    rows
}
