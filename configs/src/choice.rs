//! A recipe with a value for each of its options, and the services, variables and queries that follow.

use std::sync::Arc;

use calicore_sampler::Event;

use crate::error::unavailable;
use crate::spec::{Kind, Map, OptionSpec, Recipe, ViewKind, is_preset};
use crate::syntax::Item;
use crate::template::expand;
use crate::variables::is_page;
use crate::{Catalog, ConfigError, metadata};

/// The keyword that every recipe takes, any number of times.
pub const METADATA: &str = "metadata";
/// Lists that several options add to.
const JOINT: [&str; 2] = ["CALI_PAPI_COUNTERS", "CALI_LIBPFM_EVENTS"];
/// A list of the recipe's that they add to.
const EXCLUDED: &str = "CALI_MPI_BLACKLIST";
/// The presets of a sampling recipe that writes a page.
const FOR_PAGES: [(&str, &str); 3] =
    [("callpath", "true"), ("source.location", "true"), ("sample.by", "core")];

pub struct Choice<'a> {
    pub catalog: &'a Catalog,
    pub recipe: &'a Arc<Recipe>,
    /// Those that hold, in the order of their columns.
    pub given: Vec<Given<'a>>,
    /// Those that are turned on, each before those that it inherits.
    pub enabled: Vec<&'a OptionSpec>,
    pub globals: Map,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct Given<'a> {
    pub option: &'a OptionSpec,
    pub item: Item,
    /// Checked, and in its plainest spelling.
    pub value: String,
}

impl<'a> Choice<'a> {
    /// `arguments` beat the recipe's default parameters, those beat the general ones, and those its defaults.
    pub fn new(
        catalog: &'a Catalog,
        recipe: &'a Arc<Recipe>,
        arguments: &[Item],
    ) -> Result<Self, ConfigError> {
        let own =
            catalog.defaults.iter().filter(|(of, _)| of.as_ref().is_some_and(|name| recipe.is_called(name)));
        let general = catalog.defaults.iter().filter(|(of, _)| of.is_none());
        let defaults = recipe.defaults.iter().map(|(name, value)| Item::literal(name, value));
        let items = arguments.iter().chain(own.chain(general).map(|(_, item)| item)).cloned().chain(defaults);
        let warnings = recipe.warnings.clone();
        let mut choice =
            Self { catalog, recipe, given: Vec::new(), enabled: Vec::new(), globals: Map::new(), warnings };
        for item in items {
            if item.name == METADATA {
                metadata::read(&item, &mut choice.globals, &mut choice.warnings)?;
            } else if let Some(option) =
                catalog.option(recipe, &item.name).filter(|_| choice.get(&item.name).is_none())
            {
                let value = option.check(&item)?;
                choice
                    .globals
                    .insert(format!("opts:{}", item.name), option.spelling(&item).unwrap_or(value.clone()));
                if option.kind == Kind::Event && is_preset(&value) {
                    choice.warnings.extend(Event::parse(&value).err().map(|error| {
                        format!("{}; the default event is sampled\nhelp: {}", error.cause, error.help)
                    }));
                }
                if option.is_on(&value) {
                    choice.enable(option);
                }
                choice.given.push(Given { option, item, value });
            }
        }
        Ok(choice)
    }

