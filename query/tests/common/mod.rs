//! A profile small enough to work every result out by hand:
//!
//! | path | rank | t | n |
//! |---|---|---|---|
//! | main | 0 | 1 | 2 |
//! | main/a | 0 | 2 | 4 |
//! | main/a/c | 0 | 4 | 1 |
//! | main/b/c, where b is a `loop` | 0 | 8 | 3 |
//! | main/a | 1 | 4 | 5 |
//! | | 1 | 1 | |
#![allow(dead_code, reason = "each test file uses some of these")]

use calicore_profile::Profile;
use calicore_query::Query;

pub const RUN: &str = include_str!("run.cali");

pub fn read(text: &str) -> Profile {
    let mut profile = Profile::new();
    assert_eq!(profile.read_cali(text.as_bytes()).damage.first(), []);
    profile
}

pub fn run_on(profile: &Profile, query: &str) -> String {
    let mut text = Vec::new();
    Query::parse(query).unwrap_or_else(|error| panic!("{error}")).run(profile, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

pub fn run(query: &str) -> String {
    run_on(&read(RUN), query)
}

/// The rows of `query` as CSV without a header, with a space between them.
pub fn rows_on(profile: &Profile, query: &str) -> String {
    run_on(profile, &format!("{query} FORMAT csv")).lines().skip(1).collect::<Vec<_>>().join(" ")
}

pub fn rows(query: &str) -> String {
    rows_on(&read(RUN), query)
}
