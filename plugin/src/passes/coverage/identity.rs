//! Puts each function's identity in the place of clang's hash: in its record and its increments.

use std::collections::HashMap;

use gpupgo_format::coverage::identity::{self, Identity};
use gpupgo_format::coverage::{Tokens, extent};
use gpupgo_format::names::name_ref;
use inkwell::module::{Linkage, Module};
use inkwell::values::{GlobalValue, PointerValue};

use super::entries;
use super::mappings::{HASH, Mapped, Mappings};
use super::sources::Source;
use crate::llvm::{Call, Callee, FunctionExt, GlobalExt, constant_elements, constant_u64};
use crate::passes::increments::{INTRINSIC_PREFIX, UNUSED_NAMES, name_of};

/// A function's calls of the profile intrinsics, in order.
struct Counting<'ctx> {
    name: GlobalValue<'ctx>,
    calls: Vec<Call<'ctx>>,
}

/// Says whether the module changed. It leaves control flow alone.
pub fn identify<'ctx>(module: &Module<'ctx>, mappings: &Mappings<'ctx>) -> bool {
    if mappings.functions.is_empty() {
        return false;
    }
    let mut counting = counting(module);
    let mut identities = Vec::new();
    for (&name_ref, function) in &mappings.functions {
        let counting = counting.remove(&name_ref);
        // Where LLVM has lowered the increments already, the profile keeps clang's hash.
        if counting.is_none() && !function.regions.is_placeholder() {
            continue;
        }
        let calls = counting.iter().flat_map(|counting| &counting.calls);
        let counter_count = calls.copied().find(|&call| is_increment(call));
        let counter_count = counter_count.and_then(|call| constant_u64(call.argument(2)));
        let identity = identity_of(mappings, name_ref, function, counter_count.unwrap_or(0));

        // The linker keeps one record of a name, and one set of counters.
        add_suffix(module, function.record, identity.hash);
        if let Some(counting) = counting {
            add_suffix(module, counting.name, identity.hash);
            rehash(module, function.record, &counting, identity.hash);
            let increments = counting.calls.into_iter().filter(|&it| is_increment(it));
            let is_try = starts_with_try(mappings, function);
            entries::repair(module, &Vec::from_iter(increments), is_try);
            identities.push(identity);
        }
    }
    if !identities.is_empty() {
        add_name(module, "__gpupgo_identities", &identity::note(&identities));
    }
    // That list is gone once LLVM has lowered the module.
    if module.get_global(UNUSED_NAMES).is_some() {
        add_name(module, "__gpupgo_unit", &mappings.unit(module).note());
    }
    true
}

/// By the hash of each function's name.
fn counting<'ctx>(module: &Module<'ctx>) -> HashMap<u64, Counting<'ctx>> {
    let mut functions = HashMap::new();
    let calls = module.get_functions().flat_map(FunctionExt::calls);
    for call in calls.filter(|&call| intrinsic(call).is_some()) {
        if let Some((name, text)) = name_of(module, call.argument(0)) {
            let calls = Vec::new();
            let counting = functions.entry(name_ref(&text));
            counting
                .or_insert(Counting { name, calls })
                .calls
                .push(call);
        }
    }
    functions
}

fn intrinsic(call: Call) -> Option<String> {
    let Callee::Function(callee) = call.callee() else {
        return None;
    };
    let name = callee.get_name().to_str().ok()?;
    name.strip_prefix(INTRINSIC_PREFIX).map(str::to_owned)
}

fn is_increment(call: Call) -> bool {
    intrinsic(call).is_some_and(|name| name.starts_with("increment"))
}

fn identity_of(
    mappings: &Mappings,
    name_ref: u64,
    function: &Mapped,
    counter_count: u64,
) -> Identity {
    let (regions, sources) = (&function.regions, mappings.sources(function));
    let texts: Option<Vec<_>> = sources.iter().map(|it| it.text.as_ref()).collect();
    Identity::of(&identity::Function {
        name_ref,
        shape: function.shape,
        counter_count,
        regions,
        paths: &Vec::from_iter(sources.iter().map(|source| &*source.real_path)),
        text: texts.map(|texts| identity::text_digest(regions, &texts)),
        conditions: &conditions(sources[0], extent(&regions.lists[0]).start.line),
    })
}

/// The `#if`, `#elif` and `#else` lines of the conditionals that `line` is in.
fn conditions(source: &Source, line: u32) -> Vec<&[u8]> {
    let (mut open, mut closed) = (Vec::new(), 0);
    for (_, directive) in source.directives_before(line).rev() {
        let (opens, goes_on) = (directive.starts_with(b"if"), directive.starts_with(b"el"));
        if directive.starts_with(b"endif") {
            closed += 1;
        } else if closed > 0 {
            closed -= usize::from(opens);
        } else if opens || goes_on {
            open.push(directive);
        }
    }
    open
}

fn add_suffix<'ctx>(module: &Module<'ctx>, global: GlobalValue<'ctx>, hash: u64) {
    let name = format!("{}.{hash:x}", global.get_name().to_string_lossy());
    global.set_name(&name);
    if global.get_comdat().is_some() {
        global.set_comdat(module.get_or_insert_comdat(&name));
    }
}

fn rehash<'ctx>(module: &Module<'ctx>, record: GlobalValue, counting: &Counting<'ctx>, hash: u64) {
    let hash = module.get_context().i64_type().const_int(hash, false);
    if let Some(old) = record.get_initializer() {
        let mut fields = constant_elements(old);
        fields[HASH] = hash.into();
        let ty = old.into_struct_value().get_type();
        record.set_initializer(&ty.const_named_struct(&fields));
    }
    for call in &counting.calls {
        call.0.set_operand(1, hash);
    }
    // The counters take the name's linkage. If two weak copies shared theirs, each copy's record
    // would hold all the counts.
    let is_alone = |call: &Call| call.caller().as_global_value().get_comdat().is_none();
    if counting.name.get_linkage() == Linkage::WeakAny && counting.calls.iter().all(is_alone) {
        counting.name.set_linkage(Linkage::Private);
    }
}

fn starts_with_try(mappings: &Mappings, function: &Mapped) -> bool {
    let text = mappings.sources(function)[0].text.as_ref();
    let first = text.and_then(|it| Tokens::new(it, extent(&function.regions.lists[0])).next());
    first.is_some_and(|it| it.text == b"try")
}

/// Adds a name that belongs to no counters to the module's profile.
fn add_name(module: &Module, variable: &str, name: &[u8]) {
    let old = module.get_global(UNUSED_NAMES);
    let names = old.and_then(GlobalValue::get_initializer);
    let names = names.map_or_else(Vec::new, constant_elements).into_iter();
    let mut names = Vec::<PointerValue>::from_iter(names.map(|it| it.into_pointer_value()));

    let text = module.get_context().const_string(name, false);
    let space = names.first().map(|it| it.get_type().get_address_space());
    let variable = module.add_global(text.get_type(), space, variable);
    variable.set_initializer(&text);
    variable.set_constant(true);
    variable.set_linkage(Linkage::Private);
    names.push(variable.as_pointer_value());

    old.into_iter().for_each(GlobalExt::erase_if_unused);
    let list = names[0].get_type().const_array(&names);
    let new = module.add_global(list.get_type(), None, UNUSED_NAMES);
    new.set_initializer(&list);
    new.set_constant(true);
    new.set_linkage(Linkage::Internal);
}
