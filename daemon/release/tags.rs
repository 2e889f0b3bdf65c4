//! The tags that name releases and candidates.

use std::collections::BTreeMap;

use git2::Repository;

use crate::ids::Sha;
use crate::records::{Finalized, Release, Tag};
use crate::version::{Version, VersionName, number};

/// A repository's releases and candidates. Tags of other shapes are not in it.
#[derive(Debug, Default)]
pub struct Tags {
    releases: BTreeMap<Version, Tag>,
    candidates: BTreeMap<(Version, u32), Tag>,
}

impl Release {
    /// The seal, once its tag has been pushed.
    pub fn sealed(&self, tags: &Tags) -> Option<&Finalized> {
        let tag = tags.release(self.version)?;
        self.seal.as_ref().filter(|seal| seal.candidate.commit == tag.commit)
    }
}

impl Tags {
    pub fn read(repo: &Repository) -> Result<Self, git2::Error> {
        let mut tags = Self::default();
        for reference in repo.references_glob("refs/tags/v*")? {
            let reference = reference?;
            let name = String::from_utf8_lossy(reference.shorthand_bytes());
            if let Ok(commit) = reference.peel_to_commit() {
                tags.add(&name, Sha(commit.id()));
            }
        }
        Ok(tags)
    }

    fn add(&mut self, name: &str, commit: Sha) -> Option<Tag> {
        let (rest, tag) = (name.strip_prefix('v')?, Tag { name: name.into(), commit });
        match rest.split_once("-rc") {
            Some((version, count)) => {
                self.candidates.insert((version.parse().ok()?, number(count)?), tag)
            }
            None => self.releases.insert(rest.parse().ok()?, tag),
        }
    }

    pub fn release(&self, version: Version) -> Option<&Tag> {
        self.releases.get(&version)
    }

    /// The releases before `version`, newest first.
    pub fn before(&self, version: Version) -> impl Iterator<Item = (Version, &Tag)> {
        self.releases.range(..version).rev().map(|(version, tag)| (*version, tag))
    }

    pub fn is_highest(&self, version: Version) -> bool {
        self.releases.keys().all(|other| *other <= version)
    }

    pub fn newest_candidate(&self, version: Version) -> Option<&Tag> {
        self.last_candidate(version).map(|(_, tag)| tag)
    }

    pub fn next_candidate(&self, version: Version) -> String {
        let count = self.last_candidate(version).map_or(0, |(&(_, count), _)| count + 1);
        format!("v{version}-rc{count}")
    }

    fn last_candidate(&self, version: Version) -> Option<(&(Version, u32), &Tag)> {
        self.candidates.range((version, 0)..=(version, u32::MAX)).next_back()
    }

    pub fn resolve(&self, named: VersionName) -> Version {
        match named {
            VersionName::Exactly(version) => version,
            VersionName::NextOfLine(line) => {
                let last = self.releases.range(line..line.next_minor()).next_back();
                last.map_or(line, |(last, _)| last.next_patch())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        text.parse().unwrap()
    }

    #[test]
    fn tags_are_ordered_by_number_and_other_shapes_are_ignored() {
        let mut tags = Tags::default();
        let ours = ["v3.4.9", "v3.4.10", "v3.4.11-rc9", "v3.4.11-rc10", "v3.3.20"];
        let others = ["v3.4.12-ctk0", "v3.4.13.dev", "python-3.4.14", "v3.4.015", "v3.4.11-rc99a"];
        for name in ours.iter().chain(&others) {
            tags.add(name, Sha(git2::Oid::ZERO_SHA1));
        }
        assert_eq!(tags.resolve("3.4".parse().unwrap()), version("3.4.11"));
        assert_eq!(tags.resolve("3.5".parse().unwrap()), version("3.5.0"));
        assert_eq!(tags.next_candidate(version("3.4.11")), "v3.4.11-rc11");
        assert_eq!(tags.next_candidate(version("3.5.0")), "v3.5.0-rc0");
        assert!(tags.is_highest(version("3.4.10")) && !tags.is_highest(version("3.3.20")));
    }

    #[test]
    fn a_release_is_named_as_people_type_it() {
        for text in ["3.4", "3.4.x", "branch/3.4.x", "V3.4"] {
            assert_eq!(text.parse(), Ok(VersionName::NextOfLine(version("3.4.0"))), "{text}");
        }
        assert_eq!("v3.4.1".parse(), Ok(VersionName::Exactly(version("3.4.1"))));
        for text in ["3", "3.4.1-rc0", "main", "3.4.99999999999", ""] {
            assert!(text.parse::<VersionName>().is_err(), "{text}");
        }
    }
}
