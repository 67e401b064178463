//! Config strings, variables and the built-in recipes, resolved to one typed [`Plan`].
//!
//! A recipe is data, under `recipes/`: the options it takes, its services and variables, and
//! its CalQL queries. Every mistake in a config is found here, before anything is measured.
//!
//! ```
//! let plan = calicore_configs::Plan::parse("sample-profile(callpath,output=run),sample.frequency=500")?;
//! assert_eq!(plan.sampling().map(|settings| settings.frequency), Some(500));
//! assert_eq!(plan.channels[0].reports[0].output, calicore_configs::Output::File("run.cali".into()));
//! # Ok::<(), calicore_configs::ConfigError>(())
//! ```

mod built_in;
mod catalog;
mod channel;
mod choice;
mod config_file;
mod describe;
mod error;
mod filter;
mod help;
mod json;
mod list;
mod metadata;
mod plan;
mod profiles;
mod reports;
mod sample_view;
mod services;
mod spec;
mod spec_json;
mod strings;
mod syntax;
pub mod systems;
mod template;
mod variables;

pub use catalog::Catalog;
pub use channel::*;
pub use error::ConfigError;
pub use filter::Filter;
pub use help::{help, help_on};
pub use plan::Plan;
pub use sample_view::{Measured, Output, START_UP, SampleView};
pub use services::{Service, intended_variable, services};
pub use variables::{Origin, Variables};
