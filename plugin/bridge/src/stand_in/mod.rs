//! A module that LLVM 22 reads, and in which the passes find all that they ask of IREE's.
//!
//! It has IREE's control flow, phis, increments and integer arithmetic, from which the passes
//! learn how often loops run. Any other instruction is a call of a *marker*, which holds its place:
//!
//! ```llvm
//! %v = load <4 x half>, ptr addrspace(7) %p     ; %h1_ = call %t0 (i32, ...) @gpupgo.iree.t0(i32 17)
//! %q = getelementptr float, ptr %a, i64 %i      ; call void (i32, ...) @gpupgo.iree.void(i32 18, i64 %h2_)
//! ```
//!
//! A marker's first argument is the instruction's number. The others are those of its operands
//! that the passes can see being made, and so may replace.

mod body;
mod plain;

use std::collections::{BTreeSet, HashMap};

use crate::attributes;
use crate::error::Error;
use crate::text::tokens::{Kind, first};
use crate::text::{self, Function, Module};
pub use body::{Body, phi_flags};

/// Starts the name of each marker, and of all else that exists only in the stand-in.
pub const PREFIX: &str = "@gpupgo.iree.";
/// Attached to an instruction that both modules have: its number.
pub const NUMBER: &str = "!gpupgo.number";
/// Attached to an instruction that only the stand-in has.
pub const SCAFFOLD: &str = "!gpupgo.scaffold";

const VERSION_VARIABLE: &str = "@__llvm_profile_raw_version";
const NAME_PREFIX: &str = "__profn_";

/// The raw version of the `llvm-profdata` beside the passes. IREE has none of its own.
const RAW_VERSION: i64 = 10;
const VERSION_MASK: i64 = 0xffff_ffff;

/// What IREE knows of its GPU and the module does not say.
pub struct Processor {
    pub name: String,
    pub wave_size: u32,
}

impl Processor {
    pub fn new(name: String, features: &str) -> Result<Self, Error> {
        // The last word on a feature counts.
        let has = |feature: &str| {
            let last = features
                .rsplit(',')
                .find(|word| word.get(1..) == Some(feature));
            last.is_some_and(|word| word.starts_with('+'))
        };
        let wave_size = match (has("wavefrontsize32"), has("wavefrontsize64")) {
            (_, false) if name.starts_with("gfx1") => 32,
            (false, _) if name.starts_with("gfx") => 64,
            _ => {
                let problem = format!("the wave size of '{name}' with '{features}' is unclear");
                return Err(Error::Iree(problem));
            }
        };
        Ok(Self { name, wave_size })
    }
}

pub struct StandIn<'a> {
    pub text: String,
    /// In the order of IREE's functions.
    pub bodies: Vec<Body<'a>>,
    /// IREE's type for each `%t0`.
    pub types: HashMap<String, &'a str>,
}

/// What the stand-ins for a module's functions share.
#[derive(Default)]
struct Shared<'a> {
    types: HashMap<&'a str, String>,
    /// The types that markers return.
    markers: BTreeSet<String>,
    /// The type that the stand-in for each function with a body returns.
    results: HashMap<&'a str, String>,
}

impl<'a> Shared<'a> {
    fn ty(&mut self, iree: &'a str) -> String {
        if iree == "void" || plain::is_integer_type(iree) {
            return iree.to_owned();
        }
        let next = self.types.len();
        let name = self
            .types
            .entry(iree)
            .or_insert_with(|| format!("%t{next}"));
        name.clone()
    }
}

fn marker(ty: &str) -> String {
    format!("{PREFIX}{}", ty.trim_start_matches('%'))
}

impl<'a> StandIn<'a> {
    pub fn of(module: &'a Module<'a>, processor: &Processor) -> Result<Self, Error> {
        let mut shared = Shared::default();
        for function in &module.functions {
            let result = shared.ty(result_type(function));
            shared.results.insert(function.name, result);
        }
        let defaults = [
            format!(r#""target-cpu"="{}""#, processor.name),
            format!(
                r#""target-features"="+wavefrontsize{}""#,
                processor.wave_size
            ),
        ];
        let mut code = String::new();
        let mut bodies = Vec::new();
        for function in &module.functions {
            let sent = attributes::for_stand_in(&module.attributes(function.header), &defaults);
            bodies.push(Body::write(module, function, sent, &mut shared, &mut code)?);
        }

        let source = module.definition("source_filename").unwrap_or("\"\"");
        let mut text = format!("source_filename = {source}\n");
        text += "target triple = \"amdgcn-amd-amdhsa\"\n";
        let mut types = Vec::from_iter(shared.types.values());
        types.sort();
        text.extend(types.iter().map(|ty| format!("{ty} = type {{ i8 }}\n")));
        for line in &module.lines {
            text.extend(profile_variable(line)?);
            text.extend(declaration(line));
        }
        text += &pin_signatures(module);
        text += &format!("declare void {PREFIX}unknown()\n");
        for ty in &shared.markers {
            let value = if ty == "void" { "" } else { " poison" };
            text += &format!("define {ty} {}(i32, ...) {{\n", marker(ty));
            text += &format!("  ret {ty}{value}\n}}\n");
        }
        Ok(Self {
            text: text + &code,
            bodies,
            types: (shared.types.into_iter().map(|(iree, name)| (name, iree))).collect(),
        })
    }
}

fn result_type<'a>(function: &Function<'a>) -> &'a str {
    let returned = (function.instructions()).find_map(|this| this.operation.strip_prefix("ret "));
    returned.map_or("void", |operand| text::split_type(operand).0)
}

/// The version word, and the names that the increments point to.
fn profile_variable(line: &str) -> Result<Option<String>, Error> {
    let Some((name, definition)) = text::definition(line) else {
        return Ok(None);
    };
    let is_name = (name.strip_prefix('@'))
        .is_some_and(|name| name.trim_start_matches('"').starts_with(NAME_PREFIX));
    if !is_name && name != VERSION_VARIABLE {
        return Ok(None);
    }
    let value = definition.split_once("constant ");
    let value = value.and_then(|(_, value)| text::tokens::split(value, ",").first().copied());
    let value = value.ok_or_else(|| Error::unreadable(line))?;
    if is_name {
        return Ok(Some(format!("{name} = private constant {value}\n")));
    }
    let word = text::integer(value).ok_or_else(|| Error::unreadable(line))?;
    let word = word & !VERSION_MASK | RAW_VERSION;
    Ok(Some(format!("{name} = constant i64 {word}\n")))
}

/// LLVM declares intrinsics by itself.
fn declaration(line: &str) -> Option<String> {
    let name = first(line.strip_prefix("declare ")?, Kind::Global)?.text;
    (!name.starts_with("@llvm.")).then(|| format!("declare void {name}()\n"))
}

/// The passes give more results to a function whose address is not taken.
fn pin_signatures(module: &Module) -> String {
    let callees = (module.functions.iter()).filter(|function| !function.is_kernel());
    let addresses = Vec::from_iter(callees.map(|function| format!("ptr {}", function.name)));
    let (count, list) = (addresses.len(), addresses.join(", "));
    format!("{PREFIX}functions = constant [{count} x ptr] [{list}]\n")
}
