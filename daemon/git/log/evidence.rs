use serde::{Deserialize, Serialize};

/// Why a commit is taken to carry a source, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// The branch was cut after the source landed.
    Ancestor,
    Trailer,
    PatchId,
    /// People's own wording, such as `backport of 1a2b3c4`.
    Mention,
    PullNumber,
    /// The body of a squash lists the source.
    Bundle,
    /// The same lines change, in other surroundings.
    SameLines,
    Title,
}

impl Evidence {
    /// Whether this settles the matter without a person.
    pub fn is_proof(self) -> bool {
        self <= Self::PatchId
    }
}

impl std::fmt::Display for Evidence {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Ancestor => "shared history",
            Self::Trailer => "cherry-pick trailer",
            Self::PatchId => "same patch",
            Self::Mention => "commit named in the message",
            Self::PullNumber => "pull request number",
            Self::Bundle => "listed in a bundle",
            Self::SameLines => "same changed lines",
            Self::Title => "same title",
        })
    }
}
