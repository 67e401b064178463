//! OpenMP's constructs.

use super::{Has, System};
use crate::services::Values;
use crate::spec::truth;
use crate::variables::invalid;
use crate::{Service, Variables};

const USE_OMPT: &str = "CALI_USE_OMPT";

#[rustfmt::skip]
pub(super) const SERVICES: &[Service] = &[
    Service { name: "ompt", help: "Adds OpenMP's threads, work and barriers to the records, as omp.*", variables: &[
        (USE_OMPT, "", "true joins the OpenMP runtime for a channel that starts later; false never does"),
    ] },
];

/// What a channel asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OpenMp {}

/// What the process's `CALI_USE_OMPT` says, if anything, or a message with a remedy.
pub fn is_forced(variables: &Variables) -> Result<Option<bool>, String> {
    let parse =
        |value: String| truth(&value).ok_or_else(|| invalid(USE_OMPT, &value, "", "set it to true or false"));
    variables.text(USE_OMPT).map(parse).transpose()
}

impl System for OpenMp {
    fn resolve(_values: &mut Values, has: Has<'_>) -> Option<Self> {
        has("ompt").then_some(Self {})
    }

    fn describe(&self) -> Vec<String> {
        vec!["parallel regions, work and barriers on all threads, if the runtime has OMPT".to_owned()]
    }

    fn makes_records(&self) -> bool {
        false
    }
}
