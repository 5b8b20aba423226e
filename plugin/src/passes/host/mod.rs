//! Tells the runtime what the host's module does. LLVM places and lowers the host's counters.
//!
//! ```text
//! first constructor:               event(BinaryStarts, binary)
//! last constructor, with GPU code: event(Register, profile path); atexit(event(Unregister))
//! last destructor:                 event(BinaryEnds, binary)
//! __llvm_profile_reset_counters(): event(ResetCounters); the call; event(BinaryWasReset, binary)
//! ```
//!
//! LLVM's own functions are hidden symbols, so the runtime can neither wrap them nor find them:
//! `binary` lists them. `event` is a weak symbol, so the program links and runs without the runtime.

mod loops;

use gpupgo_format::host::{self, Event};
use inkwell::module::{Linkage, Module};
use inkwell::types::{FunctionType, IntType};
use inkwell::values::{BasicMetadataValueEnum, FunctionValue, GlobalValue, PointerValue};
use inkwell::{AddressSpace, GlobalVisibility, IntPredicate};

pub use self::loops::hold_counts;
use crate::llvm::{Call, Emit, FunctionExt, GlobalExt, ModuleExt, constant_bytes, has_uses};

/// The last priority, after clang's constructor, so that our exit handler runs before its own.
const AFTER_REGISTRATION: u16 = u16::MAX;

/// Programs have the priorities from 101 on, so these two surround all their code.
const BEFORE_THE_PROGRAM: u16 = 100;
const AFTER_THE_PROGRAM: &str = ".fini_array.00100";

/// What LLVM makes of a function's counters, and clang of its coverage mapping.
const PROFILE_PREFIXES: [&str; 2] = ["__profc_", "__covrec_"];

/// A program that defines this keeps LLVM's profile runtime from starting by itself.
const RUNTIME_HOOK: &str = "__llvm_profile_runtime";

/// What the old offload driver calls, and where the new one lists a module's kernels.
const REGISTRATION_PREFIXES: [&str; 3] = [
    "__hipRegisterFatBinary",
    "__cudaRegisterFatBinary",
    "__cudaRegisterLinkedBinary",
];
const OFFLOAD_ENTRY_PREFIX: &str = ".offloading.entry";

const CUDART_FUNCTIONS: [&str; 2] = ["__cudaRegisterFatBinary", "__cudaPopCallConfiguration"];

/// A function of LLVM's, and the events before and after a call of it.
struct Wrapped {
    name: &'static str,
    before: Option<Event>,
    after: Option<Event>,
}

const PROFILE_API: [Wrapped; 5] = [
    Wrapped {
        name: "__llvm_profile_write_file",
        before: Some(Event::WriteFile),
        after: None,
    },
    Wrapped {
        name: "__llvm_profile_dump",
        before: Some(Event::Dump),
        after: None,
    },
    Wrapped {
        name: "__llvm_profile_reset_counters",
        before: Some(Event::ResetCounters),
        after: Some(Event::BinaryWasReset),
    },
    Wrapped {
        name: "__llvm_profile_set_filename",
        before: Some(Event::SetFilename),
        after: Some(Event::BinaryWasRenamed),
    },
    Wrapped {
        name: "__llvm_profile_set_file_object",
        before: None,
        after: Some(Event::BinaryHasOwnFile),
    },
];

pub fn run(module: &Module) -> bool {
    let called: Vec<_> = (PROFILE_API.iter())
        .filter_map(|wrapped| Some((module.get_function(wrapped.name)?, wrapped)))
        .filter(|&(function, _)| !function.has_body() && has_uses(function))
        .collect();
    let registers = registers_gpu_code(module);
    let is_manual = (module.get_global(RUNTIME_HOOK)).is_some_and(|hook| !hook.is_declaration());
    let has_profile = is_manual || !called.is_empty() || has_counters(module);
    let already_done = module.get_function(host::SYMBOL).is_some();
    if already_done || !registers && !has_profile {
        return false;
    }
    let runtime = Runtime::declare(module);
    if registers {
        runtime.add_constructor();
    }
    if is_manual {
        runtime.mark_as_manual();
    }
    if has_profile {
        let binary = runtime.add_binary();
        for (function, wrapped) in called {
            runtime.wrap(function, wrapped, binary.as_pointer_value());
        }
        // Only now, as it must hold LLVM's functions and not their wrappers.
        runtime.describe(binary);
    }
    true
}

