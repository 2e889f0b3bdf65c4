//! Takes the job's devices, and has them prove themselves.

use std::panic::resume_unwind;
use std::thread;

use crate::gpu::{Device, Inventory, Probe};
use crate::job::Fault;

pub fn acquire(probe: &Probe, count: usize) -> Result<Vec<Device>, Fault> {
    if count == 0 {
        return Ok(Vec::new());
    }
    // Starting the driver is half of a check, so a lone device is listed and checked at once.
    let mut inventory = if count == 1 { probe.list_and_check_first() } else { probe.list() };
    if inventory.devices.len() < count {
        return Err(shortage(count, inventory));
    }
    inventory.devices.truncate(count);
    let devices = inventory.devices;
    if let Some(reason) = devices[0].fault.clone() {
        return Err(Fault::SickDevice { uuid: devices[0].uuid.clone(), reason });
    }
    check(probe, devices.iter().filter(|it| !it.healthy).map(|device| device.uuid.as_str()))?;
    Ok(devices.into_iter().map(|device| Device { healthy: true, ..device }).collect())
}

fn shortage(count: usize, Inventory { devices, reason }: Inventory) -> Fault {
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    let reason = format!("the job needs {count} GPU(s) and has {}{reason}", devices.len());
    // A device that was granted and cannot be found has fallen off the bus.
    let granted = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or_default();
    match granted.split_terminator(',').find(|id| devices.iter().all(|it| it.uuid != *id)) {
        Some(id) => Fault::SickDevice { uuid: id.to_owned(), reason },
        None => Fault::Machine(reason),
    }
}

pub fn check<'a>(probe: &Probe, ids: impl Iterator<Item = &'a str>) -> Result<(), Fault> {
    let check = |id: &str| {
        probe.check(id).map_err(|sick| Fault::SickDevice { uuid: id.to_owned(), reason: sick.0 })
    };
    thread::scope(|scope| {
        let checks: Vec<_> = ids.map(|id| scope.spawn(move || check(id))).collect();
        checks.into_iter().try_for_each(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}
