//! Finds the query that shows a profile which no recipe of ours describes, such as one of Caliper's.

use calicore_profile::{Attribute, Context, Properties, ValueType};
use calicore_query::quote;

use crate::terms::{CALLPATH, FUNCTION};

/// Numbers that tell records apart, or say when they were taken. Their sum means nothing.
const LABELS: &str = "mpi.rank pid pthread.id omp.thread.id cpu aggregate.slot time.offset time.offset.ns \
                      time.timestamp loop.start_iteration timeseries.starttime timeseries.snapshot";
const LABEL_PREFIXES: [&str; 5] = ["scount#", "cali.", "event.", "iteration#", "callpath."];

/// A tree of the regions with every metric, and beneath them the sampled functions, if there are any.
///
/// It comes with a warning if its totals leave something out.
pub fn fitting_query(context: &Context) -> (String, Option<String>) {
    let attributes = || context.attributes().map(|(_, attribute)| attribute);
    let mut metrics: Vec<&Attribute> = attributes().filter(|attribute| is_metric(attribute)).collect();
    // An average of averages would ignore their weights; the sum and the count say it exactly.
    let has_sum = |name: &str| context.find_attribute(&format!("sum#{name}")).is_some();
    metrics
        .retain(|metric| metric.alias().is_some() || !metric.name.strip_prefix("avg#").is_some_and(has_sum));
    let frames = [CALLPATH, FUNCTION].into_iter().find(|name| context.find_attribute(name).is_some());

    // Files name their time differently. All whose unit is known go into one column.
    let own_times = || metrics.iter().copied().filter(|metric| is_own_time(&metric.name));
    let mut times: Vec<_> =
        own_times().filter_map(|time| Some((time, seconds_in(unit_of(context, time)?)?))).collect();
    let unit = if times.is_empty() { "unit unknown" } else { "sec" };
    times.extend(own_times().next().filter(|_| times.is_empty()).map(|time| (time, "1")));
    metrics.retain(|metric| times.iter().all(|(time, _)| time.name != metric.name));
    let warning = metrics.iter().find(|metric| is_own_time(&metric.name)).map(|metric| {
        format!(
            "`{}` has no known unit, so it stands apart and is not in the totals\nhelp: report its files by themselves",
            metric.name
        )
    });

    let (mut start, mut columns, mut format) =
        (String::new(), Vec::new(), String::from("no-path=\"(no region)\""));
    if !times.is_empty() {
        let names: Vec<_> = (0..times.len()).map(|index| format!("report.time.{index}")).collect();
        let scaled = names
            .iter()
            .zip(&times)
            .map(|(name, (time, factor))| format!("{name}=scale({},{factor}),", quote(&time.name)));
        start = format!(
            "let {} report.time=first({},{}) ",
            scaled.collect::<String>(),
            names[0],
            names.join(",")
        );
        let (own, all) = (quote(&format!("Self ({unit})")), quote(&format!("Total ({unit})")));
        // Inclusive sums follow regions only; under call paths the tree adds up its own rows.
        columns.push(match frames {
            Some(_) => format!("sum(report.time) as {all}, percent_total(report.time) as \"Total %\""),
            None => format!(
                "sum(report.time) as {own}, inclusive_sum(report.time) as {all}, inclusive_percent_total(report.time) as \"Total %\""
            ),
        });
        format += &format!(", sort={all}, decimals=\"Total %:1\"");
    }
    for metric in &metrics {
        let operation = match metric.name.split_once('#') {
            Some((operation @ ("min" | "max" | "avg"), _)) => operation,
            Some(("any" | "ratio" | "percent_total" | "ipercent_total" | "iratio" | "variance", _)) => "avg",
            _ => "sum",
        };
        let unit = unit_of(context, metric).map(|unit| format!(" ({unit})")).unwrap_or_default();
        let title = format!("{}{unit}", metric.alias().unwrap_or(&metric.name));
        columns.push(format!("{operation}({}) as {}", quote(&metric.name), quote(&title)));
    }
    if columns.is_empty() {
        columns.push("count() as Records".to_owned());
    }

    // Files from before Caliper 2 mark no attribute as nested.
    let is_nested = |attribute: &Attribute| attribute.is(Properties::NESTED);
    let mut keys = vec!["path".to_owned()];
    if !attributes().any(is_nested) && context.find_attribute(FUNCTION).is_none() {
        let names: Vec<&str> =
            attributes().filter(|it| is_annotation(it)).map(|attribute| &*attribute.name).collect();
        keys = if names.is_empty() { keys } else { names.iter().map(|name| quote(name)).collect() };
        format += &format!(", path-attributes={}", quote(&names.join(",")));
    }
    if let Some(frames) = frames {
        keys.push(frames.to_owned());
        format += &format!(", subtotals, frames={frames}");
    }
    (
        format!("{start}select {} group by {} format tree({format})", columns.join(", "), keys.join(", ")),
        warning,
    )
}

pub(crate) fn seconds_in(unit: &str) -> Option<&'static str> {
    let factors = [("sec", "1"), ("msec", "1e-3"), ("usec", "1e-6"), ("nsec", "1e-9"), ("ns", "1e-9")];
    factors.into_iter().find(|(known, _)| *known == unit).map(|(_, factor)| factor)
}

pub(crate) fn is_metric(attribute: &Attribute) -> bool {
    matches!(attribute.value_type, ValueType::Int | ValueType::UInt | ValueType::Double)
        && attribute.is(Properties::AS_VALUE)
        && !is_label(attribute)
}

/// Whether this names regions, in a file that marks no attribute as nested.
pub(crate) fn is_annotation(attribute: &Attribute) -> bool {
    attribute.value_type == ValueType::Str && !is_label(attribute) && !attribute.is(Properties::SKIP_EVENTS)
}

fn is_label(attribute: &Attribute) -> bool {
    let stem = attribute.name.rsplit('#').next().unwrap_or_default();
    attribute.is(Properties::HIDDEN)
        || attribute.is(Properties::GLOBAL)
        || LABELS.split_whitespace().any(|label| label == stem)
        || LABEL_PREFIXES.iter().any(|prefix| attribute.name.starts_with(prefix))
}

/// Whether this is the time spent in a region itself, or sums of it.
pub(crate) fn is_own_time(name: &str) -> bool {
    let stem = name.trim_start_matches("sum#").trim_start_matches("scale#").trim_start_matches("sum#");
    ["time.duration", "time.duration.ns", "scount"].contains(&stem)
}

pub(crate) fn unit_of<'a>(context: &'a Context, attribute: &'a Attribute) -> Option<&'a str> {
    let older = || attribute.meta(context.find_attribute("time.unit")?)?.as_str();
    let by_name = (attribute.name.ends_with(".ns") && !attribute.name.contains("scale#")).then_some("ns");
    attribute.unit().or_else(older).or(by_name).or((&*attribute.name == "scount").then_some("sec"))
}
