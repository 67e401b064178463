//! Merges over ranks in two steps: within each host, and then over the hosts.
//!
//! In between, what a host knows of each core is cut down to what a report shows. So nothing on rank 0 grows
//! with the number of ranks or hosts.

use calicore_adapters::mpi::{Broken, Comm};
use calicore_viewer::Reducible;

/// The whole job's, on rank 0.
pub fn across<T: Reducible>(own: T, comm: &Comm) -> Result<Option<T>, Broken> {
    let mut of_host = comm.node()?.reduce(own, T::encode, T::absorb)?.unwrap_or_default();
    of_host.close_hosts();
    comm.reduce(of_host, T::encode, T::absorb)
}
