//! Runs Slurm's commands, none of which may keep the gate waiting.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use crate::fleet::Refusal;
use crate::tool;

/// A command that takes longer goes on by itself, and the next call like it gets its answer.
const PATIENCE: Duration = Duration::from_secs(5);
const TIME_LIMIT: Duration = Duration::from_secs(120);
/// How long to leave a command alone after it failed.
const OUTAGE_PAUSE: Duration = Duration::from_secs(15);

pub struct Client {
    conf: Option<PathBuf>,
    /// By their words.
    slow: HashMap<String, (Instant, Receiver<io::Result<Output>>)>,
    /// By program.
    outages: HashMap<String, (Instant, String)>,
}

impl Client {
    pub fn new(conf: Option<PathBuf>) -> Self {
        Self { conf, slow: HashMap::new(), outages: HashMap::new() }
    }

    /// Nothing of our environment but the way to Slurm reaches its commands, so none reaches a job,
    /// and no `SBATCH_*` or `SQUEUE_*` variable changes what they do.
    pub fn command(&self, program: &str, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::new(program);
        let needed = |name: &OsStr| name == "PATH" || name == "SLURM_CONF";
        command.env_clear().envs(std::env::vars_os().filter(|(name, _)| needed(name)));
        command.envs(self.conf.iter().map(|conf| ("SLURM_CONF", conf)));
        command.args(words).stdin(Stdio::null());
        command
    }

    /// Whether running `command` now would give the answer to an earlier call.
    pub fn is_under_way(&mut self, command: &Command) -> bool {
        self.slow.retain(|_, (started, _)| started.elapsed() < 2 * TIME_LIMIT);
        self.slow.contains_key(&words(command))
    }

    pub fn forget_outages(&mut self) {
        self.outages.clear();
    }

    pub fn run(&mut self, mut command: Command) -> Result<String, Refusal> {
        let (program, key) = (command.get_program().display().to_string(), words(&command));
        if let Some((_, reason)) =
            self.outages.get(&program).filter(|it| it.0.elapsed() < OUTAGE_PAUSE)
        {
            return Err(Refusal::NotNow(reason.clone()));
        }
        let patience = if self.is_under_way(&command) { Duration::ZERO } else { PATIENCE };
        let (started, answer) = self.slow.remove(&key).unwrap_or_else(|| {
            let (sender, answer) = mpsc::channel();
            std::thread::spawn(move || sender.send(tool::output_within(&mut command, TIME_LIMIT)));
            (Instant::now(), answer)
        });
        let reason = match answer.recv_timeout(patience) {
            Ok(Ok(output)) if output.status.success() => {
                return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
            }
            Ok(Ok(output)) => {
                let complaint = String::from_utf8_lossy(&output.stderr);
                let reason = format!("{program} failed: {}", complaint.trim().replace('\n', "; "));
                if program.ends_with("sbatch") && is_final(&complaint) {
                    return Err(Refusal::Never(format!("{reason}; see `fleet.slurm`")));
                }
                reason
            }
            Ok(Err(error)) if error.kind() == io::ErrorKind::TimedOut => {
                format!("{program}: {error}")
            }
            Ok(Err(error)) => {
                let reason =
                    format!("{program} could not be started: {error}; install Slurm's client");
                return Err(Refusal::Never(reason));
            }
            Err(_) => {
                self.slow.insert(key, (started, answer));
                if patience.is_zero() {
                    return Err(Refusal::NotNow(format!("{program} has not answered yet")));
                }
                format!("{program} is slow to answer")
            }
        };
        tracing::warn!("{reason}");
        self.outages.insert(program, (Instant::now(), reason.clone()));
        Err(Refusal::NotNow(reason))
    }
}

fn words(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
}

/// Whether `sbatch` refused the job itself. Anything else may pass, and may even have been taken.
fn is_final(complaint: &str) -> bool {
    const FINAL: [&str; 13] = [
        "invalid",
        "unrecognized",
        "unsupported",
        "denied",
        "permitted",
        "not be satisfied",
        "configuration is not available",
        "no partition specified",
        "not in this partition",
        "memory required by task",
        "duplicate generic resource",
        // The limits of an account or a QOS on one job. Those on the number of jobs pass.
        "perjob",
        "pernode",
    ];
    let complaint = complaint.to_lowercase();
    FINAL.iter().any(|words| complaint.contains(words)) && !complaint.contains("credential")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_of_the_job_itself_is_final() {
        for (complaint, expected) in [
            ("Invalid account or account/partition combination specified", true),
            ("No partition specified or system default partition", true),
            ("User's group not permitted to use this partition", true),
            ("More processors requested than permitted", true),
            ("Access/permission denied", true),
            ("QOSMaxWallDurationPerJobLimit\nJob violates accounting/QOS policy", true),
            ("QOSMaxSubmitJobPerUserLimit\nJob violates accounting/QOS policy", false),
            ("Required partition not available (inactive or drain)", false),
            ("Requested partition configuration not available now", false),
            ("Invalid authentication credential", false),
            ("Socket timed out on send/recv operation", false),
        ] {
            assert_eq!(is_final(complaint), expected, "{complaint}");
        }
    }

    #[test]
    fn a_command_that_hangs_holds_up_no_other_and_is_not_started_twice() {
        let folder = tempfile::tempdir().unwrap();
        let mut client = Client::new(None);
        let hang = |client: &Client| {
            let script = r#"echo >> "$0/starts"; while [ -d "$0" ] && [ ! -e "$0/go" ]; do sleep 0.1; done; cat "$0/starts""#;
            client.command("sh", ["-c", script, folder.path().to_str().unwrap()])
        };
        assert_eq!(client.run(hang(&client)), Err(Refusal::NotNow("sh is slow to answer".into())));
        assert_eq!(client.run(client.command("echo", ["other"])).unwrap(), "other\n");
        client.forget_outages();
        std::fs::write(folder.path().join("go"), "").unwrap();
        let answers = std::iter::repeat_with(|| client.run(hang(&client)));
        assert_eq!(answers.flatten().next().unwrap(), "\n");
    }
}
