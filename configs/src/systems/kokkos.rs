//! Kokkos's kernels and regions.

use super::{Has, System};
use crate::Service;
use crate::services::Values;

#[rustfmt::skip]
pub(super) const SERVICES: &[Service] = &[
    Service { name: "kokkoslookup", help: "Makes a record for each deep copy of Kokkos, and tells alloc of its views", variables: &[] },
    Service { name: "kokkostime", help: "Shows Kokkos's kernels, fences and regions as regions, with kernel_type", variables: &[
        ("CALICORE_KOKKOS_FENCE", "true", "Let Kokkos wait for the device around each kernel and region"),
    ] },
];

/// What a channel asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kokkos {
    /// Kernels, fences and the program's Kokkos regions become regions.
    pub regions: bool,
    /// Kokkos need not wait for the device around those.
    pub is_asynchronous: bool,
    /// Deep copies become records, and views tracked memory.
    pub data: bool,
}

impl System for Kokkos {
    fn resolve(values: &mut Values, has: Has<'_>) -> Option<Self> {
        let (regions, data) = (has("kokkostime"), has("kokkoslookup"));
        let is_asynchronous = regions && !values.flag("CALICORE_KOKKOS_FENCE");
        if data {
            values.leave_out(
                &["CALI_KOKKOSLOOKUP_ATTRIBUTES"],
                "CALI_ALLOC_RESOLVE_ADDRESSES finds the views of all addresses",
            );
        }
        (regions || data).then_some(Self { regions, is_asynchronous, data })
    }

    fn describe(&self) -> Vec<String> {
        let lines = [
            (self.regions, "kernels, fences and Kokkos's regions are regions"),
            (self.is_asynchronous, "a kernel's time is that of its launch"),
            (self.data, "a record for each deep copy; views are tracked memory"),
        ];
        lines.into_iter().filter(|(holds, _)| *holds).map(|(_, line)| line.to_owned()).collect()
    }

    fn makes_records(&self) -> bool {
        self.data
    }
}
