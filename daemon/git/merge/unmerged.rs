//! The paths that a merge could not decide, and why.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::scan::Versions;
use crate::git::tree::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConflictKind {
    Content,
    #[serde(rename = "add/add")]
    AddAdd,
    #[serde(rename = "modify/delete")]
    ModifyDelete,
    #[serde(rename = "rename/delete")]
    RenameDelete,
    #[serde(rename = "rename/rename")]
    RenameRename,
    #[serde(rename = "file/directory")]
    FileDirectory,
    DirectoryRename,
    AmbiguousRename,
    Binary,
    Mode,
    Type,
    Symlink,
    Submodule,
    Attribute,
}

impl fmt::Display for ConflictKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A conflict at one path.
pub struct Unmerged {
    pub path: Path,
    /// What the base calls the file, or the directory that moved.
    pub origin: Path,
    pub kind: ConflictKind,
    pub versions: Versions,
    pub note: Option<String>,
}
