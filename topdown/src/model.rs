//! A model, checked: every name is resolved, and no formula depends on itself.

use std::io;
use std::path::Path;
use std::sync::Arc;

use calicore_text::{did_you_mean, edits, likest, nearest};
use toml::Spanned;

use crate::event::EventSet;
use crate::formula::{Expr, is_name};
use crate::model_file::{Cpus, Fault, File, GroupEntry, Symbols, Watchdog, When};
use crate::plan::TIMES;
use crate::{Counter, Event, Level, Metric, Source, builtin};

/// The formula of the total number of slots.
pub(crate) const SLOTS: &str = "slots";
const SMT_ON: &str = "smt_on";

/// Why there is no model of a name or in a file.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum ModelError {
    #[error("there is no top-down model `{name}`\nhelp: {}use one of {}, or a model file's path",
        likest(.name, builtin::model_names()).map(|name| did_you_mean(name) + " Otherwise ").unwrap_or_default(),
        builtin::list())]
    Unknown { name: String },
    #[error(
        "cannot read the top-down model {path}: {source}\nhelp: give a TOML file, or one of {}",
        builtin::list()
    )]
    Unreadable { path: String, source: io::Error },
    #[error("{path}, line {line}: {cause}\n    {text}\nhelp: docs/topdown.md describes model files")]
    Malformed { path: String, line: usize, text: String, cause: String },
}

/// One kind of core: its events, which of them must be counted together, and its formulas.
#[derive(Clone, Debug)]
pub struct Model {
    name: String,
    description: String,
    text: Arc<str>,
    pub(crate) cpus: Vec<Cpus>,
    pub(crate) counters: u32,
    pub(crate) counters_with_smt: u32,
    pub(crate) watchdog: Watchdog,
    pub(crate) events: Vec<Event>,
    /// Events that count one and the same thing, by which groups are brought to one scale.
    pub(crate) clock: Vec<usize>,
    pub(crate) needs: Vec<Need>,
    /// The groups that perf's own metrics use.
    pub(crate) perf_groups: Vec<EventSet>,
    pub(crate) formulas: Vec<Formula>,
    /// Indices of formulas, each after those that it uses.
    pub(crate) order: Vec<usize>,
}

/// Events that must share a group.
#[derive(Clone, Debug)]
pub(crate) struct Need {
    pub level: Level,
    pub events: Vec<usize>,
    pub when: Option<When>,
    /// Not worth another group.
    pub if_room: bool,
    pub note: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Formula {
    pub name: String,
    pub metric: Option<Metric>,
    /// The first form whose inputs are there is used.
    pub forms: Vec<Expr>,
}

impl Model {
    /// One of [`model_names`](crate::model_names).
    pub fn builtin(name: &str) -> Result<Self, ModelError> {
        let (name, text) =
            builtin::find(name).ok_or_else(|| ModelError::Unknown { name: name.to_owned() })?;
        Self::parse(text, name)
    }

    /// What a user means by `NAME|FILE`. `read` can be `|path| std::fs::read_to_string(path)`.
    pub fn load(name: &str, read: impl FnOnce(&Path) -> io::Result<String>) -> Result<Self, ModelError> {
        if builtin::find(name).is_some() {
            return Self::builtin(name);
        }
        match read(Path::new(name)) {
            Ok(text) => Self::parse(&text, name),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !name.contains(['/', '.']) => {
                Err(ModelError::Unknown { name: name.to_owned() })
            }
            Err(source) => Err(ModelError::Unreadable { path: name.to_owned(), source }),
        }
    }

    /// The model in `text`. It is named after the stem of `path`.
    pub fn parse(text: &str, path: &str) -> Result<Self, ModelError> {
        let text = text.trim_start_matches('\u{feff}');
        let name = Path::new(path).file_stem().map_or(path.into(), |stem| stem.to_string_lossy());
        File::parse(text).and_then(|file| Self::check(&name, text, file)).map_err(|fault| {
            let index = text.bytes().take(fault.offset).filter(|&byte| byte == b'\n').count();
            let text = text.lines().nth(index).map(excerpt).unwrap_or_default();
            ModelError::Malformed { path: path.to_owned(), line: index + 1, text, cause: fault.cause }
        })
    }

    /// Such as `zen4`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Such as `AMD Zen 4`.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The file that it was parsed from.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether [`Self::builtin`] gives it by its name.
    pub fn is_builtin(&self) -> bool {
        builtin::find(&self.name) == Some((&self.name, &self.text))
    }

