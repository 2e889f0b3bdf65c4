//! Reads `.gitattributes` from the target's tree. libgit2 looks only at the work tree and `HEAD`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use git2::Oid;

use super::pattern;
use super::xdiff::is_binary;
use crate::git::Result;
use crate::git::objects::Objects;
use crate::git::tree::{self, Path};

pub enum Driver {
    Text,
    Union,
    Binary,
    /// The result depends on a program that only its users' machines have.
    Custom(String),
}

#[derive(Clone, PartialEq)]
enum Value {
    Set,
    Unset,
    Unspecified,
    Text(String),
}

/// One line: a pattern, or `[attr]name` to define a macro.
struct Rule {
    pattern: Vec<u8>,
    settings: Vec<(String, Value)>,
}

type Rules = Rc<[Rule]>;

const BUILT_IN: &[u8] = b"[attr]binary -diff -merge -text";

pub struct Attributes<'a> {
    objects: &'a Objects<'a>,
    root: Oid,
    by_directory: RefCell<HashMap<Path, Rules>>,
}

impl<'a> Attributes<'a> {
    pub fn new(objects: &'a Objects<'a>, root: Oid) -> Self {
        Self { objects, root, by_directory: RefCell::default() }
    }

    pub fn driver(&self, path: &[u8]) -> Result<Driver> {
        Ok(match self.value(path, "merge")? {
            Value::Set | Value::Unspecified => Driver::Text,
            Value::Unset => Driver::Binary,
            Value::Text(name) => match name.as_str() {
                "text" => Driver::Text,
                "union" => Driver::Union,
                "binary" => Driver::Binary,
                _ => Driver::Custom(format!("its attributes ask for the merge driver {name}")),
            },
        })
    }

    pub fn diffs_as_binary(&self, path: &[u8], data: &[u8]) -> Result<bool> {
        Ok(match self.value(path, "diff")? {
            Value::Set => false,
            Value::Unset => true,
            Value::Unspecified | Value::Text(_) => is_binary(data),
        })
    }

    fn value(&self, path: &[u8], name: &str) -> Result<Value> {
        // Strongest first: the clone's own file, then from the nearest directory outwards.
        let own = std::fs::read(self.objects.repo.commondir().join("info/attributes"));
        let mut files = vec![(&b""[..], parse(&own.unwrap_or_default()))];
        for directory in tree::ancestors(path) {
            files.push((directory, self.rules(directory)?));
        }
        files.push((b"", parse(BUILT_IN)));
        let rules =
            || files.iter().flat_map(|(at, rules)| rules.iter().rev().map(|rule| (*at, rule)));
        let mut macros = HashMap::new();
        for (_, rule) in rules().filter(|(directory, _)| directory.is_empty()) {
            if let Some(name) = rule.pattern.strip_prefix(b"[attr]") {
                macros.entry(name).or_insert(rule);
            }
        }
        let mut values = HashMap::new();
        for (directory, rule) in rules().filter(|(_, rule)| !rule.pattern.starts_with(b"[attr]")) {
            if pattern::matches(&rule.pattern, &path[directory.len()..]) {
                fill(&mut values, rule, &macros);
            }
        }
        Ok(values.get(name).map_or(Value::Unspecified, |&value| value.clone()))
    }

    fn rules(&self, directory: &[u8]) -> Result<Rules> {
        if let Some(rules) = self.by_directory.borrow().get(directory) {
            return Ok(Rc::clone(rules));
        }
        let file = self.objects.find(self.root, &[directory, b".gitattributes"].concat())?;
        let file = file.filter(|file| file.mode != tree::Mode::Submodule);
        let rules =
            parse(&file.map(|file| self.objects.read(file.id)).transpose()?.unwrap_or_default());
        self.by_directory.borrow_mut().insert(directory.to_vec(), Rc::clone(&rules));
        Ok(rules)
    }
}

/// Gives the attributes that have no value yet the rule's, expanding macros.
fn fill<'r>(
    values: &mut HashMap<&'r str, &'r Value>,
    rule: &'r Rule,
    macros: &HashMap<&[u8], &'r Rule>,
) {
    for (name, value) in rule.settings.iter().rev() {
        if values.contains_key(name.as_str()) {
            continue;
        }
        values.insert(name, value);
        if let (Value::Set, Some(expansion)) = (value, macros.get(name.as_bytes())) {
            fill(values, expansion, macros);
        }
    }
}

fn parse(text: &[u8]) -> Rules {
    text.split(|&byte| byte == b'\n').filter_map(|line| parse_rule(line.trim_ascii())).collect()
}

fn parse_rule(line: &[u8]) -> Option<Rule> {
    let (pattern, rest) = pattern::unquote(line).unwrap_or_else(|| {
        let end = line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len());
        (line[..end].to_vec(), &line[end..])
    });
    if line.starts_with(b"#") || pattern.starts_with(b"!") {
        return None;
    }
    let rest = String::from_utf8_lossy(rest);
    let settings = rest.split_ascii_whitespace().map(parse_setting).collect::<Option<_>>()?;
    Some(Rule { pattern, settings })
}

/// `None` for a name that is not valid, which makes git drop the whole line.
fn parse_setting(word: &str) -> Option<(String, Value)> {
    let (name, text) = word.split_once('=').map_or((word, None), |(name, text)| (name, Some(text)));
    let (name, value) = match (name.split_at_checked(1), text) {
        (Some(("-", name)), _) => (name, Value::Unset),
        (Some(("!", name)), _) => (name, Value::Unspecified),
        (_, Some(text)) => (name, Value::Text(text.to_owned())),
        (_, None) => (name, Value::Set),
    };
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    let valid = !name.is_empty() && !name.starts_with('-') && name.chars().all(allowed);
    valid.then(|| (name.to_owned(), value))
}
