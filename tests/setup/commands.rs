//! What is generated from the command line's definition.

use std::path::Path;

use super::run;
use crate::support::{isolated, stdout};

#[test]
fn the_command_reference_is_current() {
    let generated = stdout(&run(Path::new("/"), &["reference"], 0));
    let is_current = generated == include_str!("../../docs/cli.md");
    assert!(is_current, "regenerate it: cargo run -- reference > docs/cli.md");
}

#[test]
fn bash_completes_commands_and_options_but_not_hidden_ones() {
    let script = stdout(&run(Path::new("/"), &["completions", "bash"], 0));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    let complete = |words: &[&str]| {
        let press_tab = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _stablehand "$1" "${@: -1}" "${@: -2:1}"; echo -n "${COMPREPLY[*]}""#;
        let mut bash = isolated("bash");
        stdout(&bash.args(["-c", press_tab]).arg(file.path()).args(words).output().unwrap())
    };
    assert_eq!(complete(&["stablehand", "doc"]), "doctor");
    assert_eq!(complete(&["stablehand", "init", "--pr"]), "--print");
    assert_eq!(complete(&["stablehand", "gpu"]), "gpu");
}
