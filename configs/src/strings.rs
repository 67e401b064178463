//! Sorts the items of a config string into recipes, their options, and options for all.

use std::iter::Peekable;
use std::sync::Arc;
use std::vec;

use calicore_text::did_you_mean;

use crate::built_in::{TIMESERIES_PROFILE, UNAVAILABLE};
use crate::choice::{Choice, METADATA, share_sampler};
use crate::error::{nearest, suggestion, unavailable};
use crate::spec::{Kind, OptionSpec, Recipe};
use crate::syntax::{Form, Item, Piece};
use crate::{Catalog, Channel, ConfigError};

const LOAD: &str = "load";
const PATTERNS: [&str; 3] = ["match", "startswith", "regex"];

type Pieces = Peekable<vec::IntoIter<Piece>>;
/// A recipe with what its parentheses hold, or else the channel of one that is unavailable.
type Chosen = Result<(Arc<Recipe>, Vec<Item>), Box<Channel>>;

/// A config string whose names are all known.
#[derive(Default)]
pub struct Request {
    pub recipes: Vec<Chosen>,
    /// The options outside parentheses.
    pub shared: Vec<Item>,
    warnings: Vec<String>,
}

impl Catalog {
    /// The channels that a config string asks for.
    ///
    /// Options outside parentheses hold for every recipe that takes them, and stay as default parameters.
    /// Other names there are an error, unless `extras` takes them.
    pub fn parse(
        &mut self,
        config: &str,
        extras: Option<&mut Vec<(String, String)>>,
    ) -> Result<Vec<Channel>, ConfigError> {
        let mut next = self.clone();
        let request = next.request(config, extras)?;
        next.channels(request).inspect(|_| *self = next)
    }

    /// The profile that the `timeseries` service gathers between two records, with these options.
    pub fn timeseries_profile(options: &str) -> Result<Channel, ConfigError> {
        let (catalog, mut warnings) = (Self::default(), Vec::new());
        let arguments = catalog.arguments(&TIMESERIES_PROFILE, &Piece::new(options), &mut warnings)?;
        let mut channel = Choice::new(&catalog, &TIMESERIES_PROFILE, &arguments)?.channel()?;
        channel.warnings.extend(warnings);
        Ok(channel)
    }

    pub(crate) fn request(
        &mut self,
        config: &str,
        mut extras: Option<&mut Vec<(String, String)>>,
    ) -> Result<Request, ConfigError> {
        let (mut request, mut pieces) =
            (Request::default(), Piece::new(config).split()?.into_iter().peekable());
        while let Some(piece) = pieces.next() {
            let mut item = piece.item()?;
            let name = item.name.clone();
            if name == LOAD {
                self.load_all(&item)?;
            } else if name == METADATA {
                request.shared.push(item);
            } else if let Some(recipe) = self.recipe(&name) {
                let arguments = match (&item.value, item.form) {
                    (None, _) => Vec::new(),
                    (Some(inner), Form::Parentheses) => {
                        self.arguments(recipe, inner, &mut request.warnings)?
                    }
                    _ => {
                        let cause = format!("the recipe `{name}` takes no value");
                        return Err(item.place.error(cause, format!("write {name}(option=value)")));
                    }
                };
                request.recipes.push(Ok((recipe.clone(), arguments)));
            } else if let Some(option) = self.shared_option(&request.recipes, &name) {
                self.extend_list(option, &mut item, &mut pieces, extras.is_some(), &mut request.warnings);
                request.shared.push(item);
            } else if let Some(lacks) = UNAVAILABLE.recipes.get(&name) {
                let warnings = vec![unavailable(&name, lacks)];
                request.recipes.push(Err(Box::new(Channel { name, warnings, ..Channel::default() })));
            } else if let Some(extras) = &mut extras {
                extras.push((name, item.text().unwrap_or_default()));
            } else {
                return Err(self.unknown(&item));
            }
        }
        Ok(request)
    }

    /// The chosen recipes come first: they are read already, and know best what kind an option is.
    fn shared_option<'a>(&'a self, recipes: &'a [Chosen], name: &str) -> Option<&'a OptionSpec> {
        let chosen = recipes.iter().flatten().flat_map(|(recipe, _)| self.options_of(recipe));
        chosen.chain(self.all_options()).find(|option| option.name == name)
    }

