//! Real Bazel, with no network, in a copy of one of the examples.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::process::{Child, Command, Stdio};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::server::Server;
use super::{FORGE, Place, Run, project};

pub struct Workspace {
    pub place: Place,
    /// Bazel's output, which must not lie inside the workspace.
    pub output: Place,
    version: String,
    /// Java's optimiser makes short runs slower, and hashing a CUDA toolkit many times faster.
    pub hashes_gigabytes: bool,
    /// Given to every command but `shutdown`.
    pub flags: Vec<String>,
    /// Holds the loopback-only network namespace in which Bazel's server lives between commands.
    network: OnceCell<Child>,
}

impl Workspace {
    pub fn new(example: &str, version: &str) -> Self {
        let workspace = Self {
            place: Place::new(),
            output: Place::new(),
            version: version.into(),
            hashes_gigabytes: false,
            flags: Vec::new(),
            network: OnceCell::new(),
        };
        workspace.place.copy_in(&format!("examples/{example}"));
        workspace.place.write(".bazelversion", version);
        workspace
    }

    /// Follows the README: makes the toolchain, then runs the line that `make` prints.
    pub fn make(&self, flags: &str, out: &str) {
        let made = self.place.forge(&format!("make {flags} --out {out}")).ok();
        let line = made.out.lines().find(|line| line.ends_with(">> .bazelrc")).unwrap();
        self.place.shell(line).ok();
    }

    pub fn bazel(&self, arguments: &str) -> Command {
        let network = self.network.get_or_init(hold_own_network).id();
        self.bazel_through(self.place.command(&format!("nsenter --target {network} --net bash")), arguments)
    }

    /// Adds `scripts/offline-bazel` and its arguments to a command that will start it.
    fn bazel_through(&self, mut command: Command, arguments: &str) -> Command {
        let mut words = arguments.split_whitespace();
        command.arg(project("scripts/offline-bazel")).args([&self.version, words.next().unwrap()]);
        command.args(["--color=no", "--curses=no", "--noshow_progress"]);
        if arguments != "shutdown" {
            command.args(&self.flags);
        }
        command.args(words);
        if arguments.starts_with("test") {
            command.arg("--test_output=all");
            // The module's tests must bring the program themselves.
            if !self.uses_module() {
                command.arg(format!("--test_env=SYSROOT_FORGE={FORGE}"));
            }
        }
        command.env("OFFLINE_BAZEL_OUTPUT", self.output.path(""));
        command.env("OFFLINE_BAZEL_JIT_LEVEL", if self.hashes_gigabytes { "4" } else { "1" });
        command
    }

    fn uses_module(&self) -> bool {
        let declarations = ["MODULE.bazel", "WORKSPACE"].map(|file| std::fs::read_to_string(self.place.path(file)));
        declarations.iter().flatten().any(|text| text.contains("@sysroot_forge"))
    }

    /// Starts a server on the loopback interface that `bazel` sees.
    pub fn serve(&self, start: impl FnOnce() -> Server + Send) -> Server {
        let holder = self.network.get_or_init(hold_own_network).id();
        let network = File::open(format!("/proc/{holder}/ns/net")).unwrap();
        let start_there = || {
            move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
            start()
        };
        std::thread::scope(|scope| scope.spawn(start_there).join().unwrap())
    }

    /// Bazel, in one loopback-only network namespace with a server that listens on `port`.
    pub fn beside_server(&self, server: &str, port: u16, arguments: &str) -> Command {
        let script = format!(
            "ip link set lo up
            {server} & server=$!
            trap 'kill $server; \"$1\" \"$2\" shutdown' EXIT
            until (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; do kill -0 $server; sleep 0.1; done
            \"$@\""
        );
        let mut command = self.place.command("unshare -n bash -euc");
        command.args([&script, "bash"]);
        self.bazel_through(command, arguments)
    }

    /// Runs the example's tests. They compare what built the test, the plug-in and the host tool.
    #[track_caller]
    pub fn passes(&self, config: &str, compiler: &str, glibc: &str) {
        self.bazel(&format!("test --config={config} //..."))
            .ok()
            .says(&["2 tests pass", " linux-sandbox"])
            .never_says("is a directory");
        // On a busy machine Bazel 0.19 loses a test's output, so read the file that the test compared.
        let greeting = self.place.shell("cat bazel-*/tool_greeting.txt").ok();
        greeting.says(&[compiler, &format!("glibc {glibc}\n")]);
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if self.network.get().is_some() {
            self.bazel("shutdown").ran();
        }
        if let Some(holder) = self.network.get_mut() {
            // This closes its input.
            let _ = holder.wait();
        }
    }
}

/// A process in a new network namespace, which lasts until its input is closed.
fn hold_own_network() -> Child {
    let mut command = Command::new("unshare");
    command.args(["--net", "sh", "-c", "ip link set lo up && echo && exec cat"]);
    let mut holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    holder.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("a network namespace needs root and iproute2");
    holder
}
