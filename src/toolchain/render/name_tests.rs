//! Tera takes a name that it does not know for false. These tests make a misspelt name in a template an error.

use serde_json::Value;

use super::model::RenderModel;
use super::templates::{self, Source};
use crate::base::error;
use crate::toolchain::plan::Surroundings;
use crate::toolchain::plan::tests::payload_for;

/// The values of the model that carry rows of `sysroots/capabilities.toml`.
const TOOLS: [&str; 5] = ["bazel", "compiler", "cuda", "glibc", "tensorflow"];

/// The model of a toolchain that has every tool and every optional field.
fn full_model(compiler_flag: &str) -> Value {
    let flags = "el7 --cxx-abi old --cxx-runtime shared --cuda 12.4 --cuda-libraries cudnn --tensorflow 2.18";
    let payload = payload_for(&format!("{flags} {compiler_flag}"), &Surroundings::plain().unwrap());
    serde_json::to_value(RenderModel::new(&payload).unwrap()).unwrap()
}

/// The words in a template's tags, such as `bazel.has_platforms`. Quoted text is left out.
fn words_in_tags(template: &str) -> Vec<String> {
    let mut words = Vec::new();
    for (opening, closing) in [("{%", "%}"), ("{{", "}}")] {
        for after_opening in template.split(opening).skip(1) {
            let tag = after_opening.split(closing).next().unwrap().replace("?.", ".");
            for unquoted in tag.split('"').step_by(2) {
                words.extend(unquoted.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).map(String::from));
            }
        }
    }
    words
}

/// Each `TOOL.NAME` in the template that the model lacks, and each capability that is asked of something else.
fn unknown_names(template: &str, model: &Value) -> Vec<String> {
    let mut unknown = Vec::new();
    for word in words_in_tags(template) {
        let mut parts = word.split('.');
        let (Some(owner), Some(name)) = (parts.next(), parts.next()) else { continue };
        let is_capability = name.starts_with("has_") || name.starts_with("needs_");
        if (TOOLS.contains(&owner) || is_capability) && model[owner].get(name).is_none() {
            unknown.push(word.clone());
        }
    }
    unknown
}

#[test]
fn templates_ask_only_for_capabilities_that_exist() {
    let mut sources = templates::sources(&templates::FOLDER);
    sources.push(Source { path: "components.toml", text: include_str!("../../../sysroots/components.toml") });
    for model in [full_model("--gcc 12"), full_model("--clang 18")] {
        for Source { path, text } in &sources {
            let unknown = unknown_names(text, &model);
            assert!(unknown.is_empty(), "{path} asks for {unknown:?}");
        }
        let mistakes = "{% if bazel.has_platforms and cuda?.has_platforms or bazel.hsa_features %}{{ gcc.has_cxx17 }}";
        assert_eq!(unknown_names(mistakes, &model), ["cuda.has_platforms", "bazel.hsa_features", "gcc.has_cxx17"]);
    }
}

#[test]
fn a_template_can_ask_only_for_a_component_that_exists() {
    let payload = payload_for("el7 --fortran", &Surroundings::plain().unwrap());
    let renderer = super::renderer_for(&RenderModel::new(&payload).unwrap()).unwrap();
    let ask = |name: &str| renderer.fill_in(&format!("{{{{ has_component(name=\"{name}\") }}}}"));
    assert_eq!(ask("fortran").unwrap(), "true");
    assert_eq!(ask("clang").unwrap(), "false");
    assert!(error::one_line(&ask("fortan").unwrap_err()).contains("there is no component fortan"));
}
