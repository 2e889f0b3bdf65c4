//! The compiler cache, set to hash preprocessed source.
//!
//! The direct modes of ccache and sccache stay off. They trust the last list of includes, and so
//! miss a new header that shadows another.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::job::disk::At;
use crate::job::sandbox::{Extra, Invocation, Sandbox};
use crate::job::{BuildSpec, CacheHits, Fault, JobSpec};

/// The command's output goes to the log, and the figures are the answer. sccache's server lives
/// and dies inside the sandbox, so its figures are fetched there too.
const WITH_SCCACHE: &str = r#"export SCCACHE_SERVER_UDS="$TMPDIR/sccache"
sccache --start-server >&2 || exit
"$@" >&2
status=$?
sccache --show-stats --stats-format=json
sccache --stop-server >/dev/null
exit $status"#;

/// Builds share the cache's own counters, so each has a log of its own.
const WITH_CCACHE: &str = r#"CCACHE_STATSLOG=$(mktemp) && export CCACHE_STATSLOG || exit
"$@" >&2
status=$?
cat "$CCACHE_STATSLOG"
exit $status"#;

pub struct Cache {
    program: &'static str,
    wrapper: &'static str,
    folder: Extra,
    settings: BTreeMap<String, String>,
}

impl Cache {
    /// `None` for a build that goes without.
    pub fn choose(
        sandbox: &Sandbox,
        JobSpec { suite, host, .. }: &JobSpec,
        build: &BuildSpec,
        toolchain: &str,
    ) -> Result<Option<Self>, Fault> {
        let cache = if suite.sccache {
            Self::sccache(sandbox, build, toolchain)
        } else if suite.ccache && host.sandbox && sandbox.find("ccache").is_some() {
            // Only in the sandbox are a build's paths the same each time.
            Self::ccache(sandbox, build, toolchain)?
        } else {
            return Ok(None);
        };
        fs::create_dir_all(&cache.folder.folder).at(&cache.folder.folder)?;
        Ok(Some(cache))
    }

    fn sccache(sandbox: &Sandbox, build: &BuildSpec, toolchain: &str) -> Self {
        // sccache cannot read a cache without writing to it.
        let own = build.throw_away.then(|| sandbox.scratch().join("sccache"));
        let folder = own.unwrap_or_else(|| build.compiler_cache.clone());
        let settings = [("SCCACHE_DIRECT", "false"), ("SCCACHE_C_CUSTOM_CACHE_BUSTER", toolchain)];
        Self {
            program: "sccache",
            wrapper: WITH_SCCACHE,
            folder: Extra { variable: "SCCACHE_DIR", folder, is_writable: true },
            settings: settings.map(|(name, value)| (name.into(), value.into())).into(),
        }
    }

    fn ccache(sandbox: &Sandbox, build: &BuildSpec, toolchain: &str) -> Result<Self, Fault> {
        let preprocess = sandbox.give("preprocess", include_str!("preprocess.sh"))?;
        let is_writable = !build.throw_away;
        let settings = [
            ("CCACHE_NODIRECT", "1"),
            ("CCACHE_COMPILERCHECK", "content"),
            ("CCACHE_NAMESPACE", toolchain),
            ("CCACHE_PREFIX_CPP", &preprocess),
            ("CCACHE_TEMPDIR", "/tmp/ccache"),
            if is_writable { ("CCACHE_MAXSIZE", "10G") } else { ("CCACHE_READONLY", "1") },
        ];
        // Beside sccache's folder, since that trims whatever is in its own.
        let folder = build.compiler_cache.with_added_extension("ccache");
        Ok(Self {
            program: "ccache",
            wrapper: WITH_CCACHE,
            folder: Extra { variable: "CCACHE_DIR", folder, is_writable },
            settings: settings.map(|(name, value)| (name.into(), value.into())).into(),
        })
    }

    /// Makes `step` compile through the cache, and print only what [`Self::hits`] reads.
    pub fn apply(&self, step: &mut Invocation) {
        step.extra = Some(self.folder.clone());
        step.environment.extend(self.settings.clone());
        for language in ["C", "CXX", "CUDA"] {
            let variable = format!("CMAKE_{language}_COMPILER_LAUNCHER");
            step.environment.entry(variable).or_insert_with(|| self.program.into());
        }
        step.words.splice(..0, ["sh", "-c", self.wrapper, "sh"].map(String::from));
    }

    pub fn hits(&self, figures: &str) -> Option<CacheHits> {
        if self.program == "ccache" {
            let count = |event| figures.lines().filter(|line| *line == event).count() as u64;
            let hits =
                CacheHits { hits: count("preprocessed_cache_hit"), misses: count("cache_miss") };
            return Some(hits).filter(|hits| *hits != CacheHits::default());
        }
        let figures: Value = serde_json::from_str(figures).ok()?;
        let total = |kind: &str| {
            let by_language = figures["stats"][kind]["counts"].as_object()?;
            Some(by_language.values().filter_map(Value::as_u64).fold(0, u64::saturating_add))
        };
        Some(CacheHits { hits: total("cache_hits")?, misses: total("cache_misses")? })
    }
}