    pub(crate) fn channels(&mut self, request: Request) -> Result<Vec<Channel>, ConfigError> {
        let Request { recipes, shared, mut warnings } = request;
        let earlier = self.defaults.len();
        self.defaults.extend(shared.iter().map(|item| (None, item.clone())));
        let mut choices = Vec::new();
        for (recipe, arguments) in recipes.iter().flatten() {
            choices.push(Choice::new(self, recipe, arguments)?);
            for (index, item) in shared.iter().enumerate() {
                let rivals = self.defaults[..earlier + index].iter().filter(|(recipe, _)| recipe.is_none());
                if !arguments.iter().any(|own| own.name == item.name) {
                    warnings.extend(self.overruled(recipe, item, rivals.map(|(_, rival)| rival))?);
                }
            }
            for (index, item) in arguments.iter().enumerate() {
                warnings.extend(self.overruled(recipe, item, arguments[..index].iter())?);
            }
        }
        if recipes.iter().all(Result::is_ok) {
            let is_heeded = |item: &&Item| {
                item.name == METADATA
                    || item.text().is_some_and(|text| text.eq_ignore_ascii_case("false"))
                    || choices.iter().any(|choice| self.option(choice.recipe, &item.name).is_some())
            };
            warnings.extend(shared.iter().filter(|item| !is_heeded(item)).map(|item| {
                format!(
                    "no recipe in this config takes `{}`, so it is left out\nhelp: {}",
                    item.name,
                    self.owner(item)
                )
            }));
        }
        share_sampler(&mut choices)?;
        let mut made = choices.iter().map(Choice::channel).collect::<Result<Vec<_>, _>>()?.into_iter();
        let in_order = recipes.iter().filter_map(|recipe| match recipe {
            Ok(_) => made.next(),
            Err(unavailable) => Some((**unavailable).clone()),
        });
        let (mut channels, mut said): (Vec<Channel>, Vec<String>) = (in_order.collect(), Vec::new());
        for channel in &mut channels {
            channel.warnings.append(&mut warnings);
            channel
                .warnings
                .retain(|warning| !said.contains(warning) && (said.push(warning.clone()), true).1);
        }
        Ok(channels)
    }

