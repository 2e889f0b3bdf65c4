//! Random trees and changes to them. Names and lines come from short lists, so that they collide.

use std::collections::BTreeMap;

use fastrand::Rng;
use git2::{Oid, Repository};

const REGULAR: i32 = 0o100644;
const EXECUTABLE: i32 = 0o100755;
const SYMLINK: i32 = 0o120000;
const SUBMODULE: i32 = 0o160000;
const FOLDER: i32 = 0o040000;

const FOLDERS: &[&[u8]] =
    &[b"", b"a/", b"a/", b"b/", b"a/x/", b"b/x/", b"a/x/y/", b"c/", b"d\xe9/"];
const NAMES: &[&[u8]] =
    &[b"f.c", b"g.c", b"h.txt", b"Makefile", b"x", b"a", b"x.y", b"two words", b"caf\xe9", b"[1]"];
const COMMON_LINES: &[&str] = &["{", "}", "", "}", "return;", "else"];
const PATTERNS: &[&str] = &[
    "*",
    "*.c",
    "/f.c",
    "a/**",
    "**/x/*",
    "a/*",
    "x",
    "x/",
    "[fh].*",
    "[!f-g]*",
    "[[:upper:]]*",
    "caf?",
    r#""caf\351""#,
    r#""two words""#,
    r"\[1]",
    "a/**/*.c",
    "!*.c",
    "[attr]mine",
    "#",
];
const SETTINGS: &[&str] = &[
    "merge=union",
    "merge=union",
    "-merge",
    "binary",
    "merge",
    "!merge",
    "merge=binary",
    "mine",
    "merge=text",
    "merge=theirs",
    "-diff",
    "text eol=crlf",
    "binary merge",
    "-binary",
];

pub type Path = Vec<u8>;

#[derive(Clone, PartialEq)]
pub struct File {
    mode: i32,
    pub content: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct Files(pub BTreeMap<Path, File>);

/// The base, the target and the change.
pub fn history(seed: u64) -> [Files; 3] {
    let rng = &mut Rng::with_seed(seed);
    let mut base = Files::default();
    for _ in 0..rng.usize(1..14) {
        base.add(rng);
    }
    for _ in 0..rng.usize(0..6).saturating_sub(3) {
        base.set_attributes(rng);
    }
    let mut shared = base.clone();
    if rng.u8(..5) == 0 {
        shared.change(rng);
    }
    let mut side = |most| {
        let mut files = shared.clone();
        (0..rng.usize(1..=most)).for_each(|_| files.change(rng));
        files
    };
    [base, side(5), side(4)]
}

fn any<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn any_path(rng: &mut Rng) -> Path {
    [any(rng, FOLDERS), any(rng, NAMES)].concat()
}

fn any_line(rng: &mut Rng, repetitive: bool) -> Vec<u8> {
    match rng.u8(..3) {
        choice if choice == 0 || repetitive => format!("{}\n", any(rng, COMMON_LINES)).into_bytes(),
        _ => format!("{}{}\n", "word ".repeat(rng.usize(..16)), rng.u16(..)).into_bytes(),
    }
}

impl File {
    fn any(rng: &mut Rng) -> Self {
        let repetitive = rng.u8(..4) == 0;
        // Past 64 equal lines, the histogram diff hands over to Myers'.
        let length = if rng.u8(..20) == 0 { 500 } else { rng.usize(1..40) };
        let text: Vec<u8> = (0..length).flat_map(|_| any_line(rng, repetitive)).collect();
        let (mode, content) = match rng.u8(..20) {
            0 => (SYMLINK, any_path(rng)),
            1 => (SUBMODULE, vec![rng.u8(1..4); 20]),
            2 => (REGULAR, Vec::new()),
            3 => (REGULAR, [b"\0", &text[..]].concat()),
            4 => (REGULAR, String::from_utf8(text).unwrap().replace('\n', "\r\n").into_bytes()),
            5 => (REGULAR, [&text[..], b"}"].concat()),
            6 => (EXECUTABLE, text),
            _ => (REGULAR, text),
        };
        Self { mode, content }
    }

