//! The branch, title and body of a backport's pull request.

use serde::{Deserialize, Serialize};

use crate::github::{BODY_LIMIT, TITLE_LIMIT};
use crate::ids::Number;
use crate::templates::{Templates, render_setting};
use crate::text::{clip, markdown};

/// GitHub allows 255 bytes, `refs/heads/` included; the rest is room for a suffix.
const BRANCH_LIMIT: usize = 230;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Naming {
    branch: BranchTemplate,
    title: Template,
    body: Option<Template>,
}

/// What the templates may use. `number`, `title`, `body` and `author` are the first source's.
#[derive(Debug, Default, Serialize)]
pub struct Values {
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
struct Template(String);

/// A template that starts with fixed text. The daemon pushes only under that prefix.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct BranchTemplate(Template);

impl Naming {
    /// Every character that a shell or git could take for more than a name becomes a hyphen.
    pub fn branch(&self, values: &Values) -> anyhow::Result<String> {
        let rendered = render_setting(&self.branch.0.0, values)?;
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        let mut name = rendered.replace(|c| !plain(c), "-");
        name.truncate(BRANCH_LIMIT);
        let parts = name.split('/').filter_map(|part| {
            let words: Vec<_> = part.split('.').filter(|word| !word.is_empty()).collect();
            Some(words.join(".").replace(".lock", "-lock")).filter(|part| !part.is_empty())
        });
        Ok(parts.collect::<Vec<_>>().join("/"))
    }

    pub fn title(&self, values: &Values) -> anyhow::Result<String> {
        // A squash makes the title a commit's subject, where `Fixes #7` would close the issue.
        let title = markdown::disarm_closing(&render_setting(&self.title.0, values)?);
        Ok(clip(title.replace(char::is_control, " ").trim(), TITLE_LIMIT).into_owned())
    }

    /// Only such a template can use the source's body.
    pub fn has_own_body(&self) -> bool {
        self.body.is_some()
    }

    /// `footer` is kept whole, however long the rest is.
    pub fn body(
        &self,
        values: Values,
        templates: &Templates,
        footer: &str,
    ) -> anyhow::Result<String> {
        let (title, body) = (markdown::disarm(&values.title), markdown::disarm(&values.body));
        let values = Values { title, body, ..values };
        let text = match &self.body {
            Some(template) => render_setting(&template.0, &values)?,
            None => templates.render("backport/body.md", &values)?,
        };
        let text = clip(text.trim_end(), BODY_LIMIT.saturating_sub(footer.len() + 2));
        Ok(format!("{text}\n\n{footer}"))
    }
}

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
        let sample = Values { sources: vec![Number(1)], ..Values::default() };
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_title_gives_a_valid_branch_under_the_prefix(title in r"(\PC|\.\.|/|\.lock|@\{|\n){0,200}") {
            let branch = "bp/{{ number }}{{ title }}".to_owned().try_into().unwrap();
            let naming = Naming { branch, ..Naming::default() };
            let name = naming.branch(&Values { title, ..Values::default() }).unwrap();
            let reference = format!("refs/heads/{name}");
            prop_assert!(git2::Reference::is_valid_name(&reference), "{}", name);
            prop_assert!(name.starts_with("bp/0") && reference.len() < 250);
        }
    }
}
