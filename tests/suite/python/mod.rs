//! The pinned Pythons: `venv`, `wheel`, and cross builds.

mod cross;
mod venv;
mod wheel;

use std::process::Command;

use crate::support::{Place, tool};

/// Lets pip and uv see only the wheels that `scripts/install-test-tools` has downloaded.
fn without_index(mut command: Command) -> Command {
    let wheels = tool("wheel_projects/wheels");
    command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", &wheels);
    command.env("UV_OFFLINE", "1").env("UV_NO_CACHE", "1").env("UV_FIND_LINKS", &wheels);
    command
}

fn wheel(place: &Place, arguments: &str) -> Command {
    without_index(place.forge(&format!("wheel --out wheelhouse {arguments}")))
}

fn wheels_in(place: &Place, folder: &str) -> Vec<String> {
    place.names(folder).into_iter().filter(|name| !name.starts_with('.')).collect()
}

/// A scratch folder with a small project of `tests/fixtures/wheel`.
fn with_project(name: &str) -> Place {
    let place = Place::new();
    place.copy_in(&format!("tests/fixtures/wheel/{name}"));
    place
}
