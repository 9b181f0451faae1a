//! Packs wheels, and installs them on the target.

use super::{Place, Ran, Run, tool};

/// Packs what `folder` holds, as it is saved by hand: with CRLF, and a `RECORD` that is wrong.
pub fn pack(place: &Place, folder: &str, project: &str, platform: &str) -> String {
    let (info, wheel) = (format!("{folder}/{project}-1.0.dist-info"), format!("{project}-1.0-py3-none-{platform}.whl"));
    place.write(&format!("{info}/METADATA"), format!("Metadata-Version: 2.1\nName: {project}\nVersion: 1.0\n"));
    place.write(
        &format!("{info}/WHEEL"),
        format!("Wheel-Version: 1.0\r\nRoot-Is-Purelib: false\r\nTag: py3-none-{platform}\r\n"),
    );
    place.write(&format!("{info}/RECORD"), "");
    place.shell(&format!("mkdir -p dist; cd {folder}; zip -1qr $OLDPWD/dist/{wheel} .")).ok();
    format!("dist/{wheel}")
}

/// Runs a Python on the target, where it sees none of the toolchain's libraries to ship.
pub fn python_on_target(place: &Place, arguments: &str) -> Ran {
    if !place.path("server").exists() {
        place.forge("make el7 --out server").ok();
        place.shell("rm server/payload/runtime/shared/*").ok();
    }
    let python = tool("builders").display().to_string();
    place
        .shell(&format!("PYTHONPATH=site sysroot-forge run -q --toolchain server {python}/bin/python {arguments}"))
        .ok()
}

/// With the target's pip, which takes only wheels whose tag fits.
pub fn install(place: &Place, wheels: &str) {
    python_on_target(place, &format!("-m pip install --no-index --no-deps --no-compile --target site {wheels}"));
}

/// `wheel unpack` checks every line of `RECORD`, and auditwheel works the tag out for itself.
pub fn check_with_other_tools(place: &Place, wheel: &str, tag: &str) {
    let checkers = tool("checkers/bin").display().to_string();
    place.shell(&format!("{checkers}/wheel unpack -d $(mktemp -dp .) {wheel}")).ok();
    place.shell(&format!("{checkers}/uv pip install --offline --no-cache --no-deps -p {checkers}/python --target $(mktemp -dp .) {wheel}")).ok();
    let shown =
        place.shell(&format!("{checkers}/auditwheel show {wheel}; ls {wheel}")).ok().says(&[&format!("{tag}.whl")]);
    assert_eq!(shown.out.split('"').nth(1), Some(tag), "{shown}");
}
