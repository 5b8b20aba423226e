//! `HsaApiTable` in the layout of ROCm 6.3, and the exported functions, which jump through it.
//!
//! A tool wraps a function by replacing its entry. A function may ignore its last arguments, as
//! the C calling convention allows.

use std::arch::global_asm;
use std::ffi::c_void;
use std::mem::offset_of;

use super::system::{no_effect, unsupported};
use super::{agent, copy, executable, lifetime, managed, memory, queue, reader, signal, system};

pub const VERSION: u32 = 3;

/// `ApiTableVersion`, whose minor version is the table's size.
#[repr(C)]
struct Version([u32; 4]);

impl Version {
    const fn of<Table>(major: u32, step: u32) -> Self {
        Self([major, size_of::<Table>() as u32, step, 0])
    }
}

/// Exports `$name` as a jump through a table's entry. Assembly needs no signature, and keeps the
/// symbol out of rustc's list of exports, so that `exports.map` can give it ROCr's version.
macro_rules! export {
    ($name:ident, $table:ident, $offset:expr) => {
        global_asm!(
            ".pushsection .text",
            concat!(".globl ", stringify!($name)),
            concat!(".type ", stringify!($name), ", @function"),
            concat!(stringify!($name), ": jmp qword ptr [rip + {table} + {offset}]"),
            ".popsection",
            ".hidden {table}",
            table = sym $table,
            offset = const $offset,
        );
    };
}

/// Defines a table. Each row is an export, perhaps its older name, and the function behind them.
macro_rules! api_table {
    (
        $table:ident: $layout:ident, version $major:literal, $step:literal;
        $($name:ident $(| $old_name:ident)? = $function:path,)*
    ) => {
        #[repr(C)]
        struct $layout {
            version: Version,
            $($name: *const (),)*
        }

        impl $layout {
            const ORIGINAL: Self = Self {
                version: Version::of::<Self>($major, $step),
                $($name: $function as *const (),)*
            };
        }

        static mut $table: $layout = $layout::ORIGINAL;

        $(
            export!($name, $table, offset_of!($layout, $name));
            $(export!($old_name, $table, offset_of!($layout, $name));)?
        )*
    };
}

/// The events that ROCr offers to tools. The simulator raises none.
#[repr(C)]
struct ToolsApiTable {
    version: Version,
    events: [usize; 6],
}

static mut TOOLS: ToolsApiTable = ToolsApiTable {
    version: Version::of::<ToolsApiTable>(1, 0),
    events: [0; 6],
};

#[repr(C)]
struct HsaApiTable {
    version: Version,
    core: *mut CoreApiTable,
    amd: *mut AmdExtTable,
    finalizer: *mut FinalizerExtTable,
    image: *mut ImageExtTable,
    tools: *mut ToolsApiTable,
    pc_sampling: *mut PcSamplingExtTable,
}

static mut ROOT: HsaApiTable = HsaApiTable {
    version: Version::of::<HsaApiTable>(VERSION, 1),
    core: &raw mut CORE,
    amd: &raw mut AMD,
    finalizer: &raw mut FINALIZER,
    image: &raw mut IMAGE,
    tools: &raw mut TOOLS,
    pc_sampling: &raw mut PC_SAMPLING,
};

/// What a tool's `OnLoad` receives.
pub fn root() -> *mut c_void {
    (&raw mut ROOT).cast()
}

/// Removes every tool's wrappers.
pub fn reset() {
    // SAFETY: Rust never reads the tables, and tools write them only while they load and unload.
    unsafe {
        CORE = CoreApiTable::ORIGINAL;
        AMD = AmdExtTable::ORIGINAL;
        FINALIZER = FinalizerExtTable::ORIGINAL;
        IMAGE = ImageExtTable::ORIGINAL;
        PC_SAMPLING = PcSamplingExtTable::ORIGINAL;
    }
}

