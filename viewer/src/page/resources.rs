//! The I/O, memory, GPU and OpenMP figures of both pages.

use std::collections::BTreeMap;

use serde::Serialize;

use super::shapes::Preorder;
use crate::digest::{NodeIndex, Resource, Scale};

/// `Resource` in `resources.js`.
#[derive(Serialize)]
pub struct Figures<T> {
    title: &'static str,
    meaning: &'static str,
    scale: &'static str,
    nodes: Vec<u32>,
    figures: T,
}

impl<T> Figures<T> {
    pub fn of<V, F>(
        resource: &Resource,
        by_node: &BTreeMap<NodeIndex, V>,
        tree: &Preorder<'_>,
        figure: fn(&V) -> F,
    ) -> Self
    where
        T: FromIterator<F>,
    {
        let scale = match resource.scale {
            Scale::Bytes => "bytes",
            Scale::Count => "count",
            Scale::Seconds => "seconds",
            Scale::Ratio => "ratio",
        };
        Self {
            title: resource.title,
            meaning: resource.meaning,
            scale,
            nodes: by_node.keys().map(|&node| tree.position(node)).collect(),
            figures: by_node.values().map(figure).collect(),
        }
    }
}
