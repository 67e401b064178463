//! PAPI's and libpfm's names as perf events.

use calicore_os::Discreet;
use calicore_topology::Processor;

use super::pfm::{self, Failure};
use super::plugin::{PapiEvent, Plugin};
use crate::{Event, UnknownEvent};

/// The event that libpfm, or for a preset PAPI, knows under `name`. `None` if neither has heard of it.
pub fn foreign_event(name: &str) -> Option<Result<Event, UnknownEvent>> {
    let _discreet = Discreet::begin();
    let unknown = |cause: &str, help: &str| UnknownEvent {
        cause: format!("cannot use the event `{}`: {cause}", name.escape_debug()),
        help: help.to_owned(),
    };
    if name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("PAPI_")) {
        return Some(single_native(name).map_err(|(cause, help)| unknown(&cause, &help)));
    }
    match pfm::encode(name) {
        Ok(event) => Some(Ok(event)),
        Err(Failure::Malformed(cause)) => {
            let help = "`papi_native_avail` or libpfm's `showevtinfo` lists its unit masks and modifiers";
            Some(Err(unknown(&format!("libpfm says: {cause}"), help)))
        }
        // Our own names have neither.
        Err(Failure::Absent) if name.contains(['_', ':']) => Some(Err(unknown(pfm::ABSENT, pfm::REMEDY))),
        Err(Failure::Absent | Failure::Unknown) => None,
    }
}

/// The error is a cause, then a remedy.
fn single_native(name: &str) -> Result<Event, (String, String)> {
    let described = Plugin::get().map_err(Clone::clone)?.describe(name);
    let preset = described.map_err(|cause| match Processor::detect().pmus.is_empty() {
        true => (
            format!("this machine has no PMU, and PAPI says: {cause}"),
            "presets need hardware counters; task-clock and page-faults need none".to_owned(),
        ),
        false => (format!("PAPI says: {cause}"), "`papi_avail -a` lists the presets of this CPU".to_owned()),
    })?;
    match &preset.natives[..] {
        [native] if weights(&preset) == Some(vec![1]) => Ok(native_event(native)?.named(name)),
        natives => Err((
            format!("a sample needs one event, but here it is derived from {}", natives.join(", ")),
            "sample one of those, or count the preset with the papi service".to_owned(),
        )),
    }
}

/// A native event of PAPI's `perf_event` component, whose names are libpfm's. The error is a cause, then a remedy.
pub fn native_event(name: &str) -> Result<Event, (String, String)> {
    pfm::encode(name).map_err(|failure| match failure {
        Failure::Absent => (pfm::ABSENT.to_owned(), pfm::REMEDY.to_owned()),
        Failure::Unknown | Failure::Malformed(_) => (
            format!("libpfm does not know PAPI's `{name}`"),
            "put the libpfm.so.4 that PAPI uses first in LD_LIBRARY_PATH".to_owned(),
        ),
    })
}

/// The factor of each native event in `event`, if it is such a sum.
pub fn weights(event: &PapiEvent) -> Option<Vec<i64>> {
    let natives = 0..event.natives.len();
    match event.derivation.as_str() {
        "" | "NOT_DERIVED" | "DERIVED_CMPD" => Some(natives.map(|index| (index == 0).into()).collect()),
        "DERIVED_ADD" => Some(natives.map(|_| 1).collect()),
        "DERIVED_SUB" => Some(natives.map(|index| if index == 0 { 1 } else { -1 }).collect()),
        "DERIVED_POSTFIX" | "DERIVED_INFIX" => postfix_weights(&event.postfix, natives.len()),
        _ => None,
    }
}

/// Evaluates a formula such as `N0|N1|2|*|+|` on vectors of factors, with the constant term last.
fn postfix_weights(formula: &str, natives: usize) -> Option<Vec<i64>> {
    let unit =
        |place: usize, factor: i64| (0..=natives).map(|index| factor * i64::from(index == place)).collect();
    let constant = |term: &[i64]| term[..natives].iter().all(|&factor| factor == 0).then(|| term[natives]);
    let mut stack: Vec<Vec<i64>> = Vec::new();
    for token in formula.split('|').map(str::trim).filter(|token| !token.is_empty()) {
        let term = if let Some(index) = token.strip_prefix('N') {
            unit(index.parse().ok().filter(|&index| index < natives)?, 1)
        } else if let Ok(number) = token.parse() {
            unit(natives, number)
        } else {
            let (right, left) = (stack.pop()?, stack.pop()?);
            let combine = |(&l, &r): (&i64, &i64)| match token {
                "+" => l.checked_add(r),
                "-" => l.checked_sub(r),
                "*" => {
                    constant(&right).map_or_else(|| r.checked_mul(constant(&left)?), |by| l.checked_mul(by))
                }
                _ => None,
            };
            left.iter().zip(&right).map(combine).collect::<Option<_>>()?
        };
        stack.push(term);
    }
    let mut weights = stack.pop().filter(|_| stack.is_empty())?;
    (weights.pop() == Some(0)).then_some(weights)
}

#[test]
fn a_formula_that_is_a_weighted_sum_gives_its_weights() {
    assert_eq!(postfix_weights("N0|N1|2|*|+|N2|4|*|+|N3|8|*|+|", 4), Some(vec![1, 2, 4, 8]));
    assert_eq!(postfix_weights("3|N1|N0|-|*|", 2), Some(vec![-3, 3]));
    for other in ["N0|N1|*|", "N0|N1|/|", "N0|1|+|", "N2|", "N0|#|*|", "N0|N1|", "+|", ""] {
        assert_eq!(postfix_weights(other, 2), None, "{other}");
    }
}