api_table! {
    CORE: CoreApiTable, version 2, 0;
    hsa_init = lifetime::init,
    hsa_shut_down = lifetime::shut_down,
    hsa_system_get_info = system::get_info,
    hsa_system_extension_supported = system::extension_supported,
    hsa_system_get_extension_table = system::get_extension_table,
    hsa_iterate_agents = agent::iterate,
    hsa_agent_get_info = agent::get_info,
    hsa_queue_create = queue::create,
    hsa_soft_queue_create = unsupported,
    hsa_queue_destroy = queue::destroy,
    hsa_queue_inactivate = queue::inactivate,
    hsa_queue_load_read_index_scacquire | hsa_queue_load_read_index_acquire = queue::load_read_index,
    hsa_queue_load_read_index_relaxed = queue::load_read_index,
    hsa_queue_load_write_index_scacquire | hsa_queue_load_write_index_acquire = queue::load_write_index,
    hsa_queue_load_write_index_relaxed = queue::load_write_index,
    hsa_queue_store_write_index_relaxed = queue::store_write_index,
    hsa_queue_store_write_index_screlease | hsa_queue_store_write_index_release = queue::store_write_index,
    hsa_queue_cas_write_index_scacq_screl | hsa_queue_cas_write_index_acq_rel = queue::cas_write_index,
    hsa_queue_cas_write_index_scacquire | hsa_queue_cas_write_index_acquire = queue::cas_write_index,
    hsa_queue_cas_write_index_relaxed = queue::cas_write_index,
    hsa_queue_cas_write_index_screlease | hsa_queue_cas_write_index_release = queue::cas_write_index,
    hsa_queue_add_write_index_scacq_screl | hsa_queue_add_write_index_acq_rel = queue::add_write_index,
    hsa_queue_add_write_index_scacquire | hsa_queue_add_write_index_acquire = queue::add_write_index,
    hsa_queue_add_write_index_relaxed = queue::add_write_index,
    hsa_queue_add_write_index_screlease | hsa_queue_add_write_index_release = queue::add_write_index,
    hsa_queue_store_read_index_relaxed = queue::store_read_index,
    hsa_queue_store_read_index_screlease | hsa_queue_store_read_index_release = queue::store_read_index,
    hsa_agent_iterate_regions = memory::iterate_regions,
    hsa_region_get_info = memory::pool_get_info,
    hsa_agent_get_exception_policies = unsupported,
    hsa_agent_extension_supported = system::agent_extension_supported,
    hsa_memory_register = no_effect,
    hsa_memory_deregister = no_effect,
    hsa_memory_allocate = memory::region_allocate,
    hsa_memory_free = memory::free,
    hsa_memory_copy = copy::copy,
    hsa_memory_assign_agent = no_effect,
    hsa_signal_create = signal::create,
    hsa_signal_destroy = signal::destroy,
    hsa_signal_load_relaxed = signal::load,
    hsa_signal_load_scacquire | hsa_signal_load_acquire = signal::load,
    hsa_signal_store_relaxed = signal::store,
    hsa_signal_store_screlease | hsa_signal_store_release = signal::store,
    hsa_signal_wait_relaxed = signal::wait,
    hsa_signal_wait_scacquire | hsa_signal_wait_acquire = signal::wait,
    hsa_signal_and_relaxed = signal::and,
    hsa_signal_and_scacquire | hsa_signal_and_acquire = signal::and,
    hsa_signal_and_screlease | hsa_signal_and_release = signal::and,
    hsa_signal_and_scacq_screl | hsa_signal_and_acq_rel = signal::and,
    hsa_signal_or_relaxed = signal::or,
    hsa_signal_or_scacquire | hsa_signal_or_acquire = signal::or,
    hsa_signal_or_screlease | hsa_signal_or_release = signal::or,
    hsa_signal_or_scacq_screl | hsa_signal_or_acq_rel = signal::or,
    hsa_signal_xor_relaxed = signal::xor,
    hsa_signal_xor_scacquire | hsa_signal_xor_acquire = signal::xor,
    hsa_signal_xor_screlease | hsa_signal_xor_release = signal::xor,
    hsa_signal_xor_scacq_screl | hsa_signal_xor_acq_rel = signal::xor,
    hsa_signal_exchange_relaxed = signal::exchange,
    hsa_signal_exchange_scacquire | hsa_signal_exchange_acquire = signal::exchange,
    hsa_signal_exchange_screlease | hsa_signal_exchange_release = signal::exchange,
    hsa_signal_exchange_scacq_screl | hsa_signal_exchange_acq_rel = signal::exchange,
    hsa_signal_add_relaxed = signal::add,
    hsa_signal_add_scacquire | hsa_signal_add_acquire = signal::add,
    hsa_signal_add_screlease | hsa_signal_add_release = signal::add,
    hsa_signal_add_scacq_screl | hsa_signal_add_acq_rel = signal::add,
    hsa_signal_subtract_relaxed = signal::subtract,
    hsa_signal_subtract_scacquire | hsa_signal_subtract_acquire = signal::subtract,
    hsa_signal_subtract_screlease | hsa_signal_subtract_release = signal::subtract,
    hsa_signal_subtract_scacq_screl | hsa_signal_subtract_acq_rel = signal::subtract,
    hsa_signal_cas_relaxed = signal::cas,
    hsa_signal_cas_scacquire | hsa_signal_cas_acquire = signal::cas,
    hsa_signal_cas_screlease | hsa_signal_cas_release = signal::cas,
    hsa_signal_cas_scacq_screl | hsa_signal_cas_acq_rel = signal::cas,
    hsa_isa_from_name = agent::isa_from_name,
    hsa_isa_get_info = agent::isa_get_info,
    hsa_isa_compatible = agent::isa_compatible,
    hsa_code_object_serialize = unsupported,
    hsa_code_object_deserialize = unsupported,
    hsa_code_object_destroy = unsupported,
    hsa_code_object_get_info = unsupported,
    hsa_code_object_get_symbol = unsupported,
    hsa_code_symbol_get_info = unsupported,
    hsa_code_object_iterate_symbols = unsupported,
    hsa_executable_create = executable::create,
    hsa_executable_destroy = executable::destroy,
    hsa_executable_load_code_object = unsupported,
    hsa_executable_freeze = executable::freeze,
    hsa_executable_get_info = executable::get_info,
    hsa_executable_global_variable_define = unsupported,
    hsa_executable_agent_global_variable_define = executable::define_variable,
    hsa_executable_readonly_variable_define = executable::define_variable,
    hsa_executable_validate = executable::validate,
    hsa_executable_get_symbol = executable::get_symbol,
    hsa_executable_symbol_get_info = executable::symbol_get_info,
    hsa_executable_iterate_symbols = executable::iterate_symbols,
    hsa_status_string = system::status_string,
    hsa_extension_get_name = unsupported,
    hsa_system_major_extension_supported = system::major_extension_supported,
    hsa_system_get_major_extension_table = system::get_major_extension_table,
    hsa_agent_major_extension_supported = system::agent_major_extension_supported,
    hsa_cache_get_info = unsupported,
    hsa_agent_iterate_caches = agent::iterate_caches,
    hsa_signal_silent_store_relaxed = signal::silent_store,
    hsa_signal_silent_store_screlease = signal::silent_store,
    hsa_signal_group_create = unsupported,
    hsa_signal_group_destroy = unsupported,
    hsa_signal_group_wait_any_scacquire = unsupported,
    hsa_signal_group_wait_any_relaxed = unsupported,
    hsa_agent_iterate_isas = agent::iterate_isas,
    hsa_isa_get_info_alt = agent::isa_get_info_alt,
    hsa_isa_get_exception_policies = unsupported,
    hsa_isa_get_round_method = unsupported,
    hsa_wavefront_get_info = agent::wavefront_get_info,
    hsa_isa_iterate_wavefronts = agent::iterate_isas,
    hsa_code_object_get_symbol_from_name = unsupported,
    hsa_code_object_reader_create_from_file = reader::from_file,
    hsa_code_object_reader_create_from_memory = reader::from_memory,
    hsa_code_object_reader_destroy = reader::destroy,
    hsa_executable_create_alt = executable::create_alt,
    hsa_executable_load_program_code_object = unsupported,
    hsa_executable_load_agent_code_object = executable::load,
    hsa_executable_validate_alt = executable::validate_alt,
    hsa_executable_get_symbol_by_name = executable::get_symbol_by_name,
    hsa_executable_iterate_agent_symbols = executable::iterate_agent_symbols,
    hsa_executable_iterate_program_symbols = executable::iterate_program_symbols,
}

