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
