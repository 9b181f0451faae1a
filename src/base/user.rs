//! The user who runs this, as `/etc/passwd` and the environment tell.

use std::path::PathBuf;

use rustix::process::{getegid, geteuid};

pub struct User {
    pub id: u32,
    pub name: String,
    pub group_id: u32,
    pub group: String,
    pub home: Option<PathBuf>,
}

impl User {
    pub fn current() -> Self {
        let (id, group_id) = (geteuid().as_raw(), getegid().as_raw());
        let (account, group) = (record("/etc/passwd", id), record("/etc/group", group_id));
        // A directory service's users are not in these files.
        let logged_in = std::env::var("USER").ok().filter(|name| !name.is_empty() && !name.contains([':', '\n']));
        let name = account.first().cloned().or(logged_in).unwrap_or_else(|| "user".into());
        let home = account.get(5).map(PathBuf::from).or_else(std::env::home_dir);
        Self { id, group: group.first().unwrap_or(&name).clone(), name, group_id, home }
    }

    /// Bazel gives each test an empty home of its own.
    pub fn home_outside_tests() -> Option<PathBuf> {
        let home = std::env::home_dir()?;
        if std::env::var_os("TEST_TMPDIR").is_some_and(|folder| home == folder) {
            Self::current().home
        } else {
            Some(home)
        }
    }
}

/// The fields of the line with this number, or none.
fn record(file: &str, number: u32) -> Vec<String> {
    let text = fs_err::read_to_string(file).unwrap_or_default();
    let line = text.lines().find(|line| line.split(':').nth(2) == Some(&number.to_string()));
    line.into_iter().flat_map(|line| line.split(':')).map(String::from).collect()
}
