//! Small pieces that every stage uses: value types, errors, terminal output, files and threads.

pub mod digest;
pub mod error;
pub mod exclusive;
pub mod interrupt;
pub mod modes;
pub mod mounts;
#[cfg(test)]
pub mod mutation;
pub mod names;
pub mod parallel;
pub mod paths;
pub mod staging;
pub mod table;
pub mod text;
pub mod ui;
pub mod user;
pub mod version;

/// Reads and writes a type through its `FromStr` and `Display`, so files get the same checks as flags.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;
