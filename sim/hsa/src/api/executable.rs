//! Executables and their symbols.

use super::arguments::{Out, Text, UserData, Value, require, required};
use super::lifetime::system;
use super::reader::Reader;
use crate::agent::AgentId;
use crate::loader::handle;
use crate::status::{Error, Status};

pub extern "C" fn create_alt(
    profile: u32,
    rounding_mode: u32,
    _options: Text,
    out: Out<u64>,
) -> Status {
    let system = system()?;
    require(profile <= 1 && rounding_mode <= 2)?;
    out.set_with(|| Ok(system.loader.create(profile, rounding_mode)))
}

pub extern "C" fn create(profile: u32, state: u32, options: Text, out: Out<u64>) -> Status {
    const UNFROZEN: u32 = 0;
    require(state == UNFROZEN)?;
    create_alt(profile, 0, options, out)
}

pub extern "C" fn load(
    executable: u64,
    agent: AgentId,
    reader: u64,
    _options: Text,
    out: Out<u64>,
) -> Status {
    let system = system()?;
    let (gpu, reader) = (system.gpu(agent)?, Reader::find(reader)?);
    let object =
        system
            .loader
            .load(&system.memory, executable, gpu, reader.bytes(), &reader.uri)?;
    out.offer(handle(&object));
    Ok(())
}

pub extern "C" fn define_variable(
    executable: u64,
    agent: AgentId,
    name: Text,
    address: u64,
) -> Status {
    let system = system()?;
    system
        .loader
        .define(executable, system.gpu(agent)?.id, &name.get()?, address)
}

pub extern "C" fn freeze(executable: u64) -> Status {
    system()?.loader.freeze(executable)
}

pub extern "C" fn destroy(executable: u64) -> Status {
    let system = system()?;
    system.loader.destroy(&system.memory, executable)
}

pub extern "C" fn get_info(executable: u64, attribute: u32, out: Value) -> Status {
    out.set(system()?.loader.executable(executable)?.info(attribute))
}

/// Loading has made every check already.
pub extern "C" fn validate(executable: u64, out: Out<u32>) -> Status {
    system()?.loader.executable(executable)?;
    out.set(0)
}

pub extern "C" fn validate_alt(executable: u64, _options: Text, out: Out<u32>) -> Status {
    validate(executable, out)
}

/// With no agent it looks among program symbols, of which there are none.
pub extern "C" fn get_symbol_by_name(
    executable: u64,
    name: Text,
    agent: Option<&AgentId>,
    out: Out<u64>,
) -> Status {
    let (executable, name) = (system()?.loader.executable(executable)?, name.get()?);
    let symbol = agent.and_then(|&agent| executable.symbol(&name, agent));
    out.set(handle(&symbol.ok_or(Error::INVALID_SYMBOL_NAME)?))
}

pub extern "C" fn get_symbol(
    executable: u64,
    _module: Text,
    name: Text,
    agent: AgentId,
    _call_convention: i32,
    out: Out<u64>,
) -> Status {
    get_symbol_by_name(executable, name, Some(&agent), out)
}

pub extern "C" fn symbol_get_info(symbol: u64, attribute: u32, out: Value) -> Status {
    out.set(system()?.loader.symbol(symbol)?.info(attribute))
}

pub extern "C" fn iterate_symbols(
    executable: u64,
    visit: Option<extern "C" fn(u64, u64, UserData) -> Status>,
    data: UserData,
) -> Status {
    let (symbols, visit) = (
        system()?.loader.executable(executable)?.symbols(),
        required(visit)?,
    );
    symbols
        .iter()
        .try_for_each(|symbol| visit(executable, handle(symbol), data))
}

pub extern "C" fn iterate_agent_symbols(
    executable: u64,
    agent: AgentId,
    visit: Option<extern "C" fn(u64, AgentId, u64, UserData) -> Status>,
    data: UserData,
) -> Status {
    let (symbols, visit) = (
        system()?.loader.executable(executable)?.symbols(),
        required(visit)?,
    );
    let mut symbols = symbols.iter().filter(|symbol| symbol.agent == agent);
    symbols.try_for_each(|symbol| visit(executable, agent, handle(symbol), data))
}

/// Every symbol belongs to an agent, so there is none to visit.
pub extern "C" fn iterate_program_symbols(executable: u64) -> Status {
    system()?.loader.executable(executable).map(drop)
}
