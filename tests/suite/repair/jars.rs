//! `repair --retrofit` on the native libraries in jars, judged by a real Java on the target.

use super::repair;
use crate::support::{Place, Run, tool};

/// Like the usual JNI packages, this copies its library into a temporary folder and loads that copy.
const MAIN_CLASS: &str = r#"import java.nio.file.*;
public class Main {
    static native int count(int size);
    public static void main(String[] arguments) throws Exception {
        Path copy = Files.createTempDirectory(Path.of("."), "native").resolve("libcount.so").toAbsolutePath();
        Files.copy(Main.class.getResourceAsStream("/linux/libcount.so"), copy);
        System.load(copy.toString());
        System.out.println(count(1000));
    }
}"#;

/// This needs both a polyfill and a newer C++ library.
const NATIVE_PART: &str = r#"#include <sstream>
#include <sys/random.h>
extern "C" int Java_Main_count(void *, void *, int size) {
    char bytes[8];
    std::ostringstream text;
    text << size + getrandom(bytes, sizeof bytes, 0);
    return std::stoi(text.str());
}"#;

#[test]
#[ignore = "needs g++, Java, zip and user namespaces"]
fn a_jars_library_runs_on_el7_also_from_a_nested_jar_and_a_signed_jar_is_refused() {
    let place = Place::with_toolchain("el7");
    let java = tool("java").display().to_string();
    place.write("Main.java", MAIN_CLASS);
    place.write("count.cc", NATIVE_PART);
    let script = format!(
        "mkdir -p classes/linux app signed META-INF; {java}/bin/javac -d classes Main.java
        g++ -shared -fPIC count.cc -o classes/linux/libcount.so; (cd classes; zip -qr ../app/plain.jar .)
        cp app/plain.jar inner.jar; zip -0q nested.zip inner.jar; (echo '#!/bin/sh'; cat nested.zip) >app/nested.war
        cp inner.jar signed; echo signature >META-INF/KEY.SF; zip -q signed/inner.jar META-INF/KEY.SF"
    );
    place.shell(&script).ok();
    let on_el7 = |jar: &str| place.on_target(&format!("--bind {java} {java}/bin/java -Xshare:off -cp {jar} Main"));

    repair(&place, "app --out plain").exits(1).says(&["--retrofit"]);
    repair(&place, "--retrofit app --out out").ok().says(&["by the absolute path", "bundled libretrofit-"]);
    assert_eq!(on_el7("out/plain.jar").ok().out, "1008\n");
    place
        .shell("head -1 out/nested.war; unzip -v out/nested.war; unzip -qd unpacked out/nested.war")
        .ok()
        .says(&["Stored", "#!/bin/sh"]);
    assert_eq!(on_el7("unpacked/inner.jar").ok().out, "1008\n");

    place.shell("mv out moved").ok();
    repair(&place, "--retrofit moved --out again").ok();
    place.shell("rm -r moved").ok();
    assert_eq!(on_el7("again/plain.jar").ok().out, "1008\n");
    repair(&place, "--retrofit signed/inner.jar --out out").refuses(&["inner.jar", "is signed"]);

    repair(&place, "--retrofit --in-place app").ok();
    assert_eq!(on_el7("app/plain.jar").ok().out, "1008\n");
    for jar in ["plain.jar", "nested.war"] {
        place.shell(&format!("cp app/{jar} repaired; zip -q app/{jar} Main.java")).ok();
        place.forge("repair --undo app").refuses(&[jar, "was changed after the repair"]);
        assert_eq!(on_el7("app/plain.jar").ok().out, "1008\n");
        place.shell(&format!("mv repaired app/{jar}")).ok();
    }
    place.forge("repair --undo app").ok();
    assert_eq!(place.bytes("app/plain.jar"), place.bytes("inner.jar"));
}
