//! The Bazel features that a daily toolchain needs.

use crate::support::bazel::Workspace;
use crate::support::{Run, matrix};

fn workspace(flags: &str) -> Workspace {
    let workspace = Workspace::new("hello", "7.7.1");
    workspace.place.copy_in("tests/fixtures/features");
    workspace.make(flags, "toolchain");
    workspace
}

#[test]
#[ignore = "needs Bazel and user namespaces"]
fn each_sanitizer_catches_its_planted_bug_on_the_target() {
    for (target, compiler) in matrix([("el6", ""), ("el7", "--gcc 15"), ("el7", "--clang 18")]) {
        let workspace = workspace(&format!("{target} {compiler}"));
        for (sanitizer, report) in
            [("asan", "heap-use-after-free"), ("ubsan", "signed integer overflow"), ("tsan", "data race")]
        {
            workspace.bazel(&format!("build --config={target} --features={sanitizer} //:planted")).ok();
            // ThreadSanitizer cannot cope with the address randomisation of the newest kernels.
            let run = |bug: &str| {
                workspace
                    .place
                    .command(&format!("setarch -R sysroot-forge run --toolchain toolchain bazel-bin/planted {bug}"))
            };
            run("none").ok().says(&["caught none"]);
            run(sanitizer).fails().says(&[report]);
        }
    }
}

#[test]
#[ignore = "needs Bazel"]
fn a_feature_that_the_compiler_lacks_fails_and_says_what_to_make() {
    for (target, gcc, advice) in matrix([("el7", 7, "GCC-11-or-later"), ("el6", 15, "GCC-11-to-13")]) {
        let workspace = workspace(&format!("{target} --gcc {gcc}"));
        workspace.bazel(&format!("build --config={target} --features=asan //:planted")).fails().says(&[advice]);
    }
}

#[test]
#[ignore = "needs Bazel"]
fn coverage_counts_a_known_line() {
    for flags in matrix(["el7", "el7 --clang 18"]) {
        let workspace = workspace(flags);
        workspace.bazel("build --config=el7 --collect_code_coverage --instrument_test_targets //:planted").ok();
        let count =
            "GCOV_PREFIX=counts bazel-bin/planted; cp $(find counts -name '*.gcda') bazel-bin/_objs/planted/*.gcno .
            toolchain/bin/gcov -t planted.pic.gcda";
        let counted = workspace.place.shell(count).ok();
        assert!(
            counted.out.lines().any(|line| line.contains("std::puts") && line.trim().starts_with("7:")),
            "{counted}"
        );
    }
}

#[test]
#[ignore = "needs Bazel and user namespaces"]
fn lto_gold_openmp_and_a_static_link_run_on_the_target() {
    let workspace = workspace("el6");
    let place = &workspace.place;
    for (features, tool, expected) in [
        ("lto", "readelf -S bazel-bin/_objs/planted/planted.pic.o", ".gnu.lto_"),
        ("gold", "readelf -n bazel-bin/planted", "gold"),
        ("fully_static_link", "readelf -d bazel-bin/planted", "no dynamic section"),
    ] {
        workspace.bazel(&format!("build --config=el6 --features={features} --features=openmp //:all")).ok();
        place.command(&format!("toolchain/bin/{tool}")).ok().says(&[expected]);
        place.on_target("bazel-bin/planted").ok().says(&["caught none"]);
        place.on_target("bazel-bin/parallel").ok().says(&["3 threads"]);
        place.forge("audit --target el6 bazel-bin/planted bazel-bin/parallel toolchain/payload/runtime/shared").ok();
    }
}

fn with_checks(version: &str, flags: &str) -> Workspace {
    let workspace = Workspace::new("hello", version);
    workspace.place.copy_in("tests/fixtures/checks");
    workspace.make(flags, "toolchain");
    workspace
}

const PARSE_HEADERS: &str = "--features=parse_headers --process_headers_in_dependencies";

#[test]
#[ignore = "needs Bazel"]
fn each_check_finds_its_planted_fault_and_no_other() {
    let toolchains = [
        ("8.7.0", "--clang 18"),
        ("7.7.1", ""),
        ("7.7.1", "--clang 21"),
        ("6.5.0", "--clang 18"),
        ("4.2.2", "--clang 18"),
    ];
    for (version, compiler) in matrix(toolchains) {
        let workspace = with_checks(version, &format!("el7 {compiler}"));
        let mut checks =
            format!("--config=el7 --cxxopt=-std=c++20 --features=treat_warnings_as_errors {PARSE_HEADERS}");
        let mut faults = vec!["Compiling checks/bad_header.h failed", "Compiling checks/bad_warning.c failed"];
        if !compiler.is_empty() {
            checks += " --features=layering_check";
            faults.push("does not depend on a module exporting 'checks/low.h'");
        }
        workspace.bazel("build --config=el7 --cxxopt=-std=c++20 //checks:all").ok();
        workspace.bazel(&format!("test {checks} //checks:good //checks:libgood.so //checks:asks_for_checks")).ok();
        workspace.bazel(&format!("build --keep_going {checks} //checks:all")).fails().says(&faults);
    }
}

/// Stands for Bazel's merger of coverage, which is a download.
const MERGER: &str = r#"
genrule(
    name = "merger",
    outs = ["merge"],
    cmd = """echo '#!/bin/sh' >$@; echo 'cp "$$COVERAGE_DIR/_cc_coverage.dat" "$$COVERAGE_OUTPUT_FILE"' >>$@""",
    executable = True,
    visibility = ["//visibility:public"],
)"#;

