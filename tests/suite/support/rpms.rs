//! A signed copy of the vault's layout, made with rpmbuild, createrepo_c and a throwaway key.
//! Its glibc is the real one. GCC 11's libraries stand in for the C++ packages.

use std::process::Command;

use super::{Place, Run};

const CATALOG: &str = r#"format = 1
[[target]]
name = "el7"
based_on = "el7"
rpms.repositories = [
  { vault = "os", keys = ["trusted.asc"] },
  { vault = "updates", keys = ["trusted.asc"] },
  { vault = "sclo", keys = ["trusted.asc"] },
]
"#;

pub const TOOLSET: &str = "devtoolset-11-libstdc++-devel";

pub struct Vault(pub Place);

impl Vault {
    pub fn new() -> Self {
        let vault = Self(Place::new());
        let place = &vault.0;
        place.write("catalog.toml", CATALOG);
        place.forge("make el7 --gcc 11 --out source").ok();
        vault
            .shell(
                "mkdir -m 700 keys; mkdir -p vault/{os,updates,sclo}
            for name in trusted stranger; do gpg -q --batch --passphrase '' --quick-gen-key $name rsa2048 sign; done
            gpg --armor --export trusted >trusted.asc",
            )
            .ok();

        let libraries = "mkdir -p lib64 usr/lib64";
        vault.add(
            "os",
            "glibc-2.17-1",
            "",
            &format!("{libraries}; cp -a $payload/sysroot/lib64/*{{.so.*,-2.17.so}} lib64"),
        );
        vault.add(
            "os",
            "glibc-devel-2.17-1",
            "",
            &format!(
                "{libraries}; cp -L $payload/sysroot/usr/lib64/{{*.o,*nonshared.a,libc.so,libpthread.so}} usr/lib64
            for name in m.so.6 dl.so.2 rt.so.1; do ln -s ../../lib64/lib$name usr/lib64/lib${{name%.*}}; done"
            ),
        );
        vault.add(
            "os",
            "glibc-headers-2.17-1",
            "",
            "mkdir usr; cp -R $payload/sysroot/usr/include usr; ln usr/include/{stdio,twin}.h",
        );
        // The linker finds a stub with only CentOS 7's symbols. Programs load the real code from usr/lib64.
        for (package, library) in [("libgcc-4.8.5-1", "libgcc_s.so.1"), ("libstdc++-4.8.5-1", "libstdc++.so.6")] {
            let copy = format!("cp $payload/runtime/lib/{library} lib64; cp $payload/stand-ins/{library} usr/lib64");
            vault.add("os", package, "", &format!("{libraries}; {copy}"));
        }
        vault.add("sclo", &format!("{TOOLSET}-11.2.1-1"), "", "
            headers=opt/rh/devtoolset-11/root/usr/include/c++; archives=opt/rh/devtoolset-11/root/usr/lib/gcc/x86_64-redhat-linux/11
            mkdir -p $headers $archives; cp -R $payload/gcc/lib/gcc/*/*/include/c++ $headers/11
            mv $headers/11/x86_64-{conda-linux-gnu,redhat-linux}
            cp $payload/runtime/lib/libstdc++-private.a $archives/libstdc++_nonshared.a");
        vault.index();
        vault
    }

    /// With gpg's keys, `sign KEY FILE`, and `$payload` for a toolchain to copy files from.
    pub fn shell(&self, script: &str) -> Command {
        let sign =
            r#"sign() { rpmsign --addsign --rpmv3 -D "_gpg_name $1" -D "__gpg $(command -v gpg)" "$2" >/dev/null; }"#;
        let mut command = self.0.shell(&format!("{sign}\n{script}"));
        command.env("GNUPGHOME", self.0.path("keys")).env("payload", self.0.path("source/payload"));
        command
    }

    /// Builds and signs `NAME-VERSION-RELEASE`, with more `spec` lines and the files that `fill` creates.
    pub fn add(&self, repository: &str, package: &str, spec: &str, fill: &str) {
        let [release, version, name] = package.rsplitn(3, '-').collect::<Vec<_>>()[..] else { panic!("{package}") };
        let spec = format!(
            "Name: {name}\nVersion: {version}\nRelease: {release}\nSummary: test\nLicense: none\nAutoReqProv: no\n{spec}\n\
             %description\n%install\ncp -a %{{_topdir}}/../files/. %{{buildroot}}\n%files\n/*\n"
        );
        self.0.write("package.spec", spec);
        let script = format!(
            "rm -rf files build; mkdir files; (cd files; {fill})
            rpmbuild -bb --quiet -D \"_topdir $PWD/build\" -D '__os_install_post %nil' -D '_build_id_links none' \
              -D '_binary_payload w0.xzdio' package.spec
            sign trusted build/RPMS/*/*.rpm; mv build/RPMS/*/*.rpm vault/{repository}"
        );
        self.shell(&script).ok();
    }

    /// Signs whatever the file holds, which rpmsign will not do once it has been altered.
    pub fn sign_as_it_is(&self, rpm: &str) {
        const LEAD: usize = 96;
        let bytes = self.0.bytes(rpm);
        let number = |at: usize| u32::from_be_bytes(bytes[at..][..4].try_into().unwrap()) as usize;
        let signed = &bytes[(LEAD + 16 + 16 * number(LEAD + 8) + number(LEAD + 12)).next_multiple_of(8)..];
        self.0.write("signed", signed);
        self.shell("gpg -q --batch --yes -u trusted -b signed").ok();
        let signature = self.0.bytes("signed.sig");
        let length = signature.len() as u32;
        let one_entry = [0x8ead_e801, 0, 1, length, 1002, 7, 0, length].map(u32::to_be_bytes).concat();
        let mut start = [&bytes[..LEAD], &one_entry, &signature].concat();
        start.resize(start.len().next_multiple_of(8), 0);
        self.0.write(rpm, [&start, signed].concat());
    }

    /// As in the vault, sclo's index is not signed.
    pub fn index(&self) {
        let script = "for name in os updates sclo; do createrepo_c -q --no-database vault/$name; done
            for name in os updates; do gpg -q --batch --yes -u trusted -ab vault/$name/repodata/repomd.xml; done";
        self.shell(script).ok();
    }

    pub fn make(&self, flags: &str, mirror: &str) -> Command {
        self.0.make(&format!("el7 --catalog catalog.toml --devtoolset 11 --centos-mirror {mirror} {flags}"))
    }
}

impl Drop for Vault {
    fn drop(&mut self) {
        self.shell("gpgconf --kill gpg-agent").ran();
    }
}
