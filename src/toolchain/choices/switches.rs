//! The flags of `make` that are rows of `sysroots/components.toml`, such as `--fortran`.
//!
//! These flags are data, so this file implements by hand the two traits that clap would otherwise derive.

use std::collections::BTreeSet;

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde::{Deserialize, Serialize};

use super::heading;
use crate::catalog::components::{self, Component};

/// The names of the components that were asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BTreeSet<String>")]
pub struct Switches(BTreeSet<String>);

/// The components that have a flag of their own name. A component's `switch` is the help text of that flag.
fn switchable() -> impl Iterator<Item = &'static Component> {
    components::all().iter().filter(|component| component.switch.is_some())
}

impl Switches {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

impl TryFrom<BTreeSet<String>> for Switches {
    type Error = String;

    /// Checks the switches in a lock, which a newer release may have written.
    fn try_from(names: BTreeSet<String>) -> Result<Self, String> {
        for name in &names {
            if !switchable().any(|component| component.name == *name) {
                return Err(format!("this release has no --{name}: install a newer sysroot-forge"));
            }
        }
        Ok(Self(names))
    }
}

impl clap::Args for Switches {
    fn augment_args(mut command: Command) -> Command {
        for component in switchable() {
            let name = component.name.as_str();
            let help = component.switch.as_deref().unwrap_or_default();
            let flag = Arg::new(name).long(name).action(ArgAction::SetTrue);
            command = command.arg(flag.help(help).help_heading(heading::COMPILER));
        }
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Switches {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = switchable().filter(|component| matches.get_flag(&component.name));
        Ok(Self(given.map(|component| component.name.clone()).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let given = Self::from_arg_matches(matches)?;
        self.0.extend(given.0);
        Ok(())
    }
}
