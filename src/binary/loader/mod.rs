//! A model of glibc's dynamic loader: which file serves each needed name, and whether each import has a
//! definition. It runs nothing. `tests/suite/loader.rs` compares it with the real loaders.
//!
//! An `Image` is one program or library. Images come from the shipped `Files`, each at a `Place`, and from the
//! target's `System`, which knows its libraries from the built-in `SymbolHistory` or from a `ServerRoot`.
//! The `Loader` searches those for what a file needs, and builds a `Process`. The `Binder` then looks up that
//! process's versions and symbols, and returns each `Fault`.

mod binding;
#[cfg(test)]
mod binding_tests;
mod files;
mod history;
#[cfg(test)]
mod history_check;
mod image;
mod order;
mod place;
mod process;
#[cfg(test)]
pub mod samples;
mod search;
pub mod search_path;
mod server_root;
mod system;

pub use binding::{Binder, Fault, SPARE_STATIC_TLS_BYTES};
pub use files::{FileId, Files};
pub use history::SymbolHistory;
pub use image::{Image, Import, NameHash};
pub use place::{Package, PackageKind, Place};
pub use process::{Object, Process, Provenance};
pub use search::{Depth, Loader};
pub use server_root::ServerRoot;
pub use system::System;