api_table! {
    AMD: AmdExtTable, version 2, 4;
    hsa_amd_coherency_get_type = unsupported,
    hsa_amd_coherency_set_type = no_effect,
    hsa_amd_profiling_set_profiler_enabled = no_effect,
    hsa_amd_profiling_async_copy_enable = no_effect,
    hsa_amd_profiling_get_dispatch_time = signal::get_dispatch_time,
    hsa_amd_profiling_get_async_copy_time = signal::get_copy_time,
    hsa_amd_profiling_convert_tick_to_system_domain = system::convert_tick,
    hsa_amd_signal_async_handler = signal::async_handler,
    hsa_amd_async_function = signal::async_function,
    hsa_amd_signal_wait_any = signal::wait_any,
    hsa_amd_queue_cu_set_mask = no_effect,
    hsa_amd_memory_pool_get_info = memory::pool_get_info,
    hsa_amd_agent_iterate_memory_pools = memory::iterate_pools,
    hsa_amd_memory_pool_allocate = memory::pool_allocate,
    hsa_amd_memory_pool_free = memory::free,
    hsa_amd_memory_async_copy = copy::async_copy,
    hsa_amd_memory_async_copy_on_engine = copy::async_copy,
    hsa_amd_memory_copy_engine_status = copy::engines,
    hsa_amd_agent_memory_pool_get_info = memory::agent_pool_get_info,
    hsa_amd_agents_allow_access = memory::allow_access,
    hsa_amd_memory_pool_can_migrate = unsupported,
    hsa_amd_memory_migrate = unsupported,
    hsa_amd_memory_lock = memory::lock,
    hsa_amd_memory_unlock = memory::unlock,
    hsa_amd_memory_fill = copy::fill,
    hsa_amd_interop_map_buffer = unsupported,
    hsa_amd_interop_unmap_buffer = unsupported,
    hsa_amd_image_create = unsupported,
    hsa_amd_pointer_info = memory::pointer_info,
    hsa_amd_pointer_info_set_userdata = memory::set_user_data,
    hsa_amd_ipc_memory_create = unsupported,
    hsa_amd_ipc_memory_attach = unsupported,
    hsa_amd_ipc_memory_detach = unsupported,
    hsa_amd_signal_create = signal::create_with_attributes,
    hsa_amd_ipc_signal_create = unsupported,
    hsa_amd_ipc_signal_attach = unsupported,
    hsa_amd_register_system_event_handler = system::register_event_handler,
    hsa_amd_queue_intercept_create = unsupported,
    hsa_amd_queue_intercept_register = unsupported,
    hsa_amd_queue_set_priority = no_effect,
    hsa_amd_memory_async_copy_rect = copy::async_copy_rect,
    hsa_amd_runtime_queue_create_register = unsupported,
    hsa_amd_memory_lock_to_pool = memory::lock_to_pool,
    hsa_amd_register_deallocation_callback = unsupported,
    hsa_amd_deregister_deallocation_callback = unsupported,
    hsa_amd_signal_value_pointer = signal::value_pointer,
    hsa_amd_svm_attributes_set = managed::set_attributes,
    hsa_amd_svm_attributes_get = managed::get_attributes,
    hsa_amd_svm_prefetch_async = managed::prefetch,
    hsa_amd_spm_acquire = unsupported,
    hsa_amd_spm_release = unsupported,
    hsa_amd_spm_set_dest_buffer = unsupported,
    hsa_amd_queue_cu_get_mask = queue::get_compute_unit_mask,
    hsa_amd_portable_export_dmabuf = unsupported,
    hsa_amd_portable_close_dmabuf = unsupported,
    hsa_amd_vmem_address_reserve = unsupported,
    hsa_amd_vmem_address_free = managed::release,
    hsa_amd_vmem_handle_create = unsupported,
    hsa_amd_vmem_handle_release = unsupported,
    hsa_amd_vmem_map = unsupported,
    hsa_amd_vmem_unmap = unsupported,
    hsa_amd_vmem_set_access = unsupported,
    hsa_amd_vmem_get_access = unsupported,
    hsa_amd_vmem_export_shareable_handle = unsupported,
    hsa_amd_vmem_import_shareable_handle = unsupported,
    hsa_amd_vmem_retain_alloc_handle = unsupported,
    hsa_amd_vmem_get_alloc_properties_from_handle = unsupported,
    hsa_amd_agent_set_async_scratch_limit = no_effect,
    hsa_amd_queue_get_info = queue::get_info,
    hsa_amd_vmem_address_reserve_align = managed::reserve,
    hsa_amd_enable_logging = no_effect,
}

