//! Finds the query that shows a profile which no recipe of ours describes, such as one of Caliper's.

use calicore_profile::{Attribute, Context, Properties, ValueType};
use calicore_query::quote;

/// Numbers that tell records apart, or say when they were taken. Their sum means nothing.
const LABELS: &str = "mpi.rank pid pthread.id omp.thread.id cpu aggregate.slot time.offset time.offset.ns \
                      time.timestamp loop.start_iteration timeseries.starttime timeseries.snapshot";
const LABEL_PREFIXES: [&str; 4] = ["cali.", "event.", "iteration#", "callpath."];
const CALLPATH: &str = "source.function#callpath.address";
const FUNCTION: &str = "source.function#cali.sampler.pc";

/// A tree of the regions with every metric, and beneath them the sampled functions, if there are any.
pub fn fitting_query(context: &Context) -> String {
    let attributes = || context.attributes().map(|(_, attribute)| attribute);
    let mut metrics: Vec<&Attribute> = attributes().filter(|attribute| is_metric(attribute)).collect();
    // An average of averages would ignore their weights; the sum and the count say it exactly.
    let has_sum = |name: &str| context.find_attribute(&format!("sum#{name}")).is_some();
    metrics
        .retain(|metric| metric.alias().is_some() || !metric.name.strip_prefix("avg#").is_some_and(has_sum));
    let time = metrics.iter().position(|metric| is_own_time(&metric.name)).map(|index| metrics.remove(index));

    let (mut columns, mut format) = (Vec::new(), String::from("no-path=\"(no region)\""));
    if let Some(time) = time {
        let (name, unit) = (quote(&time.name), unit_of(context, time).unwrap_or("unit unknown"));
        let seconds_in = [("sec", "1"), ("msec", "1e-3"), ("usec", "1e-6"), ("nsec", "1e-9"), ("ns", "1e-9")];
        let (factor, unit) = seconds_in
            .iter()
            .find(|(known, _)| *known == unit)
            .map_or(("1", unit), |(_, factor)| (factor, "sec"));
        let (own, all) = (quote(&format!("Self ({unit})")), quote(&format!("Total ({unit})")));
        columns.push(format!("scale({name},{factor}) as {own}, inclusive_scale({name},{factor}) as {all}"));
        columns.push(format!("inclusive_percent_total({name}) as \"Total %\""));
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
    let is_annotation = |attribute: &&Attribute| {
        attribute.value_type == ValueType::Str
            && !is_label(attribute)
            && !attribute.is(Properties::SKIP_EVENTS)
    };
    let mut keys = vec!["path".to_owned()];
    if !attributes().any(is_nested) && context.find_attribute(FUNCTION).is_none() {
        let names: Vec<&str> = attributes().filter(is_annotation).map(|attribute| &*attribute.name).collect();
        keys.extend(names.iter().map(|name| quote(name)));
        format += &format!(", path-attributes={}", quote(&names.join(",")));
    }
    if let Some(frames) = [CALLPATH, FUNCTION].into_iter().find(|name| context.find_attribute(name).is_some())
    {
        keys.push(frames.to_owned());
        format += &format!(", frames={frames}");
    }
    format!("select {} group by {} format tree({format})", columns.join(", "), keys.join(", "))
}

fn is_metric(attribute: &Attribute) -> bool {
    matches!(attribute.value_type, ValueType::Int | ValueType::UInt | ValueType::Double)
        && attribute.is(Properties::AS_VALUE)
        && !is_label(attribute)
}

fn is_label(attribute: &Attribute) -> bool {
    let stem = attribute.name.rsplit('#').next().unwrap_or_default();
    attribute.is(Properties::HIDDEN)
        || attribute.is(Properties::GLOBAL)
        || LABELS.split_whitespace().any(|label| label == stem)
        || LABEL_PREFIXES.iter().any(|prefix| attribute.name.starts_with(prefix))
}

/// Whether this is the time spent in a region itself, or sums of it.
fn is_own_time(name: &str) -> bool {
    let stem = name.trim_start_matches("sum#").trim_start_matches("scale#").trim_start_matches("sum#");
    ["time.duration", "time.duration.ns", "scount"].contains(&stem)
}

fn unit_of<'a>(context: &'a Context, attribute: &'a Attribute) -> Option<&'a str> {
    let older = || attribute.meta(context.find_attribute("time.unit")?)?.as_str();
    let by_name = (attribute.name.ends_with(".ns") && !attribute.name.contains("scale#")).then_some("ns");
    attribute.unit().or_else(older).or(by_name)
}
