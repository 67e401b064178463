//! The `symbollookup` service and `callpath.regname`: names for the addresses in records.
//!
//! A first pass over the records notes their addresses, each file is read once, and a second pass adds the names.

use std::sync::Arc;

use calicore_configs::{Callpath, Lookup};
use calicore_profile::{AttrId, Context, NodeId, Properties, Record, RecordBuf, Value, ValueType};
use calicore_regions::Entry;
use calicore_sampler::{Atlas, Frame};
use calicore_viewer::names::{Named, Names, Source};
use foldhash::{HashMap, HashSet};

use crate::dump::Dump;
use crate::record::Contents;
use crate::stacks::names_of_frames;
use crate::translate::Translator;

/// Return addresses, outermost first. 0 at the outer end stands for missing callers.
pub const CALLPATH: &str = "callpath.address";
const REGNAME: &str = "callpath.regname";
/// The metadata that marks an attribute's values as addresses of code.
const CLASS: &str = "class.symboladdress";
/// Where a Rust program has linked the runtime, this starts the names of our own frames.
const OWN_FRAMES: [&str; 2] = ["calicore_runtime::", "<calicore_runtime::"];

/// An attribute whose values are addresses of code.
pub fn address_attribute(
    context: &mut Context,
    name: &str,
    kind: ValueType,
    properties: Properties,
) -> AttrId {
    let class = context.attribute(CLASS, ValueType::Bool, Properties::SKIP_EVENTS);
    let attr = context.attribute(name, kind, properties | Properties::SCOPE_THREAD | Properties::SKIP_EVENTS);
    context.set_metadata(attr, class, true.into());
    attr
}

/// Names the addresses in the records of one context.
pub struct Symbols {
    lookup: Option<Lookup>,
    callpath: Option<Callpath>,
    /// For each attribute so far, by index: itself, if its values get names.
    wanted: Vec<Option<Target>>,
    noted: HashSet<NodeId>,
    /// Each is inside an instruction: a return address has lost 1.
    addresses: HashSet<u64>,
    resolved: Option<(Arc<Atlas>, Names)>,
    /// The names that stand for an attribute's values on the path to a node.
    chains: HashMap<(AttrId, NodeId), Chains>,
    labels: HashMap<AttrId, Labels>,
}

#[derive(Clone, Copy)]
struct Target {
    attr: AttrId,
    is_callpath: bool,
}

impl Target {
    fn address(self, value: &Value) -> Option<u64> {
        Some((value.as_integer()? as u64).saturating_sub(self.is_callpath.into()))
    }
}

impl Symbols {
    /// Does nothing unless `lookup` is given or `callpath` asks for names.
    pub fn new(lookup: Option<&Lookup>, callpath: Option<&Callpath>) -> Self {
        Self {
            lookup: lookup.cloned(),
            callpath: callpath.copied(),
            wanted: Vec::new(),
            noted: HashSet::default(),
            addresses: HashSet::default(),
            resolved: None,
            chains: HashMap::default(),
            labels: HashMap::default(),
        }
    }

    /// After the first pass over the records of `dump`. Those that cannot be read are left to the report.
    pub fn of(dump: &Dump) -> Self {
        let mut symbols = Self::new(dump.spec.plan.lookup.as_ref(), dump.spec.plan.callpath.as_ref());
        if symbols.is_needed() {
            let (mut translator, mut context, mut record) =
                (Translator::default(), Context::new(), RecordBuf::default());
            let mut visit = |entries: &[Entry]| {
                translator.record(&mut context, entries.iter().copied(), &mut record);
                symbols.note(&context, record.as_record());
                Ok(())
            };
            let Contents { rows, trace, last_records, .. } = &dump.contents;
            _ = trace.replay(&mut visit);
            _ = last_records.iter().chain(rows).try_for_each(|entries| visit(entries));
        }
        symbols
    }

    /// Whether the two passes would change any record.
    pub fn is_needed(&self) -> bool {
        self.lookup.is_some() || self.callpath.is_some_and(|callpath| callpath.names || !callpath.addresses)
    }

