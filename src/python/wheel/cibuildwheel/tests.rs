use super::Configuration;

const FILE: &str = r#"
[tool.cibuildwheel]
build = "cp3{9,10,14t}-*"
skip = ["*-musllinux_*", "cp39-*aarch64"]
test-skip = "*aarch64"
test-requires = "pytest 'numpy >= 1'"
test-command = ["echo a", "pytest {project}"]
before-build = "make"
config-settings = { quiet = true, define = ["A=1", "B=2"] }
manylinux-x86_64-image = "manylinux2014"
manylinux-i686-image = "manylinux2014"
repair-wheel-command = ""
test-comand = "true"

[tool.cibuildwheel.linux]
before-all = "yum install -y libffi-devel"
environment = { Z = "1", A = "$Z" }

[tool.cibuildwheel.macos]
before-build = "brew install x"

[[tool.cibuildwheel.overrides]]
select = "cp310-*"
inherit = { test-requires = "append", before-build = "prepend", config-settings = "append" }
test-requires = ["old; python_version < '3.11'"]
before-build = "(/usr/bin/dnf install x)"
config-settings = "define=C=3"
environment = "ONLY=this"
"#;

#[test]
fn builds_are_selected_by_patterns_with_braces() {
    let configuration = Configuration::read(FILE).unwrap();
    let selects = |identifier| configuration.selects(identifier).unwrap();
    assert!(selects("cp39-manylinux_x86_64") && selects("cp314t-manylinux_aarch64"));
    assert!(!selects("cp314-manylinux_x86_64") && !selects("cp39-manylinux_aarch64"));
    assert!(Configuration::read("").unwrap().selects("cp311-manylinux_x86_64").unwrap());
}

#[test]
fn each_form_of_a_value_is_read() {
    let settings = Configuration::read(FILE).unwrap().settings_for("cp39-manylinux_x86_64").unwrap();
    assert_eq!(settings.environment, "Z=\"1\"\nA=\"$Z\"");
    assert_eq!(settings.test_requires, ["pytest", "numpy >= 1"]);
    assert_eq!(settings.test_command.unwrap(), "echo a && pytest {project}");
    assert_eq!(settings.before_build.unwrap(), "make");
    assert_eq!(settings.config_settings, ["quiet=True", "define=A=1", "define=B=2"].map(|text| text.parse().unwrap()));
}

#[test]
fn an_override_replaces_or_joins() {
    let settings = Configuration::read(FILE).unwrap().settings_for("cp310-manylinux_aarch64").unwrap();
    assert_eq!(settings.environment, "ONLY=this");
    assert_eq!(settings.test_requires, ["pytest", "numpy >= 1", "old; python_version < '3.11'"]);
    assert_eq!(settings.config_settings, ["quiet=True", "define=C=3"].map(|text| text.parse().unwrap()));
    assert_eq!((settings.before_build, settings.test_command), (None, None));
}

#[test]
fn each_setting_that_is_not_honoured_is_named_once() {
    let builds = ["cp39-manylinux_x86_64", "cp310-manylinux_x86_64"];
    let warnings = Configuration::read(FILE).unwrap().not_honoured(&builds).unwrap();
    let expected = [
        "`before-build` is not run, because it calls dnf",
        "cibuildwheel's `before-all` is not honoured",
        "cibuildwheel's `manylinux-x86_64-image` is not honoured",
        "cibuildwheel's `test-comand` is not honoured",
    ];
    assert_eq!(warnings.keys().collect::<Vec<_>>(), expected);
}

#[test]
fn only_commands_that_change_the_machine_are_held_back() {
    use super::not_honoured::system_installer_in;
    assert_eq!(system_installer_in("pip install x&&sudo apt-get install y"), Some("apt-get"));
    assert_eq!(system_installer_in("curl https://sh.rustup.rs/ -sSf | sh"), Some("sh.rustup.rs"));
    assert_eq!(system_installer_in("pip install yum-parser && python tools/adapt.py"), None);
}
