//! The first rank of a host names the addresses of all its ranks, so debug information is parsed once there.
//!
//! What it cannot read, such as a file that only another rank still has mapped, that rank names by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use calicore_adapters::mpi::{Broken, Comm};
use calicore_os::lock;
use calicore_profile::wire::{Damaged, Reader, Writer};
use calicore_sampler::{Frame, Module};
use calicore_viewer::names::{File, FileNames, Named, Source, offsets_by_module};
use foldhash::HashMap;

use crate::flush::Job;
use crate::lookup::Symbols;

type Wanted = BTreeMap<File, BTreeSet<u64>>;
type Answers = BTreeMap<File, FileNames>;

/// For the flush that is under way.
static ANSWERS: Mutex<Answers> = Mutex::new(BTreeMap::new());

/// The names are known until this is dropped.
pub struct Shared(());

impl Drop for Shared {
    fn drop(&mut self) {
        lock(&ANSWERS).clear();
    }
}

/// What the host's first rank has found at `offsets`, if it has found them all.
pub fn named_by_node(file: &File, offsets: &BTreeSet<u64>) -> Option<FileNames> {
    // A forked child or a dying process may never get the lock.
    let answers = ANSWERS.try_lock().ok()?;
    let FileNames { by_offset, problem } = answers.get(file)?;
    let own = offsets.iter().map(|offset| Some((*offset, by_offset.get(offset)?.clone())));
    Some(FileNames { by_offset: own.collect::<Option<_>>()?, problem: problem.clone() })
}

/// Names all addresses that the reports of `jobs` show. Every rank calls it, also one without any.
pub fn name_together(jobs: &[Job], comm: &Comm) -> Result<Shared, Broken> {
    let (mut wanted, mut mapped) = (Wanted::new(), BTreeMap::new());
    let mut want = |modules: &[Arc<Module>], frames: &mut dyn Iterator<Item = Frame>| {
        for (module, offsets) in
            modules.iter().zip(offsets_by_module(modules.len(), frames.map(Frame::place)))
        {
            if module.binary.is_ok() && !offsets.is_empty() {
                wanted.entry(File::of(module)).or_default().extend(offsets);
                mapped.insert(File::of(module), Arc::clone(module));
            }
        }
    };
    for job in jobs {
        let (dump, plan) = (&job.dump, &job.dump.spec.plan);
        let is_named = plan.lookup.is_some()
            || plan.callpath.is_some_and(|it| it.names)
            || job.views().any(super::shows_functions);
        if let Some(recording) = dump.recording.as_ref().filter(|_| is_named) {
            want(&recording.modules, &mut recording.tally.nodes().iter().map(|&(_, frame)| frame));
        }
        if let Some((atlas, frames)) = Symbols::of(dump).frames() {
            want(atlas.modules(), &mut frames.into_iter());
        }
    }
    let (node, own) = (comm.node()?, wanted.clone());
    let encode = |wanted: Wanted| serde_json::to_vec(&Vec::from_iter(wanted)).unwrap_or_default();
    let join = |all: &mut Wanted, bytes: &[u8]| {
        let more: Vec<(File, Vec<u64>)> = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        more.into_iter().for_each(|(file, offsets)| all.entry(file).or_default().extend(offsets));
        Ok(())
    };
    let read = |(file, offsets): (File, BTreeSet<u64>)| {
        let names = match mapped.get(&file) {
            Some(module) => FileNames::read(&file.path, module.binary.as_ref(), &offsets),
            None => file.with_binary(|binary| {
                binary.is_ok().then(|| FileNames::read(&file.path, binary, &offsets))
            })?,
        };
        Some((file, names))
    };
    let answers: Answers =
        node.reduce(wanted, encode, join)?.into_iter().flatten().filter_map(read).collect();
    let bytes = node.broadcast(write(&answers))?;
    *lock(&ANSWERS) =
        Reader::read(&bytes, |input| pick(input, &own)).map_err(|error| comm.give_up(&error.to_string()))?;
    Ok(Shared(()))
}

/// Each name and source file stands once, and is then referred to by its number.
fn write(answers: &Answers) -> Vec<u8> {
    let (mut out, mut numbers) = (Writer::default(), HashMap::<Arc<str>, u64>::default());
    let mut text = |out: &mut Writer, text: &Arc<str>| {
        let next = numbers.len() as u64;
        let number = *numbers.entry(text.clone()).or_insert(next);
        out.number(number);
        if number == next {
            out.bytes(text.as_bytes());
        }
    };
    out.list(answers.iter(), |out, (file, names)| {
        [&file.path, &file.version].iter().for_each(|text| out.bytes(text.as_bytes()));
        out.list(names.problem.iter(), |out, problem| out.bytes(problem.as_bytes()));
        out.list(names.by_offset.iter(), |out, (&offset, named)| {
            out.number(offset);
            out.list(named.functions.iter().zip(&named.sources), |out, (function, source)| {
                text(out, function);
                out.list(source.iter(), |out, source| {
                    text(out, &source.file);
                    out.number(source.line.into());
                });
            });
        });
    });
    out.finish()
}

/// Of what [`write`] wrote, keeps what this rank has asked for.
fn pick(input: &mut Reader<'_>, own: &Wanted) -> Result<Answers, Damaged> {
    let mut texts = Vec::<Arc<str>>::new();
    let mut text = |input: &mut Reader<'_>| {
        let number = input.index(texts.len() + 1)?;
        if number == texts.len() {
            texts.push(input.text()?.into());
        }
        Ok(texts[number].clone())
    };
    let answers = input.list(|input| {
        let file = File { path: input.text()?.to_owned(), version: input.text()?.to_owned() };
        let problem = input.list(|input| Ok(input.text()?.to_owned()))?.pop();
        let (mut by_offset, module, wanted) =
            (HashMap::default(), Arc::<str>::from(&*file.path), own.get(&file));
        input.list(|input| {
            let offset = input.number()?;
            let steps = input.list(|input| {
                let function = text(input)?;
                Ok((
                    function,
                    input
                        .list(|input| Ok(Source { file: text(input)?, line: input.number()? as u32 }))?
                        .pop(),
                ))
            })?;
            if wanted.is_some_and(|offsets| offsets.contains(&offset)) {
                let (functions, sources) = steps.into_iter().unzip();
                by_offset.insert(offset, Named { functions, sources, module: module.clone() });
            }
            Ok(())
        })?;
        Ok((file, FileNames { by_offset, problem }))
    })?;
    Ok(answers.into_iter().collect())
}
