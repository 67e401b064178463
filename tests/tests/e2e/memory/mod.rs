//! Allocations and resident memory.

mod heap;
mod steps;

use std::collections::BTreeMap;

use serde_json::Value;

/// Prints a list of rows at each flush.
const STATS: &str = "runtime-profile(alloc.stats,output=stdout,output.format=json)";
const COLUMNS: [&str; 5] = ["Mem HWM", "Alloc tMax", "Alloc count", "Avg Bytes/alloc", "Max Bytes/alloc"];

/// For each region, the values of `columns` that it has.
type Table = BTreeMap<String, Vec<u64>>;

fn lists(json: &str) -> Vec<Vec<Value>> {
    let lists = serde_json::Deserializer::from_str(json).into_iter();
    lists.collect::<Result<_, _>>().unwrap_or_else(|error| panic!("{error}: {json}"))
}

fn tables(json: &str, columns: &[&str]) -> Vec<Table> {
    let row = |row: &Value| {
        let values = columns.iter().filter_map(|&column| Some(row[column].as_f64()? as u64));
        Some((row["path"].as_str()?.to_owned(), values.collect()))
    };
    lists(json).iter().map(|rows| rows.iter().filter_map(row).collect()).collect()
}

fn table(rows: &[(&str, &[u64])]) -> Table {
    rows.iter().map(|&(path, values)| (path.to_owned(), values.to_vec())).collect()
}
