//! A model of glibc's dynamic loader: which file serves each needed name, and whether each import
//! has a definition. It runs nothing. `tests/suite/loader.rs` compares it with the real loaders.

mod binding;
mod files;
mod image;
mod order;
mod process;
mod server_root;
mod system;
mod tables;
#[cfg(test)]
mod tables_check;

pub use binding::Fault;
pub use files::{FileId, Files, Layout, Package, Place};
pub use image::{Image, Import, NameHash};
pub use process::{Loader, Object, Process, Provenance};
pub use server_root::ServerRoot;
pub use system::System;
pub use tables::Tables;
