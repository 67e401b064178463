//! From a recipe with its options to its channel: what the variables ask for, and the recipe's own report.

use crate::built_in::SPOT_TIMESERIES;
use crate::choice::{Choice, Given};
use crate::sample_view::function_settings;
use crate::spec::{Kind, Map, ViewKind};
use crate::syntax::Item;
use crate::variables::is_page;
use crate::{
    Across, By, Channel, ConfigError, LoopView, Mpi, Output, Page, Report, SampleView, Series, SpotView,
    Stages, TopdownView, Variables, View, list,
};

impl Choice<'_> {
    pub fn channel(&self) -> Result<Channel, ConfigError> {
        let (name, values) = (&self.recipe.name, self.values());
        let mut channel =
            Channel::from_variables(name, &Variables::of(self.variables()))?.unwrap_or_default();
        channel.name = name.clone();
        channel.globals.extend(self.globals.clone());
        channel.warnings.splice(..0, self.warnings.clone());
        channel.groups_by_path = matches!(self.recipe.view, ViewKind::Query | ViewKind::Spot);
        channel.mpi.iter_mut().for_each(|mpi| self.let_named_calls_in(mpi));
        let view = match self.recipe.view {
            ViewKind::Services => {
                let pages = channel.reports.iter_mut().filter_map(|report| report.page.as_mut());
                pages.for_each(|page| *page = self.page());
                return Ok(channel);
            }
            ViewKind::Query => View::Query(self.query("local", "local")?),
            ViewKind::Spot => View::Spot(self.spot(&mut channel)?),
            ViewKind::Loops => View::Loops(LoopView {
                summary: self.is_on("summary").then(|| self.stages("summary-")).transpose()?,
                series: self.is_on("timeseries").then(|| self.series(&values)).transpose()?,
            }),
            ViewKind::Topdown => View::Topdown(TopdownView {
                by: values.get("sample.by").and_then(|name| By::named(name)),
                shows_ranks: self.is_on("rank.stats"),
                column_width: values
                    .get("max_column_width")
                    .and_then(|width| width.parse().ok())
                    .unwrap_or(0),
                functions: self.get("topdown.functions").map(|given| given.value == "true"),
                settings: function_settings(&values),
            }),
            ViewKind::Samples => {
                let asked = self.enabled.iter().map(|option| &option.name);
                let view = SampleView {
                    recipe: self.recipe.clone(),
                    values: values.clone(),
                    asked: asked.cloned().collect(),
                };
                channel.sampling = view.sampling();
                View::Samples(view)
            }
        };
        let across = match self.recipe.queries.contains_key("rank") {
            true => Across::Stages(Stages {
                local: self.query("rank", "local")?,
                cross: self.query("cross", "cross")?,
            }),
            false => Across::View,
        };
        let page = values.get("output").is_some_and(|name| is_page(name)).then(|| self.page());
        if page.is_some() && self.is_on("output.append") {
            let warning = "a page cannot be added to, so it is replaced\nhelp: drop output.append";
            channel.warnings.push(warning.to_owned());
        }
        if self.names_rank() && channel.events.is_some() {
            // So that a query over the files can tell the ranks apart.
            channel.mpi.get_or_insert(Mpi { is_idle: true, ..Mpi::default() });
            channel.aggregate.iter_mut().for_each(|sums| sums.keys.push("mpi.rank".to_owned()));
        }
        channel.reports.push(Report {
            output: output(&values),
            append: self.is_on("output.append") && page.is_none(),
            view,
            across: self.joins_ranks().then_some(across),
            page,
        });
        channel.checkpoint_seconds = values.get("checkpoint").and_then(|it| it.parse().ok()).unwrap_or(0.0);
        Ok(channel)
    }

    fn joins_ranks(&self) -> bool {
        let value = |name| self.get(name).map_or("", |given| &given.value);
        !["aggregate_across_ranks", "use.mpi"].into_iter().any(|flag| value(flag) == "false")
            && !self.names_rank()
    }

    fn names_rank(&self) -> bool {
        ["output", "outdir"]
            .into_iter()
            .any(|name| self.get(name).is_some_and(|given| given.value.contains("%mpi.rank%")))
    }

    fn page(&self) -> Page {
        Page { source: self.get("output.source").is_none_or(|given| given.value == "true") }
    }

    /// `mpi.include` beats the trivial calls that other options leave out, but not `mpi.exclude`.
    fn let_named_calls_in(&self, mpi: &mut Mpi) {
        let has = |option, name: &str| {
            let names = self.get(option).map(|given| list::split(&given.value, ",:; ")).unwrap_or_default();
            names.iter().any(|known| known.eq_ignore_ascii_case(name))
        };
        mpi.exclude.retain(|name| !has("mpi.include", name) || has("mpi.exclude", name));
    }

    fn is_on(&self, flag: &str) -> bool {
        self.values().get(flag).is_some_and(|value| value == "true")
    }

    fn stages(&self, prefix: &str) -> Result<Stages, ConfigError> {
        let query = |level| self.query(&format!("{prefix}{level}"), level);
        Ok(Stages { local: query("local")?, cross: query("cross")? })
    }

    fn series(&self, values: &Map) -> Result<Series, ConfigError> {
        let max_rows = values.get("timeseries.maxrows").and_then(|rows| rows.parse().ok());
        Ok(Series { stages: self.stages("series-")?, max_rows: max_rows.unwrap_or_default() })
    }

    /// With `timeseries`, `channel` gets its companion.
    fn spot(&self, channel: &mut Channel) -> Result<SpotView, ConfigError> {
        let flags = self.enabled.iter().filter(|option| option.kind == Kind::Flag);
        let options = flags.map(|option| option.name.clone()).collect();
        let mut view = SpotView { regions: self.stages("")?, series: None, options };
        let mut settings = self.given.iter().filter(|given| given.option.name.starts_with("timeseries."));
        if !self.is_enabled("timeseries") {
            return settings.next().map_or(Ok(view), |given| {
                let cause = format!("{} is set but the timeseries option is not enabled", given.option.name);
                Err(given.item.place.error(cause, "add the option timeseries"))
            });
        }
        let mut catalog = self.catalog.clone();
        catalog.defaults.clear();
        let mut arguments = match self.get("timeseries.metrics").and_then(|given| given.item.inner()) {
            Some(metrics) => catalog.arguments(&SPOT_TIMESERIES, &metrics, &mut channel.warnings)?,
            None => Vec::new(),
        };
        let renamed = |given: &Given<'_>| {
            Item::literal(given.option.name.trim_start_matches("timeseries."), &given.value)
        };
        arguments.extend(settings.map(renamed));
        let choice = Choice::new(&catalog, &SPOT_TIMESERIES, &arguments)?;
        let mut companion = choice.channel()?;
        view.series = Some(choice.series(&self.values())?);
        channel.warnings.append(&mut companion.warnings);
        channel.companion = Some(Box::new(companion));
        Ok(view)
    }
}

/// Where a recipe with these options writes. A file for a format gets that format's extension.
fn output(values: &Map) -> Output {
    let folder = std::path::PathBuf::from(values.get("outdir").map_or("", String::as_str));
    let format = values.get("output.format");
    let extension = format.map(|format| if format.starts_with("json") { ".json" } else { ".cali" });
    match values.get("output").map(String::as_str) {
        None => Output::Unique { folder },
        Some("stdout") => Output::Stdout,
        Some("stderr") => Output::Stderr,
        Some(name) => {
            let extension = extension
                .filter(|extension| !name.ends_with(extension) && is_plain_name(name) && !is_page(name));
            Output::File(folder.join(format!("{name}{}", extension.unwrap_or_default())))
        }
    }
}

/// Whether this names a file of the user's, and not a device, an open descriptor or a folder.
fn is_plain_name(name: &str) -> bool {
    let special = ["/dev/null", "/dev/full", "/dev/std", "/dev/tty", "/dev/fd/", "/proc/"];
    !name.ends_with('/') && !special.iter().any(|prefix| name.starts_with(prefix))
}
