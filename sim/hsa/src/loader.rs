//! Executables: code objects placed in device memory, and their symbols.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpupgo_isa::Code;

use crate::agent::{AgentId, Gpu};
use crate::attribute::{Answer, UNKNOWN, value};
use crate::code_object::{CodeObject, CodeObjectError, Export};
use crate::lock::{CallbackLock, Mutex};
use crate::memory::{Allocation, Memory};
use crate::os;
use crate::pool::{Pool, PoolKind};
use crate::status::{Error, Status};

const DESCRIPTOR_SUFFIX: &str = ".kd";

/// As in ROCr, a handle is an address, so a later object may get that of a destroyed one.
pub fn handle<T>(object: &Arc<T>) -> u64 {
    Arc::as_ptr(object) as u64
}

pub struct Symbol {
    pub agent: AgentId,
    address: u64,
    export: Export,
    /// The words of a kernel's descriptor.
    descriptor: Option<[u32; 16]>,
}

impl Symbol {
    /// `hsa_executable_symbol_get_info`.
    pub fn info(&self, attribute: u32) -> Answer {
        let export = &self.export;
        match (attribute, self.descriptor) {
            (0, kernel) => value(u32::from(kernel.is_some())), // TYPE
            (1, _) => value(export.name.len() as u32),         // NAME_LENGTH
            (2, _) => Ok(export.name.clone().into_bytes()),    // NAME, with no NUL
            (3, _) => value(0u32),                             // MODULE_NAME_LENGTH
            (4, _) => Ok(Vec::new()),                          // MODULE_NAME
            (5, _) => value(1u32),                             // LINKAGE: program
            (17, _) => value(true),                            // IS_DEFINITION
            (20, _) => value(self.agent.handle()),             // AGENT
            (21 | 22, _) => value(self.address),               // VARIABLE_ADDRESS, KERNEL_OBJECT
            (6, None) => value(0u32),                          // VARIABLE_ALLOCATION: agent
            (7, None) => value(u32::from(export.is_const)),    // VARIABLE_SEGMENT
            (8, None) => value(export.alignment as u32),       // VARIABLE_ALIGNMENT
            (9, _) => value(export.size as u32),               // VARIABLE_SIZE
            (10, None) => value(export.is_const),              // VARIABLE_IS_CONST
            (11, Some(words)) => value(words[2]),              // KERNARG_SEGMENT_SIZE
            (12, Some(_)) => value(16u32),                     // KERNARG_SEGMENT_ALIGNMENT
            (13, Some(words)) => value(words[0]),              // GROUP_SEGMENT_SIZE
            (14, Some(words)) => value(words[1]),              // PRIVATE_SEGMENT_SIZE
            (15, Some(words)) => value(words[14] >> 11 & 1 != 0), // DYNAMIC_CALLSTACK
            _ => UNKNOWN,
        }
    }
}

pub struct LoadedObject {
    pub agent: AgentId,
    pub executable: u64,
    pub code: Code,
    pub memory: Arc<Allocation>,
    /// A device address less the same address as the file counts it.
    pub load_delta: u64,
    /// The image as it was loaded. The device gets it at the freeze, and never writes back.
    pub host_copy: Vec<u8>,
    /// The address and size of the file's bytes. They are the program's, and may be gone.
    pub storage: [u64; 2],
    /// A copy of those bytes, for the source of a fault.
    pub file: Vec<u8>,
    pub uri: String,
    kernels: BTreeMap<u64, String>,
}

impl LoadedObject {
    pub fn kernel_name(&self, descriptor: u64) -> Option<&str> {
        self.kernels.get(&descriptor).map(String::as_str)
    }

    /// `hsa_ven_amd_loader_loaded_code_object_get_info`.
    pub fn info(&self, attribute: u32) -> Answer {
        match attribute {
            1 => value(self.executable),            // EXECUTABLE
            2 | 4 => value(2u32),                   // KIND: agent; STORAGE_TYPE: memory
            3 => value(self.agent.handle()),        // AGENT
            5 => value(self.storage[0]),            // STORAGE_MEMORY_BASE
            6 => value(self.storage[1]),            // STORAGE_MEMORY_SIZE
            8 => value(self.load_delta),            // LOAD_DELTA
            9 => value(self.memory.start),          // LOAD_BASE
            10 => value(self.memory.len),           // LOAD_SIZE
            11 => value(self.uri.len() as u32),     // URI_LENGTH
            12 => Ok(self.uri.as_bytes().to_vec()), // URI, with no NUL
            _ => UNKNOWN,
        }
    }
}