    /// The options in a recipe's parentheses.
    pub(crate) fn arguments(
        &self,
        recipe: &Recipe,
        text: &Piece,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Item>, ConfigError> {
        let (mut items, mut pieces) = (Vec::new(), text.split()?.into_iter().peekable());
        while let Some(piece) = pieces.next() {
            let mut item = piece.item()?;
            if item.name != METADATA {
                let option =
                    self.option(recipe, &item.name).ok_or_else(|| self.not_an_option(&item, recipe))?;
                self.extend_list(option, &mut item, &mut pieces, false, warnings);
            }
            items.push(item);
        }
        Ok(items)
    }

    /// A list goes on after its comma, up to the next option or recipe.
    ///
    /// Quotes at its start may be Caliper's, around the whole list. So a bare word after them is no member
    /// if they hold several, if the caller takes extras, or if it is nearly the name of a flag or recipe.
    fn extend_list(
        &self,
        option: &OptionSpec,
        item: &mut Item,
        pieces: &mut Pieces,
        has_extras: bool,
        warnings: &mut Vec<String>,
    ) {
        if !option.is_list() || item.form != Form::Equals {
            return;
        }
        let is_quoted = item.value.as_ref().is_some_and(Piece::is_quoted);
        let has_several = |list: String| option.members(&list).is_ok_and(|members| members.len() > 1);
        let is_closed = is_quoted && (has_extras || item.list().is_some_and(has_several));
        let continues = |piece: &Piece, follows_quotes: bool| match piece.item() {
            _ if piece.assigns() => false,
            _ if piece.is_quoted() => true,
            Ok(next) if next.value.is_some() => {
                let is_pattern =
                    PATTERNS.contains(&&*next.name) || nearest(&next.name, PATTERNS.into_iter()).is_some();
                is_pattern && option.kind == Kind::Filter
            }
            Ok(next) if self.knows(&next.name) => false,
            _ => !(is_closed || follows_quotes && self.near(piece.raw(), true).is_some()),
        };
        while let Some(piece) = pieces.next_if(|piece| continues(piece, is_quoted && item.more.is_empty())) {
            let is_name = piece.item().is_ok_and(|next| next.value.is_none()) && !piece.is_quoted();
            if let Some(near) = is_name.then(|| self.near(piece.raw(), true)).flatten() {
                warnings.push(format!(
                    "`{}` is taken as a member of the list `{}`\nhelp: did you mean `{near}`? If not, put the list in double quotes",
                    piece.raw(),
                    option.name
                ));
            }
            item.more.push(piece);
        }
    }

    fn knows(&self, name: &str) -> bool {
        self.recipe(name).is_some()
            || self.all_options().any(|option| option.name == name)
            || UNAVAILABLE.recipes.contains_key(name)
    }

    /// The recipe or option that `name` may have been meant for. If it is `bare`, only a flag, in full.
    fn near(&self, name: &str, bare: bool) -> Option<String> {
        let recipes = self.recipes();
        let options =
            self.all_options().filter(|option| !bare || matches!(option.kind, Kind::Flag | Kind::Free));
        let others = UNAVAILABLE.recipes.keys().map(String::as_str).chain([LOAD, METADATA]).filter(|_| !bare);
        let names =
            recipes.iter().chain(options.map(|option| &option.name)).map(String::as_str).chain(others);
        nearest(name, names.filter(|known| !bare || !known.ends_with(&format!(".{name}")))).map(str::to_owned)
    }

    fn load_all(&mut self, item: &Item) -> Result<(), ConfigError> {
        let files = item.value.as_ref().map(Piece::split).transpose()?.unwrap_or_default();
        if files.is_empty() {
            return Err(item.place.error("`load` needs a file", "write load(FILE.json)"));
        }
        files.iter().try_for_each(|file| self.load(file.text().as_ref()))
    }

    /// The warning for an option that has another value among `rivals`, which came before it.
    fn overruled<'a>(
        &self,
        recipe: &Recipe,
        item: &Item,
        mut rivals: impl Iterator<Item = &'a Item>,
    ) -> Result<Option<String>, ConfigError> {
        let Some(first) = rivals.find(|rival| rival.name == item.name) else { return Ok(None) };
        let Some(option) = self.option(recipe, &item.name) else { return Ok(None) };
        let (name, holds, lost) = (&item.name, option.check(first)?, option.check(item)?);
        Ok((holds != lost).then(|| {
            format!(
                "{name}={lost} is left out, because {name}={holds} came first\nhelp: give it once, in the recipe's parentheses"
            )
        }))
    }

    fn unknown(&self, item: &Item) -> ConfigError {
        let help = match self.near(&item.name, false) {
            Some(near) => did_you_mean(&near),
            None => format!(
                "the recipes are {}; `cali-query --help=RECIPE` lists the options",
                self.recipes().join(", ")
            ),
        };
        item.place.error(format!("Unknown config or parameter: {}", item.name.escape_debug()), help)
    }

    fn not_an_option(&self, item: &Item, recipe: &Recipe) -> ConfigError {
        let own = || self.options_of(recipe).map(|option| option.name.as_str());
        let others = UNAVAILABLE.options.iter().map(|option| option.name.as_str()).chain([METADATA]);
        let help = match nearest(&item.name, own().chain(others)) {
            _ if self.all_options().any(|option| option.name == item.name) => self.owner(item),
            Some(near) => did_you_mean(near),
            None if own().next().is_none() => format!("{} takes no options", recipe.name),
            None => suggestion(&item.name, &format!("the options of {} are", recipe.name), own()),
        };
        item.place.error(format!("Unknown option: {}", item.name.escape_debug()), help)
    }

    /// Says which recipes take a known option.
    fn owner(&self, item: &Item) -> String {
        let owners = self.all_recipes().filter(|recipe| self.option(recipe, &item.name).is_some());
        match owners.map(|recipe| recipe.name.as_str()).collect::<Vec<_>>() {
            owners if owners.is_empty() => {
                "give its spec a category that a recipe takes, such as \"metric\"".to_owned()
            }
            owners => format!("it is an option of {}", owners.join(", ")),
        }
    }
}
