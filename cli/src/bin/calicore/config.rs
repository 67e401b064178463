//! `calicore config`: what a config string, or the environment and the config files, would measure.

use std::process::ExitCode;

use calicore_configs::{Channel, Plan, Variables, intended_variable};
use calicore_text::printable;

use crate::{Failure, print, warn};

#[derive(clap::Args)]
pub struct Arguments {
    /// A config string, as in CALI_CONFIG [default: the environment and the config files]
    #[arg(value_name = "STRING")]
    config: Option<String>,
}

pub fn describe(arguments: &Arguments) -> Result<ExitCode, Failure> {
    match &arguments.config {
        Some(config) => {
            show(&Plan::parse(config)?.channels, "Nothing is measured: the string has no recipe.")
        }
        None => describe_surroundings(),
    }
}

fn describe_surroundings() -> Result<ExitCode, Failure> {
    let mut variables = Variables::new();
    let mut messages = variables.load();
    messages.extend(variables.scope().err());
    messages.extend(variables.attribute_properties().err());

    let listed = |names: &[String]| if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    let mut text = format!("Config files: {}\n", listed(variables.files()));
    text += &format!("Profiles: {}\n", [&["default".to_owned()], variables.profiles()].concat().join(", "));
    for (name, value, origin) in variables.in_force() {
        let value = value.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        text += &format!("  {}\n", printable(&format!("{name}={value}  ({origin})")));
        let slip = intended_variable(&name);
        messages.extend(slip.map(|near| format!("unknown variable `{name}`\nhelp: did you mean `{near}`?")));
    }
    print(text + "\n")?;
    messages.iter().for_each(|message| warn(message));

    // A mistake in one of the two does not stop the other in a program either.
    let (mut channels, mut errors) = (Vec::new(), Vec::new());
    match Channel::from_variables("default", &variables) {
        Ok(channel) => channels.extend(channel),
        Err(error) => errors.push(error.to_string()),
    }
    let waits = channels.first().is_some_and(|channel| !channel.flush_on_exit);
    match Plan::parse(&variables.get("CALI_CONFIG").unwrap_or_default()) {
        Ok(plan) => channels.extend(plan.channels),
        Err(error) => errors.push(format!("CALI_CONFIG: {error}")),
    }
    if errors.is_empty() || !channels.is_empty() {
        let nothing = "Nothing is measured unless the program asks: set CALI_CONFIG, CALI_CONFIG_PROFILE or \
                       CALI_SERVICES_ENABLE.";
        show(&channels, nothing)?;
    }
    if waits {
        print("\nThe channel default writes only when the program flushes it.\n")?;
    }
    errors.iter().for_each(|error| warn(error));
    Ok(ExitCode::from(if errors.is_empty() { 0 } else { 2 }))
}

fn show(channels: &[Channel], nothing: &str) -> Result<ExitCode, Failure> {
    let texts: Vec<_> = channels.iter().map(|channel| format!("{channel}\n")).collect();
    print(if texts.is_empty() { format!("{nothing}\n") } else { texts.join("\n") })?;
    let warnings: Vec<_> = channels.iter().flat_map(|channel| &channel.warnings).collect();
    for (index, warning) in warnings.iter().enumerate() {
        if !warnings[..index].contains(warning) {
            warn(warning);
        }
    }
    Ok(ExitCode::SUCCESS)
}