    /// The first pass.
    pub fn note(&mut self, context: &Context, record: Record<'_>) {
        if !self.is_needed() {
            return;
        }
        self.classify(context);
        let Self { wanted, noted, addresses, .. } = self;
        let mut note = |attr: AttrId, value| {
            addresses.extend(wanted[attr.index()].and_then(|target| target.address(value)))
        };
        record.values.iter().for_each(|(attr, value)| note(*attr, value));
        for &innermost in record.refs {
            let path = std::iter::successors(Some(innermost), |&id| context.node(id).parent);
            path.take_while(|&id| noted.insert(id))
                .map(|id| context.node(id))
                .for_each(|node| note(node.attr, &node.value));
        }
    }

    /// The places that the first pass has found, and the files that they refer to.
    pub fn frames(&self) -> Option<(Arc<Atlas>, Vec<Frame>)> {
        let atlas = (!self.addresses.is_empty()).then(Atlas::now)?;
        let frames = self.addresses.iter().map(|&address| atlas.frame(address)).collect();
        Some((atlas, frames))
    }

    /// Reads the files. Returns why names are missing, if any are. Needs 512 KiB of stack.
    pub fn resolve(&mut self) -> Vec<String> {
        let Some((atlas, frames)) = self.frames() else { return Vec::new() };
        let mut names = names_of_frames(atlas.modules(), frames.into_iter());
        let problems = std::mem::take(&mut names.problems);
        self.resolved = Some((atlas, names));
        problems
    }

    /// The second pass.
    pub fn add_to(&mut self, context: &mut Context, record: &mut RecordBuf) {
        if !self.is_needed() {
            return;
        }
        self.classify(context);
        let mut found = Vec::new();
        for &target in self.wanted.iter().flatten() {
            let Some((atlas, names)) = &self.resolved else { break };
            let attr = target.attr;
            let own = record.values.iter().find(|(candidate, _)| *candidate == attr).map(|(_, value)| value);
            let holds = |id: &&NodeId| {
                self.chains.contains_key(&(attr, **id)) || context.chain(**id).any(|node| node.attr == attr)
            };
            let innermost = record.refs.iter().find(holds).copied();
            if own.is_none() && innermost.is_none() {
                continue;
            }
            let labels = *self.labels.entry(attr).or_insert_with(|| {
                let name = Arc::clone(&context.attr(attr).name);
                Labels::new(context, &name, self.lookup.as_ref(), self.callpath)
            });
            let named = |value: &Value| target.address(value).map(|address| names.get(atlas.frame(address)));
            let mut chains = Chains::default();
            if let Some(named) = own.and_then(named) {
                chains = labels.extend(context, chains, named);
            } else {
                let path = std::iter::successors(innermost, |&id| context.node(id).parent);
                let new: Vec<NodeId> = path
                    .take_while(|&id| self.chains.get(&(attr, id)).map(|known| chains = *known).is_none())
                    .collect();
                for id in new.into_iter().rev() {
                    let node = context.node(id);
                    if let Some(named) = named(&node.value).filter(|_| node.attr == attr) {
                        chains = labels.extend(context, chains, named);
                    }
                    self.chains.insert((attr, id), chains);
                }
            }
            found.extend(chains.nodes());
        }
        if self.callpath.is_some_and(|callpath| !callpath.addresses) {
            record.refs.retain(|&id| &*context.attr(context.node(id).attr).name != CALLPATH);
        }
        record.refs.append(&mut found);
    }

    /// Catches up with the context's attributes.
    fn classify(&mut self, context: &Context) {
        for (attr, attribute) in context.attributes().skip(self.wanted.len()) {
            let is_callpath = &*attribute.name == CALLPATH;
            let class = context.find_attribute(CLASS).and_then(|class| attribute.meta(class));
            let is_address = is_callpath || class.is_some_and(|value| *value != Value::Bool(false));
            let asked =
                self.lookup.as_ref().is_some_and(|lookup| covers(lookup, &attribute.name, is_address));
            let named = is_callpath && self.callpath.is_some_and(|callpath| callpath.names);
            self.wanted.push((asked || named).then_some(Target { attr, is_callpath }));
        }
    }
}

