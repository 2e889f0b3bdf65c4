//! Asks CTest for a build's tests, and works out their keys.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::cmake::{Built, read};
use super::runner::{Runner, Stop};
use crate::digest::digest;
use crate::job::disk::{self, At};
use crate::job::folder::read_plain;
use crate::job::reuse::{Keys, View};
use crate::job::sandbox::{Invocation, TEMPORARY};
use crate::job::snapshot::{CTest, Entry};
use crate::job::{Fault, JobSpec};
use crate::suite::ctest::{self, Test};

/// Presets and scripts can both set variables, so CTest is asked what its tests will inherit.
const SHOW_ENVIRONMENT: &str =
    "execute_process(COMMAND cat /proc/self/environ OUTPUT_FILE /tmp/stablehand-environment)";

type Environment = BTreeMap<String, String>;

pub fn list(runner: &Runner, built: &mut Built, toolchain: &str) -> Result<Vec<Entry>, Stop> {
    let (sandbox, JobSpec { suite, launcher, host, .. }) = (runner.sandbox, runner.spec);
    let folder = &built.ctest.build_folder;
    let (tests, environment) = ask(runner, &built.ctest)?;
    built.ctest.is_parallel |= environment.iter().any(|it| it.contains_key("CTEST_PARALLEL_LEVEL"));
    let custom =
        ["CTestCustom.cmake", "CTestCustom.ctest"].map(|it| read(runner, &folder.join(it)));
    // What a hook does is in no key, and may be for any test or for all of them.
    let has_hooks = custom.iter().flatten().any(|script| {
        let script = script.to_uppercase();
        ["_PRE_", "_POST_", "INCLUDE", "EXECUTE_PROCESS", "FILE("]
            .iter()
            .any(|it| script.contains(it))
    });
    let groups = match environment {
        Some(_) if !has_hooks => ctest::groups(&tests),
        _ => vec![Some(0); tests.len()],
    };

    let view = View::new(sandbox.work(), folder, host, suite.image.is_some());
    let limits = (built.ctest.timeout, suite.time_limits.test);
    let setting = digest(&(toolchain, custom, &built.test_settings, limits));
    let mut keys = Keys::new(view, setting, environment.unwrap_or_default());
    let entries = tests.into_iter().zip(groups).map(|(mut test, group)| {
        test.make_folder_absolute(&sandbox.root().join(folder));
        let has_command = !test.command.is_empty();
        // What a launcher brings along cannot be seen from here, nor what resources are granted.
        let can_be_known = launcher.is_empty() && !test.properties.contains_key("RESOURCE_GROUPS");
        let is_keyed = can_be_known && has_command && group.is_none() && !test.is_disabled();
        let inputs = is_keyed.then(|| keys.of(&test, suite.inputs_of(&test.name)).ok()).flatten();
        // In a build that succeeded, another test may yet make the program.
        Entry { built: has_command || built.failure.is_none(), test, group, inputs }
    });
    Ok(entries.collect())
}

/// The tests and, if jobs can leave some of them out, the environment that they inherit.
fn ask(runner: &Runner, ctest: &CTest) -> Result<(Vec<Test>, Option<Environment>), Stop> {
    let sandbox = runner.sandbox;
    if runner.spec.host.sandbox {
        add_epilogue(
            sandbox.work(),
            &ctest.build_folder,
            &sandbox.give(CTest::EPILOGUE, SHOW_ENVIRONMENT)?,
        )?;
    }
    let tests = show(runner, ctest, "listing")?;
    let shown = sandbox.scratch().join(TEMPORARY[0].1).join("stablehand-environment");
    let environment = read_plain(&shown, 16 << 20).ok().map(|bytes| {
        let text = String::from_utf8_lossy(&bytes);
        let pairs = text.split('\0').filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    });
    Ok((tests, environment))
}

/// The tests that are known once the project is configured.
pub fn unbuilt(runner: &Runner, ctest: &CTest) -> Result<Vec<Test>, Stop> {
    show(runner, ctest, "first-listing")
}

fn show(runner: &Runner, ctest: &CTest, name: &str) -> Result<Vec<Test>, Stop> {
    let sandbox = runner.sandbox;
    let words = ctest.words.iter().chain(&ctest.options).map(String::as_str);
    let step =
        sandbox.step(words.chain(["--show-only=json-v1"]), runner.spec.suite.time_limits.configure);
    // Finding tests can run programs, whose files the real run must not meet.
    let (folder, mount) = (sandbox.root().join(&ctest.start_folder), sandbox.overlay(name)?);
    ctest::parse(&runner.ask(&Invocation { folder, mount, ..step })?).map_err(|error| {
        Fault::Refused(format!("CTest's list of tests cannot be read: {error}")).into()
    })
}

/// Through this a job leaves tests out. An option would replace the preset's own filter.
fn add_epilogue(work: &Path, folder: &Path, script: &str) -> Result<(), Fault> {
    let path = disk::beneath(work, &folder.join("CTestTestfile.cmake"));
    let Some(path) = path.ok().filter(|path| path.is_file()) else { return Ok(()) };
    let file = File::options().append(true).open(&path);
    file.and_then(|mut file| writeln!(file, "\ninclude({script} OPTIONAL)")).at(&path)
}