    fn enable(&mut self, option: &'a OptionSpec) {
        let mut waiting = vec![option];
        while let Some(option) = waiting.pop() {
            if let Some(lacks) = &option.lacks {
                self.warnings.push(unavailable(&option.name, lacks));
            } else if !self.is_enabled(&option.name) {
                self.enabled.push(option);
                self.warnings.extend(option.warnings.iter().cloned());
                for name in option.inherit.iter().rev() {
                    match self.catalog.option(self.recipe, name) {
                        Some(inherited) => waiting.push(inherited),
                        None => self.warnings.push(format!(
                            "`{}` inherits `{name}`, which is no option of {}\nhelp: correct \"inherit\" in its spec",
                            option.name, self.recipe.name
                        )),
                    }
                }
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<&Given<'a>> {
        self.given.iter().find(|given| given.option.name == name)
    }

    pub fn is_enabled(&self, name: &str) -> bool {
        self.enabled.iter().any(|option| option.name == name)
    }

    /// The value of every option that has one, given or preset.
    pub fn values(&self) -> Map {
        let options = self.catalog.options_of(self.recipe);
        let mut values: Map =
            options.filter_map(|option| Some((option.name.clone(), option.preset.clone()?))).collect();
        values.extend(self.recipe.presets.clone());
        if self.recipe.view == ViewKind::Samples && self.get("output").is_some_and(|it| is_page(&it.value)) {
            values.extend(FOR_PAGES.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        values.extend(self.given.iter().map(|given| (given.option.name.clone(), given.value.clone())));
        let flags = self.enabled.iter().filter(|option| option.kind == Kind::Flag);
        values.extend(flags.map(|option| (option.name.clone(), "true".to_owned())));
        values
    }

    /// The recipe's variables, then its options'.
    pub fn variables(&self) -> Map {
        let (mut variables, values) = (self.recipe.config.clone(), self.values());
        for (name, template) in &self.recipe.derived {
            let value = expand(template, |name| values.get(name).cloned().unwrap_or_default());
            variables.extend((!value.trim().is_empty()).then(|| (name.clone(), value.trim().to_owned())));
        }
        if let Some(output) = self.get("output").filter(|_| self.recipe.view == ViewKind::Services) {
            for name in ["CALI_RECORDER_FILENAME", "CALI_REPORT_FILENAME", "CALI_MPIREPORT_FILENAME"] {
                variables.insert(name.to_owned(), output.value.clone());
            }
        }
        let mut services: Vec<String> = variables.remove("CALI_SERVICES_ENABLE").into_iter().collect();
        let mut joint = Vec::new();
        for option in &self.enabled {
            for (name, template) in &option.config {
                let value = template.replace("{}", self.value_of(option));
                match variables.get_mut(name) {
                    Some(list) if joint.contains(&name) || name == EXCLUDED => {
                        let is_new = |member: &&str| list.split(',').all(|known| known != *member);
                        let new: String =
                            value.split(',').filter(is_new).flat_map(|member| [",", member]).collect();
                        *list += &new;
                    }
                    _ => _ = variables.insert(name.clone(), value),
                }
                joint.extend(JOINT.contains(&name.as_str()).then_some(name));
            }
        }
        for service in
            self.recipe.services.iter().chain(self.enabled.iter().flat_map(|option| &option.services))
        {
            services.extend((!services.contains(service)).then(|| service.clone()));
        }
        variables.entry("CALI_SERVICES_ENABLE".to_owned()).or_insert(services.join(","));
        variables
    }

    /// The recipe's query `name`, what each option adds at `level`, and the query `name-end`. It is valid.
    pub fn query(&self, name: &str, level: &str) -> Result<String, ConfigError> {
        let mut values = self.values();
        let outside = self.enabled.iter().flat_map(|option| &option.outside);
        values.insert("outside".to_owned(), outside.flat_map(|name| [",", name]).collect());
        let template = |name: &str| {
            let template = self.recipe.queries.get(name).map_or("", String::as_str);
            expand(template, |name| values.get(name).cloned().unwrap_or_default())
        };
        let mut parts = vec![(None, template(name))];
        for option in self.queried() {
            let Some(clauses) = option.query.get(level) else { continue };
            let members = match option.kind {
                Kind::List => members(option, self.value_of(option))?,
                _ => vec![self.value_of(option).to_owned()],
            };
            parts.extend(members.iter().map(|member| (Some(option), clauses.replace("{}", member) + "\n")));
        }
        parts.push((None, template(&format!("{name}-end"))));
        let text = |parts: &[(_, String)]| parts.iter().map(|(_, part)| part.as_str()).collect::<String>();
        let Err(error) = calicore_query::Query::parse(&text(&parts)) else { return Ok(text(&parts)) };
        let is_wrong = |&end: &usize| calicore_query::Query::parse(&text(&parts[..=end])).is_err();
        let culprit = (0..parts.len()).find(is_wrong).and_then(|index| parts[index].0);
        let name = culprit.map_or(&self.recipe.name, |option| &option.name);
        let (cause, help) =
            (format!("the query of `{name}` is not valid: {error}"), "see `cali-query --help=calql`");
        Err(ConfigError::unplaced(cause, help))
    }

    /// The options that add to a query. One that covers another stands in its place, once.
    fn queried(&self) -> Vec<&'a OptionSpec> {
        let mut queried: Vec<&OptionSpec> = Vec::new();
        for option in &self.enabled {
            let option =
                *self.enabled.iter().find(|wider| wider.covers.contains(&option.name)).unwrap_or(option);
            queried.extend(queried.iter().all(|known| known.name != option.name).then_some(option));
        }
        queried
    }

    fn value_of(&self, option: &OptionSpec) -> &str {
        self.get(&option.name).map_or("", |given| &given.value)
    }
}

/// The members of a list, each fit to stand between a query's quotes.
fn members(option: &OptionSpec, list: &str) -> Result<Vec<String>, ConfigError> {
    let mut members: Vec<String> = Vec::new();
    for member in option.members(list)? {
        let member = member.replace('\\', "\\\\").replace('"', "\\\"");
        members.extend((!members.contains(&member)).then_some(member));
    }
    Ok(members)
}

/// The sampling recipes of one config share a sampler, so each gets the others' `sample.*` options.
pub fn share_sampler(choices: &mut [Choice<'_>]) -> Result<(), ConfigError> {
    let mut shared: Vec<Given<'_>> = Vec::new();
    let samples = |choice: &Choice<'_>| choice.recipe.view == ViewKind::Samples;
    for given in choices.iter().filter(|choice| samples(choice)).flat_map(|choice| &choice.given) {
        let name = &given.option.name;
        match shared.iter().find(|earlier| earlier.option.name == *name) {
            Some(earlier) if earlier.value != given.value => {
                let cause =
                    format!("`{name}` is {} in an earlier recipe, and {} here", earlier.value, given.value);
                return Err(given.item.place.error(cause, "recipes share one sampler: give it once"));
            }
            None if name.starts_with("sample.") => shared.push(given.clone()),
            _ => {}
        }
    }
    choices
        .iter_mut()
        .filter(|choice| samples(choice))
        .for_each(|choice| choice.given.extend(shared.clone()));
    Ok(())
}
