//! Each seeded case against its untouched original: directly, after other tools, and under the target's `ldconfig`.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};

use super::cases::{self, Case};
use super::{dynamic_address, repair, unpack_ldconfig, with_fixtures};
use crate::support::{Place, Ran, Run, matrix, tool};

/// A name, and the commands that are run on the file `$file`.
const TREATMENTS: [(&str, &str); 8] = [
    ("nothing", "true"),
    ("gnu-strip", "strip $file"),
    ("llvm-strip", "llvm-strip-14 $file"),
    ("eu-strip", "eu-strip $file"),
    ("two-strips", "strip $file && llvm-strip-14 $file"),
    ("split-debug-info", "objcopy --only-keep-debug $file debug && objcopy -g --add-gnu-debuglink=debug $file"),
    ("patchelf-needed", "$PATCHELF --add-needed libm.so.6 $file"),
    ("patchelf-path", "$PATCHELF --add-rpath '$ORIGIN/a/longer/path' $file"),
];

#[test]
#[ignore = "needs user namespaces, gcc, lld, mold, Go, LLVM, elfutils and patchelf"]
fn edited_files_of_every_linker_behave_as_before_also_after_other_tools() {
    let cases = cases::all();
    let mut failures = Vec::new();
    for target in matrix(["el7", "el6"]) {
        let place = with_fixtures(target);
        unpack_ldconfig(&place);
        for case in &cases {
            case.build(&place);
        }
        repair(&place, "--retrofit built --out edited").ok();
        for case in &cases {
            let problems = check(&place, case);
            for problem in &problems {
                println!("{target}, {}, {problem}", case.name);
            }
            if !problems.is_empty() {
                failures.push(format!("{target}, {}", case.name));
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

fn check(place: &Place, case: &Case) -> Vec<String> {
    let name = &case.name;
    let original = place.command(&format!("built/{name}/app")).ok().says(&["answer", "0 mappings of writable code"]);
    assert_eq!(original.out.contains("appended from the end"), case.has_appended_data());
    let edited = place.bytes(&format!("edited/{name}/app"));
    assert!(edited != place.bytes(&format!("built/{name}/app")), "{name} was not edited");
    assert_dynamic_symbol_is_true(&edited);

    let mut problems = Vec::new();
    for (treatment, commands) in TREATMENTS {
        let is_patchelf = treatment.starts_with("patchelf");
        // The same tool handles the original, which thereby loses its appended data too, or may even break.
        let before = treat(place, "built", case, commands);
        let expected = place.command("treated/built/case/app").ran();
        let after = treat(place, "edited", case, commands);
        if before.code != Some(0) || expected.code != Some(0) {
            assert!(is_patchelf, "{before}{expected}");
            println!("{treatment} breaks the untouched {name}: {}{}", before.err.trim_end(), expected.err.trim_end());
            continue;
        }
        if after.code != Some(0) || (before.err.is_empty() && !after.err.is_empty()) {
            problems.push(format!("{treatment}: {after}"));
        }
        for mut command in [place.command("treated/edited/case/app"), place.on_target("treated/edited/case/app")] {
            let ran = command.ran();
            // patchelf shifts some files by a page and not others, so only by luck does it keep the data's offset.
            // It also wipes a dynamic section that it moves, which in an edited file is not the one that code reads.
            let lucky_lines = ["and from the start", "debugger's entry set: 1"];
            let compared = |text: &str| -> Vec<String> {
                text.lines().filter(|line| !is_patchelf || !lucky_lines.contains(line)).map(String::from).collect()
            };
            if ran.code != Some(0) || compared(&ran.out) != compared(&expected.out) {
                problems.push(format!("{treatment}: {ran}expected {}", expected.out));
            }
        }
        // patchelf itself moves the strings to where an old `ldconfig` does not find them.
        if !is_patchelf {
            problems.extend(ldconfig_problem(place, case).map(|problem| format!("{treatment}: {problem}")));
        }
    }
    problems
}

/// Copies a case to `treated/FOLDER/case`, beside any bundled libraries, and runs commands on its files.
fn treat(place: &Place, folder: &str, case: &Case, commands: &str) -> Ran {
    let script = format!(
        "rm -rf treated/{folder}; mkdir -p treated/{folder}; cd treated/{folder}
        cp -R ../../{folder}/{} case; ln -s ../../{folder}/lib lib
        for file in $(find case -type f -not -name '*.h'); do {commands} || exit; done",
        case.name
    );
    place.shell(&script).env("PATCHELF", tool("checkers/bin/patchelf")).ran()
}

/// `ldconfig` must read the library's name, and make the link of that name.
fn ldconfig_problem(place: &Place, case: &Case) -> Option<String> {
    let soname = case.soname()?;
    let folder = "treated/edited/case/lib";
    let ran = place.shell(&format!("rm -f {folder}/{soname} {folder}/*.h; ./ldconfig -n {folder}")).ran();
    let names = place.names(folder);
    let is_right = ran.code == Some(0) && ran.err.is_empty() && names == [soname.clone(), format!("{soname}.0")];
    (!is_right).then(|| format!("{ran}made {names:?}"))
}

fn assert_dynamic_symbol_is_true(bytes: &[u8]) {
    let file = ElfFile64::<LittleEndian>::parse(bytes).unwrap();
    if let Some(symbol) = file.symbol_by_name("_DYNAMIC") {
        assert_eq!(symbol.address(), dynamic_address(bytes));
    }
}