#[derive(Default)]
struct Contents {
    frozen: bool,
    objects: Vec<Arc<LoadedObject>>,
    symbols: BTreeMap<(String, AgentId), Arc<Symbol>>,
}

pub struct Executable {
    profile: u32,
    rounding_mode: u32,
    contents: Mutex<Contents>,
}

impl Executable {
    /// `hsa_executable_get_info`.
    pub fn info(&self, attribute: u32) -> Answer {
        match attribute {
            1 => value(self.profile),                           // PROFILE
            2 => value(u32::from(self.contents.lock().frozen)), // STATE
            3 => value(self.rounding_mode),                     // DEFAULT_FLOAT_ROUNDING_MODE
            _ => UNKNOWN,
        }
    }

    pub fn objects(&self) -> Vec<Arc<LoadedObject>> {
        self.contents.lock().objects.clone()
    }

    pub fn symbols(&self) -> Vec<Arc<Symbol>> {
        self.contents.lock().symbols.values().cloned().collect()
    }

    pub fn symbol(&self, name: &str, agent: AgentId) -> Option<Arc<Symbol>> {
        self.contents
            .lock()
            .symbols
            .get(&(name.to_owned(), agent))
            .cloned()
    }
}

pub struct Loader {
    /// In order of creation. Lookups by handle and running kernels do without this lock.
    listed: CallbackLock<Vec<Arc<Executable>>>,
    executables: Mutex<BTreeMap<u64, Arc<Executable>>>,
    symbols: Mutex<BTreeMap<u64, Arc<Symbol>>>,
    by_address: Mutex<BTreeMap<u64, Arc<LoadedObject>>>,
}

impl Loader {
    pub fn new() -> Self {
        Self {
            listed: CallbackLock::new("the loader's lock", Vec::new()),
            executables: Mutex::default(),
            symbols: Mutex::default(),
            by_address: Mutex::default(),
        }
    }

    pub fn create(&self, profile: u32, rounding_mode: u32) -> u64 {
        let executable = Arc::new(Executable {
            profile,
            rounding_mode,
            contents: Mutex::default(),
        });
        self.executables
            .lock()
            .insert(handle(&executable), Arc::clone(&executable));
        self.listed
            .with(|listed| listed.push(Arc::clone(&executable)));
        handle(&executable)
    }

    /// Runs `body` under the loader's lock, on every executable, frozen or not.
    pub fn with_executables<R>(&self, body: impl FnOnce(&[Arc<Executable>]) -> R) -> R {
        self.listed.with(|listed| body(listed))
    }

    pub fn executable(&self, handle: u64) -> Result<Arc<Executable>, Error> {
        self.executables
            .lock()
            .get(&handle)
            .cloned()
            .ok_or(Error::INVALID_EXECUTABLE)
    }

    pub fn symbol(&self, handle: u64) -> Result<Arc<Symbol>, Error> {
        self.symbols
            .lock()
            .get(&handle)
            .cloned()
            .ok_or(Error::INVALID_SYMBOL)
    }

    pub fn object(&self, wanted: u64) -> Result<Arc<LoadedObject>, Error> {
        let objects = self.by_address.lock();
        let object = objects.values().find(|object| handle(object) == wanted);
        object.cloned().ok_or(Error::INVALID_CODE_OBJECT)
    }

    pub fn object_at(&self, address: u64) -> Option<Arc<LoadedObject>> {
        let objects = self.by_address.lock();
        let (start, object) = objects.range(..=address).next_back()?;
        (address - start < object.memory.len).then(|| Arc::clone(object))
    }

    /// Gives an address to a variable that code objects leave undefined.
    pub fn define(&self, executable: u64, agent: AgentId, name: &str, address: u64) -> Status {
        let executable = self.executable(executable)?;
        let mut contents = executable.contents.lock();
        let export = Export {
            name: name.into(),
            offset: 0,
            size: 0,
            alignment: 0,
            is_const: false,
        };
        contents.admits(&export, agent)?;
        self.add_symbol(
            &mut contents,
            Symbol {
                agent,
                address,
                export,
                descriptor: None,
            },
        );
        Ok(())
    }

