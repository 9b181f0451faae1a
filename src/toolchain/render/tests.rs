//! Whole rendered toolchains, so that a change of a template is a diff that can be read.

use crate::toolchain::choices::Addon;
use crate::toolchain::host::toolkit::ToolkitFacts;
use crate::toolchain::plan::Surroundings;
use crate::toolchain::plan::tests::payload_for;
use crate::toolchain::spec::AddonPlace;

fn rendered(flags: &str, found: &Surroundings) -> String {
    let payload = payload_for(flags, found);
    let mut files: Vec<_> =
        super::files(&payload).unwrap().into_iter().map(|(path, text)| (path.to_string(), text)).collect();
    files.extend(super::local_rc(&payload, "/fork/toolchain".as_ref()).unwrap().map(|rc| ("local.bazelrc".into(), rc)));
    files.iter().map(|(path, text)| format!("======== {path}\n{text}")).collect()
}

fn fork(release: &str, cuda: Option<&str>) -> Surroundings {
    let toolkit = cuda.map(|version| ToolkitFacts {
        version: version.parse().unwrap(),
        newest_gcc: None,
        libraries: [].into(),
        has: Vec::new(),
        addons: [(Addon::Cudnn, AddonPlace { major: 7, path: None })].into(),
        unmet_needs: Vec::new(),
    });
    Surroundings {
        in_tensorflow: true,
        tensorflow_release: release.parse().ok(),
        toolkit,
        ..Surroundings::plain().unwrap()
    }
}

#[test]
fn toolchains_of_each_bazel_era_match_their_snapshots() {
    let plain = || Surroundings::plain().unwrap();
    let cases = [
        ("bazel-0.15-el6", "el6 --bazel 0.15", plain()),
        ("bazel-0.24-tensorflow-1.14", "el6 --tensorflow auto --cxx-abi new --cuda /cuda", fork("1.14", Some("10.0"))),
        ("bazel-4-aarch64", "el8 --arch aarch64 --bazel 4.2 --bazel-package @el8//", plain()),
        (
            "bazel-6-tensorflow-2.19",
            "el7 --tensorflow auto --clang 18 --cuda 12.4 --cuda-compiler clang",
            fork("2.19", None),
        ),
        ("bazel-7-cuda", "el7 --bazel 7.7 --cuda 12.4 --gpu-arch sm_80,compute_80", plain()),
        ("bazel-9-el7", "el7", plain()),
        ("bazel-9-mold-prefix", "el7 --mold --prefix /opt/libraries --cuda 12.4", plain()),
    ];
    insta::with_settings!({ snapshot_path => "../../../tests/snapshots", prepend_module_to_snapshot => false, omit_expression => true }, {
        for (name, flags, found) in cases {
            insta::assert_snapshot!(name, rendered(flags, &found));
        }
    });
}
