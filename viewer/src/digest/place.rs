//! Finds the site of a record, as the text report's tree does.
//!
//! A path of the file is walked once for each region that it hangs under, however many records share it.

use calicore_configs::START_UP;
use calicore_profile::{AttrId, Context, Entry, NodeId, Properties, Record, Value};
use foldhash::HashMap;

use super::columns::own_rank;
use super::{Kind, Line, Name, NodeIndex, ROOT, Site, Tree};
use crate::foreign::is_annotation;
use crate::terms::{CALLPATH, FUNCTION, NO_REGION};

/// An index into the tables by role.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
    context: &'a Context,
    /// By attribute.
    roles: Vec<Role>,
    details: Vec<Option<Detail>>,
    /// By node and role: the nearest node of that role, at or above it.
    nearest: Vec<[Option<NodeId>; 4]>,
    /// Where a path ends, by the role followed and the starting point.
    ends: HashMap<(Role, NodeIndex, NodeId), NodeIndex>,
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
        let mut nearest = Vec::<[Option<NodeId>; 4]>::new();
        while let Some(id) = context.node_at(nearest.len()) {
            let node = context.node(id);
            let mut by_role = node.parent.map_or([None; 4], |parent| nearest[parent.index()]);
            by_role[roles[node.attr.index()] as usize] = Some(id);
            nearest.push(by_role);
        }
        let has_callpaths = roles.contains(&Role::Frame);
        Self {
            context,
            roles,
            details,
            nearest,
            ends: HashMap::default(),
            rank: own_rank(context),
            has_callpaths,
        }
    }

    /// The record's region and details.
    pub fn place(&mut self, tree: &mut Tree, record: Record<'_>) -> Placed {
        let site = Site { rank: self.rank, ..Site::default() };
        let mut placed = Placed { site, is_sample: false, is_series: false, ends_region: false };
        for entry in record.entries().rev() {
            match entry {
                Entry::Value(attr, value) => self.note(tree, &mut placed, attr, value),
                Entry::Ref(leaf) => {
                    for node in self.chain(Role::Detail, leaf).map(|id| self.context.node(id)) {
                        self.note(tree, &mut placed, node.attr, &node.value);
                    }
                }
            }
        }
        if !placed.is_series {
            placed.site.node = match self.descend(tree, Role::Region, ROOT, record) {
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
            _ => self.descend(tree, Role::Frame, site.node, record),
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

    fn descend(&mut self, tree: &mut Tree, role: Role, mut at: NodeIndex, record: Record<'_>) -> NodeIndex {
        for entry in record.entries().rev() {
            match entry {
                Entry::Value(attr, value) if self.roles[attr.index()] == role => {
                    at = step(tree, role, at, value)
                }
                Entry::Value(..) => {}
                Entry::Ref(leaf) => {
                    let (start, mut unknown) = (at, Vec::new());
                    for id in self.chain(role, leaf) {
                        if let Some(&end) = self.ends.get(&(role, start, id)) {
                            at = end;
                            break;
                        }
                        unknown.push(id);
                    }
                    for &id in unknown.iter().rev() {
                        at = step(tree, role, at, &self.context.node(id).value);
                        self.ends.insert((role, start, id), at);
                    }
                }
            }
        }
        at
    }

    /// The nodes of one role on the path to `leaf`, innermost first.
    fn chain(&self, role: Role, leaf: NodeId) -> impl Iterator<Item = NodeId> {
        let nearest = move |id: NodeId| self.nearest[id.index()][role as usize];
        std::iter::successors(nearest(leaf), move |&id| nearest(self.context.node(id).parent?))
    }
}

fn step(tree: &mut Tree, role: Role, at: NodeIndex, value: &Value) -> NodeIndex {
    let kind = if role == Role::Frame { Kind::Frame } else { Kind::Region };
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
