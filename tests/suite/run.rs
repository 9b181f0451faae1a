//! `run`: the target's libraries, and nothing else of the host's.

use std::os::unix::process::ExitStatusExt;

use crate::support::{FORGE, Place, Run};

const PROBE: &str = r#"#include <gnu/libc-version.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int main(int count, char** arguments) {
  printf("glibc %s, user %d, input %c\n", gnu_get_libc_version(), getuid(), getchar());
  for (int i = 1; i < count; ++i) {
    if (!strcmp(arguments[i], "--die")) raise(SIGTERM);
    fprintf(stderr, "%s %s\n", access(arguments[i], R_OK) ? "hidden" : "visible", arguments[i]);
  }
  return 42;
}
"#;

fn with_probe() -> Place {
    let place = Place::with_toolchain("el6");
    place.write("probe.c", PROBE);
    place.command("toolchain/bin/cc probe.c -o probe").ok();
    place
}

#[test]
#[ignore = "needs root, to become another user, and user namespaces"]
fn a_user_who_is_not_root_sees_only_what_was_named() {
    let (place, bound, other) = (with_probe(), Place::new(), Place::new());
    let (bound, other) = (bound.path("").display().to_string(), other.path("").display().to_string());
    let visible = ["probe.c", "/dev/null", "/proc/self/maps", "/sys/kernel", &bound];
    let hidden = ["/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/etc/ld.so.cache", "/bin/sh", &other];
    let script = format!(
        "cp {FORGE} forge; echo x | setpriv --reuid 4242 --regid 4242 --clear-groups \
         ./forge run --toolchain toolchain --bind {bound} -- ./probe \"$@\""
    );
    let ran =
        place.shell(&script).arg("bash").args(visible).args(hidden).exits(42).says(&["stand-ins for libstdc++.so.6"]);
    assert_eq!(ran.out, "glibc 2.12, user 4242, input x\n");
    for (paths, word) in [(visible, "visible"), (hidden, "hidden")] {
        assert!(paths.iter().all(|path| ran.err.contains(&format!("{word} {path}\n"))), "{ran}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn signals_pass_through_and_failures_to_start_are_explained() {
    let place = with_probe();
    assert_eq!(place.on_target("-- ./probe --die").output().unwrap().status.signal(), Some(15));
    place.write_script("script", "true");
    place.on_target("./script").refuses(&["no shell"]);
    place.on_target("./absent").refuses(&["no program"]);
    place.on_target("--bind /usr ./probe").refuses(&["host's libraries"]);
    place.on_target("--bind absent ./probe").refuses(&["cannot bring in absent"]);
    place.command("rm -r toolchain/payload").ok();
    place.on_target("./probe").refuses(&["sysroot-forge sync toolchain"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn where_namespaces_are_denied_the_error_names_the_setting() {
    let denied = "echo 0 >/proc/sys/user/max_user_namespaces
        setpriv --bounding-set -all sysroot-forge run --toolchain toolchain ./probe";
    with_probe().command("unshare -r sh -euc").arg(denied).refuses(&["sysctl user.max_user_namespaces="]);
}

#[test]
#[ignore = "needs user namespaces"]
fn gpu_brings_in_the_driver_and_none_of_its_neighbours() {
    let (place, driver) = (with_probe(), Place::new());
    driver
        .shell("touch libcuda.so.580 libnvidia-ptxjitcompiler.so.1 libother.so; ln -s libcuda.so.580 libcuda.so.1")
        .ok();
    let mut run =
        place.on_target("--gpu ./probe /lib64/libcuda.so.1 /lib64/libnvidia-ptxjitcompiler.so.1 /lib64/libother.so");
    let ran = run.env("LD_LIBRARY_PATH", driver.path("")).exits(42);
    ran.says(&["visible /lib64/libcuda.so.1", "visible /lib64/libnvidia-ptx", "hidden /lib64/libother.so"]);
}
