//! Which values a recipe's reports can show.
//!
//! A program may set a value in every step. A row for each would grow with the run, only for the
//! query to add them up again. So a value outside the stacks is left out unless a query names it.

use std::cell::RefCell;

use calicore_configs::{Channel, View};
use calicore_os::Discreet;
use calicore_profile::Properties;
use calicore_query::Query;
use calicore_regions::Attr;

/// The text of all queries and keys, without escapes.
#[derive(Clone)]
pub struct Needs(String);

impl Needs {
    /// `None` if its reports may show any value.
    pub fn of(plan: &Channel) -> Option<Self> {
        let mut texts = plan
            .aggregate
            .as_ref()
            .filter(|_| plan.trace.is_none() && !plan.reports.is_empty())?
            .keys
            .clone();
        for report in &plan.reports {
            let text = match &report.view {
                View::Query(query) => query,
                View::Spot(view) => &view.regions.local,
                View::Topdown(_) => continue,
                _ => return None,
            };
            Query::parse(text)
                .ok()
                .filter(|query| query.group_by.is_some() && !query.aggregations.is_empty())?;
            texts.push(text.replace('\\', ""));
        }
        Some(Self(texts.join(" ")))
    }

    /// `known` has the earlier answers, by id.
    #[inline]
    pub fn has(&self, attr: Attr, known: &RefCell<Vec<Option<bool>>>) -> bool {
        let (mut known, index) = (known.borrow_mut(), attr.id() as usize);
        known.get(index).copied().flatten().unwrap_or_else(|| {
            let _discreet = Discreet::begin();
            let length = known.len().max(index + 1);
            known.resize(length, None);
            // A query may also name a class of attributes, by the key of their metadata.
            let mut names = std::iter::once(attr).chain(attr.metadata().iter().map(|&(key, _)| key));
            *known[index].insert(
                attr.is(Properties::NESTED) || names.any(|attr| self.names(&attr.name().to_string_lossy())),
            )
        })
    }

    fn names(&self, name: &str) -> bool {
        let is_in_word = |found: char| found.is_alphanumeric() || "._".contains(found);
        let is_whole = |(start, _)| {
            !self.0[..start].ends_with(is_in_word) && !self.0[start + name.len()..].starts_with(is_in_word)
        };
        name.contains('\\') || self.0.match_indices(name).any(is_whole)
    }
}

#[test]
fn a_name_counts_only_as_a_whole_word() {
    let needs = Needs("select sum(sum#bytes) group by path,\"grid level\",mpi.rank".to_owned());
    assert_eq!(
        ["bytes", "grid level", "mpi.rank", "rank", "t"].map(|name| needs.names(name)),
        [true, true, true, false, false]
    );
}
