//! `audit`'s model of the loader against the real ones, on generated sets of programs and libraries.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::support::{Place, Run};

const TARGETS: [&str; 3] = ["el6", "el7", "el8"];
const SYSROOTS: [&str; 8] = ["el6", "el6", "el6", "el6", "el7", "el7", "el8", "el9"];
const SYSTEM_LIBRARIES: [&str; 6] =
    ["libm.so.6", "libpthread.so.0", "librt.so.1", "libdl.so.2", "libutil.so.1", "libanl.so.1"];
const SYSTEM_SYMBOLS: [&str; 16] = [
    "puts",
    "puts",
    "malloc",
    "strlen",
    "memcpy",
    "cos",
    "powf",
    "pthread_create",
    "clock_gettime",
    "dlopen",
    "openpty",
    "getaddrinfo_a",
    "getrandom",
    "secure_getenv",
    "stat",
    "shm_open",
];
const FOLDERS: [&str; 6] = ["lib", "lib", "lib", "lib/deep", "bin", "other"];
const SEARCHED: [&str; 9] = [
    "$ORIGIN",
    "$ORIGIN/../lib",
    "${ORIGIN}/../lib/deep",
    "$ORIGIN/../other",
    "$ORIGIN/..",
    "$ORIGIN/deep",
    "$ORIGIN/../bin",
    "$ORIGIN/../../lib",
    "/lib64",
];
const HOST: &str = "#include <dlfcn.h>\n#include <stdio.h>\nint main(int n, char** a) { return dlopen(a[1], RTLD_NOW) ? 0 : puts(dlerror()) > 0; }";

struct Dice(u64);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % count
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<'a>(&mut self, all: &[&'a str]) -> &'a str {
        all[self.below(all.len())]
    }
}

/// Writes the script that builds one set. Its names are its own, so all sets can be audited at once.
struct Set {
    number: usize,
    dice: Dice,
    sysroot: &'static str,
    script: String,
}

