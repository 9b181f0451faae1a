//! A scratch folder in which to run commands, and checks on how they ended.

pub mod bazel;
pub mod rpms;
pub mod server;
pub mod toolkit;
pub mod wheels;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use sha2::{Digest, Sha256};

pub const FORGE: &str = env!("CARGO_BIN_EXE_sysroot-forge");
pub const WRAPPER: &str = "toolchain/bin/crosstool_wrapper_driver_is_not_gcc";
/// Nothing listens here, so a test that forgets its own mirror fails instead of reaching the vault.
pub const DEAD_SERVER: &str = "http://127.0.0.1:9";

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Downloads that outlive the checkout.
pub fn downloads(name: &str) -> PathBuf {
    let base =
        std::env::var_os("XDG_CACHE_HOME").map_or_else(|| std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    base.join("sysroot-forge-tests").join(name)
}

/// A path among the things that `scripts/install-test-tools` installs.
pub fn tool(path: &str) -> PathBuf {
    let path = downloads("tools").join(path);
    assert!(path.exists(), "{} is missing: run scripts/install-test-tools", path.display());
    path
}

/// The folder that a variable names, for tests on data that cannot be checked in.
pub fn data_named_by(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("set {variable}: docs/maintainers/maintaining.md says to what"))
        .into()
}

/// A folder of the default el7 toolchain's archives, for tests that need a cache of their own.
pub fn el7_mirror() -> &'static str {
    static MIRROR: LazyLock<String> = LazyLock::new(|| {
        let (place, mirror) = (Place::with_toolchain("el7"), downloads("el7-mirror"));
        place.forge("mirror toolchain --out").arg(&mirror).ok();
        mirror.to_str().unwrap().to_owned()
    });
    &MIRROR
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Whether this run is `scripts/test-all --nightly`.
pub fn is_nightly() -> bool {
    std::env::var_os("NIGHTLY_TESTS").is_some()
}

/// The first case of a matrix, and under `scripts/test-all --nightly` all of them.
pub fn matrix<T>(cases: impl IntoIterator<Item = T>) -> Vec<T> {
    let count = if is_nightly() { usize::MAX } else { 1 };
    cases.into_iter().take(count).collect()
}

/// Checks a toolchain for each set of flags, and goes on after a failure.
pub fn check_each(all: &[String], check: fn(&Place)) {
    let fails = |flags: &&String| {
        let failed = std::panic::catch_unwind(|| check(&Place::with_toolchain(flags))).is_err();
        println!("{} {flags}", if failed { "FAILED" } else { "ok    " });
        failed
    };
    let failed: Vec<_> = all.iter().filter(fails).collect();
    assert!(!all.is_empty() && failed.is_empty(), "{failed:#?}");
}

pub struct Place(tempfile::TempDir);

impl Place {
    pub fn new() -> Self {
        Self(
            tempfile::Builder::new()
                .prefix("forge-test-")
                .permissions(fs::Permissions::from_mode(0o755))
                .tempdir()
                .unwrap(),
        )
    }

    /// With `make FLAGS --out toolchain` done.
    pub fn with_toolchain(flags: &str) -> Self {
        let place = Self::new();
        place.make(flags).ok();
        place
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path).components().collect()
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    pub fn write_script(&self, path: &str, body: &str) {
        // A file that this process has open for writing cannot be run by a child forked meanwhile.
        self.write("script.text", format!("#!/bin/sh\n{body}\n"));
        self.command("install -D script.text").arg(path).ok();
    }

    pub fn read(&self, path: &str) -> String {
        String::from_utf8_lossy(&self.bytes(path)).into_owned()
    }

