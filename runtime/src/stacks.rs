//! Names the frames of this process, from the files that it has mapped.

use std::sync::Arc;

use calicore_sampler::{Frame, Module, Recording};
use calicore_viewer::names::{File, FileNames, Names};

use crate::sampled::named_by_node;

pub fn names_of(recording: &Recording) -> Names {
    names_of_frames(&recording.modules, recording.tally.nodes().iter().map(|&(_, frame)| frame))
}

/// `frames` may repeat.
pub fn names_of_frames(modules: &[Arc<Module>], frames: impl Iterator<Item = Frame>) -> Names {
    Names::of_places(modules.len(), frames.map(Frame::place), |index, offsets| {
        let (module, file) = (&modules[index], File::of(&modules[index]));
        named_by_node(&file, offsets)
            .unwrap_or_else(|| FileNames::read(&file.path, module.binary.as_ref(), offsets))
    })
}
