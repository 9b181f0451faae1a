//! The toolchain beside the host's own g++, on generated command lines in every spelling that GCC accepts.

use crate::support::{Place, Ran, Run, WRAPPER};

/// The ways to write one flag. In a spelling, `|` separates words, and `--sh[ared]` may end anywhere
/// inside the brackets. The words after `ld:` are for the linker, and those after `cpp:` for the preprocessor.
type Flag = &'static [&'static str];

const COMPILE: Flag = &["-c", "--compi[le]"];
const SHARED: Flag = &["-shared", "--sh[ared]", "-pie|-shared"];
const OUTPUT: Flag = &["-o|{}", "-o{}", "--output={}", "--output|{}"];
const LIBRARY_FOLDER: Flag =
    &["-L.", "-L|.", "--library-directory=.", "--li[brary-directory]|.", "ld:-L.", "ld:--library-p[ath]|."];
const LIBRARY: Flag = &["-lprobe", "-l|probe", "-l:libprobe.so", "./libprobe.so", "ld:-l|probe", "ld:--library=probe"];
const FAST_MATH: Flag = &["-ffast-math", "--fast-math", "-Ofast", "--optimize=fast"];

/// A compile and its link get the same choice of these flags.
const CODE_FLAGS: &[Flag] = &[
    &["-DVALUE=1", "-D|VALUE=a b", "--def[ine-macro]|VALUE=\"it's\"", "--define-macro=VALUE=1,2", "cpp:-D|VALUE=-c"],
    &["-UVALUE", "--un[define-macro]|VALUE", "cpp:-UVALUE"],
    &["-DCALLS_PROGRAM"],
    &["-Iinclude", "--include-directory|include", "-isystem|include", "-idirafterinclude", "cpp:-I|include"],
    &["-include|forced.h", "-includeforced.h", "--include=forced.h", "--im[acros]|forced.h", "cpp:-include|forced.h"],
    &["-std=c++14", "--std=c++20", "--std|gnu++11"],
    &["-O1", "--optimize=2", "--op[timize]", "-Os"],
    &["-msse4.2", "--machine-sse4.2", "--machine=sse4.2", "--machine|sse4.2"],
    &["-g", "--deb[ug]", "--debug=1", "-g3|-gsplit-dwarf"],
    &["-fopenmp", "--openmp", "-fopenmp|-fno-openmp", "--no-openmp|--openmp"],
    &["-MD|-MF|-c.d", "--write-d[ependencies]|-MT|-shared", "cpp:-MD|deps.d"],
    &[
        "-I/usr/include",
        "-idirafter|/usr/include",
        "--include-directory-a[fter]|//usr/./include/",
        "-iquote/usr/include/x86_64-linux-gnu",
        "cpp:-I|/usr/include",
    ],
];

const LINK_FLAGS: &[Flag] = &[
    &["-rdynamic", "ld:-E", "ld:--export-dynamic"],
    &["ld:-S", "ld:-M", "ld:-O1", "ld:-x", "-s"],
    &["-z|defs", "-zdefs", "ld:-z|defs", "ld:--no-undefined"],
    &["-z|now", "ld:-O1|-z|relro|-znow", "ld:--gc-sections", "ld:--as-needed"],
    &["-static-libgcc", "-static-libstdc++", "-static-libgcc|-static-libstdc++"],
    &["-u|puts", "--forc[e-link]|puts", "-fuse-ld=bfd", "--use-ld=gold"],
    &["ld:--build-id=none"],
    &[
        "-L/usr/lib/x86_64-linux-gnu",
        "--li[brary-directory]|/usr/lib",
        "ld:-L/usr/lib/x86_64-linux-gnu",
        "ld:-O1|-L|/lib/x86_64-linux-gnu|-z|now",
        "ld:--library-path=/usr/lib/x86_64-linux-gnu",
    ],
];

/// Makes command lines from a seed, and writes their response files.
struct Generator<'a> {
    state: u64,
    files: usize,
    place: &'a Place,
}

