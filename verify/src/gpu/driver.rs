//! The probe's side: the only code that calls the CUDA driver.

#![expect(unsafe_code, reason = "loading the driver and launching a kernel are unsafe in cudarc")]

use std::sync::LazyLock;

use cudarc::driver::result::{self, device};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use cudarc::driver::{CudaContext, DriverError, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use regex::Regex;
use serde_json::{Value, json};

use super::{CHECK_FIRST, Device, Inventory, Unhealthy};

const KERNELS: &str = include_str!("known_answers.ptx");
const BLOCK: usize = 256;
/// Several blocks for each multiprocessor of the largest device.
const BLOCKS: usize = 1024;

/// What the probe prints: the devices, or the health of the one that `uuid` names. Call it only in
/// a process of its own; everything else goes through [`super::Probe`].
pub fn answer(uuid: Option<&str>) -> Value {
    match (uuid, devices()) {
        (None, Ok(mut devices)) => {
            if std::env::var_os(CHECK_FIRST).is_some() {
                devices[0].fault = check(&devices, &devices[0].uuid).err();
                devices[0].healthy = devices[0].fault.is_none();
            }
            json!(Inventory { devices, reason: None })
        }
        (None, Err(reason)) => json!(Inventory { devices: Vec::new(), reason: Some(reason) }),
        (Some(uuid), devices) => {
            json!(devices.and_then(|devices| check(&devices, uuid)).map_err(Unhealthy))
        }
    }
}

/// The devices in the driver's order; never an empty list.
fn devices() -> Result<Vec<Device>, String> {
    // SAFETY: this runs the initialisers of the system's CUDA library and nothing else.
    if !unsafe { sys::is_culib_present() } {
        return Err("no NVIDIA driver is installed (libcuda.so was not found)".into());
    }
    result::init().map_err(|error| format!("the NVIDIA driver did not start: {}", name(error)))?;
    let devices = device::get_count().and_then(|count| (0..count).map(describe).collect());
    match devices.map_err(|error| format!("the devices cannot be listed: {}", name(error)))? {
        devices if Vec::is_empty(&devices) => Err("the NVIDIA driver sees no device".into()),
        devices => Ok(devices),
    }
}

fn describe(ordinal: i32) -> Result<Device, DriverError> {
    let handle = device::get(ordinal)?;
    // SAFETY: the driver has just given us this handle.
    let (major, minor, memory) = unsafe {
        (
            device::get_attribute(handle, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            device::get_attribute(handle, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            device::total_mem(handle)?,
        )
    };
    let mut uuid = sys::CUuuid { bytes: [0; 16] };
    // The call's first version gives a MIG slice its parent's id.
    // SAFETY: the pointer is to a live id, and the handle is the driver's.
    unsafe { sys::cuDeviceGetUuid_v2(&raw mut uuid, handle) }.result()?;
    let name = device::get_name(handle)?;
    Ok(Device {
        uuid: spell_uuid(&name, uuid.bytes.map(|byte| byte.to_ne_bytes()[0])),
        name,
        sm: (major * 10 + minor).unsigned_abs(),
        memory: memory as u64,
        driver: driver_version()?,
        healthy: false,
        fault: None,
    })
}

/// As `CUDA_VISIBLE_DEVICES` takes it.
fn spell_uuid(name: &str, bytes: [u8; 16]) -> String {
    let (kind, id) = (if name.contains(" MIG ") { "MIG" } else { "GPU" }, hex::encode(bytes));
    [kind, &id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..]].join("-")
}

/// The driver's API tells only which CUDA version it supports. Its own version, which reused
/// results are keyed by, is in the name of the library that is now loaded.
fn driver_version() -> Result<String, DriverError> {
    static LIBRARY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"libcuda\.so\.(\d{3,}[.\d]+)").expect("a valid pattern"));
    let mapped = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    if let Some(library) = LIBRARY.captures(&mapped) {
        return Ok(library[1].to_owned());
    }
    let mut cuda = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&raw mut cuda) }.result()?;
    Ok(format!("CUDA {}.{}", cuda / 1000, cuda % 1000 / 10))
}

fn check(devices: &[Device], uuid: &str) -> Result<(), String> {
    let ordinal = devices.iter().position(|device| device.uuid == uuid);
    let ordinal = ordinal.ok_or_else(|| format!("the driver does not list {uuid}"))?;
    let input: Vec<u32> = (0..).take(BLOCK * BLOCKS).collect();
    let (actual, expected) =
        rayon::join(|| on_device(ordinal, &input), || Vec::from_iter(on_host(&input)));
    let actual =
        actual.map_err(|error| format!("the known-answer kernels did not run: {}", name(error)))?;
    let wrong = actual.iter().zip(&expected).filter(|(got, want)| got != want).count();
    match wrong {
        0 => Ok(()),
        _ => Err(format!("the known-answer kernels got {wrong} of {} words wrong", input.len())),
    }
}

fn on_device(ordinal: usize, input: &[u32]) -> Result<Vec<u32>, DriverError> {
    let context = CudaContext::new(ordinal)?;
    let stream = context.default_stream();
    let module = context.load_module(Ptx::from_src(KERNELS))?;
    let mut words = stream.clone_htod(input)?;
    let shape = LaunchConfig {
        grid_dim: (BLOCKS as u32, 1, 1),
        block_dim: (BLOCK as u32, 1, 1),
        shared_mem_bytes: 0,
    };
    for kernel in ["scramble", "mirror"] {
        let kernel = module.load_function(kernel)?;
        // SAFETY: each kernel takes one pointer, and touches one word for each thread.
        unsafe { stream.launch_builder(&kernel).arg(&mut words).launch(shape) }?;
    }
    let output = stream.clone_dtoh(&words)?;
    stream.synchronize()?;
    Ok(output)
}

fn on_host(input: &[u32]) -> impl Iterator<Item = u32> {
    input.chunks(BLOCK).flat_map(|block| block.iter().rev()).map(|&seed| {
        let word = (0..64).fold(seed, |word, _| {
            let word = word.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            word ^ (word >> 15)
        });
        let low = word & 2047;
        word.wrapping_add(low * low + low)
    })
}

fn name(error: DriverError) -> String {
    format!("{:?}", error.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_is_not_spelled_as_a_whole_device() {
        let bytes = std::array::from_fn(|index| 0xf0 | u8::try_from(index).unwrap());
        let id = "f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff";
        assert_eq!(spell_uuid("NVIDIA H100 80GB HBM3", bytes), format!("GPU-{id}"));
        assert_eq!(spell_uuid("NVIDIA H100 80GB HBM3 MIG 1g.10gb", bytes), format!("MIG-{id}"));
    }
}
