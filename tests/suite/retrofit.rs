//! `repair --retrofit`: what was built for a newer system gives the same results on an older one.

use crate::support::{Place, Run, project, tool, wheels};

fn with_fixtures(targets: &[&str]) -> Place {
    let place = Place::new();
    place.copy_in("tests/fixtures/retrofit");
    for target in targets {
        place.forge(&format!("make {target} --catalog catalog.toml --out {target}")).ok();
    }
    place
}

#[test]
#[ignore = "needs user namespaces and seccomp"]
fn every_polyfill_gives_what_glibcs_own_function_does() {
    let place = with_fixtures(&["newest", "el6", "el7", "el8"]);
    let cc = "newest/bin/cc -fno-builtin -Wl,-z,pack-relative-relocs";
    place
        .shell(&format!(
            "mkdir new; {cc} -fPIE -pie calls.c -o new/calls; {cc} -no-pie -std=c11 own_signgam.c -o new/own_signgam"
        ))
        .ok();
    let imported = place.command("newest/bin/nm -D new/calls").ok().out;
    let table: toml::Table =
        std::fs::read_to_string(project("sysroots/retrofit/symbols.toml")).unwrap().parse().unwrap();
    for (version, row) in
        table["version"].as_table().unwrap().iter().filter(|(version, _)| version.starts_with("GLIBC"))
    {
        for name in row.get("polyfill").and_then(toml::Value::as_array).into_iter().flatten() {
            assert!(imported.contains(&format!(" {}@", name.as_str().unwrap())), "calls.c lacks {name} of {version}");
        }
    }
    let output = |runner: &str, program: &str| place.shell(&format!("rm -rf work; {runner} {program}")).ok().out;
    for program in ["calls", "own_signgam"] {
        let expected = output("sysroot-forge run --toolchain newest", &format!("new/{program}"));
        for target in ["el6", "el7", "el8"] {
            let repair = format!("repair --toolchain {target} new/{program} --out for-{target}");
            place.forge(&repair).exits(1).says(&["--retrofit"]);
            place.forge(&format!("{repair} --retrofit")).ok();
            let (run, result) = (format!("sysroot-forge run --toolchain {target}"), format!("for-{target}/{program}"));
            for runner in [run.clone(), format!("{run} --old-kernel"), format!("strip {result}; {run}"), String::new()]
            {
                let found = output(&runner, &result);
                let differing: Vec<_> = found.lines().zip(expected.lines()).filter(|(a, b)| a != b).collect();
                assert!(found == expected, "{runner} {result}: {differing:#?}");
            }
        }
    }
}

#[test]
#[ignore = "needs g++, zlib and user namespaces"]
fn a_program_from_the_hosts_own_compiler_runs_on_el6_and_el7() {
    let place = with_fixtures(&["el6", "el7"]);
    let expected = place.shell("g++ -std=c++20 -O2 modern.cc -lz -o modern; ./modern").ok().out;
    assert!(expected.starts_with("1 ab ") && expected.ends_with(" 3.25 cbf43926\n"), "{expected}");
    for target in ["el6", "el7"] {
        let repair = format!("repair --toolchain {target} --retrofit");
        place.forge(&format!("{repair} modern --out for-{target}")).ok().says(&["bundled libstdc++-", "bundled libz-"]);
        assert_eq!(
            place.forge(&format!("run --toolchain {target} --old-kernel for-{target}/modern")).ok().out,
            expected
        );
        assert_eq!(place.command(&format!("for-{target}/modern")).ok().out, expected);
        place.forge(&format!("{repair} for-{target} --out again-{target}")).ok().says(&["unchanged"]);
        place.forge(&format!("{repair} modern --out twice-{target}")).ok();
        assert!(place.tree(&format!("for-{target}")) == place.tree(&format!("twice-{target}")));
    }
}

#[test]
fn what_has_no_polyfill_is_refused_by_name() {
    let place = with_fixtures(&["el7", "el9"]);
    place.write(
        "f.c",
        "#include <stdio.h>\n#include <math.h>\nvoid *f(double x) { return fmemopen(0, pow(x, x), \"w\"); }",
    );
    place.command("el9/bin/cc -shared -fPIC f.c -o f.so").ok();
    let ran = place.forge("repair --toolchain el7 --retrofit f.so --out out").exits(1);
    ran.says(&["fmemopen", "GLIBC_2.22", "rebuild it"]).never_says("pow");
    assert!(!place.path("out").exists());
}

#[test]
#[ignore = "needs g++, zip, pip and user namespaces"]
fn wheels_retrofitted_apart_share_one_runtime_beside_the_systems_in_any_order() {
    let place = with_fixtures(&["el7"]);
    for (name, platform, flags) in [
        ("a", "manylinux_2_34_x86_64", ""),
        ("b", "linux_x86_64", ""),
        ("old", "manylinux2014_x86_64", "-D_GLIBCXX_USE_CXX11_ABI=0 -std=c++11 -O1"),
    ] {
        let build = format!(
            "mkdir -p {name}/{name}; g++ -w {flags} -shared -fPIC -DNAME='\"{name}\"' plugin.cc -o {name}/{name}/plugin.so"
        );
        place.shell(&build).ok();
        let wheel = wheels::pack(&place, name, name, platform);
        place
            .forge(&format!("repair --toolchain el7 --retrofit {wheel} --out fixed"))
            .ok()
            .says(&["bundled libstdc++"]);
    }
    wheels::install(&place, "fixed/[ab]-*.whl dist/old-*.whl");
    let expected = "a 7 0.5 0\nb 7 0.5 0\nold 7 0.5 0\n".repeat(3) + "True False\n";
    for order in ["a b old", "a old b", "b a old", "b old a", "old a b", "old b a"] {
        assert_eq!(
            wheels::python_on_target(&place, &format!("plugins.py RTLD_LOCAL {order}")).out,
            expected,
            "{order}"
        );
        assert_eq!(
            wheels::python_on_target(&place, &format!("plugins.py RTLD_GLOBAL {order}")).out,
            expected,
            "{order}"
        );
    }
}

#[test]
#[ignore = "needs TensorFlow's wheels, pip and user namespaces"]
fn the_official_tensorflow_trains_on_el7_to_the_same_loss_as_on_the_host() {
    let (place, originals) = (with_fixtures(&["el7"]), tool("newest_tensorflow"));
    place.forge("repair --toolchain el7 --retrofit --out fixed").arg(originals.join("wheels")).ok();
    wheels::install(&place, "fixed/*.whl");
    let on_target = wheels::python_on_target(&place, "train.py").out;
    let python = tool("builders/bin/python").display().to_string();
    let on_host = place.shell(&format!("{python} train.py")).env("PYTHONPATH", originals.join("site")).ok().out;
    let losses = |line: &str| line.split_whitespace().skip(2).map(|loss| loss.parse().unwrap()).collect::<Vec<f64>>();
    let (old, new) = (losses(&on_target), losses(&on_host));
    assert!(on_target.starts_with("glibc 2.17 ") && old[1] < old[0] / 2.0, "{on_target}");
    assert!((old[1] - new[1]).abs() < 1e-6, "{on_target}{on_host}");
}