impl Generator<'_> {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// About a third of these flags, each in one spelling.
    fn some_of(&mut self, flags: &[Flag]) -> Vec<String> {
        let mut words = Vec::new();
        for flag in flags {
            if self.below(3) == 0 {
                words.extend(self.spell(flag));
            }
        }
        words
    }

    fn spell(&mut self, flag: Flag) -> Vec<String> {
        let spelling = self.pick(flag);
        let (tool, spelling) = match spelling.split_once(':') {
            Some((tool @ ("ld" | "cpp"), rest)) => (tool, rest),
            _ => ("", spelling),
        };
        let words: Vec<_> = spelling.split('|').map(|word| self.abbreviate(word)).collect();
        match tool {
            "ld" => self.pass_on(&words, "-Wl,", &["-Xlinker", "--for-l[inker]"]),
            "cpp" => self.pass_on(&words, "-Wp,", &["-Xpreprocessor"]),
            _ => words,
        }
    }

    fn abbreviate(&mut self, word: &str) -> String {
        let Some((start, rest)) = word.split_once('[') else { return word.into() };
        format!("{start}{}", &rest[..self.below(rest.len())])
    }

    fn pass_on(&mut self, words: &[String], list_flag: &str, word_flags: &[&str]) -> Vec<String> {
        match self.below(4) {
            0 => vec![format!("{list_flag}{}", words.join(","))],
            1 => words.iter().map(|word| format!("{list_flag}{word}")).collect(),
            2 => vec![format!("{list_flag}{}", self.response_file(words))],
            _ => {
                let word_flag = self.pick(word_flags);
                words.iter().flat_map(|word| [self.abbreviate(word_flag), word.clone()]).collect()
            }
        }
    }

    fn response_file(&mut self, words: &[String]) -> String {
        let mut text = String::new();
        for word in words {
            let escaped = word.replace('"', "\\\"").replace('\'', "\\'");
            text += &match self.below(3) {
                0 => format!("\"{escaped}\""),
                1 => format!("'{escaped}'"),
                _ => escaped.replace(' ', "\\ "),
            };
            text += self.pick(&[" ", "\n", "\r\n", "\t "]);
        }
        self.files += 1;
        let name = format!("flags-{}", self.files);
        self.place.write(&name, text);
        format!("@{name}")
    }

    /// Adds the output. Then up to two stretches of words move into response files, of which one may name the other.
    fn line(&mut self, parts: &[&[String]], output: &str) -> Vec<String> {
        let mut words = parts.concat();
        words.extend(self.spell(OUTPUT).iter().map(|word| word.replace("{}", output)));
        for _ in 0..self.below(3) {
            let start = self.below(words.len());
            let end = start + 1 + self.below(words.len() - start);
            let file = self.response_file(&words[start..end]);
            words.splice(start..end, [file]);
        }
        words
    }

    fn build(&mut self) -> Build {
        let words = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
        let (library_math, program_math) = (self.some_of(&[FAST_MATH]), self.some_of(&[FAST_MATH]));
        let library_code = [self.some_of(CODE_FLAGS), library_math.clone()].concat();
        // A later -O would undo -Ofast, so the flags for fast maths come last.
        let program_code = [self.some_of(CODE_FLAGS), program_math.clone()].concat();
        let (compile, shared, library_link) = (self.spell(COMPILE), self.spell(SHARED), self.some_of(LINK_FLAGS));
        let program_link = [self.some_of(LINK_FLAGS), self.spell(LIBRARY_FOLDER), self.spell(LIBRARY)].concat();
        let lines = [
            self.line(&[&library_code, &compile, &words("-fPIC library.cc")], "library.o"),
            self.line(
                &[&library_code, &shared, &library_link, &words("library.o -Wl,-soname,libprobe.so")],
                "libprobe.so",
            ),
            self.line(&[&program_code, &words("program.cc"), &program_link], "program"),
        ];
        Build { lines, only_library_has_fast_math: !library_math.is_empty() && program_math.is_empty() }
    }
}

/// The commands that make a library, and a program that uses it.
struct Build {
    lines: [Vec<String>; 3],
    only_library_has_fast_math: bool,
}