fn has_counters(module: &Module) -> bool {
    module.get_globals().any(|global| {
        let name = global.get_name().to_bytes();
        (PROFILE_PREFIXES.iter()).any(|prefix| name.starts_with(prefix.as_bytes()))
    })
}

fn registers_gpu_code(module: &Module) -> bool {
    let is_registration = |function: FunctionValue| {
        let name = function.get_name().to_bytes();
        let mut prefixes = REGISTRATION_PREFIXES.iter();
        prefixes.any(|prefix| name.starts_with(prefix.as_bytes())) && has_uses(function)
    };
    let is_entry = |global: GlobalValue| {
        (global.get_name().to_bytes()).starts_with(OFFLOAD_ENTRY_PREFIX.as_bytes())
    };
    module.get_functions().any(is_registration) || module.get_globals().any(is_entry)
}

/// Under -fgpu-rdc the linker adds the registration, and only a kernel's stub shows whose it is.
fn uses_cudart(module: &Module) -> bool {
    (CUDART_FUNCTIONS.iter()).any(|name| module.get_function(name).is_some_and(has_uses))
}

struct Runtime<'m, 'ctx> {
    module: &'m Module<'ctx>,
    event: FunctionValue<'ctx>,
    no_text: PointerValue<'ctx>,
}

impl<'m, 'ctx> Runtime<'m, 'ctx> {
    fn declare(module: &'m Module<'ctx>) -> Self {
        let context = module.get_context();
        let (int, pointer) = (
            context.i32_type(),
            context.ptr_type(AddressSpace::default()),
        );
        let ty = int.fn_type(&[int.into(), pointer.into()], false);
        Self {
            module,
            event: module.add_function(host::SYMBOL, ty, Some(Linkage::ExternalWeak)),
            no_text: pointer.const_null(),
        }
    }

    fn add_constructor(&self) {
        let context = self.module.get_context();
        let procedure = context.void_type().fn_type(&[], false);

        let unregister = self.add_function("__gpupgo_unregister", procedure);
        let emit = Emit::body_of(self.module, unregister);
        self.send(&emit, Event::Unregister, self.no_text);
        emit.finish();

        let atexit = self.module.get_function("atexit").unwrap_or_else(|| {
            let ty = (context.i32_type()).fn_type(&[self.no_text.get_type().into()], false);
            self.module.add_function("atexit", ty, None)
        });
        let register = self.add_function("__gpupgo_register", procedure);
        let mut emit = Emit::body_of(self.module, register);
        emit.when(emit.is_present(self.event), "runtime", |emit| {
            self.send(emit, Event::Register, self.profile_path());
            if uses_cudart(self.module) {
                self.send(emit, Event::RegisterCuda, self.no_text);
            }
            emit.call(
                atexit,
                &[unregister.as_global_value().as_pointer_value().into()],
            );
        });
        emit.finish();
        self.module.add_constructor(register, AFTER_REGISTRATION);
    }