api_table! {
    FINALIZER: FinalizerExtTable, version 2, 0;
    hsa_ext_program_create = unsupported,
    hsa_ext_program_destroy = unsupported,
    hsa_ext_program_add_module = unsupported,
    hsa_ext_program_iterate_modules = unsupported,
    hsa_ext_program_get_info = unsupported,
    hsa_ext_program_finalize = unsupported,
}

api_table! {
    IMAGE: ImageExtTable, version 2, 0;
    hsa_ext_image_get_capability = unsupported,
    hsa_ext_image_data_get_info = unsupported,
    hsa_ext_image_create = unsupported,
    hsa_ext_image_import = unsupported,
    hsa_ext_image_export = unsupported,
    hsa_ext_image_copy = unsupported,
    hsa_ext_image_clear = unsupported,
    hsa_ext_image_destroy = unsupported,
    hsa_ext_sampler_create = unsupported,
    hsa_ext_sampler_destroy = unsupported,
    hsa_ext_image_get_capability_with_layout = unsupported,
    hsa_ext_image_data_get_info_with_layout = unsupported,
    hsa_ext_image_create_with_layout = unsupported,
}

api_table! {
    PC_SAMPLING: PcSamplingExtTable, version 1, 0;
    hsa_ven_amd_pcs_iterate_configuration = unsupported,
    hsa_ven_amd_pcs_create = unsupported,
    hsa_ven_amd_pcs_create_from_id = unsupported,
    hsa_ven_amd_pcs_destroy = unsupported,
    hsa_ven_amd_pcs_start = unsupported,
    hsa_ven_amd_pcs_stop = unsupported,
    hsa_ven_amd_pcs_flush = unsupported,
}

