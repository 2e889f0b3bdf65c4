//! Configures and builds a CMake project as its own instructions would.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::runner::{Runner, Stop};
use super::{focus, listing};
use crate::job::Fault;
use crate::job::folder::read_plain;
use crate::job::reuse::View;
use crate::job::sandbox::ROOT;
use crate::job::snapshot::CTest;
use crate::suite::presets::{Choice, Presets};
use crate::suite::{CMake, Ending, Failure};

/// What `include(CTest)` sets when the project has no limit of its own.
const STOCK_TIMEOUT: f64 = 1500.0;

pub struct Built {
    pub failure: Option<Failure>,
    pub ctest: CTest,
    /// What of the presets bears on the tests.
    pub test_settings: Vec<serde_json::Value>,
    /// The targets, if the suite has a focus and no others were built.
    pub only: Option<BTreeSet<String>>,
}

pub fn build(runner: &mut Runner, cmake: &CMake) -> Result<Built, Stop> {
    if runner.sandbox.find("cmake").is_none() {
        let advice = "cmake was not found; install it, or add it to `fleet.path`";
        return Err(Fault::Machine(advice.into()).into());
    }
    let source = Path::new("src").join(cmake.source.as_deref().unwrap_or("."));
    let source: PathBuf = source.components().collect();
    let choice = choose_presets(runner, cmake, &source);
    let has_own_folder = choice.as_ref().is_ok_and(|it| it.build.is_some() || it.test.is_some());

    let seen = |folder: &Path| runner.sandbox.root().join(folder).to_string_lossy().into_owned();
    let mut configure = vec!["cmake".into(), "-S".into(), seen(&source)];
    configure.extend(option("-B", Some("$BUILD").filter(|_| !has_own_folder)));
    configure.extend(option("--preset", cmake.preset.as_deref()));
    configure.extend(cmake.options.iter().cloned());
    configure.extend(cmake.focus.as_ref().map(|_| focus::OPTION.into()));
    runner.configure(&configure, "src")?;
    // Only now, so that presets which CMake rejects too are the change's own failure.
    let choice = choice.map_err(Fault::Refused)?;
    let build_folder = written_folder(runner)?;
    let file = |name| read(runner, &build_folder.join(name)).unwrap_or_default();
    let (cache, dart) = (file("CMakeCache.txt"), file("DartConfiguration.tcl"));
    let configuration = configuration(&cache);

    let mut build = vec!["cmake".to_owned(), "--build".to_owned()];
    let mut words = vec!["ctest".to_owned()];
    build.extend(match &choice.build {
        Some(preset) => option("--preset", Some(preset)),
        None => {
            let folder = runner.sandbox.root().join(&build_folder).to_string_lossy().into_owned();
            let tested = choice.test_settings.iter().find_map(|it| it["configuration"].as_str());
            [vec![folder], option("--config", tested.or(configuration))].concat()
        }
    });
    words.extend(match &choice.test {
        Some(preset) => option("--preset", Some(preset)),
        None => option("-C", choice.configuration.as_deref().or(configuration)),
    });

    let own_timeout =
        dart.lines().find_map(|line| line.strip_prefix("TimeOut:")?.trim().parse().ok());
    let timeout = choice.timeout.or(own_timeout.filter(|seconds| *seconds != STOCK_TIMEOUT));
    let start_folder = if choice.test.is_some() { source.clone() } else { build_folder.clone() };
    let mut options: Vec<_> = cmake.filters().collect();
    let version = ["MAJOR", "MINOR"]
        .map(|part| cached(&cache, &format!("CMAKE_CACHE_{part}_VERSION"))?.parse().ok());
    // Of too much output, the end matters as much as the start.
    options.extend(option(
        "--test-output-truncation",
        (version >= [Some(3), Some(24)]).then_some("middle"),
    ));
    let is_parallel = choice.test_settings.iter().any(|it| !it["execution"]["jobs"].is_null());
    let ctest = CTest { words, options, start_folder, build_folder, timeout, is_parallel };

    let only = match &cmake.focus {
        Some(focus) => {
            focus::targets(runner, focus, (&ctest.build_folder, &listing::unbuilt(runner, &ctest)?))
        }
        None => None,
    };
    let targets = only.as_ref().map_or(Vec::from_iter(&cmake.targets), Vec::from_iter);
    build.extend(targets.into_iter().flat_map(|target| option("--target", Some(target))));
    // So that one run shows every error. Our options for the tool would replace the preset's.
    if !choice.has_tool_options {
        let is_ninja = cached(&cache, "CMAKE_GENERATOR").is_some_and(|it| it.starts_with("Ninja"));
        build.extend(option("--", Some(if is_ninja { "-k0" } else { "-k" })));
    }
    let is_needless = only.as_ref().is_some_and(BTreeSet::is_empty);
    let failure = if is_needless { None } else { compile(runner, &build, &source)? };
    Ok(Built { failure, ctest, test_settings: choice.test_settings, only })
}

