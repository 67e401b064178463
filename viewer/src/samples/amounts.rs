//! The metrics of a sampling record, under Caliper's names.

use calicore_profile::{AttrId, Context, NodeId, Profile, Properties, Record, Value};

/// A record's metrics, each with its alias if it is in seconds.
const AMOUNTS: [(&str, Option<&str>); 4] =
    [("count", None), ("scount", Some("time")), ("sample.events", None), ("time.waiting", Some("waiting"))];

/// Values that are no metrics: the CPU, the thread or the rank.
pub type Keys = Vec<(AttrId, Value)>;

/// A record's samples, seconds, events and seconds of waiting.
#[derive(Clone, Copy, Default)]
pub struct Amounts(pub [Option<f64>; 4]);

impl Amounts {
    /// Those of `record`, and its other values.
    pub(super) fn of(context: &Context, record: Record<'_>) -> (Self, Keys) {
        let (mut amounts, mut keys) = (Self::default(), Keys::new());
        for (attr, value) in record.values {
            match AMOUNTS.iter().position(|(name, _)| **name == *context.attr(*attr).name) {
                Some(index) => amounts.0[index] = value.as_f64().filter(|amount| amount.is_finite()),
                None => keys.push((*attr, value.clone())),
            }
        }
        (amounts, keys)
    }

    pub(super) fn add(&mut self, other: Self) {
        for (sum, more) in self.0.iter_mut().zip(other.0) {
            *sum = more.map(|more| sum.unwrap_or(0.0) + more).or(*sum);
        }
    }

    pub(super) fn samples(self) -> f64 {
        self.0[0].unwrap_or(0.0)
    }

    /// The seconds, or else the events, that the samples stand for.
    pub(super) fn weight(self) -> f64 {
        self.0[1].or(self.0[2]).unwrap_or(0.0)
    }

    /// Adds a record of them.
    pub(super) fn push(
        self,
        profile: &mut Profile,
        refs: impl IntoIterator<Item = NodeId>,
        keys: &[(AttrId, Value)],
    ) {
        let mut values = keys.to_vec();
        for ((name, alias), amount) in AMOUNTS.into_iter().zip(self.0) {
            let Some(amount) = amount else { continue };
            let value = if alias.is_some() { Value::Double(amount) } else { Value::UInt(amount as u64) };
            let attr = profile.attribute(name, value.value_type(), Properties::METRIC);
            if let Some(alias) = alias.filter(|_| profile.attr(attr).alias().is_none()) {
                profile.set_alias(attr, alias);
                profile.set_unit(attr, "sec");
            }
            values.push((attr, value));
        }
        profile.push_record(&Vec::from_iter(refs), &values);
    }
}