fn covers(lookup: &Lookup, name: &str, is_address: bool) -> bool {
    if lookup.attributes.is_empty() {
        is_address
    } else {
        lookup.attributes.iter().any(|listed| listed == name)
    }
}

/// The innermost nodes of what is known about a path of addresses.
#[derive(Clone, Copy, Default)]
pub struct Chains {
    looked_up: Option<NodeId>,
    regname: Option<NodeId>,
    /// The path has entered calicore.
    ended: bool,
}

impl Chains {
    pub fn nodes(self) -> impl Iterator<Item = NodeId> {
        self.regname.into_iter().chain(self.looked_up)
    }
}

/// The attributes that describe the addresses of one attribute.
#[derive(Clone, Copy)]
pub struct Labels {
    /// Module, file, function, line and location, in the order of their nodes.
    looked_up: [Option<AttrId>; 5],
    regname: Option<AttrId>,
    is_callpath: bool,
}

impl Labels {
    /// For the address attribute `name`.
    pub fn new(
        context: &mut Context,
        name: &str,
        lookup: Option<&Lookup>,
        callpath: Option<Callpath>,
    ) -> Self {
        let is_callpath = name == CALLPATH;
        let callpath = callpath.filter(|_| is_callpath);
        let lookup = lookup.filter(|lookup| {
            covers(lookup, name, true) && callpath.is_none_or(|callpath| callpath.addresses)
        });
        let Lookup { module, file, function, line, location, .. } = lookup.cloned().unwrap_or_default();
        let regname = callpath.filter(|callpath| callpath.names).map(|_| {
            context.attribute(REGNAME, ValueType::Str, Properties::SCOPE_THREAD | Properties::SKIP_EVENTS)
        });
        let looked_up = [
            (module, "module", ValueType::Str),
            (file, "source.file", ValueType::Str),
            (function, "source.function", ValueType::Str),
            (line, "source.line", ValueType::UInt),
            (location, "sourceloc", ValueType::Str),
        ]
        .map(|(wanted, prefix, kind)| {
            wanted.then(|| context.attribute(&format!("{prefix}#{name}"), kind, Properties::SKIP_EVENTS))
        });
        Self { looked_up, regname, is_callpath }
    }

    /// Whether any name is asked for.
    pub fn is_empty(&self) -> bool {
        self.regname.is_none() && self.looked_up == [None; 5]
    }

    /// Adds one address inside `chains`. In a call path, each inlined function is a step of its own.
    pub fn extend(&self, context: &mut Context, mut chains: Chains, named: &Named) -> Chains {
        let (Some(symbol), Some(innermost)) = (named.functions.first(), named.sources.last()) else {
            return chains;
        };
        if !self.is_callpath {
            chains.looked_up = self.step(context, chains.looked_up, named, symbol, innermost);
            return chains;
        }
        for (depth, (function, source)) in named.functions.iter().zip(&named.sources).enumerate() {
            chains.ended |= OWN_FRAMES.iter().any(|start| function.starts_with(start));
            if chains.ended {
                break;
            }
            chains.looked_up = self.step(context, chains.looked_up, named, function, source);
            if let Some(regname) = self.regname.filter(|_| depth == 0) {
                chains.regname = Some(context.child(chains.regname, regname, symbol.clone().into()));
            }
        }
        chains
    }

    /// Every step has every attribute, so that their paths line up. Without a line it says what Caliper says.
    fn step(
        &self,
        context: &mut Context,
        parent: Option<NodeId>,
        named: &Named,
        function: &Arc<str>,
        source: &Option<Source>,
    ) -> Option<NodeId> {
        let (file, line) = source.clone().map_or(("UNKNOWN".into(), 0), |Source { file, line }| (file, line));
        let location = format!("{file}:{line}");
        let values: [Value; 5] = [
            named.module.clone().into(),
            file.into(),
            function.clone().into(),
            u64::from(line).into(),
            location.into(),
        ];
        let links = self.looked_up.into_iter().zip(values).filter_map(|(attr, value)| Some((attr?, value)));
        links.fold(parent, |parent, (attr, value)| Some(context.child(parent, attr, value)))
    }
}
