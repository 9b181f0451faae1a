//! The value of a setting, as `pyproject.toml` has it. Unlike the TOML crate's own type, a table keeps its order,
//! because a variable in `environment` may use the variables before it.

use anyhow::Result;
use toml::de::{DeTable, DeValue};

#[derive(Clone)]
pub enum Value {
    /// A string, a number or a boolean.
    Text(String),
    List(Vec<Value>),
    Table(Vec<(String, Value)>),
}

impl Value {
    pub fn parse_file(file_text: &str) -> Result<Self> {
        Ok(Self::from_table(DeTable::parse(file_text)?.get_ref()))
    }

    fn from_table(table: &DeTable) -> Self {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let converted =
            entries.iter().map(|(key, value)| (key.get_ref().to_string(), Self::from_toml(value.get_ref())));
        Self::Table(converted.collect())
    }

    fn from_toml(value: &DeValue) -> Self {
        match value {
            DeValue::Table(table) => Self::from_table(table),
            DeValue::Array(items) => Self::List(items.iter().map(|item| Self::from_toml(item.get_ref())).collect()),
            DeValue::String(text) => Self::Text(text.to_string()),
            DeValue::Integer(number) => Self::Text(number.to_string()),
            DeValue::Float(number) => Self::Text(number.to_string()),
            DeValue::Datetime(date) => Self::Text(date.to_string()),
            // cibuildwheel passes a boolean on as Python spells it.
            DeValue::Boolean(is_true) => Self::Text(if *is_true { "True" } else { "False" }.into()),
        }
    }

    /// Empty unless this is a table.
    pub fn entries(&self) -> &[(String, Value)] {
        if let Self::Table(entries) = self { entries } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// A list's items. Any other value is its own only item.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// The texts among `items`.
    pub fn texts(&self) -> Vec<&str> {
        self.items()
            .iter()
            .filter_map(|item| if let Self::Text(text) = item { Some(text.as_str()) } else { None })
            .collect()
    }
}