    pub fn bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} does not hold {old}");
        self.write(path, text.replace(old, new));
    }

    /// Copies a folder of the project into this one.
    pub fn copy_in(&self, folder: &str) {
        self.command("cp -R").arg(project(folder).join(".")).arg(".").ok();
    }

    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Every file and link below a folder, with its mode and contents.
    pub fn tree(&self, folder: &str) -> BTreeMap<PathBuf, String> {
        let describe = |entry: walkdir::DirEntry| {
            let contents = match fs::read_link(entry.path()) {
                Ok(target) => target.display().to_string(),
                Err(_) => fs::read(entry.path()).map(sha256).unwrap_or_default(),
            };
            let mode = entry.metadata().unwrap().permissions().mode();
            (entry.path().strip_prefix(self.path(folder)).unwrap().to_owned(), format!("{mode:o} {contents}"))
        };
        walkdir::WalkDir::new(self.path(folder)).min_depth(1).into_iter().map(Result::unwrap).map(describe).collect()
    }

    /// A command line, split at blanks, to be run in this folder.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let program = words.next().unwrap();
        let mut command = Command::new(if program.contains('/') { self.path(program) } else { program.into() });
        let search_path =
            format!("{}:{}", Path::new(FORGE).parent().unwrap().display(), std::env::var("PATH").unwrap());
        command.args(words).current_dir(self.path("")).stdin(Stdio::null()).env("PATH", search_path);
        command.env("SYSROOT_FORGE_CACHE_DIR", downloads("cache")).env("SYSROOT_FORGE_CENTOS_MIRROR", DEAD_SERVER);
        // The tests share every toolchain that they assemble, through the cache.
        command.env("SYSROOT_FORGE_KEPT_PAYLOADS", "24");
        command.env("no_proxy", "127.0.0.1").env("NO_PROXY", "127.0.0.1");
        command
    }

    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.command("bash -euc");
        command.arg(script);
        command
    }

    pub fn forge(&self, arguments: &str) -> Command {
        self.command(&format!("sysroot-forge {arguments}"))
    }

    /// With a cache of its own, and no source but those in `arguments`.
    pub fn forge_alone(&self, arguments: &str) -> Command {
        let mut command = self.forge(arguments);
        command.env("SYSROOT_FORGE_CACHE_DIR", self.path("cache")).env("SYSROOT_FORGE_CONDA_CHANNEL", DEAD_SERVER);
        command.env_remove("SYSROOT_FORGE_MIRROR").env_remove("SYSROOT_FORGE_OFFLINE");
        command
    }

    pub fn make(&self, flags: &str) -> Command {
        self.forge(&format!("make {flags} --out toolchain"))
    }

    pub fn on_target(&self, line: &str) -> Command {
        self.forge(&format!("run --toolchain toolchain {line}"))
    }
}

/// How a command ended.
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
    command: String,
}

impl Ran {
    /// Asserts that the output, on either stream, has each of these.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.out.contains(part) || self.err.contains(part), "expected `{part}`\n{self}");
        }
        self
    }

    #[track_caller]
    pub fn never_says(self, part: &str) -> Self {
        assert!(!self.out.contains(part) && !self.err.contains(part), "did not expect `{part}`\n{self}");
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "$ {}\nexit {:?}\n{}{}", self.command, self.code, self.out, self.err)
    }
}

pub trait Run {
    fn ran(&mut self) -> Ran;

    #[track_caller]
    fn exits(&mut self, code: i32) -> Ran {
        let ran = self.ran();
        assert!(ran.code == Some(code), "expected exit {code}\n{ran}");
        ran
    }

    #[track_caller]
    fn ok(&mut self) -> Ran {
        self.exits(0)
    }

    #[track_caller]
    fn fails(&mut self) -> Ran {
        let ran = self.ran();
        assert!(ran.code != Some(0), "expected a failure\n{ran}");
        ran
    }

    /// Exit 2, with the cause and a next step.
    #[track_caller]
    fn refuses(&mut self, cause: &[&str]) -> Ran {
        self.exits(2).says(&["error: ", "hint: "]).says(cause)
    }
}

impl Run for Command {
    fn ran(&mut self) -> Ran {
        let words = [self.get_program()].into_iter().chain(self.get_args());
        let command = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let output = self.output().unwrap_or_else(|error| panic!("cannot start {command}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr), command }
    }
}