// Exports that tools cannot wrap, most of them from later releases of ROCm.
api_table! {
    UNLISTED: UnlistedTable, version 0, 0;
    hsa_amd_memory_get_preferred_copy_engine = copy::engines,
    hsa_amd_image_get_info_max_dim = unsupported,
    hsa_amd_agent_preload = unsupported,
    hsa_amd_interop_map_buffer_with_size = unsupported,
    hsa_amd_image_create_v2 = unsupported,
    hsa_amd_vmem_export_fabric_handle = unsupported,
    hsa_amd_vmem_import_fabric_handle = unsupported,
    hsa_amd_memory_async_batch_copy = unsupported,
    hsa_amd_portable_export_dmabuf_v2 = unsupported,
    hsa_amd_ais_file_read = unsupported,
    hsa_amd_ais_file_write = unsupported,
    hsa_amd_counted_queue_acquire = unsupported,
    hsa_amd_counted_queue_release = unsupported,
    hsa_amd_svm_discard_batch_async = unsupported,
    hsa_amd_signal_get_event_id = unsupported,
    hsa_amd_signal_wait_all = unsupported,
    hsa_ext_image_create_v2 = unsupported,
    hsa_ext_image_data_get_info_v2 = unsupported,
    hsa_ext_image_destroy_v2 = unsupported,
    hsa_ext_image_mipmap_array_get_level = unsupported,
    hsa_ext_sampler_create_v2 = unsupported,
}
