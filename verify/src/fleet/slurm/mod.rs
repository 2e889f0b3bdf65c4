//! Hands jobs to Slurm, which does all the scheduling. A job is known by its name, never by Slurm's
//! id for it, so one whose submission was cut short can still be found.

mod client;
mod nodes;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use client::Client;
use nodes::Node;

use super::{
    Check, Demand, Executor, JobHandle, OUTPUT, Offer, Order, QueueState, Refusal, Runner, SPEC,
    SlurmConfig,
};
use crate::digest::digest;
use crate::verdict::JobKind;

/// Results arrive as files. The controller is asked only to notice jobs that leave none.
const QUEUE_PAUSE: Duration = Duration::from_secs(2);
const NODES_LIFE: Duration = Duration::from_secs(10);
/// NFS may hide a new file from other machines for up to a minute.
const FILE_DELAY: Duration = Duration::from_secs(90);

/// Notes the node, and runs the program with nothing but the devices that Slurm granted.
const START: &str = r#"echo "$SLURMD_NODENAME" > node
exec /usr/bin/env -i CUDA_VISIBLE_DEVICES="${CUDA_VISIBLE_DEVICES-}""#;

pub(super) struct Slurm {
    config: SlurmConfig,
    program: PathBuf,
    nodes: Option<(Instant, Vec<Node>)>,
    queue_read: Option<Instant>,
    client: Client,
    /// The jobs whose submission was over when `squeue` was last started.
    settled: HashSet<String>,
    /// When each job was first seen to have succeeded.
    completed: HashMap<String, Instant>,
}

struct Queued {
    id: String,
    state: String,
    reason: String,
}

impl Slurm {
    pub fn new(config: SlurmConfig, program: &Path) -> Self {
        let (program, completed) = (program.to_owned(), HashMap::new());
        let (client, settled) = (Client::new(config.conf.clone()), HashSet::new());
        Self { config, program, nodes: None, queue_read: None, client, settled, completed }
    }

    fn nodes(&mut self) -> Result<Vec<Node>, Refusal> {
        if let Some((_, nodes)) = self.nodes.as_ref().filter(|(at, _)| at.elapsed() < NODES_LIFE) {
            return Ok(nodes.clone());
        }
        let nodes = nodes::parse(&self.client.run(self.client.command("sinfo", nodes::SINFO))?);
        Ok(self.nodes.insert((Instant::now(), nodes)).1.clone())
    }

    fn squeue(&self) -> Command {
        let words = ["--all", "--me", "--noheader", "--states=all", "--format=%j|%i|%T|%r"];
        self.client.command("squeue", words)
    }

    /// Each of our jobs that the controller remembers, by name.
    fn queue(&mut self) -> Result<HashMap<String, Queued>, Refusal> {
        let listing = self.client.run(self.squeue())?;
        let job = |line: &str| {
            let mut fields = line.splitn(4, '|').map(str::to_owned);
            let name = fields.next()?;
            Some((
                name,
                Queued { id: fields.next()?, state: fields.next()?, reason: fields.next()? },
            ))
        };
        Ok(listing.lines().filter_map(job).collect())
    }

    fn sbatch(&self, name: &str, folder: &Path, options: &[String]) -> Command {
        let mut command = self.client.command("sbatch", options);
        // A requeued job would run twice under one name. We retry, and count the attempts.
        command.args(["--nodes=1", "--no-requeue", "--export=ALL"]);
        command.arg(format!("--job-name={name}")).arg("--chdir").arg(folder);
        command.arg(format!("--output={OUTPUT}"));
        command
    }

    fn start_line(&self, arguments: &[&str]) -> Result<String, Refusal> {
        let program = self.program.to_string_lossy();
        let words = shlex::try_join([&*program].into_iter().chain(arguments.iter().copied()));
        Ok(format!("{START} {}", words.map_err(|error| Refusal::Never(error.to_string()))?))
    }

    fn state(&mut self, handle: &JobHandle, state: &str, reason: &str) -> QueueState {
        match state {
            _ if is_waiting(state) => QueueState::Queued { reason: reason.to_owned() },
            _ if !has_ended(state) => QueueState::Running,
            "COMPLETED"
                if self.completed.entry(name(handle)).or_insert_with(Instant::now).elapsed()
                    < FILE_DELAY =>
            {
                QueueState::Running
            }
            _ => {
                let words = handle.last_words().map(|words| format!(": {words}"));
                QueueState::Ended {
                    how: format!("Slurm says {state}{}", words.unwrap_or_default()),
                }
            }
        }
    }
}

fn name(handle: &JobHandle) -> String {
    format!("stablehand-{}", handle.id)
}

fn is_waiting(state: &str) -> bool {
    state == "PENDING" || state.contains("HOLD")
}

