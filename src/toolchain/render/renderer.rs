//! The templates, together with the values that they may ask for about one toolchain.

use anyhow::{Context as _, Result};
use serde::Serialize;
use tera::{Context, Tera};

use super::model::RenderModel;
use super::templates;

pub struct Renderer {
    templates: &'static Tera,
    context: Context,
}

impl Renderer {
    pub fn new(model: &RenderModel) -> Result<Self> {
        Ok(Self { templates: templates::parsed()?, context: Context::from_serialize(model)? })
    }

    pub fn without_toolchain() -> Result<Self> {
        Ok(Self { templates: templates::parsed()?, context: Context::new() })
    }

    /// Gives every template that is rendered from now on one more value.
    pub fn set(&mut self, name: &'static str, value: &impl Serialize) {
        self.context.insert(name, value);
    }

    /// Renders the file with this path in `templates/`.
    pub fn render(&self, template: &str) -> Result<String> {
        self.templates.render(template, &self.context).with_context(|| format!("cannot render {template}"))
    }

    /// Renders a text from a component's row.
    pub fn fill_in(&self, text: &str) -> Result<String> {
        self.templates.render_str(text, &self.context, false).with_context(|| format!("cannot render {text}"))
    }
}
