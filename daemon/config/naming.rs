//! The policy's templates for a backport's branch, title and body.

use serde::{Deserialize, Serialize};

use crate::ids::Number;
use crate::text::template::render_setting;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Naming {
    pub(crate) branch: BranchTemplate,
    pub(crate) title: Template,
    pub(crate) body: Option<Template>,
}

/// What the templates may use. `number`, `title`, `body` and `author` are the first source's.
#[derive(Debug, Default, Serialize)]
pub struct NamingValues {
    pub number: i64,
    pub title: String,
    pub body: String,
    pub author: String,
    pub target: String,
    pub sources: Vec<Number>,
}

/// A template that has been tried, so that a fault in it is found with its line.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Template(pub String);

/// A template that starts with fixed text. The daemon pushes only under that prefix.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct BranchTemplate(pub Template);

impl Default for Naming {
    fn default() -> Self {
        Self {
            branch: BranchTemplate(Template("backport-{{ number }}-to-{{ target }}".into())),
            title: Template("[Backport {{ target }}] {{ title }}".into()),
            body: None,
        }
    }
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let sample = NamingValues { sources: vec![Number(1)], ..NamingValues::default() };
        render_setting(&source, &sample).map_err(|error| format!("{error:#}"))?;
        Ok(Self(source))
    }
}

impl TryFrom<String> for BranchTemplate {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        if !source.starts_with(|c: char| c.is_ascii_alphanumeric()) || !source.contains("{{") {
            return Err("a branch template is a fixed prefix followed by values, as in \
                        \"backport-{{ number }}-to-{{ target }}\""
                .into());
        }
        source.try_into().map(Self)
    }
}
