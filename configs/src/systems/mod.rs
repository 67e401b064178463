//! What a channel asks of the systems around the program: one module for each, with its services.

pub mod cuda;
pub mod io;
pub mod kokkos;
pub mod memory;
pub mod openmp;
pub mod tools;

use crate::Service;
use crate::services::Values;

/// Whether a service is enabled.
type Has<'a> = &'a dyn Fn(&str) -> bool;

/// The plan for one system.
trait System {
    /// `None` if none of its services is enabled.
    fn resolve(values: &mut Values, has: Has<'_>) -> Option<Self>
    where
        Self: Sized;
    /// What it measures, in lines for `calicore config`.
    fn describe(&self) -> Vec<String>;
    /// Whether it makes records without the service `event`.
    fn makes_records(&self) -> bool;
}

pub(crate) const SERVICES: [&[Service]; 6] =
    [cuda::SERVICES, io::SERVICES, kokkos::SERVICES, memory::SERVICES, openmp::SERVICES, tools::SERVICES];

/// Each is `None` unless one of its services is enabled.
#[derive(Clone, Debug, Default)]
pub struct Systems {
    /// CUDA's calls, kernels and copies.
    pub cuda: Option<cuda::Cuda>,
    /// Reads and writes.
    pub io: Option<io::Io>,
    /// Kokkos's kernels and regions.
    pub kokkos: Option<kokkos::Kokkos>,
    /// Allocations and resident memory.
    pub memory: Option<memory::Memory>,
    /// OpenMP's constructs.
    pub openmp: Option<openmp::OpenMp>,
    /// Other tools that are told of regions.
    pub tools: Option<tools::Tools>,
}

impl Systems {
    pub(crate) fn resolve(values: &mut Values, has: Has<'_>) -> Self {
        Self {
            cuda: System::resolve(values, has),
            io: System::resolve(values, has),
            kokkos: System::resolve(values, has),
            memory: System::resolve(values, has),
            openmp: System::resolve(values, has),
            tools: System::resolve(values, has),
        }
    }

    fn each(&self) -> impl Iterator<Item = (&'static str, &dyn System)> {
        fn titled<'a>(
            title: &'static str,
            plan: &'a Option<impl System>,
        ) -> Option<(&'static str, &'a dyn System)> {
            Some((title, plan.as_ref()?))
        }
        let Self { cuda, io, kokkos, memory, openmp, tools } = self;
        [
            titled("OpenMP", openmp),
            titled("I/O", io),
            titled("Memory", memory),
            titled("Kokkos", kokkos),
            titled("CUDA", cuda),
            titled("Tools", tools),
        ]
        .into_iter()
        .flatten()
    }

    /// Lines for `calicore config`, each with its title.
    pub(crate) fn describe(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.each().flat_map(|(title, system)| system.describe().into_iter().map(move |text| (title, text)))
    }

    pub(crate) fn make_records(&self) -> bool {
        self.each().any(|(_, system)| system.makes_records())
    }
}
