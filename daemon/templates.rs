//! Every comment, pull request, checklist and page is a Tera template under `templates/`.

use std::path::Path;

use anyhow::Context as _;
use include_dir::{Dir, include_dir};
use serde::Serialize;
use tera::{Context, Tera};

use crate::text::template::with_filters;

#[doc(hidden)]
pub use crate::released::templates::*;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");

pub struct Templates(Tera);

impl Templates {
    /// Loads the built-in templates; a file of the same name under `overrides` replaces one.
    pub fn load(overrides: Option<&Path>) -> anyhow::Result<Self> {
        let mut sources = Vec::new();
        let mut folders = vec![&BUILT_IN];
        while let Some(folder) = folders.pop() {
            folders.extend(folder.dirs());
            for file in folder.files() {
                let source = match overrides.map(|root| root.join(file.path())) {
                    Some(path) if path.exists() => std::fs::read_to_string(&path)
                        .with_context(|| format!("cannot read {}", path.display()))?,
                    _ => String::from_utf8(file.contents().to_vec())?,
                };
                sources.push((file.path().display().to_string(), source));
            }
        }
        let mut tera = with_filters();
        tera.add_raw_templates(sources)?;
        Ok(Self(tera))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_template(name)
    }

    /// Renders the template at `name`, such as `backport/status.md`. Only `.html` is escaped by
    /// itself: Markdown templates pass foreign text through `md`, `code`, `cell` or `fence`.
    pub fn render(&self, name: &str, values: &impl Serialize) -> anyhow::Result<String> {
        Ok(self.0.render(name, &Context::from_serialize(values)?)?)
    }
}