impl Build {
    /// What a user can observe: the step that failed, or how the program behaved. Then the last step itself.
    fn outcome(&self, place: &Place, compiler: &str) -> (String, Ran) {
        place.command("rm -f library.o libprobe.so program").ok();
        for (step, line) in self.lines.iter().enumerate() {
            let ran = place.command(compiler).args(line).ran();
            if ran.code != Some(0) {
                return (format!("step {step} fails"), ran);
            }
        }
        let ran = place.command("./program").env("LD_LIBRARY_PATH", ".").ran();
        let notes = place.command("readelf --notes libprobe.so program").ok().out;
        let build_ids = notes.matches("Build ID").count();
        (format!("{}exit {:?}, {build_ids} build IDs", ran.out, ran.code), ran)
    }
}

fn compare(toolchain_flags: &str, seeds: std::ops::Range<u64>) {
    let place = Place::with_toolchain(toolchain_flags);
    place.copy_in("tests/fixtures/host_compiler");
    let (count, mut programs_run) = (seeds.end - seeds.start, 0);
    for seed in seeds {
        let mut generator = Generator { state: seed, files: 0, place: &place };
        let build = generator.build();
        let compiler = generator.pick(&["toolchain/bin/c++", WRAPPER]);
        let (mut expected, hosts_step) = build.outcome(&place, "g++");
        // Only GNU ld takes an abbreviated option, so such a seed is no valid command line for gold.
        if hosts_step.err.contains("ld.gold: --") && hosts_step.err.contains("unknown option") {
            continue;
        }
        if build.only_library_has_fast_math {
            // This difference is intended. Before GCC 13, the host's library changes the process's arithmetic.
            expected = expected.replace("flushes=1", "flushes=0");
        }
        let (outcome, step) = build.outcome(&place, compiler);
        let files = || place.shell("tail -n +1 flags-*").ran().out;
        assert!(
            outcome == expected,
            "seed {seed}: {:?}\n{}\nhost: {expected}\n{hosts_step}\nours: {outcome}\n{step}",
            build.lines,
            files()
        );
        // Only -z defs may fail a step. Any other failure is a spelling that GCC does not accept.
        assert!(hosts_step.code == Some(0) || hosts_step.err.contains("defined_in_program"), "{hosts_step}");
        if step.code == Some(0) {
            let files = "program libprobe.so toolchain/payload/runtime/shared";
            place.forge(&format!("audit --toolchain toolchain --library-path . {files}")).ok();
            programs_run += 1;
        }
    }
    assert!(programs_run * 3 > count * 2, "only {programs_run} of {count} builds gave a program");
}

#[test]
#[ignore = "needs the host's g++ and binutils"]
fn generated_command_lines_give_what_the_hosts_compiler_gives() {
    compare("el7", 0..20);
}

#[test]
#[ignore = "needs the host's g++ and binutils"]
fn generated_command_lines_find_the_shared_runtime() {
    compare("el7 --cxx-runtime shared", 20..32);
}

#[test]
#[ignore = "takes several minutes, and needs the host's g++ and binutils"]
fn nightly_many_more_command_lines() {
    compare("el7", 100..200);
    compare("el7 --cxx-runtime shared", 200..250);
}

/// The other intended difference is in `compare`: a library's fast maths stays out of the process.
#[test]
#[ignore = "needs the host's g++ and zlib"]
fn the_intended_differences_are_refusals_of_what_the_target_lacks() {
    let place = Place::with_toolchain("el7");
    place.write("header.cc", "#include <zlib.h>\n");
    place.write("empty.cc", "int main() {}\n");
    place.write("newer.cc", "extern \"C\" int gettid();\nint tid() { return gettid(); }\n");
    place.write("string.cc", "#include <string>\n");
    for (line, cause) in [
        ("-c header.cc -I/usr/include", "zlib.h: No such file"),
        ("empty.cc -L/usr/lib/x86_64-linux-gnu -lz", "cannot find -lz"),
        ("-shared -fPIC newer.cc", "gettid, which needs glibc 2.30"),
        ("-c string.cc -D_GLIBCXX_USE_CXX11_ABI=0", "--cxx-abi old"),
    ] {
        place.command(&format!("g++ {line}")).ok();
        place.command(&format!("toolchain/bin/c++ {line}")).fails().says(&[cause]);
    }
}