    /// All its events, also those that only perf's own metrics count.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Whether it has any event that the kernel does not count by itself.
    pub fn needs_pmu(&self) -> bool {
        self.events.iter().any(|event| event.source != Source::Software)
    }

    pub(crate) fn event_named(&self, symbol: &str) -> Option<usize> {
        self.events.iter().position(|event| event.symbol == symbol)
    }

    pub(crate) fn formula_of(&self, metric: Metric) -> Option<usize> {
        self.formulas.iter().position(|formula| formula.metric == Some(metric))
    }

    fn check(name: &str, text: &str, file: File) -> Result<Self, Fault> {
        let counters = file.counters.unwrap_or(4);
        let mut model = Self {
            name: name.to_owned(),
            description: file.description.clone().unwrap_or_else(|| name.to_owned()),
            text: text.into(),
            cpus: file.cpus.clone(),
            counters,
            counters_with_smt: file.counters_with_smt.unwrap_or(counters),
            watchdog: file.watchdog.unwrap_or_default(),
            events: events(&file)?,
            clock: Vec::new(),
            needs: Vec::new(),
            perf_groups: Vec::new(),
            formulas: Vec::new(),
            order: Vec::new(),
        };
        model.clock = model.resolve(&file.clock.clone().unwrap_or_default())?;
        for group in file.perf_groups.iter().flatten() {
            model.perf_groups.push(model.resolve(group)?.into_iter().collect());
        }
        model.needs = match &file.groups {
            Some(groups) => groups.iter().map(|group| model.need(group)).collect::<Result<_, _>>()?,
            None => {
                let events = (0..model.events.len()).collect();
                vec![Need { level: Level::One, events, when: None, if_room: false, note: None }]
            }
        };
        model.formulas = model.formulas(&file)?;
        model.order = model.order().map_err(|index| {
            let name = &model.formulas[index].name;
            Fault::at(&file.formulas[name], format!("`{name}` depends on itself"))
        })?;
        Ok(model)
    }

    fn resolve(&self, symbols: &Symbols) -> Result<Vec<usize>, Fault> {
        let known = || self.events.iter().map(|event| &*event.symbol);
        let index = |symbol: &Spanned<String>| {
            let unknown = || format!("`{symbol}` is not under [events]{}", hint(symbol.get_ref(), known()));
            self.event_named(symbol.get_ref()).ok_or_else(|| Fault::at(symbol, unknown()))
        };
        symbols.iter().map(index).collect()
    }

    fn need(&self, group: &Spanned<GroupEntry>) -> Result<Need, Fault> {
        let entry = group.get_ref();
        let level = match entry.level.as_ref().map(|level| (level, level.get_ref())) {
            None | Some((_, 1)) => Level::One,
            Some((_, 2)) => Level::Two,
            Some((place, level)) => return Err(Fault::at(place, format!("`level` is 1 or 2, not {level}"))),
        };
        let events = self.resolve(&entry.events)?;
        let has = |counter| events.iter().any(|&event| self.events[event].counter == counter);
        if events.is_empty() {
            return Err(Fault::at(group, "the group has no events"));
        }
        if has(Counter::Metric) && !has(Counter::Slots) {
            return Err(Fault::at(group, "a group with metric events needs the slots event"));
        }
        Ok(Need { level, events, when: entry.when, if_room: entry.if_room, note: entry.note.clone() })
    }

