//! A real Slurm cluster of two nodes, on loopback, with ports and folders of its own.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use stablehand_verify::fleet::SlurmConfig;
use tempfile::TempDir;

use super::rig::{Rig, eventually};
use crate::support::stdout;

/// Each node's name, Slurm's type for its one GPU, and that GPU's model.
const NODES: [(&str, &str, &str); 2] = [("n1", "h100", "H100"), ("n2", "nvidia_l4", "L4")];

pub struct Cluster {
    daemons: Vec<(&'static str, Child)>,
    folder: TempDir,
}

impl Cluster {
    pub fn start() -> Self {
        let mut cluster = Self { daemons: Vec::new(), folder: TempDir::new().unwrap() };
        cluster.configure();
        let home = cluster.folder.path().display().to_string();
        let files = ["key-file", "socket", "pid-file", "log-file", "seed-file"];
        let files = files.map(|name| format!("--{name}={home}/munge.{name}"));
        let files = files.iter().map(String::as_str);
        cluster.spawn("munged", "munged", ["--foreground", "--force"].into_iter().chain(files));
        eventually("munge", || cluster.path("munge.socket").exists().then_some(()));
        cluster.spawn("slurmctld", "slurmctld", ["-D"]);
        eventually("the controller", || {
            cluster.ask(&["scontrol", "ping"]).contains("UP").then_some(())
        });
        for (node, ..) in NODES {
            cluster.spawn(node, "slurmd", ["-D", "-N", node]);
        }
        let states =
            || cluster.ask(&["sinfo", "--Node", "--noheader", "--partition=gpu", "--format=%T"]);
        eventually("the nodes", || (states() == "idle\nidle\n").then_some(()));
        cluster
    }

    fn configure(&self) {
        let home = self.folder.path().display();
        fs::set_permissions(self.folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
        fs::write(self.path("munge.key-file"), [(); 128].map(|()| fastrand::u8(..))).unwrap();
        let user = stdout(&Command::new("id").arg("-un").output().unwrap());
        let (user, port) = (user.trim(), free_port());
        let mut conf = format!(
            "ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={port}\n\
             CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\n\
             SlurmUser={user}\nSlurmdUser={user}\nAuthInfo=socket={home}/munge.socket\n\
             StateSaveLocation={home}/state\nSlurmdSpoolDir={home}/spool-%n\n\
             SlurmctldPidFile={home}/controller.pid\nSlurmdPidFile={home}/%n.pid\n\
             SlurmctldLogFile={home}/controller.log\nSlurmdLogFile={home}/%n.log\n\
             ProctrackType=proctrack/linuxproc\nSelectType=select/cons_tres\nGresTypes=gpu\n\
             SlurmdParameters=config_overrides\nMailProg=/bin/true\nMessageTimeout=30\n\
             SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=2\n\
             MinJobAge=3600\nReturnToService=2\n"
        );
        let mut gres = String::new();
        for (node, kind, _) in NODES {
            let port = free_port();
            conf += &format!(
                "NodeName={node} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port} CPUs=2 \
                 Gres=gpu:{kind}:1\n"
            );
            gres += &format!("NodeName={node} Name=gpu Type={kind} File={home}/gpu0\n");
        }
        conf += "PartitionName=cpu Nodes=ALL Default=YES\nPartitionName=gpu Nodes=ALL\n";
        symlink("/dev/null", self.path("gpu0")).unwrap();
        fs::write(self.path("slurm.conf"), conf).unwrap();
        fs::write(self.path("gres.conf"), gres).unwrap();
    }

    fn spawn<'a>(
        &mut self,
        name: &'static str,
        program: &str,
        words: impl IntoIterator<Item = &'a str>,
    ) {
        let program = format!("/usr/sbin/{program}");
        assert!(fs::exists(&program).unwrap(), "install slurmctld, slurmd, slurm-client and munge");
        // The signal ends it even if this process is killed before it can.
        let mut command = self.command("setpriv");
        command.args(["--pdeathsig=KILL", &program]).args(words);
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        self.daemons.push((name, child));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("SLURM_CONF", self.path("slurm.conf")).current_dir(self.folder.path());
        command
    }

    pub fn ask(&self, words: &[&str]) -> String {
        stdout(&self.command(words[0]).args(&words[1..]).output().unwrap())
    }

    /// A line for each job that was ever submitted, in `squeue`'s `format`.
    pub fn jobs(&self, format: &str) -> Vec<String> {
        let listing =
            self.ask(&["squeue", "--noheader", "--states=all", "--sort=i", "--format", format]);
        listing.lines().map(str::to_owned).collect()
    }

    /// The `[fleet.slurm]` table, without its heading.
    pub fn settings(&self) -> String {
        let (shared, conf) = (self.path("shared"), self.path("slurm.conf"));
        format!(
            "shared = {shared:?}\nconf = {conf:?}\ngpu_partition = 'gpu'\ngpu_types.l4 = 'nvidia_l4'\n"
        )
    }

    pub fn rig(&self, policy: &str) -> Rig {
        let slurm: SlurmConfig = toml::from_str(&self.settings()).unwrap();
        let rig = Rig::with(policy, |config| config.slurm = Some(slurm));
        for (node, _, model) in NODES {
            rig.add_gpu(node, &format!("GPU-{model}"), &format!("{model} 580"));
        }
        rig
    }

    /// Ends a node's daemon, and the job with process id `job` and all that leads to it, unannounced.
    pub fn kill_node(&mut self, node: &str, job: &str) {
        let (_, daemon) = self.daemons.iter_mut().find(|(name, _)| *name == node).unwrap();
        daemon.kill().unwrap();
        let parent = |pid: &String| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
            let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
            (!status.contains("slurmstepd")).then(|| parent.trim().to_owned())
        };
        let line: Vec<_> =
            std::iter::successors(Some(job.trim().to_owned()), parent).take(4).collect();
        assert!(line.len() < 4, "the job should be a child or grandchild of slurmstepd");
        for pid in line.iter().rev() {
            let pid = rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap();
            rustix::process::kill_process(pid, rustix::process::Signal::KILL).ok();
        }
        // The controller would do this itself after five minutes of silence.
        self.ask(&[
            "scontrol",
            "update",
            &format!("nodename={node}"),
            "state=down",
            "reason=silent",
        ]);
    }
}

/// Below the range that the kernel hands out, so that no other test's connection takes it first.
fn free_port() -> u16 {
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    std::iter::repeat_with(|| fastrand::u16(20_000..32_000)).find(is_free).unwrap()
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // A job's processes would outlive the daemons.
        self.ask(&["scancel", "--me", "--full", "--signal=KILL"]);
        for _ in 0..100 {
            if self.ask(&["squeue", "--noheader", "--states=running,completing"]).is_empty() {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        for (_, daemon) in self.daemons.iter_mut().rev() {
            daemon.kill().ok();
            daemon.wait().ok();
        }
    }
}
