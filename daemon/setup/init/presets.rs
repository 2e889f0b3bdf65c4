//! Turns CMake's presets into suites.

use std::collections::BTreeSet;

use serde_json::Value;

const FILE: &str = "CMakePresets.json";
/// Deeper than any real chain, and the end of a cycle.
const DEEPEST_INHERITANCE: usize = 16;
const FILTERS: [(&str, &str); 4] = [
    ("tests", "/filter/include/name"),
    ("labels", "/filter/include/label"),
    ("exclude_tests", "/filter/exclude/name"),
    ("exclude_labels", "/filter/exclude/label"),
];
/// What a test preset can say that changes its tests, and a suite cannot.
const UNSUPPORTED: [&str; 4] = [
    "/environment",
    "/filter/include/index",
    "/filter/include/useUnion",
    "/filter/exclude/fixtures",
];

type Read<'a> = &'a dyn Fn(&str) -> anyhow::Result<Option<String>>;

/// The presets of one kind.
#[derive(Default)]
struct Presets(Vec<Value>);

#[derive(Default)]
struct Document {
    configure: Presets,
    build: Presets,
    test: Presets,
}

/// A TOML table for each test preset or, with none, each configure preset. Presets overlap, so all
/// but the first are commented out.
pub fn suites(read: Read<'_>, notes: &mut Vec<String>) -> anyhow::Result<Vec<String>> {
    let document = Document::read(read, notes)?;
    let mut pairs: Vec<_> = (document.test.visible())
        .filter_map(|name| Some((name, document.test.field(name, "/configurePreset")?.as_str()?)))
        .collect();
    if pairs.is_empty() {
        pairs.extend(document.configure.visible().map(|name| (name, name)));
    }
    // A condition mostly means another operating system.
    pairs.sort_by_key(|&(name, configure)| {
        let conditional = document.configure.field(configure, "/condition").is_some();
        (conditional, !["ci", "default"].contains(&name))
    });
    if let [(first, _), _, ..] = pairs[..] {
        let count = pairs.len();
        notes.push(format!("Of {count} CMake presets, only `{first}` is switched on. Choose those that a backport must pass."));
    }
    let suite = |(index, (name, configure))| {
        let table = document.suite(name, configure, notes);
        if index == 0 { table } else { format!("#{}", table.replace('\n', "\n#")) }
    };
    Ok(pairs.into_iter().enumerate().map(suite).collect())
}

impl Document {
    fn read(read: Read<'_>, notes: &mut Vec<String>) -> anyhow::Result<Self> {
        let mut document = Self::default();
        let (mut waiting, mut seen) = (vec![FILE.to_owned()], BTreeSet::new());
        while let Some(path) = waiting.pop() {
            if !seen.insert(path.clone()) {
                continue;
            }
            let file: Value = match read(&path)?.map(|text| serde_json::from_str(&text)) {
                Some(Ok(file)) => file,
                None if path == FILE => continue,
                fault => {
                    let cause = fault.and_then(Result::err).map(|error| error.to_string());
                    let cause = cause.as_deref().unwrap_or("it is not in the repository");
                    notes.push(format!("The presets of {path} are left out: {cause}."));
                    continue;
                }
            };
            document.configure.0.extend(list(&file["configurePresets"]).cloned());
            document.build.0.extend(list(&file["buildPresets"]).cloned());
            document.test.0.extend(list(&file["testPresets"]).cloned());
            waiting.extend(names(&file["include"]).map(|included| beside(&path, included)));
        }
        Ok(document)
    }

    fn suite(&self, name: &str, configure: &str, notes: &mut Vec<String>) -> String {
        let key = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let mut table = format!("[gate.suites.{key}.cmake]\npreset = {}", super::quoted(configure));
        let builds_it = |build: &&str| {
            self.build.field(build, "/configurePreset").is_some_and(|preset| preset == configure)
        };
        let build = [name, configure].into_iter().find(builds_it);
        if let Some(targets) = build.and_then(|build| self.build.field(build, "/targets")) {
            table +=
                &format!("\ntargets = {}", toml::Value::from(names(targets).collect::<Vec<_>>()));
        }
        for (key, pointer) in FILTERS {
            if let Some(filter) = self.test.field(name, pointer).and_then(Value::as_str) {
                table += &format!("\n{key} = {}", super::quoted(filter));
            }
        }
        for pointer in UNSUPPORTED.iter().filter(|field| self.test.field(name, field).is_some()) {
            let field = pointer[1..].replace('/', ".");
            notes.push(format!("`{field}` of the test preset `{name}` is not carried over."));
        }
        table
    }
}

impl Presets {
    fn visible(&self) -> impl Iterator<Item = &str> {
        let visible = self.0.iter().filter(|preset| preset["hidden"] != true);
        visible.filter_map(|preset| preset["name"].as_str())
    }

    /// A preset's own value, or else that of the first parent to have one.
    fn field(&self, name: &str, pointer: &str) -> Option<&Value> {
        self.inherited(name, pointer, DEEPEST_INHERITANCE).filter(|value| !value.is_null())
    }

    fn inherited(&self, name: &str, pointer: &str, depth: usize) -> Option<&Value> {
        let preset = self.0.iter().find(|preset| preset["name"] == name)?;
        preset.pointer(pointer).or_else(|| {
            let depth = depth.checked_sub(1)?;
            names(&preset["inherits"]).find_map(|parent| self.inherited(parent, pointer, depth))
        })
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// CMake takes one string wherever it takes a list of them.
fn names(value: &Value) -> impl Iterator<Item = &str> {
    list(value).chain([value]).filter_map(Value::as_str)
}

/// Where in the repository `file` finds `included`.
fn beside(file: &str, included: &str) -> String {
    let (from, included) = match included.strip_prefix("${sourceDir}/") {
        Some(from_root) => ("", from_root),
        None => (file, included.trim_start_matches("${fileDir}/")),
    };
    let mut parts: Vec<_> = from.split('/').collect();
    parts.pop();
    for part in included.split('/').filter(|part| !["", "."].contains(part)) {
        if part != ".." || parts.pop().is_none() {
            parts.push(part);
        }
    }
    parts.join("/")
}