    /// The variable itself, so that the linker picks the same path for the GPU as for the host.
    fn profile_path(&self) -> PointerValue<'ctx> {
        let is_text =
            |path: &GlobalValue| path.get_initializer().and_then(constant_bytes).is_some();
        let variable = self.module.get_global(host::PATH_VARIABLE).filter(is_text);
        variable.map_or(self.no_text, GlobalValue::as_pointer_value)
    }

    fn mark_as_manual(&self) {
        let byte = self.module.get_context().i8_type();
        let mark = self.module.add_global(byte, None, host::MANUAL);
        mark.set_initializer(&byte.const_zero());
        mark.set_linkage(Linkage::WeakAny);
        mark.set_visibility(GlobalVisibility::Hidden);
    }

    /// Adds [`host::BINARY`], with no contents yet, and the calls that announce it.
    fn add_binary(&self) -> GlobalValue<'ctx> {
        let length = 1 + host::BINARY_VARIABLES.len() + host::BINARY_FUNCTIONS.len();
        let pointer = self.no_text.get_type();
        let binary =
            (self.module).add_global(pointer.array_type(length as u32), None, host::BINARY);
        binary.set_linkage(Linkage::LinkOnceODR);
        binary.set_visibility(GlobalVisibility::Hidden);
        binary.set_comdat(self.module.get_or_insert_comdat(host::BINARY));

        let announce = |name, event| {
            let procedure = self.module.get_context().void_type().fn_type(&[], false);
            let function = self.add_function(name, procedure);
            let mut emit = Emit::body_of(self.module, function);
            self.send_if_present(&mut emit, event, binary.as_pointer_value());
            emit.finish();
            function
        };
        let starts = announce("__gpupgo_starts", Event::BinaryStarts);
        self.module.add_constructor(starts, BEFORE_THE_PROGRAM);
        let ends = announce("__gpupgo_ends", Event::BinaryEnds);
        let destructor = self.module.add_global(pointer, None, "__gpupgo_destructor");
        destructor.set_initializer(&ends.as_global_value().as_pointer_value());
        destructor.set_linkage(Linkage::Internal);
        destructor.set_section(Some(AFTER_THE_PROGRAM));
        destructor.set_alignment(8);
        destructor.keep();
        binary
    }

    /// The references are weak, so that they bring nothing into the link.
    fn describe(&self, binary: GlobalValue<'ctx>) {
        let (module, context) = (self.module, self.module.get_context());
        let weak = |declared: GlobalValue<'ctx>| {
            declared.set_linkage(Linkage::ExternalWeak);
            declared.set_visibility(GlobalVisibility::Hidden);
            declared
        };
        let variables = host::BINARY_VARIABLES.map(|name| {
            let declare = || weak(module.add_global(context.i8_type(), None, name));
            module.get_global(name).unwrap_or_else(declare)
        });
        let procedure = context.void_type().fn_type(&[], false);
        let functions = host::BINARY_FUNCTIONS.map(|name| match module.get_function(name) {
            Some(function) => function.as_global_value(),
            None => weak(module.add_function(name, procedure, None).as_global_value()),
        });
        let mut entries = vec![self.no_text];
        entries.extend((variables.into_iter().chain(functions)).map(GlobalValue::as_pointer_value));
        binary.set_initializer(&self.no_text.get_type().const_array(&entries));
    }

    fn wrap(&self, original: FunctionValue<'ctx>, wrapped: &Wrapped, binary: PointerValue<'ctx>) {
        let name = format!("__gpupgo{}", original.name().trim_start_matches("__llvm"));
        let wrapper = self.add_function(&name, original.get_type());
        if original.get_linkage() == Linkage::ExternalWeak {
            // The program tests this one's address, which must stay null where it is absent.
            (original.call_sites().iter()).for_each(|call| call.set_callee(wrapper));
        } else {
            original.replace_all_uses_with(wrapper);
        }

        let mut emit = Emit::body_of(self.module, wrapper);
        if let Some(event) = wrapped.before {
            let text = (wrapper.get_first_param()).and_then(|text| text.try_into().ok());
            self.send_if_present(&mut emit, event, text.unwrap_or(self.no_text));
        }
        let answer = emit.variable("answer", emit.i32(0));
        if wrapped.before == Some(Event::WriteFile) {
            emit.when(emit.is_present(self.event), "runtime", |emit| {
                let call = self.send(emit, Event::BinaryWrites, binary);
                emit.set(answer, call.0.try_into().expect("it returns an integer"));
            });
        }
        // Programs declare these functions themselves, and some give them no result.
        let result = original.get_type().get_return_type();
        let result = result.and_then(|ty| IntType::try_from(ty).ok());
        let status = result.map(|ty| emit.variable("status", ty.const_zero()));
        let written = emit.i32(host::WRITTEN as u32);
        let is_due = emit.compare(emit.get(answer), IntPredicate::NE, written);
        emit.when(is_due, "llvm", |emit| {
            let arguments: Vec<BasicMetadataValueEnum> =
                wrapper.get_param_iter().map(Into::into).collect();
            let call = emit.call(original, &arguments);
            if let Some(status) = status {
                emit.set(status, call.0.try_into().expect("it returns an integer"));
            }
        });
        if let Some(event) = wrapped.after {
            self.send_if_present(&mut emit, event, binary);
        }
        match status.map(|status| emit.get(status)) {
            Some(status) => emit.give(status),
            None => emit.finish(),
        }
    }

    fn add_function(&self, name: &str, ty: FunctionType<'ctx>) -> FunctionValue<'ctx> {
        self.module.add_function(name, ty, Some(Linkage::Internal))
    }

    fn send(&self, emit: &Emit<'_, 'ctx>, event: Event, text: PointerValue<'ctx>) -> Call<'ctx> {
        emit.call(self.event, &[emit.i32(event as u32).into(), text.into()])
    }

    fn send_if_present(&self, emit: &mut Emit<'_, 'ctx>, event: Event, text: PointerValue<'ctx>) {
        emit.when(emit.is_present(self.event), "runtime", |emit| {
            self.send(emit, event, text);
        });
    }
}
