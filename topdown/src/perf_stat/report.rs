//! An analysis as text and as JSON.

use calicore_text::{MISSING, aligned};
use serde_json::Value;

use super::{Analysis, Measurement};
use crate::{Level, Metric};

impl Analysis {
    /// An array with an object for each measurement: its labels, and Caliper's attributes in percent.
    pub fn to_json(&self) -> String {
        let object = |Measurement { labels, breakdown, .. }: &Measurement| {
            let label = |(key, text): &(&'static str, String)| match text.parse::<f64>() {
                Ok(seconds) if *key == "interval" => (*key, Value::from(seconds)),
                _ => (*key, Value::from(text.as_str())),
            };
            let shares =
                breakdown.percentages().map(|(metric, share)| (metric.attribute(), Value::from(share)));
            let members =
                labels.iter().map(label).chain(shares).map(|(key, value)| format!("\"{key}\": {value}"));
            format!("  {{{}}}", members.collect::<Vec<_>>().join(", "))
        };
        format!("[\n{}\n]\n", self.measurements.iter().map(object).collect::<Vec<_>>().join(",\n"))
    }

    /// A tree with advice for one measurement, and a table for several.
    pub fn to_text(&self) -> String {
        let mut text = match &self.measurements[..] {
            [only] => tree(only),
            several => table(several),
        };
        // An idle interval lacks everything.
        let lacking =
            self.measurements.iter().map(|measurement| &measurement.lacking).min_by_key(|all| all.len());
        if let Some(lacking) = lacking.filter(|lacking| !lacking.is_empty()) {
            text += &format!("The other categories need {}.\n", lacking.join(", "));
        }
        text
    }
}

fn tree(Measurement { breakdown, has_gap, .. }: &Measurement) -> String {
    let mut text = String::from("Category      Slots %\n");
    for parent in Metric::ALL.into_iter().filter(|metric| metric.level() == Level::One) {
        for metric in [parent].into_iter().chain(parent.children()) {
            let Some(share) = breakdown.percent(metric) else { continue };
            let is_nested = metric != parent && breakdown.percent(parent).is_some();
            let title = [if is_nested { "  " } else { "" }, metric.title()].concat();
            text += &format!("{title:<14}{share:>7.1}\n");
        }
    }
    let seen = breakdown.coverage() * 100.0;
    text += &if *has_gap {
        format!(
            "\nCoverage: 0 %, because some events were not counted. The others saw {seen:.0} % of the time.\n"
        )
    } else {
        format!("\nCoverage: {seen:.0} % of the time.\n")
    };
    text.extend(breakdown.bottleneck().map(|metric| format!("{}: {}.\n", metric.title(), metric.advice())));
    text
}

fn table(measurements: &[Measurement]) -> String {
    let is_measured =
        |metric: &Metric| measurements.iter().any(|one| one.breakdown.percent(*metric).is_some());
    let metrics: Vec<_> = Metric::ALL.into_iter().filter(is_measured).collect();
    let titles =
        ["Measurement"].into_iter().chain(metrics.iter().map(|metric| metric.title())).chain(["Coverage"]);
    let mut rows = vec![titles.map(str::to_owned).collect::<Vec<_>>()];
    for (index, one @ Measurement { labels, breakdown, .. }) in measurements.iter().enumerate() {
        let labels: Vec<_> = labels.iter().map(|label| &*label.1).collect();
        let name = if labels.is_empty() { (index + 1).to_string() } else { labels.join(" ") };
        let shares = metrics.iter().map(|&metric| breakdown.percent(metric));
        let cells = shares.chain([Some(one.coverage() * 100.0)]);
        let cells = cells.map(|share| share.map_or(MISSING.to_owned(), |share| format!("{share:.1}")));
        rows.push([name].into_iter().chain(cells).collect());
    }
    aligned(&rows, usize::MAX)
}
