//! The functions that `--accept-missing` puts in the place of functions that nothing covers. A tripwire lets the file
//! load, and stops the program with a message if it is ever called.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::base::error::refuse;

const PREFIX: &str = "retrofit_missing_";
const MACRO: &str = include_str!("../../../../sysroots/retrofit/tripwire.h");

/// The names of the functions that the user has accepted.
#[derive(Default)]
pub struct Tripwires(BTreeSet<String>);

impl Tripwires {
    /// A symbol may be written with its version, as the reports write it.
    pub fn for_symbols(symbols: &[String]) -> Result<Self> {
        let mut names = BTreeSet::new();
        for symbol in symbols {
            let name = symbol.split('@').next().unwrap_or_default();
            // The name becomes part of a C file.
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                refuse!(
                    "--accept-missing takes the name of one function, and {symbol:?} is none";
                    "repeat the flag for each function, as in --accept-missing _Fork --accept-missing _mcount"
                );
            }
            names.insert(name.to_owned());
        }
        Ok(Self(names))
    }

    /// The name of the tripwire for a function, if the user has accepted that function.
    pub fn function_for(&self, name: &str) -> Option<String> {
        self.0.contains(name).then(|| format!("{PREFIX}{name}"))
    }

    /// The C file that defines all the tripwires.
    pub fn source(&self) -> String {
        let definitions: String = self.0.iter().map(|name| format!("TRIPWIRE({PREFIX}{name}, \"{name}\")\n")).collect();
        format!("{MACRO}{definitions}")
    }
}
