//! Finds the event of a model that a name in perf's output stands for. Names lead to encodings,
//! and encodings are compared, so every spelling of one event is the same event.

use calicore_text::edits;

use crate::event::{Field, raw_name};
use crate::model::excerpt;
use crate::{Model, Source};

/// perf's one-letter modifiers, in lower case.
const FLAGS: &str = "ukhpgsdiwebr";
/// The bits of a raw code that the kernel sets itself.
const KERNEL_BITS: u64 = 0x53_0000;

/// A name, taken apart.
#[derive(Default)]
struct Spelling {
    pmu: Option<String>,
    /// In lower case, with libpfm's colons as points.
    base: String,
    fields: Vec<(Field, u64)>,
    filter: String,
    /// What is wrong with a term.
    fault: Option<String>,
    /// Whether a term selects something that no model's event does.
    is_foreign: bool,
}

impl Spelling {
    fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase().replace('\\', "");
        let mut spelling = Self::default();
        // Newer versions print `name [pmu]` on hybrid parts.
        let (text, pmu) =
            text.split_once(" [").map_or((&*text, None), |(name, pmu)| (name, pmu.strip_suffix(']')));
        let (pmu, terms, flags) = match text.split(['/', '@']).collect::<Vec<_>>()[..] {
            [name] => (pmu, name.split_once("::").map_or(name, |(_, name)| name), ""),
            [pmu, terms, flags] => (Some(pmu), terms, flags),
            _ => return None,
        };
        spelling.pmu = pmu.map(str::to_owned);
        // A spreadsheet takes an event's commas for separators, and saves them as its own.
        let terms = terms.split([':', ',', ';', '\t', '|', '"', ' ']);
        for term in terms.chain(flags.split(':')).filter(|term| !term.is_empty()) {
            spelling.add(term)?;
        }
        Some(spelling)
    }

    fn add(&mut self, term: &str) -> Option<()> {
        let is_first = self.base.is_empty() && self.fields.is_empty();
        let field = |key| match key {
            "c" => Some(Field::CMASK),
            "e" => Some(Field::EDGE),
            "i" => Some(Field::INV),
            "t" => Some(Field::ANY),
            _ => Field::ALL.into_iter().find(|field| field.name == key),
        };
        // Intel's tables write `:c1:e1`.
        let short =
            term.split_at_checked(1).filter(|(key, value)| field(key).is_some() && integer(value).is_some());
        if let Some((key, value)) = term.split_once('=').or(short) {
            // Where perf falls back to user mode, it appends a bare `u` to a name that has a colon.
            let digits = value.trim_end_matches(['u', 'k', 'h']);
            match (key, field(key), integer(digits)) {
                ("period" | "freq" | "name" | "metric-id" | "percore", ..) => return Some(()),
                ("config", _, Some(code)) => self.base = raw_name(code),
                (_, Some(field), Some(number)) => self.fields.push((field, number)),
                ("config", ..) | (_, Some(_), _) => {
                    self.fault = Some(format!("`{key}` needs a number, not `{}`", excerpt(value)));
                }
                _ => match misspelled_field(key) {
                    Some(near) => {
                        self.fault = Some(format!("`{key}` is no modifier; did you mean `{near}`?"))
                    }
                    None => self.is_foreign = true,
                },
            }
            self.add_flags(&value[digits.len()..]);
        } else if matches!(term, "edge" | "inv")
            || term == "any" && (self.base.contains('.') || self.pmu.is_some())
        {
            self.fields.push((field(term)?, 1));
        } else if !is_first && term.chars().all(|letter| FLAGS.contains(letter)) && term != "sb" {
            self.add_flags(term);
        } else {
            self.base.extend([if self.base.is_empty() { "" } else { "." }, term]);
        }
        Some(())
    }

    fn add_flags(&mut self, flags: &str) {
        let all = [&self.filter, flags].concat();
        self.filter = "uk".chars().filter(|&mode| all.contains(mode)).collect();
    }
}

/// perf has real terms such as `umask2`.
fn misspelled_field(key: &str) -> Option<&'static str> {
    let is_near = |name: &&str| edits(name, key) == 1 && !key.ends_with(char::is_numeric);
    Field::ALL.into_iter().map(|field| field.name).find(is_near)
}

fn integer(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
}

/// The names of one model.
pub(super) struct Names<'a> {
    model: &'a Model,
    /// Each name without its modifiers, and the encoding of that.
    bases: Vec<(String, Source, u64)>,
}

impl<'a> Names<'a> {
    pub fn new(model: &'a Model) -> Self {
        let mut bases = Vec::new();
        for event in &model.events {
            let spellings = [&event.name, &event.papi].into_iter().chain(&event.aliases);
            for Spelling { base, fields, .. } in spellings.filter_map(|name| Spelling::parse(name)) {
                let config = fields.iter().try_fold(event.config, |config, (field, _)| field.set(config, 0));
                bases.extend(config.map(|config| (base, event.source, config)));
            }
        }
        Self { model, bases }
    }

    /// The event's index, and `u` or `k` if it counted only that mode. An error is what is wrong with
    /// a name that may stand for one of the model's events.
    pub fn find(&self, text: &str) -> Result<Option<(usize, String)>, String> {
        let Some(spelling) = Spelling::parse(text) else { return Ok(None) };
        let Some((source, mut config)) = self.encoding(&spelling) else { return Ok(None) };
        let Spelling { base, fields, filter, fault, is_foreign, .. } = spelling;
        if let Some(fault) = fault {
            return Err(fault);
        }
        for (field, value) in fields {
            config = match field.set(config, value) {
                Some(config) => config,
                // Newer processors have wider masks.
                None if base.is_empty() && field == Field::UMASK => return Ok(None),
                None => return Err(format!("`{}` is {value}, but at most {} fits", field.name, field.max())),
            };
        }
        let event =
            self.model.events.iter().position(|event| (event.source, event.config) == (source, config));
        let filter = if filter.len() == 1 { filter } else { String::new() };
        Ok(event.filter(|_| !is_foreign).map(|event| (event, filter)))
    }

    /// The encoding without the fields, unless the name or the PMU is not the model's.
    fn encoding(&self, Spelling { pmu, base, fields, .. }: &Spelling) -> Option<(Source, u64)> {
        let has_pmu = |name: &str| self.model.pmu_names().any(|own| own == name);
        if pmu.as_ref().is_some_and(|pmu| !(has_pmu(pmu) || pmu == "cpu_core" && !has_pmu("cpu_atom"))) {
            return None;
        }
        match self.bases.iter().find(|known| known.0 == *base) {
            Some(known) => Some((known.1, known.2)),
            None if base.is_empty() => (pmu.is_some() || !fields.is_empty()).then_some((Source::Raw, 0)),
            None => {
                let code = u64::from_str_radix(base.strip_prefix('r')?.trim_start_matches("0x"), 16).ok()?;
                Some((Source::Raw, code & !KERNEL_BITS))
            }
        }
    }
}
