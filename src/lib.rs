//! Builds a verified C, C++ and CUDA toolchain for old Linux. The command line is the interface;
//! this library exposes nothing but its entry point. `docs/architecture.md` is the map.

mod archive;
mod assemble;
mod audit;
mod base;
mod catalog;
mod centos;
mod choices;
mod cli;
mod components;
mod cuda_libraries;
mod elf;
mod host;
mod loader;
mod lock;
mod output;
mod plan;
mod render;
mod repair;
mod resolve;
mod run;
mod spec;
mod store;

pub use cli::main;
