//! Finding agents and their instruction sets.

use super::arguments::{Out, Text, UserData, Value, Visitor, require, required};
use super::lifetime::system;
use crate::agent::{self, AgentId};
use crate::attribute::value;
use crate::status::{Error, Status};

pub extern "C" fn iterate(visit: Visitor<AgentId>, data: UserData) -> Status {
    let (system, visit) = (system()?, required(visit)?);
    system.agents().try_for_each(|agent| visit(agent, data))
}

pub extern "C" fn get_info(id: AgentId, attribute: u32, out: Value) -> Status {
    let system = system()?;
    out.set(agent::info(
        system.agent(id)?,
        attribute,
        system.memory.available(id),
    ))
}

/// Caches are not modelled, so there is none to visit.
pub extern "C" fn iterate_caches(id: AgentId) -> Status {
    system()?.agent(id).map(drop)
}

pub extern "C" fn iterate_isas(id: AgentId, visit: Visitor<AgentId>, data: UserData) -> Status {
    system()?
        .agent(id)?
        .map_or(Ok(()), |gpu| required(visit)?(gpu.id, data))
}

pub extern "C" fn isa_from_name(name: Text, out: Out<AgentId>) -> Status {
    let (system, name) = (system()?, name.get()?);
    let target = name
        .strip_prefix("amdgcn-amd-amdhsa--")
        .and_then(|id| id.parse().ok());
    let gpu = system
        .gpus
        .iter()
        .find(|gpu| Some(&gpu.target) == target.as_ref());
    out.set(gpu.ok_or(Error::INVALID_ISA_NAME)?.id)
}

pub extern "C" fn isa_get_info_alt(isa: AgentId, attribute: u32, out: Value) -> Status {
    out.set(agent::isa_info(
        system()?.gpu(isa).or(Err(Error::INVALID_ISA))?,
        attribute,
    ))
}

pub extern "C" fn isa_get_info(isa: AgentId, attribute: u32, _index: u32, out: Value) -> Status {
    isa_get_info_alt(isa, attribute, out)
}

pub extern "C" fn isa_compatible(code: AgentId, agent: AgentId, out: Out<bool>) -> Status {
    let system = system()?;
    let target = |isa| {
        system
            .gpu(isa)
            .map(|gpu| &gpu.target)
            .or(Err(Error::INVALID_ISA))
    };
    out.set(target(code)? == target(agent)?)
}

pub extern "C" fn wavefront_get_info(wavefront: AgentId, attribute: u32, out: Value) -> Status {
    const SIZE: u32 = 0;
    let system = system()?;
    let gpu = system.gpu(wavefront).or(Err(Error::INVALID_WAVEFRONT))?;
    require(attribute == SIZE)?;
    out.set(value(gpu.processor.wave_size()))
}