#[test]
#[ignore = "needs Bazel and user namespaces"]
fn clang_has_thin_lto_msan_and_source_coverage() {
    for (version, clang) in matrix([("8.7.0", 18), ("7.7.1", 21)]) {
        let workspace = with_checks(version, &format!("el7 --clang {clang}"));
        let place = &workspace.place;
        let has_symbol =
            |name: &str| place.command("toolchain/bin/nm -C bazel-bin/checks/good").ok().out.contains(name);
        workspace.bazel("build --config=el7 -c opt //checks:good").ok();
        assert!(has_symbol("Fourteen()"));
        let optimised = "test --config=el7 -c opt --features=thin_lto --subcommands //checks:good //checks:libgood.so";
        workspace.bazel(optimised).ok().says(&["-fthinlto-index="]).never_says("warning:");
        assert!(!has_symbol("Fourteen()"), "the function of another library was not inlined");
        workspace.bazel("build --config=el7 --features=gold //checks:good").fails().says(&["Clang links with lld"]);

        workspace.bazel("build --config=el7 --features=msan //checks:bad_read").ok();
        let run = "setarch -R sysroot-forge run --toolchain toolchain bazel-bin/checks/bad_read";
        place.command(run).ok().says(&["set"]);
        place.command(run).arg("unset").fails().says(&["use-of-uninitialized-value"]);

        place.write("merger/BUILD", MERGER);
        let flags =
            "--experimental_use_llvm_covmap --experimental_generate_llvm_lcov --coverage_output_generator=//merger";
        workspace.bazel(&format!("coverage --config=el7 {flags} //checks:good")).ok();
        let report = place.read("bazel-testlogs/checks/good/coverage.dat");
        assert!(report.contains("SF:checks/low.cc") && report.contains("FNDA:1,_Z5Sevenv"), "{report}");
    }
}

#[test]
#[ignore = "needs Bazel"]
fn gcc_writes_a_link_map_finds_duplicates_and_refuses_what_only_clang_can_do() {
    let workspace = with_checks("8.7.0", "el7");
    workspace.bazel("build --config=el7 --features=generate_linkmap --output_groups=linkmap //checks:good").ok();
    assert!(workspace.place.read("bazel-bin/checks/good.map").contains("Fourteen()"));

    let archive = "build --config=el7 --experimental_cc_static_library";
    workspace.bazel(&format!("{archive} //archives:good //checks:asks_for_checks")).ok();
    workspace.bazel(&format!("{archive} //archives:bad_duplicate")).fails().says(&["multiple definition of `Seven()'"]);
    workspace.bazel(&format!("{archive} --features=-symbol_check //archives:bad_duplicate")).ok();

    for (flags, reason) in [
        ("--features=layering_check", "GCC cannot read the module maps"),
        ("--features=thin_lto", "only Clang has ThinLTO"),
        ("--features=msan", "msan-needs-a-toolchain-made-with-Clang"),
        ("--features=cpp_modules", "no scanner"),
        ("--collect_code_coverage --experimental_use_llvm_covmap", "which LLVM's source coverage needs"),
    ] {
        workspace.bazel(&format!("build --config=el7 {flags} //checks:low")).fails().says(&[reason]);
    }
    workspace.bazel("build --config=el7 --features=parse_headers //checks:low").ok().says(&["parses no header unless"]);
}

#[test]
#[ignore = "needs Bazel"]
fn nightly_the_smaller_features_of_rules_cc_do_their_jobs() {
    let workspace = with_checks("8.7.0", "el7 --clang 18");
    let place = &workspace.place;
    place.write("other/MODULE.bazel", "module(name = 'other')");
    place.write("other/include/noisy.h", "static inline void noisy(void) { int unused; }");
    place.write("other/BUILD", "cc_library(name = 'other', hdrs = ['include/noisy.h'], strip_include_prefix = 'include', visibility = ['//visibility:public'])");
    place
        .write("MODULE.bazel", "bazel_dep(name = 'other')\nlocal_path_override(module_name = 'other', path = 'other')");
    place.write("user/user.c", "#include \"noisy.h\"\n");
    place.write("user/BUILD", "cc_library(name = 'user', srcs = ['user.c'], deps = ['@other'])");
    let build = |flags: &str| workspace.bazel(&format!("build --config=el7 {flags}"));
    build("--features=treat_warnings_as_errors //user").fails().says(&["unused variable"]);
    build("--features=treat_warnings_as_errors --features=external_include_paths //user").ok();
    build("--features=serialized_diagnostics_file //checks:bad_warning").ok();
    assert!(place.read("bazel-bin/checks/_objs/bad_warning/bad_warning.pic.dia").contains("unused variable"));
    build("--features=set_soname //checks:libgood.so").ok();
    place.command("toolchain/bin/readelf -d bazel-bin/checks/libgood.so").ok().says(&["soname: [libgood.so]"]);
    build("-s --features=supports_start_end_lib --features=no_dotd_file //checks:good").ok().never_says("-MF");
    assert!(place.read("bazel-bin/checks/good-0.params").contains("--start-lib"));
    build("-s -c opt --features=prefer_pic_for_opt_binaries //checks:good").ok().says(&["good.pic.o"]);
    build("--features=lsan //checks:good").ok();
    place.command("toolchain/bin/nm bazel-bin/checks/good").ok().says(&["__lsan_do_leak_check"]);
    build("--experimental_cc_static_library //archives:bad_duplicate").fails().says(&["duplicate symbol: Seven()"]);
}
