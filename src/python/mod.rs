//! Pythons that run both on the host and on a target, and the wheels that are built with them.
//!
//! `installation` unpacks a pinned Python, and `venv` makes a virtual environment on top of an installation.
//! `wheel` builds, repairs and tests a project's wheels in such environments. `scripts/` has the parts that must be
//! written in Python or shell.

mod installation;
mod placeholder;
mod venv;
pub mod wheel;

pub use venv::make_self_contained;
