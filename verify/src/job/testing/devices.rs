//! Takes the job's devices, and has them prove themselves.

use std::thread;

use crate::gpu::{Device, Probe};
use crate::job::Fault;

pub fn acquire(probe: &Probe, count: usize) -> Result<Vec<Device>, Fault> {
    if count == 0 {
        return Ok(Vec::new());
    }
    // Starting the driver is most of either task, so devices that are given by id are checked
    // while they are being listed.
    let granted = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or_default();
    let given: Vec<_> = granted
        .split(',')
        .filter(|id| id.starts_with("GPU-") || id.starts_with("MIG-"))
        .take(count)
        .collect();
    let (inventory, checked) = thread::scope(|scope| {
        let checking = scope.spawn(|| check(probe, given.iter().copied()));
        (probe.list(), joined(checking))
    });
    checked?;
    let found = inventory.devices.len();
    if found < count {
        let reason = inventory.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        let shortage = format!("the job needs {count} GPU(s) and has {found}{reason}");
        // A device that was granted and cannot be found has fallen off the bus.
        return Err(if granted.is_empty() {
            Fault::Machine(shortage)
        } else {
            Fault::SickDevice { uuid: granted, reason: shortage }
        });
    }
    let devices = inventory.devices.into_iter().take(count);
    let devices: Vec<_> = devices.map(|device| Device { healthy: true, ..device }).collect();
    let ids = devices.iter().map(|device| device.uuid.as_str());
    check(probe, ids.filter(|id| !given.contains(id)))?;
    Ok(devices)
}

pub fn check<'a>(probe: &Probe, ids: impl Iterator<Item = &'a str>) -> Result<(), Fault> {
    let check = |id: &str| {
        probe.check(id).map_err(|sick| Fault::SickDevice { uuid: id.to_owned(), reason: sick.0 })
    };
    thread::scope(|scope| {
        let checks: Vec<_> = ids.map(|id| scope.spawn(move || check(id))).collect();
        checks.into_iter().try_for_each(joined)
    })
}

fn joined<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
