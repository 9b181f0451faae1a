//! The flags of `make` that are rows of `sysroots/components.toml`.

use std::collections::BTreeSet;

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde::{Deserialize, Serialize};

use crate::catalog::components;

/// The names of the components that were asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BTreeSet<String>")]
pub struct Switches(BTreeSet<String>);

/// Each switch, with its help.
fn known() -> impl Iterator<Item = (&'static str, &'static str)> {
    components::all().iter().filter_map(|component| Some((component.name.as_str(), component.switch.as_deref()?)))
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

    fn try_from(names: BTreeSet<String>) -> Result<Self, String> {
        match names.iter().find(|name| known().all(|(switch, _)| switch != *name)) {
            Some(unknown) => Err(format!("this release has no --{unknown}: install a newer sysroot-forge")),
            None => Ok(Self(names)),
        }
    }
}

impl clap::Args for Switches {
    fn augment_args(command: Command) -> Command {
        command.args(known().map(|(name, help)| Arg::new(name).long(name).help(help).action(ArgAction::SetTrue)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Switches {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(known().filter(|(name, _)| matches.get_flag(name)).map(|(name, _)| name.to_owned()).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| self.0.extend(given.0))
    }
}
