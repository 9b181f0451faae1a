//! The product as its users meet it. Tests that need more than Rust and a network are ignored, with
//! the reason; `scripts/test-all` installs what they need and runs them.

mod audit;
mod audit_packages;
mod audit_scopes;
mod bazel;
mod build_systems;
mod catalog;
mod cuda;
mod cuda_libraries;
mod cxx_runtimes;
mod daily_tools;
mod devtoolset;
mod farm;
mod faults;
mod features;
mod install;
mod libraries;
mod loader;
mod make;
mod manual;
mod mold;
mod network;
mod old_sysroot;
mod projects;
mod rendered;
mod repair;
mod retrofit;
mod run;
mod runtime;
mod servers;
mod sharing;
mod site_sysroot;
mod support;
mod sync;
mod tensorflow;
mod wrapper;
