//! Runs jobs as processes of this machine, each with devices of its own.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};

use super::inventory::RecentInventory;
use super::{
    Check, Demand, Executor, FleetConfig, JobHandle, OUTPUT, Offer, Order, QueueState, Refusal,
    Runner, SPEC,
};
use crate::gpu::{Device, Inventory, Probe};
use crate::job::{Limits, check_sandbox, search_path, uses_cgroups};
use crate::verdict::Hardware;

pub(super) struct Local {
    config: FleetConfig,
    program: PathBuf,
    kernel_cache: PathBuf,
    inventory: RecentInventory,
    /// Kept only to be reaped.
    children: Vec<Child>,
}

impl Local {
    pub fn new(config: FleetConfig, program: &Path, kernel_cache: PathBuf) -> Self {
        let inventory = RecentInventory::new(Probe::new(program));
        Self { config, program: program.to_owned(), kernel_cache, inventory, children: Vec::new() }
    }

    /// The child stays in our process group, so that Ctrl-C in a terminal reaches it too.
    fn command(&self, devices: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().env("CUDA_VISIBLE_DEVICES", devices);
        // With no home, the driver would compile the health check's kernels for every job.
        command.env("CUDA_CACHE_PATH", &self.kernel_cache);
        // For git and skopeo. The code under test inherits nothing.
        for name in ["PATH", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"] {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        command
    }

    fn spawn(&mut self, order: &Order) -> io::Result<()> {
        let handle = &order.handle;
        let output = File::create(handle.file(OUTPUT))?;
        let child = self
            .command(&order.runners.join(","))
            .arg("job")
            .arg(handle.file(SPEC))
            .current_dir(handle.folder.path())
            .stdin(handle.lifeline()?)
            .stdout(output.try_clone()?)
            .stderr(output)
            .spawn()
            .map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", self.program.display()))
            })?;
        let pid = self.children.push_mut(child).id();
        fs::write(handle.file("pid"), pid.to_string())
    }
}

fn runner(device: &Device) -> Runner {
    let hardware = Hardware::from(device).to_string();
    Runner { name: device.uuid.clone(), hardware, fault: None, quarantined: None }
}

fn pid(handle: &JobHandle) -> Option<Pid> {
    Pid::from_raw(fs::read_to_string(handle.file("pid")).ok()?.parse().ok()?)
}

impl Executor for Local {
    fn runners(&mut self) -> Result<Vec<Runner>, Refusal> {
        Ok(self.inventory.get(Instant::now()).devices.iter().map(runner).collect())
    }

    fn offer(&mut self, demand: &Demand) -> Result<Offer, Refusal> {
        let offered = &self.config.local.features;
        if let Some(feature) = demand.features.iter().find(|feature| !offered.contains(feature)) {
            return Err(Refusal::Never(format!(
                "this machine lacks the feature {feature}; if it has it, add it to \
                 `fleet.local.features`"
            )));
        }
        let Some(need) = &demand.gpu else { return Ok(Offer::default()) };
        let Inventory { devices, reason } = self.inventory.get(Instant::now());
        let fit: Vec<_> = devices.iter().filter(|device| need.accepts(device)).collect();
        if fit.len() < need.count as usize {
            let names: Vec<_> = devices.iter().map(|device| device.name.as_str()).collect();
            return Err(Refusal::Never(match reason {
                Some(reason) => format!("this machine has no GPU: {reason}"),
                None => format!("it needs {need}, and this machine has {}", names.join(", ")),
            }));
        }
        Ok(Offer {
            runners: fit.iter().copied().map(runner).collect(),
            runners_per_job: need.count as usize,
            hardware: Some(fit.into_iter().map(Hardware::from).collect()),
        })
    }

    fn place(
        &self,
        demand: &Demand,
        usable: &[String],
        running: &[Vec<String>],
    ) -> Option<Vec<String>> {
        let wanted = demand.gpus() as usize;
        if wanted == 0 {
            let on_cpu = running.iter().filter(|devices| devices.is_empty()).count();
            return (on_cpu < self.config.local.cpu_jobs.get()).then(Vec::new);
        }
        let free = usable.iter().filter(|device| !running.iter().any(|held| held.contains(device)));
        Some(free.take(wanted).cloned().collect::<Vec<_>>()).filter(|free| free.len() == wanted)
    }