fn compile(runner: &mut Runner, words: &[String], source: &Path) -> Result<Option<Failure>, Stop> {
    match runner.build(words, source)? {
        ending @ Ending::Exited(1..) => Ok(Some(runner.failure(&ending)?)),
        ending => runner.insist(&ending).map(|()| None),
    }
}

fn choose_presets(runner: &Runner, cmake: &CMake, source: &Path) -> Result<Choice, String> {
    match (&cmake.preset, cmake.build_preset.is_some() || cmake.test_preset.is_some()) {
        (None, true) => Err("a build or test preset needs the suite's `cmake.preset` too".into()),
        (None, false) => Ok(Choice::default()),
        _ => Presets::read(&Path::new(ROOT).join(source), |path| read(runner, path))?.choose(cmake),
    }
}

/// A file of the source or the build. Links are followed only as far as a command could.
pub fn read(runner: &Runner, path: &Path) -> Option<String> {
    let view = View::of_work(runner.sandbox.work());
    let path = view.on_host(&view.resolve(&Path::new(ROOT).join(path)).route.path)?;
    Some(String::from_utf8_lossy(&read_plain(&path, 64 << 20).ok()?).into_owned())
}

/// Where CMake says that it put the build, below the sandbox's root.
fn written_folder(runner: &Runner) -> Result<PathBuf, Fault> {
    let printed = runner.printed()?.text;
    let mut lines = printed.lines().rev();
    let said = lines.find_map(|line| line.strip_prefix("-- Build files have been written to: "));
    let Some(folder) = said else { return Ok("build".into()) };
    let inner = Path::new(folder).strip_prefix(runner.sandbox.root()).map_err(|_| {
        let advice = "set the suite's `cmake.build_preset` and `cmake.test_preset` to \"\"";
        Fault::Refused(format!("the preset builds in {folder}, away from the source; {advice}"))
    })?;
    Ok(inner.to_owned())
}

/// What to build and test when the generator makes several configurations and no preset says.
fn configuration(cache: &str) -> Option<&str> {
    let generator = cached(cache, "CMAKE_GENERATOR").filter(|name| name.contains("Multi-Config"));
    let first = generator.and(cached(cache, "CMAKE_CONFIGURATION_TYPES"))?.split(';').next();
    cached(cache, "CMAKE_DEFAULT_BUILD_TYPE").or(cached(cache, "CMAKE_BUILD_TYPE")).or(first)
}

fn cached<'a>(cache: &'a str, name: &str) -> Option<&'a str> {
    let mut entries = cache.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    Some(entries.next()?.split_once('=')?.1).filter(|value| !value.is_empty())
}

fn option(name: &str, value: Option<&str>) -> Vec<String> {
    value.into_iter().flat_map(|value| [name.to_owned(), value.to_owned()]).collect()
}
