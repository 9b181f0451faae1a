//! The seeded cases: a program and its library from each linker, in each kind, with a random choice of flags.

use crate::support::{Place, Run, downloads, is_nightly, sha256};

const SEED: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Linker {
    Bfd,
    Gold,
    Lld,
    Mold,
    Go,
    /// The program is in C, and its library in Go.
    GoLibrary,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    FixedAddress,
    PositionIndependent,
    ThreadLocal,
    AppendedData,
}

pub struct Case {
    /// The name of the case's folder, which holds `app`. It decides the flags.
    pub name: String,
    linker: Linker,
    kind: Kind,
}

pub fn all() -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |linker, kind, round| {
        cases.push(Case { name: format!("{linker:?}-{kind:?}-{round}"), linker, kind });
    };
    for kind in [Kind::FixedAddress, Kind::PositionIndependent, Kind::ThreadLocal, Kind::AppendedData] {
        for round in 0..if is_nightly() { 3 } else { 1 } {
            for linker in [Linker::Bfd, Linker::Gold, Linker::Lld, Linker::Mold] {
                add(linker, kind, round);
            }
        }
        // For position-independent code, Go must compile its standard library again.
        if is_nightly() || kind == Kind::FixedAddress {
            add(Linker::Go, kind, 0);
        }
        if is_nightly() {
            add(Linker::GoLibrary, kind, 0);
        }
    }
    cases
}

impl Case {
    /// The name that the program needs its library by. The library's file has `.0` added to that name.
    pub fn soname(&self) -> Option<String> {
        (self.linker != Linker::Go).then(|| format!("lib{}.so.1", self.name))
    }

    pub fn has_appended_data(&self) -> bool {
        self.kind == Kind::AppendedData
    }

    /// Builds the case in `built/NAME`, with the host's compilers.
    pub fn build(&self, place: &Place) {
        let folder = format!("built/{}", self.name);
        let mut script = format!("mkdir -p {folder}/lib\n");
        match self.soname() {
            Some(soname) => script += &self.c_commands(&folder, &soname),
            None => {
                let mode = if self.kind == Kind::PositionIndependent { "pie" } else { "exe" };
                // With the host's linker, Go's own thread-local variable becomes an ordinary one.
                let link_mode = if self.kind == Kind::ThreadLocal { "external" } else { "internal" };
                script +=
                    &format!("go build -buildmode={mode} -ldflags=-linkmode={link_mode} -o {folder}/app program.go\n");
            }
        }
        if self.has_appended_data() {
            script += &format!("printf 'appended%16dTHE END!' $(stat -c %s {folder}/app) >>{folder}/app");
        }
        place.shell(&script).env("GOCACHE", downloads("go-cache")).env("CGO_ENABLED", "1").ok();
    }

    fn c_commands(&self, folder: &str, soname: &str) -> String {
        let library = format!("{folder}/lib/{soname}");
        let build_library = match self.linker {
            Linker::GoLibrary => {
                format!(
                    "go build -buildmode=c-shared -ldflags=-extldflags=-Wl,-soname,{soname} -o {library}.0 library.go"
                )
            }
            _ => format!("gcc {} -shared -fPIC library.c -Wl,-soname,{soname} -o {library}.0", self.flags("library")),
        };
        let (fixed, independent) = ("-no-pie -fno-pie", "-pie -fPIE");
        let position = match self.kind {
            Kind::FixedAddress => fixed,
            Kind::PositionIndependent => independent,
            Kind::ThreadLocal | Kind::AppendedData => self.choose("position", &[fixed, independent]),
        };
        format!(
            "{build_library}
            ln -s {soname}.0 {library}
            gcc {} {position} program.c {library} -Wl,-rpath,'$ORIGIN/lib' -o {folder}/app\n",
            self.flags("program")
        )
    }

    fn flags(&self, file: &str) -> String {
        let mut choices: Vec<&[&str]> = vec![
            &["-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv", "-Wl,--hash-style=both"],
            &["-Wl,-z,lazy", "-Wl,-z,now"],
            &["-Wl,-z,relro", "-Wl,-z,norelro"],
            &["-Wl,--build-id", "-Wl,--build-id=none"],
            &["-Wl,--enable-new-dtags", "-Wl,--disable-new-dtags"],
            &["", "", "-Wl,-z,max-page-size=65536", "-Wl,-z,max-page-size=2097152"],
            &["", "-g3", "-s"],
            &["-DZERO_BYTES=16", "-DZERO_BYTES=3000000"],
        ];
        match self.linker {
            Linker::Gold => choices.push(&["-fuse-ld=gold"]),
            Linker::Lld => choices.push(&["-B/usr/lib/llvm-14/bin -fuse-ld=lld"]),
            Linker::Mold => choices.push(&["-fuse-ld=mold"]),
            _ => {
                choices.push(&["-fuse-ld=bfd"]);
                choices.push(&["-Wl,-z,separate-code", "-Wl,-z,noseparate-code"]);
                choices.push(&["", "-Wl,-z,pack-relative-relocs"]);
            }
        }
        if self.kind == Kind::ThreadLocal {
            choices.push(&["-DTHREAD_LOCAL", "-DTHREAD_LOCAL -ftls-model=initial-exec"]);
        }
        let chosen = choices.iter().map(|options| self.choose(&format!("{file} {options:?}"), options));
        chosen.collect::<Vec<_>>().join(" ")
    }

    fn choose<'a>(&self, question: &str, options: &[&'a str]) -> &'a str {
        let digest = sha256(format!("{SEED} {} {question}", self.name));
        options[usize::from_str_radix(&digest[..4], 16).unwrap() % options.len()]
    }
}
