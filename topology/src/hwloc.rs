//! A loaded hwloc topology.
//!
//! hwloc2's `Topology` loads in its constructor and hides the handle. It can take neither a string
//! nor a file, cannot leave out the x86 backend (which moves the calling thread over every CPU),
//! has no call for the allowed set, and panics on NUMA nodes. So the functions that take the handle
//! are declared here; objects, bitmaps and constants are hwloc2's.

use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::{io, iter, ptr};

use hwloc2::{Bitmap, ObjectType, TopologyFlag, TopologyObject};

use crate::Topology;
use crate::cpu_list::CPU_ID_LIMIT;
use crate::machine::{Labels, Survey};

type Handle = *mut c_void;

unsafe extern "C" {
    safe fn hwloc_get_api_version() -> c_uint;
    fn hwloc_topology_init(topology: *mut Handle) -> c_int;
    fn hwloc_topology_destroy(topology: Handle);
    fn hwloc_topology_set_flags(topology: Handle, flags: c_ulong) -> c_int;
    fn hwloc_topology_set_type_filter(topology: Handle, kind: c_int, filter: c_int) -> c_int;
    fn hwloc_topology_set_components(topology: Handle, flags: c_ulong, name: *const c_char) -> c_int;
    fn hwloc_topology_set_synthetic(topology: Handle, text: *const c_char) -> c_int;
    fn hwloc_topology_set_xmlbuffer(topology: Handle, text: *const c_char, size: c_int) -> c_int;
    fn hwloc_topology_load(topology: Handle) -> c_int;
    fn hwloc_topology_is_thissystem(topology: Handle) -> c_int;
    fn hwloc_topology_get_allowed_cpuset(topology: Handle) -> *mut c_void;
    fn hwloc_get_type_depth(topology: Handle, kind: c_int) -> c_int;
    fn hwloc_get_obj_by_depth(topology: Handle, depth: c_int, index: c_uint) -> *const c_void;
}

const FILTER_KEEP_NONE: c_int = 1;
const COMPONENTS_BLACKLIST: c_ulong = 1;
/// NO_DISTANCES, NO_MEMATTRS and NO_CPUKINDS, known from hwloc 2.8.
const SKIP_ATTRIBUTES: c_ulong = 1 << 7 | 1 << 8 | 1 << 9;

/// Where hwloc takes the machine from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// The kernel, unless one of hwloc's variables says otherwise.
    System,
    Synthetic(&'a CStr),
    Xml(&'a CStr),
}

/// An hwloc topology, destroyed on drop.
pub(crate) struct Hwloc(Handle);

impl Hwloc {
    pub fn load(source: Source<'_>) -> io::Result<Hwloc> {
        // A program that brings its own hwloc 1 has its symbols found before those of our library.
        if hwloc_get_api_version() >> 16 != 2 {
            return Err(io::Error::other("the hwloc in this process is not version 2"));
        }
        let mut handle = ptr::null_mut();
        // SAFETY: the call only writes the new handle through the pointer.
        check(unsafe { hwloc_topology_init(&mut handle) })?;
        let topology = Hwloc(handle);
        let flags = TopologyFlag::IncludeDisallowed as c_ulong;
        // SAFETY: the handle is initialized and not yet loaded, which is when these calls are allowed.
        // The strings end in NUL and outlive the load.
        unsafe {
            if hwloc_topology_set_flags(handle, flags | SKIP_ATTRIBUTES) != 0 {
                check(hwloc_topology_set_flags(handle, flags))?;
            }
            match source {
                Source::System => {
                    // This fails where there is no such backend, which is as good.
                    hwloc_topology_set_components(handle, COMPONENTS_BLACKLIST, c"x86".as_ptr());
                    for unused in [ObjectType::L1Cache, ObjectType::L2Cache, ObjectType::Die] {
                        hwloc_topology_set_type_filter(handle, unused as c_int, FILTER_KEEP_NONE);
                    }
                }
                Source::Synthetic(text) => check(hwloc_topology_set_synthetic(handle, text.as_ptr()))?,
                Source::Xml(text) => {
                    let size = c_int::try_from(text.count_bytes() + 1).map_err(io::Error::other)?;
                    check(hwloc_topology_set_xmlbuffer(handle, text.as_ptr(), size))?;
                }
            }
            check(hwloc_topology_load(handle))?;
        }
        Ok(topology)
    }

    /// The plain value, or `None` if no CPU is allowed.
    pub fn topology(&self) -> Option<Topology> {
        // SAFETY: the handle is loaded.
        let (allowed, is_this_machine) =
            unsafe { (hwloc_topology_get_allowed_cpuset(self.0), hwloc_topology_is_thissystem(self.0) != 0) };
        let allowed = Bitmap::from_raw(allowed.cast(), false);
        let mut online: Vec<u32> = self.objects(ObjectType::PU).map(TopologyObject::os_index).collect();
        online.retain(|&id| id < CPU_ID_LIMIT);
        online.sort_unstable();
        online.dedup();
        let survey = Survey {
            allowed: online.iter().copied().filter(|&id| allowed.is_set(id)).collect(),
            online,
            cores: self.labels(ObjectType::Core),
            l3: self.labels(ObjectType::L3Cache),
            numa: self.nearest_nodes(),
            packages: self.labels(ObjectType::Package),
        };
        (!survey.allowed.is_empty()).then(|| survey.into_topology(is_this_machine))
    }

    fn objects(&self, kind: ObjectType) -> impl Iterator<Item = &TopologyObject> {
        // SAFETY: the handle is loaded. hwloc returns null for a depth that does not exist, and
        // otherwise an object that lives, unchanged, as long as the topology.
        let first = unsafe {
            let depth = hwloc_get_type_depth(self.0, kind as c_int);
            hwloc_get_obj_by_depth(self.0, depth, 0).cast::<TopologyObject>().as_ref()
        };
        iter::successors(first, |object| object.next_cousin())
    }

    fn labels(&self, kind: ObjectType) -> Labels {
        self.objects(kind).flat_map(|object| cpus_of(object).map(|id| (id, object.logical_index()))).collect()
    }

    /// Several nodes may be local to a CPU (HBM, CXL). Its own has the fewest CPUs, then the lowest number.
    fn nearest_nodes(&self) -> Labels {
        let mut nodes: Vec<_> = self.objects(ObjectType::NUMANode).collect();
        nodes.sort_by_cached_key(|node| (cpus_of(node).count(), node.os_index()));
        let mut labels = Labels::new();
        for node in nodes {
            for id in cpus_of(node) {
                labels.entry(id).or_insert(node.os_index());
            }
        }
        labels
    }
}

impl Drop for Hwloc {
    fn drop(&mut self) {
        // SAFETY: `load` initialized the handle, and no borrow of an object outlives `self`.
        unsafe { hwloc_topology_destroy(self.0) };
    }
}

/// The bound matters: hwloc's sets can be infinite.
fn cpus_of(object: &TopologyObject) -> impl Iterator<Item = u32> {
    object.cpuset().into_iter().flatten().take_while(|&id| id < CPU_ID_LIMIT)
}

fn check(status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