    fn edit(&mut self, rng: &mut Rng, times: usize) {
        match self.mode {
            SYMLINK => self.content = any_path(rng),
            SUBMODULE => self.content = vec![rng.u8(1..4); 20],
            _ => {
                let lines = self.content.split_inclusive(|&byte| byte == b'\n');
                let mut lines: Vec<Vec<u8>> = lines.map(Vec::from).collect();
                for _ in 0..times {
                    let start = rng.usize(..=lines.len());
                    let end = (start + rng.usize(..3)).min(lines.len());
                    let repetitive = rng.bool();
                    lines
                        .splice(start..end, (0..rng.usize(..3)).map(|_| any_line(rng, repetitive)));
                }
                self.content = lines.concat();
            }
        }
    }
}

impl Files {
    /// Also removes whatever is in the way.
    fn put(&mut self, path: Path, file: File) {
        let inside = |inner: &[u8], outer: &[u8]| inner.starts_with(&[outer, b"/"].concat());
        self.0.retain(|other, _| !inside(other, &path) && !inside(&path, other));
        self.0.insert(path, file);
    }

    fn existing(&self, rng: &mut Rng) -> Option<(Path, File)> {
        let files = self.0.iter().filter(|(path, _)| !path.ends_with(b".gitattributes"));
        rng.choice(files.collect::<Vec<_>>()).map(|(path, file)| (path.clone(), file.clone()))
    }

    fn add(&mut self, rng: &mut Rng) {
        let file = match self.existing(rng) {
            Some((_, mut copy)) if rng.u8(..4) == 0 => {
                let times = rng.usize(..3);
                copy.edit(rng, times);
                copy
            }
            _ => File::any(rng),
        };
        self.put(any_path(rng), file);
    }

    fn set_attributes(&mut self, rng: &mut Rng) {
        let path = [any(rng, &FOLDERS[..5]), b".gitattributes"].concat();
        let path = if rng.bool() { path } else { b".gitattributes".to_vec() };
        let rule = |_| format!("{} {}\n", any(rng, PATTERNS), any(rng, SETTINGS));
        let content = (0..4).map(rule).collect::<String>().into_bytes();
        self.put(path, File { mode: REGULAR, content });
    }

    fn move_folder(&mut self, rng: &mut Rng) {
        let (old, mut new) = (any(rng, &FOLDERS[1..]), any(rng, FOLDERS));
        let moved: Vec<_> = self.0.extract_if(.., |path, _| path.starts_with(old)).collect();
        for (path, mut file) in moved {
            let times = rng.usize(..4).saturating_sub(1);
            if !path.ends_with(b".gitattributes") {
                file.edit(rng, times);
            }
            if rng.u8(..6) == 0 {
                new = any(rng, FOLDERS);
            }
            self.put([new, &path[old.len()..]].concat(), file);
        }
    }

    fn change(&mut self, rng: &mut Rng) {
        let Some((path, mut file)) = self.existing(rng) else { return self.add(rng) };
        match rng.u8(..24) {
            0..=3 => self.add(rng),
            4 | 5 => drop(self.0.remove(&path)),
            6..=9 => {
                let times = any(rng, &[0, 0, 1, 2, 5, 10]);
                if times > 0 {
                    file.edit(rng, times);
                }
                self.0.remove(&path);
                self.put(any_path(rng), file);
            }
            10 | 11 => self.move_folder(rng),
            12 if file.mode != SUBMODULE => {
                self.put(path, File { mode: any(rng, &[REGULAR, EXECUTABLE, EXECUTABLE]), ..file });
            }
            13 => self.put(path, File::any(rng)),
            14 if rng.bool() => self.put([&path[..], b"/", any(rng, NAMES)].concat(), file),
            14 => self.set_attributes(rng),
            _ => {
                let times = rng.usize(1..4);
                file.edit(rng, times);
                self.put(path, file);
            }
        }
    }

    pub fn write(&self, repo: &Repository) -> Oid {
        let mut builder = repo.treebuilder(None).unwrap();
        let mut folders = BTreeMap::<&[u8], Self>::new();
        for (path, file) in &self.0 {
            if let Some(slash) = path.iter().position(|&byte| byte == b'/') {
                let folder = folders.entry(&path[..slash]).or_default();
                folder.0.insert(path[slash + 1..].to_vec(), file.clone());
                continue;
            }
            let id = match file.mode {
                SUBMODULE => Oid::from_bytes(&file.content),
                _ => repo.blob(&file.content),
            };
            builder.insert(&path[..], id.unwrap(), file.mode).unwrap();
        }
        for (name, folder) in folders {
            builder.insert(name, folder.write(repo), FOLDER).unwrap();
        }
        builder.write().unwrap()
    }
}
