//! Tells the runtime what the host's module does. The host's counters are left to LLVM.
//!
//! ```text
//! constructor:                     event(Register, profile path); atexit(event(Unregister))
//! __llvm_profile_write_file():     event(WriteFile); __llvm_profile_write_file()
//! ```
//!
//! LLVM's own functions are hidden symbols, so the runtime cannot wrap them itself. `event` is a
//! weak symbol, so the program links and runs without the runtime.

use gpupgo_format::host::{self, Event};
use inkwell::AddressSpace;
use inkwell::module::{Linkage, Module};
use inkwell::types::FunctionType;
use inkwell::values::{BasicMetadataValueEnum, FunctionValue, GlobalValue, PointerValue};

use crate::llvm::{Emit, FunctionExt, ModuleExt, constant_bytes, has_uses};

/// The last priority, after clang's constructor, so that our exit handler runs before its own.
const AFTER_REGISTRATION: u16 = u16::MAX;

/// The path in `-fprofile-generate=DIR` or `-fprofile-instr-generate=FILE`.
const PATH_VARIABLE: &str = "__llvm_profile_filename";

/// What the old offload driver calls, and where the new one lists a module's kernels.
const REGISTRATION_PREFIXES: [&str; 3] = [
    "__hipRegisterFatBinary",
    "__cudaRegisterFatBinary",
    "__cudaRegisterLinkedBinary",
];
const OFFLOAD_ENTRY_PREFIX: &str = ".offloading.entry";

const CUDART_FUNCTIONS: [&str; 2] = ["__cudaRegisterFatBinary", "__cudaPopCallConfiguration"];

const PROFILE_API: [(&str, Event); 4] = [
    ("__llvm_profile_write_file", Event::WriteFile),
    ("__llvm_profile_dump", Event::Dump),
    ("__llvm_profile_reset_counters", Event::ResetCounters),
    ("__llvm_profile_set_filename", Event::SetFilename),
];

pub fn run(module: &Module) -> bool {
    let called: Vec<_> = (PROFILE_API.iter())
        .filter_map(|&(name, event)| Some((module.get_function(name)?, event)))
        .filter(|&(function, _)| !function.has_body() && has_uses(function))
        .collect();
    let registers = registers_gpu_code(module);
    let already_done = module.get_function(host::SYMBOL).is_some();
    if already_done || !registers && called.is_empty() {
        return false;
    }
    let runtime = Runtime::declare(module);
    if registers {
        runtime.add_constructor();
    }
    for (function, event) in called {
        runtime.wrap(function, event);
    }
    true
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
        let variable = self.module.get_global(PATH_VARIABLE).filter(is_text);
        variable.map_or(self.no_text, GlobalValue::as_pointer_value)
    }

    fn wrap(&self, original: FunctionValue<'ctx>, event: Event) {
        let name = format!("__gpupgo{}", original.name().trim_start_matches("__llvm"));
        let wrapper = self.add_function(&name, original.get_type());
        if original.get_linkage() == Linkage::ExternalWeak {
            // The program tests this one's address, which must stay null where it is absent.
            (original.call_sites().iter()).for_each(|call| call.set_callee(wrapper));
        } else {
            original.replace_all_uses_with(wrapper);
        }

        let context = self.module.get_context();
        let builder = context.create_builder();
        builder.position_at_end(context.append_basic_block(wrapper, "entry"));
        let arguments: Vec<BasicMetadataValueEnum> =
            wrapper.get_param_iter().map(Into::into).collect();
        let call = (builder.build_call(original, &arguments, "")).expect("the types are the same");
        let result = call.try_as_basic_value().basic();
        let result = result.as_ref().map(|value| value as _);
        builder
            .build_return(result)
            .expect("the types are the same");

        let first = (wrapper.calls().first().map(|call| call.0)).expect("it was just added");
        let text = (wrapper.get_first_param()).and_then(|text| text.try_into().ok());
        let mut emit = Emit::before(self.module, first);
        emit.when(emit.is_present(self.event), "runtime", |emit| {
            self.send(emit, event, text.unwrap_or(self.no_text));
        });
        emit.finish();
    }

    fn add_function(&self, name: &str, ty: FunctionType<'ctx>) -> FunctionValue<'ctx> {
        self.module.add_function(name, ty, Some(Linkage::Internal))
    }

    fn send(&self, emit: &Emit<'_, 'ctx>, event: Event, text: PointerValue<'ctx>) {
        emit.call(self.event, &[emit.i32(event as u32).into(), text.into()]);
    }
}
