//! Other tools that are told of regions.

use super::{Has, System};
use crate::services::Values;
use crate::{Filter, Service};

macro_rules! service {
    ($name:literal, $tag:literal, $help:literal $(, $more:expr)?) => {
        Service {
            name: $name,
            help: $help,
            variables: &[
                (concat!("CALI_", $tag, "_BINDING_TRIGGER_ATTRIBUTES"), "", "These attributes, in place of all regions"),
                (concat!("CALI_", $tag, "_TRIGGER_ATTRIBUTES"), "", "Another name for that"),
                (concat!("CALI_", $tag, "_BINDING_INCLUDE_REGIONS"), "", "Only the regions that this filter takes"),
                (concat!("CALI_", $tag, "_BINDING_EXCLUDE_REGIONS"), "", "Not the regions that this filter takes"),
                $($more)?
            ],
        }
    };
}

pub(super) const SERVICES: &[Service] = &[
    Service { name: "nvprof", help: "Is an older name for nvtx", variables: &[] },
    service!(
        "nvtx",
        "NVTX",
        "Makes regions NVTX ranges",
        ("CALI_NVTX_CYCLE_COLORS", "true", "A colour for each name, and not for each attribute")
    ),
    service!("roctx", "ROCTX", "Makes regions ROCTx ranges"),
    service!("vtune", "VTUNE", "Makes regions VTune's tasks"),
];

/// How a tool is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    /// NVIDIA's.
    Nvtx,
    /// AMD's.
    Roctx,
    /// Intel's, for VTune.
    Itt,
}

/// What goes to one tool.
#[derive(Clone, Debug)]
pub struct Forwarding {
    /// The tool.
    pub to: Interface,
    /// Their names. Without any, all attributes that make regions.
    pub attributes: Vec<String>,
    /// Only the texts that it takes.
    pub include: Option<Filter>,
    /// Not the texts that it takes.
    pub exclude: Option<Filter>,
    /// Whether all values of an attribute have one colour.
    pub colors_attributes: bool,
}

/// What a channel asks for.
#[derive(Clone, Debug, Default)]
pub struct Tools(pub Vec<Forwarding>);

impl Forwarding {
    /// Whether the filters let `name` through.
    pub fn takes(&self, name: &[u8]) -> bool {
        self.include.as_ref().is_none_or(|filter| filter.matches(name))
            && self.exclude.as_ref().is_none_or(|filter| !filter.matches(name))
    }

    fn resolve(values: &mut Values, to: Interface, tag: &str) -> Self {
        // Caliper reads the first, and its manual names the second.
        let lists =
            ["BINDING_", ""].map(|part| values.list(&format!("CALI_{tag}_{part}TRIGGER_ATTRIBUTES"), ",:"));
        Self {
            to,
            attributes: lists.into_iter().find(|list| !list.is_empty()).unwrap_or_default(),
            include: values.filter(&format!("CALI_{tag}_BINDING_INCLUDE_REGIONS")),
            exclude: values.filter(&format!("CALI_{tag}_BINDING_EXCLUDE_REGIONS")),
            colors_attributes: to == Interface::Nvtx && !values.flag("CALI_NVTX_CYCLE_COLORS"),
        }
    }

    fn describe(&self) -> String {
        let mut line = match self.to {
            Interface::Nvtx => "NVTX ranges for ",
            Interface::Roctx => "ROCTx ranges for ",
            Interface::Itt => "VTune tasks for ",
        }
        .to_owned();
        line += &if self.attributes.is_empty() { "regions".to_owned() } else { self.attributes.join(", ") };
        line.extend(self.include.iter().map(|filter| format!(", if the name {filter}")));
        line.extend(self.exclude.iter().map(|filter| format!(", unless the name {filter}")));
        line
    }
}

impl System for Tools {
    fn resolve(values: &mut Values, has: Has<'_>) -> Option<Self> {
        let all = [
            (has("nvtx") || has("nvprof"), Interface::Nvtx, "NVTX"),
            (has("roctx"), Interface::Roctx, "ROCTX"),
            (has("vtune"), Interface::Itt, "VTUNE"),
        ];
        let enabled = all.into_iter().filter(|&(is_enabled, ..)| is_enabled);
        let all: Vec<_> = enabled.map(|(_, to, tag)| Forwarding::resolve(values, to, tag)).collect();
        (!all.is_empty()).then_some(Self(all))
    }

    fn describe(&self) -> Vec<String> {
        self.0.iter().map(Forwarding::describe).collect()
    }

    fn makes_records(&self) -> bool {
        false
    }
}