    fn formulas(&self, file: &File) -> Result<Vec<Formula>, Fault> {
        let resolve = |name: &str| {
            let formula = || file.formulas.keys().position(|other| other == name).map(Expr::Formula);
            let found = self.event_named(name).map(Expr::Event).or_else(formula);
            found.or((name == SMT_ON).then_some(Expr::SmtOn)).ok_or_else(|| {
                let known = file.events.keys().chain(file.formulas.keys()).map(String::as_str);
                format!("`{name}` is neither an event nor a formula{}", hint(name, known))
            })
        };
        let mut formulas = Vec::new();
        for (name, entry) in &file.formulas {
            let fault = |cause: &str| Fault::at(entry, format!("formula `{name}`: {cause}"));
            if !is_name(name) || name == SMT_ON {
                return Err(fault(BAD_NAME));
            }
            if file.events.contains_key(name) {
                return Err(fault("an event has the same name"));
            }
            let forms = entry.get_ref().texts().iter().map(|text| Expr::parse(text, &resolve));
            let forms = forms.collect::<Result<_, _>>().map_err(|cause| fault(&cause))?;
            let metric = Metric::ALL.into_iter().find(|metric| metric.name() == name);
            formulas.push(Formula { name: name.clone(), metric, forms });
        }
        // A misspelled category would otherwise go missing without a word.
        let used: Vec<_> = formulas.iter().flat_map(Formula::inputs).collect();
        for (index, Formula { name, metric, .. }) in formulas.iter().enumerate() {
            if metric.is_some() || name == SLOTS {
                continue;
            }
            if !used.contains(&index) {
                let hint = hint(name, Metric::ALL.into_iter().map(Metric::name));
                let cause = format!("`{name}` is not a category, and no formula uses it{hint}");
                return Err(Fault::at(&file.formulas[name], cause));
            }
            let is_own =
                |name: &str| file.formulas.contains_key(name) && !file.inherited.iter().any(|it| it == name);
            if let Some(meant) = slip_for(name).filter(|meant| !is_own(meant)) {
                let cause = format!(
                    "`{name}` is not a category; did you mean `{meant}`? If not, give it a name less like that"
                );
                return Err(Fault::at(&file.formulas[name], cause));
            }
        }
        if formulas.iter().all(|formula| formula.metric.is_none()) {
            let cause = "there is no formula for any category, such as `retiring`, under [formulas]";
            return Err(Fault { offset: 0, cause: cause.to_owned() });
        }
        Ok(formulas)
    }

    /// An order of evaluation, or a formula that depends on itself. A part follows its parent, which caps it.
    fn order(&self) -> Result<Vec<usize>, usize> {
        let inputs = |formula: &Formula| {
            let parent = formula.metric.and_then(Metric::parent).and_then(|parent| self.formula_of(parent));
            formula.inputs().chain(parent).collect()
        };
        let inputs: Vec<Vec<usize>> = self.formulas.iter().map(inputs).collect();
        let (mut order, mut is_done) = (Vec::new(), vec![false; inputs.len()]);
        while let Some(mut next) = is_done.iter().position(|done| !done) {
            // A chain of open inputs that is longer than the list has entered a circle.
            for step in 0.. {
                let Some(&input) = inputs[next].iter().find(|&&input| !is_done[input]) else { break };
                if step > inputs.len() {
                    return Err(next);
                }
                next = input;
            }
            is_done[next] = true;
            order.push(next);
        }
        Ok(order)
    }
}

impl Formula {
    /// The other formulas that it names.
    fn inputs(&self) -> impl Iterator<Item = usize> {
        let leaves = self.forms.iter().flat_map(Expr::leaves);
        leaves.filter_map(|leaf| if let Expr::Formula(index) = leaf { Some(*index) } else { None })
    }
}

const BAD_NAME: &str = "a name has letters, digits and `_`, starts with a letter, and is not `smt_on`";

fn events(file: &File) -> Result<Vec<Event>, Fault> {
    let mut events: Vec<Event> = Vec::new();
    for (symbol, entry) in &file.events {
        let fault = |cause: &str| Fault::at(entry, format!("event `{symbol}`: {cause}"));
        let event = entry.get_ref().to_event(symbol).map_err(|cause| fault(&cause))?;
        if !is_name(symbol) || symbol == SMT_ON {
            return Err(fault(BAD_NAME));
        }
        if TIMES.contains(&&**symbol) {
            return Err(fault("a group's time has that name"));
        }
        if let Some(twin) =
            events.iter().find(|twin| (twin.source, twin.config) == (event.source, event.config))
        {
            return Err(fault(&format!("it has the same encoding as `{}`", twin.symbol)));
        }
        if events.len() == EventSet::CAPACITY {
            return Err(fault(&format!("a model has at most {} events", EventSet::CAPACITY)));
        }
        events.push(event);
    }
    if events.is_empty() {
        return Err(Fault { offset: 0, cause: "there is no event under [events]".to_owned() });
    }
    Ok(events)
}

/// The category, or `slots`, that `name` is but for case, underscores and a letter, or two in a long name.
fn slip_for(name: &str) -> Option<&'static str> {
    let plain = |name: &str| name.to_lowercase().replace('_', "");
    let known = Metric::ALL.into_iter().map(Metric::name).chain([SLOTS]);
    nearest(known, |meant| edits(&plain(name), &plain(meant)), |meant| if meant.len() < 10 { 1 } else { 2 })
}

fn hint<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    likest(name, known).map(|other| format!("; {}", did_you_mean(other))).unwrap_or_default()
}

/// A line of a user's file, made fit for a message.
pub(crate) fn excerpt(line: &str) -> String {
    line.trim().chars().take(160).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}