impl Set {
    fn script(number: usize) -> String {
        let mut dice = Dice((number as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let sysroot = dice.pick(&SYSROOTS);
        let mut set =
            Self { number, dice, sysroot, script: format!("mkdir -p sets/{number}/{{bin,lib/deep,other}}\n") };
        let count = 1 + set.dice.below(4);
        let parents: Vec<_> = (0..=count).map(|file| set.dice.below(file.max(1))).collect();
        let versions: Vec<_> = (0..=count).map(|_| set.dice.pick(&["", "", "V1", "V2"])).collect();
        for (file, version) in versions.iter().enumerate().skip(1) {
            set.link(
                &format!("linked/{}", set.name(file)),
                &set.exports(file, None),
                &set.library_flags(file, version),
            );
        }
        for (file, version) in versions.iter().enumerate() {
            let needs: Vec<_> =
                (1..=count).filter(|other| *other != file && (parents[*other] == file || set.dice.one_in(6))).collect();
            set.ship(file, &needs, count, version);
        }
        set.script
    }

    fn name(&self, file: usize) -> String {
        format!("lib{}x{file}.so", self.number)
    }

    fn symbol(&self, file: usize, which: usize) -> String {
        format!("s{}_{file}_{which}", self.number)
    }

    /// The last symbol is a variable.
    fn exports(&self, file: usize, without: Option<usize>) -> String {
        let define = |which| {
            let (name, (section, kind)) =
                (self.symbol(file, which), if which == 2 { ("data", "object") } else { ("text", "function") });
            format!(".{section}; .globl {name}; .type {name}, @{kind}; .size {name}, 8; {name}: .quad 0\n")
        };
        (0..3).filter(|which| Some(*which) != without).map(define).collect()
    }

    fn library_flags(&self, file: usize, version: &str) -> String {
        let script = match version {
            "" => String::new(),
            "V2" => format!("--version-script <(echo 'V1 {{ {}; }}; V2 {{ s*; }};')", self.symbol(file, 0)),
            _ => format!("--version-script <(echo '{version} {{ s*; }};')"),
        };
        format!("-shared -soname {} {script}", self.name(file))
    }

    fn link(&mut self, path: &str, source: &str, flags: &str) {
        writeln!(self.script, "$as -o $$.o <<'END'\n{source}END\n$ld -z noexecstack -o {path} $$.o {flags}").unwrap();
    }

    fn search_path(&mut self) -> String {
        let folders: Vec<_> = SEARCHED.into_iter().filter(|_| !self.dice.one_in(10)).collect();
        let turned = self.dice.below(folders.len().max(1));
        let tag = self.dice.pick(&["--disable-new-dtags", "--disable-new-dtags", "--enable-new-dtags"]);
        if self.dice.one_in(8) {
            String::new()
        } else {
            format!("{tag} -rpath '{}'", [&folders[turned..], &folders[..turned]].concat().join(":"))
        }
    }

    fn imports(&mut self, file: usize, needs: &[usize], count: usize, copies: bool) -> String {
        let mut source = ".text\n".to_owned();
        for _ in 0..self.dice.below(3) {
            let from_any = self.dice.one_in(6).then(|| self.dice.below(count + 1));
            let from = from_any
                .or_else(|| needs.get(self.dice.below(2 * needs.len() + 1) / 2).copied())
                .filter(|from| *from != file);
            let which = self.dice.below(3);
            let of_system = self.dice.pick(&SYSTEM_SYMBOLS);
            let name = from.map_or(of_system.to_owned(), |from| self.symbol(from, which));
            if self.dice.one_in(8) {
                writeln!(source, ".weak {name}; mov {name}@GOTPCREL(%rip), %rax").unwrap();
            } else if copies && which == 2 && from.is_some_and(|from| needs.contains(&from)) {
                writeln!(source, "mov {name}(%rip), %rax").unwrap();
            } else {
                writeln!(source, "mov {name}@GOTPCREL(%rip), %rax").unwrap();
            }
        }
        source
    }

    /// File 0 is a program or a plug-in. A library may differ from the one that the others were linked with.
    fn ship(&mut self, file: usize, needs: &[usize], count: usize, linked_version: &str) {
        let is_program = file == 0 && self.dice.one_in(2);
        let is_alone = needs.is_empty() && file > 0 && self.dice.one_in(2);
        let without = self.dice.one_in(6).then(|| self.dice.below(3));
        let mut source = self.exports(file, without);
        let mut flags: String = needs.iter().map(|other| format!(" linked/{}", self.name(*other))).collect();
        if !is_alone {
            source += &self.imports(file, needs, count, is_program);
            for library in SYSTEM_LIBRARIES.into_iter().filter(|_| self.dice.one_in(2)).chain(["libc.so.6"]) {
                write!(flags, " {}/payload/sysroot/lib64/{library}", self.sysroot).unwrap();
            }
            flags += &format!(" {} {}", self.search_path(), if self.dice.one_in(30) { "-z nodefaultlib" } else { "" });
        }
        let top = format!("sets/{}", self.number);
        if is_program {
            source += ".text; .globl _start; _start: mov $231, %eax; xor %edi, %edi; syscall\n";
            let exported = self.dice.pick(&["", "-E"]);
            let flags =
                format!("{flags} -pie {exported} -I /lib64/ld-linux-x86-64.so.2 --unresolved-symbols=ignore-all");
            return self.link(&format!("{top}/bin/program"), &source, &flags);
        }
        if !is_alone && self.dice.one_in(10) {
            let bytes = self.dice.pick(&["64", "256", "4096"]);
            writeln!(source, ".section .tbss; own: .zero {bytes}\n.text; mov own@GOTTPOFF(%rip), %rax").unwrap();
        }
        let version = if self.dice.one_in(6) { self.dice.pick(&["", "V1", "V3"]) } else { linked_version };
        let flags = format!(
            "{flags} {} {}",
            self.library_flags(file, version),
            if !is_alone && self.dice.one_in(30) { "-z nodlopen" } else { "" }
        );
        let (folder, name) = (self.dice.pick(&FOLDERS), self.name(file));
        match (file, self.dice.below(24)) {
            (0, _) => self.link(&format!("{top}/bin/plugin"), &source, &flags),
            (_, 0) => self.link(&format!("{top}/{folder}/{name}.1"), &source, &flags),
            (_, 1..=4) => {
                let behind = self.dice.pick(&FOLDERS);
                self.link(&format!("{top}/{behind}/{name}.1"), &source, &flags);
                writeln!(self.script, "ln -sr {top}/{behind}/{name}.1 {top}/{folder}/{name}").unwrap();
            }
            (_, 5..=12) if is_alone => {
                // The order of the search decides between this copy and one that lacks a symbol.
                self.link(&format!("{top}/other/{name}"), &self.exports(file, Some(1)), &flags);
                self.link(&format!("{top}/lib/{name}"), &source, &flags);
            }
            _ => self.link(&format!("{top}/{folder}/{name}"), &source, &flags),
        }
    }
}

fn compare(count: usize) {
    let place = Place::new();
    for target in ["el6", "el7", "el8", "el9"] {
        place.forge(&format!("make {target} --out {target}")).ok();
    }
    place.write("host.c", HOST);
    place.command("el6/bin/cc host.c -o host").ok();
    let tools = "mkdir -p linked; as=$(echo el7/payload/gcc/*/bin/as) ld=$(echo el7/payload/gcc/*/bin/ld)\n";
    // These import an IFUNC of libm without naming that library.
    let numbers: Vec<_> = BTreeSet::from_iter((0..count).chain([572, 800, 1036, 1108, 1982])).into_iter().collect();
    for half in 0..2 {
        place.write(
            &format!("build{half}"),
            tools.to_owned() + &numbers.iter().copied().skip(half).step_by(2).map(Set::script).collect::<String>(),
        );
    }
    place.shell("bash -e build0 & bash -e build1; wait $!").ok();

    let load_each = "for set in sets/*; do
        if [ -e $set/bin/program ]; then LD_BIND_NOW=1 $set/bin/program; else ./host $set/bin/plugin; fi >$set.said 2>&1 || echo $set
    done";
    let mut disagreements = Vec::new();
    for target in TARGETS {
        let ran = place.forge(&format!("run --toolchain {target} sh -c")).arg(load_each).ok();
        let refused: BTreeSet<_> = ran.out.lines().collect();
        let report =
            place.forge(&format!("audit --target {target} --loaded-by host --format json sets")).exits(1).json();
        let stops = |finding: &&serde_json::Value| {
            finding["severity"] == "error"
                || ["load-order", "misnamed-library"].contains(&finding["kind"].as_str().unwrap())
        };
        let findings: Vec<_> = report["findings"].as_array().unwrap().iter().filter(stops).collect();
        let set_of = |finding: &serde_json::Value| {
            finding["file"].as_str().unwrap().split('/').take(2).collect::<Vec<_>>().join("/")
        };
        let failed: BTreeSet<_> = findings.iter().map(|finding| set_of(finding)).collect();
        let explain = |set: &&str| {
            let found: String = findings
                .iter()
                .filter(|finding| set_of(finding) == *set)
                .map(|finding| format!("{finding}\n"))
                .collect();
            let script = Set::script(set["sets/".len()..].parse().unwrap());
            format!("{target}, {set}: {}{found}{script}", place.read(&format!("{set}.said")))
        };
        let differing: Vec<_> =
            refused.symmetric_difference(&failed.iter().map(|set| &**set).collect()).map(explain).collect();
        println!("{target}: {} of {count} sets do not load", refused.len());
        disagreements.extend(differing);
        assert!((count / 5..count * 4 / 5).contains(&refused.len()));
        place.shell("rm sets/*.said").ok();
    }
    assert!(disagreements.is_empty(), "{} disagree:\n{}", disagreements.len(), disagreements.join("\n"));
}

#[test]
#[ignore = "needs user namespaces"]
fn audit_agrees_with_the_real_loaders() {
    compare(200);
}

#[test]
#[ignore = "takes minutes"]
fn by_hand_audit_agrees_with_the_real_loaders_on_2000_sets() {
    compare(2000);
}
