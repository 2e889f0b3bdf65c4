//! Puts errors beside the source lines that they name.

use std::collections::HashSet;

use super::signature::location;
use super::{Group, tidy};
use crate::github::Annotation;

/// What one request to GitHub may carry.
const LIMIT: usize = 50;
/// So that one cause with a thousand places leaves room for the others.
const LIMIT_PER_GROUP: usize = 10;

pub fn annotations(groups: &[Group<'_>]) -> Vec<Annotation> {
    let mut annotations = Vec::new();
    let mut seen = HashSet::new();
    for group in groups {
        let placed = group.failures.iter().filter_map(|failure| {
            failure.errors.iter().find_map(|error| Some((location(error)?, error, failure)))
        });
        let fresh = placed.filter(|(place, ..)| seen.insert(*place)).take(LIMIT_PER_GROUP);
        annotations.extend(fresh.map(|((path, line), error, failure)| Annotation {
            path: path.into(),
            start_line: line,
            end_line: line,
            annotation_level: if failure.blocking { "failure" } else { "warning" },
            message: format!(
                "{}\n{} in {}: {}",
                tidy(error),
                tidy(failure.subject.name()),
                failure.lane,
                group.label
            ),
        }));
    }
    annotations.truncate(LIMIT);
    annotations
}
