//! The `validator` service: every begin, of any attribute, needs its end.

use std::sync::Mutex;

use calicore_os::{Discreet, lock, thread_id};
use calicore_profile::Properties;
use calicore_regions::{Entry, MAX_DEPTH, Step, mismatches};

use crate::log::{log, say};

/// What has begun and not ended, with its thread, or 0 for the process.
#[derive(Default)]
pub struct Validator(Mutex<Vec<(u32, Entry)>>);

impl Validator {
    pub fn hear(&self, step: Step, entry: Entry) {
        let _discreet = Discreet::begin();
        let owner = if entry.attr.is(Properties::SCOPE_PROCESS) { 0 } else { thread_id() };
        let mut open = lock(&self.0);
        let replaces = step == Step::Begin && entry.attr.is(Properties::AS_VALUE);
        if step == Step::End || replaces {
            let index = open.iter().rposition(|&(thread, begun)| thread == owner && begun.attr == entry.attr);
            index.map(|index| open.remove(index));
        }
        if step == Step::Begin && open.len() < MAX_DEPTH {
            open.push((owner, entry));
        }
    }

    /// Gives the verdict. Scripts look for its first words.
    pub fn conclude(&self) {
        let mut open = std::mem::take(&mut *lock(&self.0));
        open.sort_by_key(|&(thread, entry)| (thread, entry.attr.id()));
        for stack in open.chunk_by(|a, b| (a.0, a.1.attr) == (b.0, b.1.attr)) {
            let values: Vec<_> = stack.iter().map(|(_, entry)| entry.datum().to_string()).collect();
            let (name, values) = (stack[0].1.attr.name().to_string_lossy(), values.join("/"));
            say(&format!("validator: Regions not closed: {}={}", name.escape_debug(), values.escape_debug()));
        }
        match (open.len(), mismatches()) {
            (0, 0) => log(1, || "validator: No annotation nesting errors found".to_owned()),
            (begins, ends) => say(&format!(
                "validator: Annotation nesting errors found: {begins} begins without an end, {ends} ends that did not match\n\
                 help: end regions in the reverse order of their begins, on every path out of them"
            )),
        }
    }
}
