//! The ways to get a [`Topology`]: from this machine, from hwloc's variables, a string or a file.

use std::env;
use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::hwloc::{Hwloc, Source};
use crate::{Topology, TopologyError, synthetic, sysfs};

/// With any of these set, hwloc may describe something else than this machine and this cpuset.
const REDIRECTIONS: [&str; 4] = ["HWLOC_CPUID_PATH", "HWLOC_COMPONENTS", "HWLOC_THISSYSTEM", "HWLOC_ALLOW"];

const MAX_XML_BYTES: u64 = 64 << 20;

impl Topology {
    /// The machine that `HWLOC_SYNTHETIC` or else `HWLOC_XMLFILE` describes, or else this one.
    ///
    /// A bad value is an error, where hwloc alone would silently take this machine.
    ///
    /// This loads hwloc and its plugins. Inside a profiled program, use [`Topology::of_this_machine`].
    pub fn detect() -> Result<Topology, TopologyError> {
        let blame = |name| move |cause| TopologyError::Variable { name, cause: Box::new(cause) };
        if let Some(text) = variable("HWLOC_SYNTHETIC") {
            Topology::from_synthetic(&text.to_string_lossy()).map_err(blame("HWLOC_SYNTHETIC"))
        } else if let Some(path) = variable("HWLOC_XMLFILE") {
            let path = if path == "-" { "/dev/stdin".into() } else { path };
            Topology::from_xml(Path::new(&path)).map_err(blame("HWLOC_XMLFILE"))
        } else if variable("HWLOC_FSROOT").is_some() {
            let cause = match Hwloc::load(Source::System).map(|hwloc| hwloc.topology()) {
                Ok(Some(topology)) if !topology.is_this_machine => return Ok(topology),
                Ok(_) => return Topology::of_this_machine(),
                Err(cause) => cause,
            };
            Err(blame("HWLOC_FSROOT")(TopologyError::NoCpus { cause }))
        } else if REDIRECTIONS.iter().all(|name| variable(name).is_none())
            && let Some(topology) = Hwloc::load(Source::System).ok().and_then(|hwloc| hwloc.topology())
        {
            Ok(topology)
        } else {
            Topology::of_this_machine()
        }
    }

    /// The real CPUs, whatever hwloc's variables say, straight from sysfs and the cgroup.
    ///
    /// The value is the one that hwloc gives. But hwloc loads all its installed plugins into the
    /// process (X11, OpenCL and ICU come with them; only a variable prevents it), and warns on
    /// standard error when the firmware's tables contradict each other.
    ///
    /// What sysfs does not show is flat: one core per CPU, one group, one node.
    pub fn of_this_machine() -> Result<Topology, TopologyError> {
        let survey = sysfs::survey(Path::new("/")).map_err(|cause| TopologyError::NoCpus { cause })?;
        Ok(survey.into_topology(true))
    }

    /// A machine in hwloc's synthetic notation, such as `Package:2 L3Cache:4 Core:8 PU:2`.
    pub fn from_synthetic(text: &str) -> Result<Topology, TopologyError> {
        let refuse = |reason: String| {
            let shown: String = text.trim().chars().take(200).collect();
            TopologyError::Synthetic { text: shown.escape_debug().collect(), reason }
        };
        let checked = synthetic::checked(text).map_err(refuse)?;
        let topology = Hwloc::load(Source::Synthetic(&checked)).ok().and_then(|hwloc| hwloc.topology());
        topology.ok_or_else(|| refuse("hwloc does not accept these levels".into()))
    }

    /// A machine as `lstopo` exported it.
    pub fn from_xml(path: &Path) -> Result<Topology, TopologyError> {
        let refuse = |reason| TopologyError::Xml { path: path.into(), reason };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_XML_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| TopologyError::Unreadable { path: path.into(), cause })?;
        if bytes.len() as u64 > MAX_XML_BYTES {
            return Err(refuse("it is larger than 64 MiB"));
        }
        // hwloc's own parser, used where its libxml2 plugin is missing, takes only what lstopo writes.
        let text = String::from_utf8_lossy(&bytes).replace('\r', "");
        let text = text.trim_start_matches('\u{feff}').trim();
        let terminated = CString::new(format!("{text}\n")).map_err(|_| refuse("it is not UTF-8 text"))?;
        if text.is_empty() {
            return Err(refuse("it is empty"));
        } else if !text.contains("<topology") {
            return Err(refuse("it is not hwloc's XML, which has a <topology> element"));
        } else if !text.contains("</topology>") {
            return Err(refuse("it is cut short before </topology>"));
        } else if text.split("<object").skip(1).any(lacks_a_complete_set) {
            return Err(refuse("an object has a cpuset or nodeset without its complete_ counterpart"));
        }
        let hwloc = Hwloc::load(Source::Xml(&terminated)).map_err(|_| {
            refuse("it is damaged or from a newer hwloc (HWLOC_XML_VERBOSE=1 shows the place)")
        })?;
        hwloc.topology().ok_or_else(|| refuse("it allows no CPU"))
    }
}

/// hwloc crashes on such an object. `object` is the XML from the object's attributes on.
fn lacks_a_complete_set(object: &str) -> bool {
    let attributes = object.split_once('>').map_or(object, |(attributes, _)| attributes);
    let has = |name| attributes.split(|c: char| c.is_whitespace() || c == '=').any(|word| word == name);
    has("cpuset") != has("complete_cpuset") || has("nodeset") != has("complete_nodeset")
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
