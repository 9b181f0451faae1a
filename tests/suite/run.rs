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
    let visible = ["probe.c", "/dev/null", "/etc/mtab", "/bin/sh", &bound];
    let hidden = ["/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/etc/ld.so.cache", "/usr/bin/gcc", &other];
    let script = format!(
        "cp {FORGE} forge; ./forge mirror toolchain --out mirror >&2; install -d -o 4242 cache
         echo x | setpriv --reuid 4242 --regid 4242 --clear-groups \
         ./forge run --cache-dir cache --mirror mirror --offline --toolchain toolchain --bind {bound} -- ./probe \"$@\""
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
    place.on_target("./script").ok();
    place.on_target("--bare ./script").refuses(&["--bind an interpreter"]);
    place.forge_alone("run --offline --toolchain toolchain ./probe").exits(42).says(&["the root has no shell"]);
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

const INSTALL_PROBE: &str = r#"#include <grp.h>
#include <iconv.h>
#include <locale.h>
#include <netdb.h>
#include <pwd.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
int main(void) {
  struct addrinfo* address;
  time_t start = 0;
  setenv("TZ", "Asia/Tokyo", 1);
  printf("%s %s %d ", getpwuid(0)->pw_name, getgrgid(0)->gr_name, getaddrinfo("localhost", 0, 0, &address));
  printf("%d %d ", localtime(&start)->tm_hour, iconv_open("SHIFT_JIS", "UTF-8") != (iconv_t)-1);
  printf("%d %d ", !!dlopen("libz.so.1", RTLD_NOW), !!dlopen("libreadline.so.8", RTLD_NOW));
  printf("%d ", setlocale(LC_ALL, "") && MB_CUR_MAX > 1);
  setlocale(LC_ALL, "de_DE.UTF-8");
  printf("%.1f\n", 0.5);
  fflush(stdout);
  return system("echo b a | tr ' ' '\\n' | sort | sed s/a/c/ | grep c | awk '{ print $1 $1 }'");
}
"#;

#[test]
#[ignore = "needs user namespaces, and qemu-user-static for aarch64"]
fn the_root_has_users_names_locales_time_zones_and_a_shell() {
    for target in ["el6", "el7", "el8", "el9", "el7 --arch aarch64"] {
        let place = Place::with_toolchain(target);
        place.write("probe.c", INSTALL_PROBE);
        place.command("toolchain/bin/cc probe.c -o probe").ok();
        place.write("temporary/only", "");
        let mut run = place.on_target("./probe");
        let ran = run.env("LC_ALL", "C.UTF-8").env("TMPDIR", place.path("temporary")).ok();
        assert_eq!(ran.out, "root root 0 9 1 1 0 1 0,5\ncc\n", "{target}");
        assert_eq!(place.names("temporary"), ["only"]);
    }
}

#[test]
#[ignore = "needs user namespaces and seccomp"]
fn old_kernel_hides_newer_system_calls_from_a_program_and_its_children_but_not_backports() {
    let source = "#include <errno.h>\n#include <stdio.h>\n#include <unistd.h>
        int has(int call) { return syscall(call, 0, 0, 0, 0, 0) != -1 || errno != ENOSYS; }
        int main(void) { printf(\"getrandom %d, statx %d\", has(318), has(332)); }";
    for (target, expected) in [("el6", "getrandom 0, statx 0"), ("el7", "getrandom 1, statx 0")] {
        let place = Place::with_toolchain(target);
        place.write("calls.c", source);
        place.command("toolchain/bin/cc calls.c -o calls").ok();
        place.on_target("./calls").ok().says(&["getrandom 1, statx 1"]);
        place.on_target("--old-kernel sh -c ./calls;true").ok().says(&[expected]);
    }
}

#[test]
#[ignore = "needs root, to become another user, and user namespaces"]
fn no_path_leads_to_a_writable_payload() {
    let place = Place::with_toolchain("el7");
    place
        .shell(&format!("cp {FORGE} forge; ./forge mirror toolchain --out mirror; mkdir elsewhere; chown -R 4242 ."))
        .ok();
    let top = place.path("").display().to_string();
    let attempts = format!(
        "for file in /lib64/libutil.so.1 /.toolchain/MANIFEST {top}/toolchain/payload/{{MANIFEST,new}}; do
           if true >>$file; then echo wrote $file; fi
         done"
    );
    for (user, cache) in [("0", "$SYSROOT_FORGE_CACHE_DIR".into()), ("4242", format!("{top}/cache"))] {
        for folder in [".", "elsewhere", "toolchain", "toolchain/payload/sysroot"] {
            let run = format!(
                "cd {folder}; setpriv --reuid {user} {top}/forge run --cache-dir {cache} --mirror {top}/mirror \
                 --offline --toolchain {top}/toolchain -- bash -c \"$0\""
            );
            let ran = place.shell(&run).arg(&attempts).ok();
            assert_eq!((ran.out.as_str(), ran.err.matches("Read-only file system").count()), ("", 4), "{ran}");
        }
    }
    place.on_target("touch toolchain/bin/cc").exits(1).says(&["Read-only"]);
    place.on_target("touch result").ok();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_targets_name_serves_and_as_deployed_hides_what_a_server_lacks() {
    let place = Place::new();
    place.forge("run --target el7 -- getconf GNU_LIBC_VERSION").ok().says(&["glibc 2.17"]);
    place.forge("run --target el7 -- ls /lib64/libgomp.so.1").ok();
    place.forge("run --target el7 --as-deployed -- ls /lib64/libgomp.so.1").fails().says(&["No such file"]);
    place.forge("run true").exits(2).says(&["--toolchain", "--target"]);
}

const PARENT: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char** arguments) {
  if (count > 1) return !printf("%s of user %d, ", arguments[0], getuid());
  if (!fork()) _exit(execl("./parent", "child", "argument", NULL));
  int status;
  wait(&status);
  return status ? 7 : system("./script") != 0;
}
"#;

#[test]
#[ignore = "needs root, user namespaces, and qemu-user-static with Linux 6.7 or with its handler registered"]
fn an_aarch64_program_starts_children_and_scripts() {
    let place = Place::with_toolchain("el7 --arch aarch64");
    place.write("parent.c", PARENT);
    place.write_script("script", "getconf GNU_LIBC_VERSION | sed s/glibc/on/");
    place.command("toolchain/bin/cc parent.c -o parent").ok();
    assert_eq!(place.on_target("./parent").ok().out, "child of user 0, on 2.17\n");
    assert_eq!(place.on_target("./script").ok().out, "on 2.17\n");
    place.write("direct.text", "#!./parent  one argument\n");
    place.command("install direct.text direct").ok();
    assert_eq!(place.on_target("./direct").ok().out, "./parent of user 0, ");
    place.shell("install -m 600 -o 4242 parent.c private").ok();
    place.on_target("sh -c <private").ok();
    place.on_target("--bare sh").refuses(&["is a program for x86_64"]);

    let as_user = format!(
        "cp {FORGE} forge; ./forge mirror toolchain --out mirror >&2; install -d -o 4242 cache
         setpriv --reuid 4242 --regid 4242 --clear-groups \
         ./forge run --cache-dir cache --mirror mirror --offline --toolchain toolchain ./parent"
    );
    assert_eq!(place.shell(&as_user).ok().out, "child of user 4242, on 2.17\n");

    // Outside `run` such a program starts only if the machine has a handler of its own.
    let machine_has_handler = place.command("./parent").output().is_ok();
    let no_user_namespaces = |line: &str| {
        let script =
            format!("echo 0 >/proc/sys/user/max_user_namespaces; sysroot-forge run --toolchain toolchain {line}");
        let mut command = place.command("unshare -r sh -euc");
        command.arg(script);
        command
    };
    if machine_has_handler {
        no_user_namespaces("./parent").ok().says(&["on 2.17"]);
    } else {
        no_user_namespaces("./parent").exits(7).says(&["cannot start aarch64 programs", "Linux 6.7"]);
        no_user_namespaces("./direct").ok().says(&["./parent of user 0"]);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn as_deployed_hides_libraries_from_an_absolute_search_path_too() {
    let place = Place::with_toolchain("el7");
    place.write("f.c", "int f(void) { return 0; }");
    place.shell("mkdir -p prefix/{include,lib}; toolchain/bin/cc -shared -fPIC f.c -o prefix/lib/libf.so").ok();
    place.forge("make el7 --prefix prefix --out site").ok();
    place.write("threads.c", "#include <omp.h>\nint main(void) { return omp_get_thread_num(); }");
    place.write("user.c", "int f(void); int main(void) { return f(); }");
    place
        .shell("site/bin/cc -fopenmp threads.c -o threads; site/bin/cc user.c -lf -Wl,-rpath,$PWD/prefix/lib -o user")
        .ok();
    for (program, library) in [("./threads", "libgomp.so.1"), ("./user", "libf.so")] {
        place.forge("run --toolchain site").arg(program).ok();
        place.forge("run --toolchain site --as-deployed").arg(program).exits(127).says(&[library]);
    }
    place.forge("run --toolchain site --as-deployed --bind prefix ./user").ok();
    place.forge("run --toolchain site --as-deployed -- cat /lib64/libstdc++.so.6 /lib64/libgcc_s.so.1").ok();
}
