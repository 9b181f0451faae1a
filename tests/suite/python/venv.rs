//! `venv`, and the pinned Pythons themselves.

use super::without_index;
use crate::support::{DEAD_SERVER, Place, Run, matrix};

const USES_EACH_LIBRARY: &str = "
import bz2, ctypes, curses, decimal, hashlib, lzma, platform, readline, sqlite3, ssl, uuid, zlib
assert lzma.decompress(lzma.compress(b'x' * 99)) == zlib.decompress(zlib.compress(b'x' * 99))
assert sqlite3.connect(':memory:').execute('select 6 * 7').fetchone() == (42,)
assert ctypes.CDLL(None).abs(-3) == 3
assert ssl.create_default_context().cert_store_stats()['x509_ca'] > 100
print(platform.machine(), 'glibc', platform.os.confstr('CS_GNU_LIBC_VERSION').split()[1])
";

#[test]
fn an_environment_has_pip_and_certificates_and_nothing_else_to_build_with() {
    let place = Place::new();
    place.forge("venv --target el7 --python 3.10").arg("my env").ok().says(&["Python 3.10."]);
    place.write("check.py", USES_EACH_LIBRARY);
    let activated = |line: &str| place.shell(&format!(". 'my env/bin/activate'; {line}")).ok();
    activated("python check.py");
    activated("pip list").says(&["pip"]);
    activated("pip debug --verbose").says(&["manylinux_2_17_x86_64"]).never_says("manylinux_2_18");

    assert_eq!(place.names("my env/python/include"), ["python3.10"]);
    let linkable =
        place.names("my env/python/lib").into_iter().filter(|name| name.ends_with(".so") || name.ends_with(".a"));
    assert_eq!(
        linkable.filter(|name| !name.starts_with("libpython")).collect::<Vec<_>>(),
        ["libtcl8.6.so", "libtk8.6.so"]
    );
    let flags = "import sysconfig; print(sysconfig.get_config_vars('CC', 'CFLAGS', 'CPPFLAGS', 'LDFLAGS', 'LDSHARED'))";
    activated(&format!("python -c \"{flags}\"")).says(&["-O3"]).never_says("/").never_says("-march");
}

#[test]
fn what_cannot_work_is_refused_before_any_download() {
    let place = Place::new();
    place.write("taken/notes.txt", "mine");
    place.forge_alone("venv -t el7 -p 3.12 taken").refuses(&["taken exists already"]);
    assert_eq!(place.read("taken/notes.txt"), "mine");
    place.forge_alone("venv -t el6 -p 3.13 new").refuses(&["Python 3.13 is not pinned for glibc 2.12", "3.11, 3.12"]);
    place.forge_alone("venv -t el7 --arch aarch64 -p 3.8 new").refuses(&["3.9, 3.10"]);
    place.forge_alone("venv -t el7 -p 3.12 it's").refuses(&["no quote"]);
    place.forge_alone("venv -t el7 -p 3.12.1 new").exits(2).says(&["such as 3.12 or 3.14t"]);
    assert_eq!(place.names(""), ["taken"]);
}

#[test]
#[ignore = "needs user namespaces and wheels"]
fn an_environment_from_a_mirror_gets_wheels_that_work_on_the_target() {
    let place = Place::with_toolchain("el7");
    place.forge("mirror toolchain --bare --python 3.13 --out mirror").ok();
    let mut venv = place.forge_alone("venv --target centos7 --python cp313 env --mirror mirror");
    venv.env("SYSROOT_FORGE_CONDA_CHANNEL", DEAD_SERVER).ok();
    place.command("rm -r cache").ok();
    without_index(place.command("env/bin/pip install --no-compile numpy")).ok();
    let mut python = place.on_target("env/bin/python -c");
    python.arg("import numpy; print(numpy.linalg.det([[2, 1], [1, 3]]).round())").ok().says(&["5.0"]);
}

#[test]
#[ignore = "needs user namespaces and QEMU"]
fn every_pinned_python_passes_the_audit_and_works_on_its_glibc() {
    let listing = Place::new().forge("list --format json").ok().json();
    let mut cases = Vec::new();
    for set in listing["python"].as_array().unwrap() {
        for python in set["pythons"].as_array().unwrap().iter().rev() {
            cases.push([&set["glibc"], &set["arch"], python].map(|value| value.as_str().unwrap()));
        }
    }
    for [glibc, arch, python] in matrix(cases) {
        let place = Place::new();
        let target = format!("--target glibc{glibc} --arch {arch}");
        place.forge(&format!("venv {target} --python {python} env")).ok();
        // Only tkinter needs X11.
        place.forge(&format!("audit {target} --allow libX11.so.6 env")).ok();
        place.write("check.py", USES_EACH_LIBRARY);
        place.forge(&format!("run {target} env/bin/python check.py")).ok().says(&[&format!("{arch} glibc {glibc}")]);
    }
}