    pub fn load(
        &self,
        memory: &Memory,
        executable_handle: u64,
        gpu: &Gpu,
        file: &[u8],
        uri: &str,
    ) -> Result<Arc<LoadedObject>, Error> {
        let refuse = |error: CodeObjectError| {
            os::report(format_args!("cannot load {uri}: {error}"));
            error.status()
        };
        let executable = self.executable(executable_handle)?;
        let mut contents = executable.contents.lock();
        if contents.frozen {
            return Err(Error::FROZEN_EXECUTABLE);
        }
        let object = CodeObject::parse(file).map_err(refuse)?;
        if !gpu.target.runs(object.flags) {
            os::report(format_args!(
                "cannot load {uri}: it is not built for {}",
                gpu.target
            ));
            return Err(Error::INCOMPATIBLE_ARGUMENTS);
        }
        object
            .exports
            .iter()
            .try_for_each(|export| contents.admits(export, gpu.id))?;

        let pool = Pool {
            owner: gpu.id,
            kind: PoolKind::Coarse,
        };
        let allocation = memory.allocate(pool, object.extent.end - object.extent.start)?;
        let base = allocation.start;
        let external = |name: &str| Some(contents.symbols.get(&(name.into(), gpu.id))?.address);
        let image = object.image(base, external).map_err(|error| {
            let _ = memory.free(base);
            refuse(error)
        })?;

        let mut kernels = BTreeMap::new();
        for export in object.exports {
            let address = base + export.offset;
            let kernel = export.name.strip_suffix(DESCRIPTOR_SUFFIX);
            let bytes = kernel.and(image[export.offset as usize..].first_chunk::<64>());
            let descriptor = bytes.map(|&bytes| zerocopy::transmute!(bytes));
            kernels.extend(kernel.map(|name| (address, name.to_owned())));
            self.add_symbol(
                &mut contents,
                Symbol {
                    agent: gpu.id,
                    address,
                    export,
                    descriptor,
                },
            );
        }
        let loaded = Arc::new(LoadedObject {
            agent: gpu.id,
            executable: executable_handle,
            code: Code::new(&gpu.processor, base, allocation.len),
            memory: allocation,
            load_delta: base.wrapping_sub(object.extent.start),
            host_copy: image,
            storage: [file.as_ptr() as u64, file.len() as u64],
            file: file.to_vec(),
            uri: uri.to_owned(),
            kernels,
        });
        contents.objects.push(Arc::clone(&loaded));
        self.by_address.lock().insert(base, Arc::clone(&loaded));
        Ok(loaded)
    }

    pub fn freeze(&self, executable: u64) -> Status {
        let executable = self.executable(executable)?;
        let mut contents = executable.contents.lock();
        if contents.frozen {
            return Err(Error::FROZEN_EXECUTABLE);
        }
        for LoadedObject {
            memory, host_copy, ..
        } in contents.objects.iter().map(Arc::as_ref)
        {
            memory
                .span(memory.start, memory.len)
                .ok_or(Error::GENERIC)?
                .write(host_copy);
        }
        contents.frozen = true;
        drop(contents);
        // ROCr takes the lock here, to tell debuggers.
        self.listed.with(|_| Ok(()))
    }

    pub fn destroy(&self, memory: &Memory, executable: u64) -> Status {
        self.listed.with(|listed| {
            let removed = self.executables.lock().remove(&executable);
            let contents =
                std::mem::take(&mut *removed.ok_or(Error::INVALID_EXECUTABLE)?.contents.lock());
            listed.retain(|other| handle(other) != executable);
            for symbol in contents.symbols.values() {
                self.symbols.lock().remove(&handle(symbol));
            }
            contents.objects.iter().try_for_each(|object| {
                self.by_address.lock().remove(&object.memory.start);
                memory.free(object.memory.start)
            })
        })
    }

    fn add_symbol(&self, contents: &mut Contents, symbol: Symbol) {
        let symbol = Arc::new(symbol);
        self.symbols
            .lock()
            .insert(handle(&symbol), Arc::clone(&symbol));
        contents
            .symbols
            .insert((symbol.export.name.clone(), symbol.agent), symbol);
    }
}

impl Contents {
    fn admits(&self, export: &Export, agent: AgentId) -> Status {
        if self.frozen {
            Err(Error::FROZEN_EXECUTABLE)
        } else if self.symbols.contains_key(&(export.name.clone(), agent)) {
            Err(Error::VARIABLE_ALREADY_DEFINED)
        } else {
            Ok(())
        }
    }
}
