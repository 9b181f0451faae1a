//! Builds a verified C, C++ and CUDA toolchain for old Linux. The command line is the interface;
//! this library exposes nothing but its entry point. `docs/maintainers/architecture.md` is the map.
//!
//! The product has two halves. `toolchain` makes a toolchain, and `binary` checks and repairs finished
//! programs and libraries. `run` starts a program on the target's libraries. The other modules serve those three.

mod base;
mod binary;
mod catalog;
mod cli;
mod elf;
mod fetch;
#[cfg(test)]
mod layer_tests;
mod python;
mod run;
mod toolchain;

pub use cli::main;