    fn submit(&mut self, order: &Order) -> Result<(), Refusal> {
        self.spawn(order).map_err(|error| order.handle.refusal(&error))
    }

    fn poll(&mut self, handles: &[JobHandle]) -> Vec<QueueState> {
        self.children.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        // Whichever job ends next, its lane will ask for the devices.
        if !handles.is_empty() {
            self.inventory.renew(Instant::now());
        }
        let sight = |handle: &JobHandle| match (handle.has_living_child(), pid(handle)) {
            (true, _) => QueueState::Running,
            (false, None) => QueueState::Absent,
            (false, Some(_)) => {
                let words = handle.last_words().map(|words| format!(": {words}"));
                QueueState::Ended { how: format!("its process died{}", words.unwrap_or_default()) }
            }
        };
        handles.iter().map(sight).collect()
    }

    fn node(&self, _: &JobHandle) -> Option<String> {
        None
    }

    fn cancel(&mut self, handles: &[JobHandle]) {
        for pid in handles.iter().filter(|handle| handle.has_living_child()).filter_map(pid) {
            // It can only fail because the job has just ended.
            kill_process(pid, Signal::TERM).ok();
        }
    }

    fn recheck(&mut self, runner: &str, answer: &Path) -> Result<(), Refusal> {
        let mut command = self.command(runner);
        command.args(["gpu", "--json"]).stdin(Stdio::null()).stderr(Stdio::null());
        let child = File::create(answer).and_then(|answer| command.stdout(answer).spawn());
        self.children.push(child.map_err(|error| Refusal::NotNow(error.to_string()))?);
        Ok(())
    }

    fn check(&mut self) -> Vec<Check> {
        let Inventory { devices, reason } = Probe::new(&self.program).survey();
        let gpus = devices.iter().map(|device| {
            let name = format!("{} ({})", Hardware::from(device), device.uuid);
            Check::new(
                "GPU",
                match &device.fault {
                    None => Ok(format!("{name} is healthy")),
                    Some(fault) => {
                        Err(format!("{name} is unhealthy: {fault}; reset or replace it"))
                    }
                },
            )
        });
        let none = reason.map(|reason| {
            Check::new(
                "GPU",
                Err(format!("{reason}; until there is one, GPU lanes are incomplete")),
            )
        });
        let machine = [
            Check::new("sandbox", sandbox(&self.config)),
            Check::new("compiler cache", compiler_cache(&self.config)),
            Check::new("limits", Ok(limits(&self.config.limits))),
        ];
        gpus.chain(none).chain(machine).collect()
    }
}

fn sandbox(config: &FleetConfig) -> Result<String, String> {
    if !config.sandbox {
        return Ok(
            "off by `fleet.sandbox`: the code under test can read what the daemon can".into()
        );
    }
    let found = check_sandbox(&config.host()).map_err(|fault| fault.to_string())?;
    Ok(format!("{} works", found.display()))
}

fn compiler_cache(config: &FleetConfig) -> Result<String, String> {
    let slow = "every build compiles everything";
    let host = config.host();
    match search_path(&host).map(|folder| folder.join("ccache")).find(|file| file.is_file()) {
        _ if !config.sandbox => {
            Err(format!("{slow} without the sandbox; remove `fleet.sandbox = false`"))
        }
        Some(found) => Ok(format!("builds go through {}", found.display())),
        None => Err(format!("there is none, so {slow}; install ccache, or add it to `fleet.path`")),
    }
}

fn limits(limits: &Limits) -> String {
    let (memory, Limits { processes, disk_mib, .. }) = (limits.memory_mib_here(), limits);
    let how = if uses_cgroups() {
        "a cgroup holds the first two, and the disk is measured"
    } else {
        "no cgroup is delegated, so all are measured, behind resource limits"
    };
    format!(
        "a job gets {memory} MiB of memory, {processes} processes and {disk_mib} MiB of disk: {how}"
    )
}
