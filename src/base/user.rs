//! The user who runs this, as `/etc/passwd` and the environment tell.

use std::path::PathBuf;

use rustix::process::{getegid, geteuid};

/// Positions among the fields of a line. `/etc/passwd` and `/etc/group` both have the name first and the id third.
const ID_FIELD: usize = 2;
const HOME_FIELD: usize = 5;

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
        // A directory service's users are not in these files. A colon or newline would break a line of `/etc/passwd`.
        let logged_in = std::env::var("USER").ok().filter(|name| !name.is_empty() && !name.contains([':', '\n']));
        let name = account.first().cloned().or(logged_in).unwrap_or_else(|| "user".into());
        let home = account.get(HOME_FIELD).map(PathBuf::from).or_else(std::env::home_dir);
        Self { id, group: group.first().unwrap_or(&name).clone(), name, group_id, home }
    }

    /// The user's real home. Bazel sets `HOME` to each test's own empty folder, so there the account's home is taken.
    pub fn home_outside_tests() -> Option<PathBuf> {
        let home = std::env::home_dir()?;
        if std::env::var_os("TEST_TMPDIR").is_some_and(|folder| home == folder) {
            Self::current().home
        } else {
            Some(home)
        }
    }
}

/// The fields of the line for this user id or group id. Empty if the file has no such line.
fn record(file: &str, id: u32) -> Vec<String> {
    let text = fs_err::read_to_string(file).unwrap_or_default();
    let line = text.lines().find(|line| line.split(':').nth(ID_FIELD) == Some(&id.to_string()));
    line.into_iter().flat_map(|line| line.split(':')).map(String::from).collect()
}
