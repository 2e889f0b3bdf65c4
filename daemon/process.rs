//! Runs an outside command, such as git, under a time limit.

pub use stablehand_verify::tool::output_within;

#[cfg(test)]
mod tests {
    #[test]
    fn no_other_module_waits_for_a_command_without_a_limit() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("daemon");
        // An artifact build is a job, which has its own limits and outlives the daemon.
        let exempt = ["process.rs", "release/artifacts.rs"].map(|name| root.join(name));
        let runs_commands = regex::Regex::new(r"process::(\{[^}]*)?\bCommand\b").unwrap();
        let mut checked = 0;
        for file in walkdir::WalkDir::new(&root).into_iter().map(|it| it.unwrap().into_path()) {
            let source = std::fs::read_to_string(&file).unwrap_or_default();
            if runs_commands.is_match(&source) && !exempt.contains(&file) {
                let waits = [".output()", ".status()", ".spawn()"].map(|it| source.contains(it));
                assert_eq!(waits, [false; 3], "use `output_within` in {}", file.display());
                checked += 1;
            }
        }
        assert!(checked > 0);
    }
}