fn has_ended(state: &str) -> bool {
    let failures = ["BOOT_FAIL", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT"];
    failures.contains(&state) || ["COMPLETED", "CANCELLED", "PREEMPTED", "REVOKED"].contains(&state)
}

impl Executor for Slurm {
    fn runners(&mut self) -> Result<Vec<Runner>, Refusal> {
        Ok(runners(self.nodes()?.iter()))
    }

    fn offer(&mut self, demand: &Demand) -> Result<Offer, Refusal> {
        let nodes = self.nodes()?;
        let runners = runners(nodes.iter().filter(|node| node.serves(demand, &self.config)));
        if runners.is_empty() {
            let gpus = demand.gpu.as_ref().map(|_| self.config.gres(demand));
            let wants: Vec<_> = gpus.into_iter().chain(demand.features.iter().cloned()).collect();
            let partition = self.config.partition(demand).unwrap_or("default");
            let wants = if wants.is_empty() { "any job".into() } else { wants.join(" and ") };
            return Err(Refusal::Never(format!(
                "no node of the {partition} partition offers {wants}; see `fleet.slurm`"
            )));
        }
        Ok(Offer { runners, runners_per_job: 1, hardware: None })
    }

    fn place(&self, _: &Demand, _: &[String], _: &[Vec<String>]) -> Option<Vec<String>> {
        Some(Vec::new())
    }

    fn submit(&mut self, order: &Order) -> Result<(), Refusal> {
        let (handle, demand) = (&order.handle, order.demand);
        let options = match order.kind {
            JobKind::Build => &self.config.build_options,
            JobKind::Test => &self.config.test_options,
        };
        let mut sbatch = self.sbatch(&name(handle), handle.folder.path(), options);
        sbatch.arg(format!("--nice={}", order.purpose as u32 * 1000));
        sbatch.args(self.config.partition(demand).map(|name| format!("--partition={name}")));
        sbatch.args(demand.gpu.as_ref().map(|_| format!("--gres={}", self.config.gres(demand))));
        if !demand.features.is_empty() {
            sbatch.arg(format!("--constraint={}", demand.features.join("&")));
        }
        if !order.barred.is_empty() {
            sbatch.arg(format!("--exclude={}", order.barred.join(",")));
        }
        let start = self.start_line(&["job", &handle.file(SPEC).to_string_lossy()])?;
        sbatch.arg("--wrap").arg(start);
        // Should we die now, this tells the next daemon that `sbatch` is still at work.
        sbatch.stdin(handle.lifeline().map_err(|error| handle.refusal(&error))?);
        self.client.run(sbatch).map(drop)
    }

    fn poll(&mut self, handles: &[JobHandle]) -> Vec<QueueState> {
        let unknown = vec![QueueState::Unknown; handles.len()];
        if handles.is_empty() || self.queue_read.is_some_and(|at| at.elapsed() < QUEUE_PAUSE) {
            return unknown;
        }
        // In this order: an `sbatch` that is over by now has left its job in the queue.
        if !self.client.is_under_way(&self.squeue()) {
            self.settled = handles.iter().filter(|it| !it.has_living_child()).map(name).collect();
        }
        let Ok(queue) = self.queue() else { return unknown };
        self.queue_read = Some(Instant::now());
        self.completed.retain(|name, _| queue.contains_key(name));
        let state = |handle| match queue.get(&name(handle)) {
            Some(Queued { state, reason, .. }) => self.state(handle, state, reason),
            None if self.settled.contains(&name(handle)) => QueueState::Absent,
            None => QueueState::Unknown,
        };
        handles.iter().map(state).collect()
    }

    fn node(&self, handle: &JobHandle) -> Option<String> {
        Some(std::fs::read_to_string(handle.file("node")).ok()?.strip_suffix('\n')?.to_owned())
    }

    fn cancel(&mut self, handles: &[JobHandle]) {
        if handles.is_empty() {
            return;
        }
        // Worth a try even during an outage. A job that escapes only wastes its node.
        self.client.forget_outages();
        let queue = self.queue().unwrap_or_default();
        let jobs = handles.iter().filter_map(|handle| queue.get(&name(handle)));
        let ids: Vec<_> = jobs.map(|job| job.id.as_str()).collect();
        if !ids.is_empty() {
            self.client.run(self.client.command("scancel", [&["--quiet"][..], &ids].concat())).ok();
        }
    }

    fn recheck(&mut self, runner: &str, answer: &Path) -> Result<(), Refusal> {
        let name = format!("stablehand-health-{}", digest(&answer.to_string_lossy()));
        let nodes = self.nodes()?;
        let node = nodes.iter().find(|node| node.name == runner);
        let (Some(node), Some(folder)) = (node, answer.parent()) else {
            return Err(Refusal::Never(format!("Slurm has no node {runner}")));
        };
        let answer = answer.to_string_lossy();
        let answer =
            shlex::try_quote(&answer).map_err(|error| Refusal::Never(error.to_string()))?;
        let mut sbatch = self.sbatch(&name, folder, &self.config.test_options);
        let partition = self.config.gpu_partition.as_ref();
        sbatch.args(partition.map(|name| format!("--partition={name}")));
        sbatch.arg(format!("--nodelist={runner}"));
        sbatch.arg(format!("--gres=gpu:{}", node.gpu_count(None)));
        sbatch.arg("--wrap").arg(format!("{} > {answer}", self.start_line(&["gpu", "--json"])?));
        // An earlier check may still be waiting for the node.
        self.client
            .run(self.client.command("scancel", ["--state=PENDING", &format!("--name={name}")]))?;
        self.client.run(sbatch).map(drop)
    }

    fn check(&mut self) -> Vec<Check> {
        let gpu = Some(crate::matrix::GpuNeed { model: None, count: 1 });
        let check = |(name, gpu)| {
            let offer = self.offer(&Demand { gpu, features: Vec::new() });
            Check::new(name, offer.map_err(|refusal| refusal.to_string()).and_then(in_service))
        };
        [("Slurm's CPU nodes", None), ("Slurm's GPU nodes", gpu)].map(check).into()
    }
}

fn in_service(offer: Offer) -> Result<String, String> {
    match offer.runners.iter().filter(|runner| runner.fault.is_none()).count() {
        0 => Err("none is in service; `sinfo -R` says why".into()),
        up => Ok(format!("{up} of {} in service", offer.runners.len())),
    }
}

/// A node that is in several partitions counts once.
fn runners<'a>(nodes: impl Iterator<Item = &'a Node>) -> Vec<Runner> {
    let mut runners: Vec<_> = nodes.map(Node::runner).collect();
    runners.sort_by(|a, b| a.name.cmp(&b.name));
    runners.dedup_by(|a, b| a.name == b.name);
    runners
}
