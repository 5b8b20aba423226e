//! AMD's loader extension. As in ROCr, its functions are neither exported nor in the API table.

use std::sync::Arc;

use super::arguments::{Out, UserData, Value, Visitor, required};
use super::lifetime::system_with_loader as system;
use super::reader;
use crate::agent::AgentId;
use crate::loader::{LoadedObject, handle};
use crate::status::{Error, Status};

pub const MINOR_VERSION: u16 = 3;

/// `hsa_ven_amd_loader_1_03_pfn_t`.
pub fn table() -> [usize; 7] {
    [
        query_host_address as *const (),
        query_segment_descriptors as *const (),
        query_executable as *const (),
        iterate_loaded_code_objects as *const (),
        loaded_code_object_get_info as *const (),
        reader::from_part_of_file as *const (),
        iterate_executables as *const (),
    ]
    .map(|function| function as usize)
}

/// Takes the loader's lock because ROCr does.
fn object_at(address: u64) -> Result<Arc<LoadedObject>, Error> {
    let loader = &system()?.loader;
    required(loader.with_executables(|_| loader.object_at(address)))
}

extern "C" fn query_host_address(address: u64, out: Out<*const u8>) -> Status {
    let object = object_at(address)?;
    out.set(&object.host_copy[(address - object.memory.start) as usize])
}

extern "C" fn query_executable(address: u64, out: Out<u64>) -> Status {
    out.set(object_at(address)?.executable)
}

/// `hsa_ven_amd_loader_segment_descriptor_t`.
#[repr(C)]
struct Segment {
    agent: AgentId,
    executable: u64,
    storage_type: u32,
    storage: [u64; 2],
    storage_offset: u64,
    base: u64,
    size: u64,
}

unsafe extern "C" fn query_segment_descriptors(
    out: *mut Segment,
    count: Option<&mut usize>,
) -> Status {
    const IN_MEMORY: u32 = 2;
    let (system, count) = (system()?, required(count)?);
    let objects: Vec<_> = system
        .loader
        .with_executables(|all| all.iter().flat_map(|one| one.objects()).collect());
    match (out.is_null(), *count) {
        (true, 0) => *count = objects.len(),
        (true, _) | (false, 0) => return Err(Error::INVALID_ARGUMENT),
        (false, room) if room != objects.len() => return Err(Error::INCOMPATIBLE_ARGUMENTS),
        (false, _) => {
            for (index, object) in objects.iter().enumerate() {
                let segment = Segment {
                    agent: object.agent,
                    executable: object.executable,
                    storage_type: IN_MEMORY,
                    storage: object.storage,
                    storage_offset: 0,
                    base: object.memory.start,
                    size: object.memory.len,
                };
                // SAFETY: the caller passed room for `count` descriptors.
                unsafe { out.add(index).write(segment) };
            }
        }
    }
    Ok(())
}

extern "C" fn iterate_loaded_code_objects(
    executable: u64,
    visit: Option<extern "C" fn(u64, u64, UserData) -> Status>,
    data: UserData,
) -> Status {
    let (objects, visit) = (
        system()?.loader.executable(executable)?.objects(),
        required(visit)?,
    );
    objects
        .iter()
        .try_for_each(|object| visit(executable, handle(object), data))
}

extern "C" fn loaded_code_object_get_info(object: u64, attribute: u32, out: Value) -> Status {
    out.set(system()?.loader.object(object)?.info(attribute))
}

extern "C" fn iterate_executables(visit: Visitor<u64>, data: UserData) -> Status {
    let (system, visit) = (system()?, required(visit)?);
    system
        .loader
        .with_executables(|all| all.iter().try_for_each(|one| visit(handle(one), data)))
}
