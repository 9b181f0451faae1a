//! `Choices` as the flags that would make them, for messages and for the command in a toolchain's README.

use std::fmt::{self, Display};
use std::path::Path;

use super::Choices;
use crate::base::text::shell_word;

/// One flag of `make`. It is displayed as a shell reads it, as in `--gcc 12`.
pub struct Flag<'a> {
    /// Without the dashes.
    pub name: &'a str,
    value: Option<String>,
}

impl Display for Flag<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "--{} {}", self.name, shell_word(value)),
            None => write!(f, "--{}", self.name),
        }
    }
}

impl Choices {
    /// The flags that make these choices. Rendered files show the flags, so their order must not change.
    pub fn flags(&self) -> Vec<Flag<'_>> {
        let mut flags = FlagList(Vec::new());
        flags.add_value("arch", self.arch);
        flags.add_value("gcc", self.gcc);
        flags.add_value("clang", self.clang);
        flags.add_value("devtoolset", self.devtoolset);
        flags.add_list("package", &self.packages);
        flags.add_value("cxx-abi", self.cxx_abi);
        flags.add_value("cxx-runtime", self.cxx_runtime);
        flags.add_value("cuda", self.cuda.as_ref());
        flags.add_list("cuda-libraries", &self.cuda_libraries);
        flags.add_value("cuda-compiler", self.cuda_compiler);
        flags.add_list("gpu-arch", &self.gpu_archs);
        flags.add_value("cudnn", self.addons.cudnn.as_deref().map(Path::display));
        flags.add_value("nccl", self.addons.nccl.as_deref().map(Path::display));
        flags.add_value("tensorflow", self.tensorflow);
        flags.add_value("bazel", self.bazel);
        flags.add_value("bazel-package", self.bazel_package.as_ref());
        flags.add_value("name", self.name.as_ref());
        if self.host_python {
            flags.add_switch("host-python");
        }
        for folder in &self.prefixes {
            flags.add_value("prefix", Some(folder.display()));
        }
        for name in self.switches.names() {
            flags.add_switch(name);
        }
        flags.0
    }

    /// Whether the flag of this name was given, with any value.
    pub fn has_flag(&self, name: &str) -> bool {
        self.flags().iter().any(|flag| flag.name == name)
    }
}

/// Collects flags, and leaves out each flag that was given no value.
struct FlagList<'a>(Vec<Flag<'a>>);

impl<'a> FlagList<'a> {
    fn add_switch(&mut self, name: &'a str) {
        self.0.push(Flag { name, value: None });
    }

    fn add_value(&mut self, name: &'a str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.0.push(Flag { name, value: Some(value.to_string()) });
        }
    }

    fn add_list(&mut self, name: &'a str, values: &[impl Display]) {
        if !values.is_empty() {
            let items: Vec<String> = values.iter().map(ToString::to_string).collect();
            self.add_value(name, Some(items.join(",")));
        }
    }
}
