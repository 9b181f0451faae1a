//! `repair --retrofit`: what was built for a newer system gives the same results on an older one.

mod behaviour;
mod coverage;
mod polyfills;

use crate::support::{Place, Run, tool, wheels};

fn with_fixtures(targets: &[&str]) -> Place {
    let place = Place::new();
    place.copy_in("tests/fixtures/retrofit");
    for target in targets {
        place.forge(&format!("make {target} --catalog catalog.toml --out {target}")).ok();
    }
    place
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
fn what_has_no_polyfill_is_refused_by_name_with_the_reason() {
    let place = with_fixtures(&["el7", "el9"]);
    place.write("f.c", "#include <math.h>\nint _Fork(void);\nint f(double x) { return _Fork() + pow(x, x); }");
    place.command("el9/bin/cc -shared -fPIC f.c -o f.so").ok();
    let ran = place.forge("repair --toolchain el7 --retrofit f.so --out out").exits(1);
    ran.says(&["_Fork@GLIBC_2.34", "pthread_atfork", "--accept-missing _Fork", "rebuild it"]).never_says("pow");
    assert!(!place.path("out").exists());
}

#[test]
fn a_private_symbol_of_glibc_is_refused_as_private() {
    let place = with_fixtures(&["el7", "el9"]);
    place.write("f.c", "int __gconv_open(void);\nint f(void) { return __gconv_open(); }");
    place.command("el9/bin/cc -shared -fPIC f.c -o f.so").ok();
    let ran = place.forge("repair --toolchain el7 --retrofit f.so --out out").exits(1);
    let reason = "private to the glibc that the file was built with";
    ran.says(&["__gconv_open@GLIBC_PRIVATE", reason, "without glibc's private symbols"])
        .never_says("that this release knows")
        .never_says("a symbol of glibc");
}

#[test]
#[ignore = "needs user namespaces"]
fn an_accepted_function_lets_the_program_run_and_stops_it_when_called() {
    let place = with_fixtures(&["el7", "el9"]);
    place.command("el9/bin/cc -w -no-pie -fno-pie -DFUNCTION=_Fork weak.c -o weak").ok();
    let repair = "repair --toolchain el7 --retrofit weak --out out";
    place.forge(&format!("{repair} --accept-missing fork")).exits(1).says(&["--accept-missing _Fork"]);
    place.forge(&format!("{repair} --accept-missing _Fork,_mcount")).refuses(&["one function"]);
    place.forge(&format!("{repair} --accept-missing _Fork@GLIBC_2.34 --accept-missing puts")).ok();
    assert_eq!(place.forge("run --toolchain el7 out/weak").ok().out, "started\n");
    place.forge("run --toolchain el7 out/weak call").fails().says(&["called _Fork", "--accept-missing _Fork"]);
}

#[test]
fn the_polyfills_are_compiled_once_and_again_if_the_cache_is_damaged() {
    let place = with_fixtures(&["el7", "el9"]);
    place.shell("echo 'int main() {}' > p.c; el9/bin/cc p.c -o p").ok();
    let repair = |out: &str| place.forge_alone(&format!("repair -v --toolchain el7 --retrofit p --out {out}")).ok();
    repair("first").says(&["compiling libretrofit"]);
    repair("second").never_says("compiling libretrofit");
    place
        .shell("for entry in cache/v1/supplies/*; do printf XXXX | dd of=$entry bs=1 seek=9000 conv=notrunc; done")
        .ok();
    repair("third").says(&["compiling libretrofit"]);
    assert!(place.tree("first") == place.tree("second") && place.tree("first") == place.tree("third"));
}

#[test]
#[ignore = "needs user namespaces, seccomp and Linux 5.19"]
fn under_the_old_kernel_uname_names_the_targets_release() {
    let place = with_fixtures(&["el6", "el7"]);
    for (target, release) in [("el6", "2.6.32"), ("el7", "3.10.0")] {
        let mut run = place.forge(&format!("run --toolchain {target} --old-kernel sh -c"));
        assert_eq!(run.arg("uname -sr; wait; (uname -m)").ok().out, format!("Linux {release}\nx86_64\n"));
    }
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
