//! Finds the site of a record, as the text report's tree does.

use calicore_configs::START_UP;
use calicore_profile::{AttrId, Context, Paths, Properties, Record, Value};

use super::columns::own_rank;
use super::{Kind, Line, Name, NodeIndex, ROOT, Site, Tree};
use crate::foreign::is_annotation;
use crate::terms::{CALLPATH, FUNCTION, NO_REGION};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Region,
    Frame,
    Detail,
    Unused,
}

#[derive(Clone, Copy)]
enum Detail {
    Function,
    Line,
    Module,
    Address,
    Rank,
    Cpu,
    Thread,
    SpotChannel,
    /// An end or a change of a region.
    End,
}

/// What a record is about.
pub struct Placed {
    /// Its node is a region.
    pub site: Site,
    /// Whether it has a sampled address.
    pub is_sample: bool,
    /// Whether it repeats time that other records have.
    pub is_series: bool,
    /// Whether it was taken as a region ended.
    pub ends_region: bool,
}

pub struct Placer<'a> {
    /// By attribute.
    details: Vec<Option<Detail>>,
    regions: Paths<'a, NodeIndex>,
    frames: Paths<'a, NodeIndex>,
    of_details: Paths<'a, NodeIndex>,
    rank: Option<u32>,
    pub has_callpaths: bool,
}

impl<'a> Placer<'a> {
    pub fn new(context: &'a Context) -> Self {
        let attributes = || context.attributes().map(|(_, attribute)| attribute);
        // Files from before Caliper 2 mark no attribute as nested.
        let is_old = !attributes().any(|attribute| attribute.is(Properties::NESTED))
            && context.find_attribute(FUNCTION).is_none();
        let is_region = |attr: AttrId| {
            context.attr(attr).is(Properties::NESTED) || is_old && is_annotation(context.attr(attr))
        };
        let detail = |name: &str| match name {
            FUNCTION | "source.function#libpfm.ip" => Some(Detail::Function),
            "sourceloc#cali.sampler.pc" | "sourceloc#libpfm.ip" => Some(Detail::Line),
            "module#cali.sampler.pc" | "module#libpfm.ip" => Some(Detail::Module),
            "cali.sampler.pc" | "libpfm.ip" => Some(Detail::Address),
            "mpi.rank" => Some(Detail::Rank),
            "cpuinfo.cpu" => Some(Detail::Cpu),
            "thread.id" => Some(Detail::Thread),
            "spot.channel" => Some(Detail::SpotChannel),
            _ => {
                let ended = name.strip_prefix("event.end#").or_else(|| name.strip_prefix("event.set#"))?;
                is_region(context.find_attribute(ended)?).then_some(Detail::End)
            }
        };
        let details: Vec<_> = attributes().map(|attribute| detail(&attribute.name)).collect();
        let role = |(attr, _)| match details[AttrId::index(attr)] {
            _ if &*context.attr(attr).name == CALLPATH => Role::Frame,
            Some(_) => Role::Detail,
            None if is_region(attr) => Role::Region,
            None => Role::Unused,
        };
        let roles: Vec<_> = context.attributes().map(role).collect();
        let [regions, frames, of_details] = [Role::Region, Role::Frame, Role::Detail]
            .map(|role| Paths::new(context, |attr| roles[attr.index()] == role));
        let has_callpaths = roles.contains(&Role::Frame);
        Self { details, regions, frames, of_details, rank: own_rank(context), has_callpaths }
    }

    /// The record's region and details.
    pub fn place(&mut self, tree: &mut Tree, record: Record<'_>) -> Placed {
        let site = Site { rank: self.rank, ..Site::default() };
        let mut placed = Placed { site, is_sample: false, is_series: false, ends_region: false };
        for (attr, value) in record.entries().rev().flat_map(|entry| self.of_details.within(entry)) {
            self.note(tree, &mut placed, attr, value);
        }
        if !placed.is_series {
            placed.site.node =
                match self.regions.follow(ROOT, record, |at, _, value| step(tree, Kind::Region, at, value)) {
                    ROOT => {
                        let name = tree.intern(NO_REGION);
                        tree.child(ROOT, name, Kind::Region)
                    }
                    region => region,
                };
        }
        placed
    }

    /// The innermost frame of a record whose region is at `site`.
    pub fn frame(&mut self, tree: &mut Tree, site: Site, record: Record<'_>) -> NodeIndex {
        match site.function {
            Some(function) if !self.has_callpaths => tree.child(site.node, function, Kind::Frame),
            _ => self.frames.follow(site.node, record, |at, _, value| step(tree, Kind::Frame, at, value)),
        }
    }

    fn note(&self, tree: &mut Tree, placed: &mut Placed, attr: AttrId, value: &Value) {
        let Some(detail) = self.details[attr.index()] else { return };
        let (site, number) = (&mut placed.site, || u32::try_from(value.as_integer()?).ok());
        placed.is_sample |=
            matches!(detail, Detail::Function | Detail::Line | Detail::Module | Detail::Address);
        match detail {
            Detail::Function => site.function = Some(intern(tree, value)),
            Detail::Line => site.line = line(tree, value),
            Detail::Module => site.module = Some(intern(tree, value)),
            Detail::Address => {}
            Detail::Rank => site.rank = number(),
            Detail::Cpu => site.cpu = number(),
            Detail::Thread => site.thread = number(),
            Detail::SpotChannel => placed.is_series = value.as_str() != Some("regionprofile"),
            Detail::End => placed.ends_region = true,
        }
    }
}

fn step(tree: &mut Tree, kind: Kind, at: NodeIndex, value: &Value) -> NodeIndex {
    let is_outermost_frame = kind == Kind::Frame && tree.node(at).kind == Kind::Region;
    if is_outermost_frame
        && value
            .as_str()
            .is_some_and(|name| START_UP.split(',').any(|member| calicore_query::trims(member, name)))
    {
        return at;
    }
    let name = intern(tree, value);
    tree.child(at, name, kind)
}

fn intern(tree: &mut Tree, value: &Value) -> Name {
    match value.as_str() {
        Some(text) => tree.intern(text),
        None => tree.intern(&value.to_string()),
    }
}

/// Line 0 stands for an unknown one.
fn line(tree: &mut Tree, value: &Value) -> Option<Line> {
    let (file, number) = value.as_str()?.rsplit_once(':')?;
    let number = number.parse().ok().filter(|&number| number > 0)?;
    Some(Line { file: tree.intern(file), number })
}
