//! Counts as not run the code that no mapping has: templates that nothing instantiates, arms of
//! `if constexpr` that none takes, and files that nothing includes.
//!
//! The `preprocessor` finds the `words` that each side saw, with `predefined` and other `macros`,
//! each `#if`'s `condition`, and the mappings' `evidence`. `syntax` finds the functions in the
//! `parser_input` made from them, and the `code` of each. `constants` tells which of them ran at
//! compile time.

mod code;
mod condition;
mod constants;
mod evidence;
mod macros;
mod parser_input;
mod predefined;
mod preprocessor;
mod syntax;
mod words;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use gpupgo_format::coverage::unit::Unit;
use gpupgo_format::coverage::{Position, Span, Text};

use self::code::Code;
use self::constants::{Constants, Parsed};
pub use self::evidence::{Evidence, State};
use self::preprocessor::{Preprocessor, Reached};
use self::syntax::Function;
use self::words::{Origin, Word};
use super::sources::{self, Sources};
use crate::message::progress;
use crate::model::Report;
use crate::model::coverage::{Branch, File, Site};
use crate::side::Side;

/// What to read.
pub struct Search<'a> {
    pub sources: &'a Sources<'a>,
    /// By the number of the file.
    pub evidence: &'a HashMap<usize, Evidence<'a>>,
    /// Each side that has lines, with its units. Code from before there were such notes has none.
    pub units: &'a BTreeMap<&'a Side, BTreeSet<&'a Unit>>,
    /// The files that count even if no unit includes them.
    pub files: &'a [PathBuf],
    /// Where those may find their headers.
    pub directories: &'a [PathBuf],
}

/// Returns the files that were read.
pub fn add(report: &mut Report, search: &Search) -> Vec<sources::File> {
    let coverage = &mut report.coverage;
    let damaged = report.unknown.iter().filter(|it| it.place.is_none());
    let damaged =
        damaged.flat_map(|it| it.name.split(|it: char| !it.is_alphanumeric() && it != '_'));
    let units = || search.units.values().flatten().copied();
    let reached = read(
        search,
        Preprocessor::new(search.sources, search.evidence, units()),
    );
    let views = Vec::from_iter(progress("reading source", reached.iter()).map(parse));
    let files = || reached.iter().zip(&views);
    let parsed = files().map(|(own, views)| Parsed {
        pieces: own.words(),
        functions: (views.iter().flat_map(|it| &*it.1))
            .map(|it| (it, own.state(it.body)))
            .collect(),
    });
    let context = Context {
        uncounted: units()
            .flat_map(|it| &it.uncounted)
            .map(|it| &**it)
            .chain(damaged)
            .collect(),
        constants: Constants::find(&Vec::from_iter(parsed)),
        has_mcdc: coverage.files.values().any(|it| !it.decisions.is_empty()),
    };
    for (own, views) in files().filter(|it| !it.1.is_empty()) {
        context.enter(coverage.file(&own.file.path), own, views);
    }
    coverage.files.retain(|_, file| !file.lines.is_empty());
    reached.into_iter().map(|it| it.file).collect()
}

/// How many lines of functions a file has, for the fuzzer.
pub fn lines_in(source: &[u8]) -> usize {
    let (mut macros, mut code) = (macros::Macros::default(), Vec::new());
    for piece in words::pieces(&Text::new(source.into())) {
        match piece.directive() {
            "define" => macros.define(&piece.words[1..], false),
            "if" if !condition::holds(&piece.words[1..], &macros, &|_| true) => break,
            _ => code.extend(macros.expand(&piece.words)),
        }
    }
    let functions = syntax::functions(&code);
    functions.iter().map(|it| it.code.lines.len()).sum()
}

fn read<'a>(search: &Search<'a>, mut preprocessor: Preprocessor<'a>) -> Vec<Reached<'a>> {
    let mut readings = Vec::new();
    for (&side, units) in search.units {
        let own = units.iter().map(|unit| preprocessor.read_unit(unit, side));
        // The last is kept, as a header may count on the macros of another that it does not include.
        let last = own.reduce(|mut earlier, mut later| {
            earlier
                .directories
                .retain(|it| !later.directories.contains(it));
            later.directories.extend(earlier.directories);
            later
        });
        let last = last.unwrap_or_else(|| preprocessor.read_unit(&Unit::default(), side));
        readings.push((side, last, !units.is_empty()));
    }

    // A unit may reach a file in a way that was not followed, as through a system header.
    let mapped = search
        .sources
        .all()
        .filter(|it| search.evidence.contains_key(&it.id));
    let mapped = Vec::from_iter(mapped.filter_map(|it| preprocessor.find(&it.spelling)));
    for (side, reading, _) in readings.iter().filter(|it| it.2) {
        for &index in &mapped {
            let own = &preprocessor.files[index];
            let is_mapped = own.evidence.is_some_and(|it| it.has_side(side));
            if is_mapped && own.views.iter().all(|view| view.0 != *side) {
                preprocessor.read_alone(index, reading.clone());
            }
        }
    }

    let named = Vec::from_iter(search.files.iter().filter_map(|it| preprocessor.find(it)));
    let is_new = |it: &Reached| !it.is_wanted && it.evidence.is_none() && !it.file.is_ignored;
    let named = Vec::from_iter(
        named
            .into_iter()
            .filter(|&at| is_new(&preprocessor.files[at])),
    );
    for (_, mut reading, _) in readings {
        reading.wants_includes = false;
        reading.directories.extend_from_slice(search.directories);
        for &index in &named {
            preprocessor.read_alone(index, reading.clone());
        }
    }
    preprocessor.files
}

/// The functions that a side saw in a file.
type View<'a> = (&'a Side, Rc<[Function]>);

/// A file that does not count has none.
fn parse<'a>(reached: &Reached<'a>) -> Vec<View<'a>> {
    let mut parsed = HashMap::<_, Rc<[Function]>>::new();
    let counts = reached.is_wanted && !reached.file.is_ignored;
    let views = reached.views.iter().filter(|_| counts);
    let view = |(side, pieces): &(&'a Side, Vec<usize>)| {
        let is_device = **side != Side::Host;
        let words = (pieces.iter()).flat_map(|&at| &reached.expanded[&(is_device, at)]);
        let words = without_mapped_bodies(words, reached);
        // Sides and units mostly see the same.
        let key = Vec::from_iter(words.iter().map(|it| (it.text.clone(), it.span)));
        let functions = parsed.entry(key);
        let functions = functions.or_insert_with(|| syntax::functions(&words).into());
        (*side, functions.clone())
    };
    views.map(view).collect()
}

/// Parsing is slow, so a body that clang is sure to have mapped whole is left empty.
fn without_mapped_bodies<'a>(all: impl Iterator<Item = &'a Word>, file: &Reached) -> Vec<Word> {
    let (mut words, mut open) = (Vec::<&Word>::new(), Vec::new());
    // Where the last `if constexpr`, local class or lambda may be.
    let mut last_doubt = 0;
    for word in all {
        let follows_bracket = || words.last().is_some_and(|it| it.is("]"));
        match &*word.text {
            "constexpr" | "consteval" | "class" | "struct" | "union" => last_doubt = words.len(),
            "(" | "{" | "<" | "mutable" if follows_bracket() => last_doubt = words.len(),
            name if parser_input::is_gpu_keyword(name) && follows_bracket() => {
                last_doubt = words.len();
            }
            _ => {}
        }
        if word.is("{") {
            open.push(words.len());
        } else if let Some(first) = open.pop_if(|_| word.is("}")) {
            let body = words[first].span.joined(word.span);
            let is_whole = file.evidence.is_some_and(|it| it.has_whole(body));
            if is_whole && last_doubt <= first && word.origin == Origin::Plain {
                words.truncate(first + 1);
            }
        }
        words.push(word);
    }
    words.into_iter().cloned().collect()
}

struct Context<'a> {
    /// The words in the names of the functions that clang was told not to count, or whose records
    /// are damaged. They have no mapping, though they were compiled.
    uncounted: HashSet<&'a str>,
    constants: Constants<'a>,
    has_mcdc: bool,
}

impl Context<'_> {
    fn enter(&self, file: &mut File, reached: &Reached, views: &[View]) {
        let state = |body| reached.state(body);
        let mut code_lines = HashSet::<u32>::new();
        let (mut unused, mut compile_time) = (BTreeSet::new(), BTreeSet::new());
        for (side, functions) in views {
            let is_device = **side != Side::Host;
            let is_own = |it: &&Function| if is_device { it.on_device } else { it.on_host };
            for function in functions.iter().filter(is_own) {
                let outer = function.lambda.as_ref().and_then(|it| it.outer);
                let is_outer_idle = outer.is_some_and(|it| state(it) != Some(State::Compiled));
                match state(function.body) {
                    Some(State::Compiled) => {
                        self.add_arms(file, side, function);
                        let evidence = reached.evidence.into_iter();
                        let skipped = evidence.flat_map(|it| it.skipped_for(side, function.body));
                        for lines in skipped {
                            self.add_code(file, side, &function.code.within(lines));
                        }
                    }
                    Some(State::Unused) if self.constants.has_run(function) => {
                        compile_time.insert(function.body);
                    }
                    Some(State::Unused) => {
                        unused.insert(function.body);
                        code_lines.extend(&function.code.lines);
                        self.add_branches(file, &function.code);
                    }
                    None if self.uncounted.contains(&*function.own_name) => {}
                    None => self.add_function(file, side, function, is_outer_idle),
                }
            }
        }
        // Clang maps all of an unused function, with its comments and what `#if` skipped.
        for body in unused.iter().chain(&compile_time) {
            let idle = file
                .lines
                .extract_if(body.start.line..=body.end.line, |number, line| {
                    line.count() == 0 && !line.has_unknown && !code_lines.contains(number)
                });
            idle.for_each(drop);
        }
        for body in compile_time {
            file.functions.remove(&body.start);
            file.regions.retain(|site, _| !body.contains(site.span));
        }
    }

    fn add_function(&self, file: &mut File, side: &Side, function: &Function, is_outer_idle: bool) {
        let Span { start, end } = function.body;
        let own_lines = file.lines.range(start.line..=end.line);
        // It was edited since the build, or clang could not map it.
        let is_unknown = own_lines.clone().any(|(_, line)| line.has_unknown);
        if let Some(lambda) = &function.lambda {
            let is_in_idle_code = file
                .lines
                .get(&start.line)
                .is_some_and(|it| it.count() == 0);
            let is_idle = lambda.is_generic || is_outer_idle || is_in_idle_code;
            if is_unknown || lambda.is_in_macro || !is_idle {
                return;
            }
            // Clang gives these lines the count of the function around.
            let inside = start.line + 1..end.line.max(start.line) + 1;
            let borrowed = file
                .lines
                .extract_if(inside, |_, line| !line.is_never_compiled);
            borrowed.for_each(drop);
        }
        self.add_code(file, side, &function.code);
        if !is_unknown {
            let own = file.functions.entry(start).or_default();
            own.last_line = end.line;
            let symbol = format!("{}:{}:{}", function.name, start.line, start.column);
            let instantiation = own
                .instantiations
                .entry(symbol.replace(',', "_"))
                .or_default();
            instantiation.name.clone_from(&function.name);
            instantiation.short_name.clone_from(&function.name);
            instantiation.calls.add(side, 0);
            instantiation.calls.is_never_compiled = true;
        }
    }

    fn add_arms(&self, file: &mut File, side: &Side, function: &Function) {
        for arm in &function.arms {
            let Span { start, end } = arm.span;
            let line = Position::new(function.body.start.line, 0);
            let own = file.functions.range(line..=start.max(line)).map(|it| it.1);
            let mut instantiations = own.flat_map(|it| it.instantiations.values());
            let first = site(Span { start, end: start }, 0);
            let has_region = |regions: &BTreeMap<Site, bool>| {
                let next = regions.range(&first..).next();
                next.is_some_and(|(site, _)| site.span.start < end)
            };
            if !instantiations.any(|it| has_region(&it.regions)) {
                self.add_code(file, side, arm);
            }
        }
    }

    fn add_code(&self, file: &mut File, side: &Side, code: &Code) {
        for &number in &code.lines {
            let is_new = !file.lines.contains_key(&number);
            let line = file.lines.entry(number).or_default();
            line.is_never_compiled |= is_new;
            if line.is_never_compiled {
                line.add(side, 0);
            }
        }
        self.add_branches(file, code);
    }

    fn add_branches(&self, file: &mut File, code: &Code) {
        for site in sites(&code.regions) {
            file.regions.entry(site).or_default();
        }
        for site in sites(&code.conditions) {
            file.branches.entry(site).or_insert(Branch([Some(0); 2]));
        }
        for &(span, count) in code.decisions.iter().filter(|_| self.has_mcdc) {
            let decision = file.decisions.entry(site(span, count as u32)).or_default();
            decision.conditions.resize(count, Some(false));
        }
    }
}

fn site(span: Span, repeat: u32) -> Site {
    Site {
        span,
        in_macros: Vec::new(),
        repeat,
    }
}

/// All that one use of a macro holds has the same span.
fn sites(spans: &[Span]) -> impl Iterator<Item = Site> {
    let mut seen = HashMap::<_, u32>::new();
    spans.iter().map(move |&span| {
        let earlier = seen.entry(span).or_default();
        site(span, std::mem::replace(earlier, *earlier + 1))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &[u8] = b"#define M(a, ...) a##b(#a, __VA_ARGS__)\n#if defined(M) && 1 ? 2 : 0\n\
        template <int N = (1 > 0)> [[x]] __global__ void f() {\n\
        if constexpr (N) { M(k, [](auto) {})<<<1, 1>>>('}'); } else if !consteval {}\n}\n#endif";

    #[test]
    fn no_change_of_a_source_gives_more_lines_than_it_has() {
        assert!(lines_in(SOURCE) >= 3);
        for at in 0..SOURCE.len() {
            for byte in b"{}()<[#\"\\\xff" {
                let changed = [&SOURCE[..at], &[*byte], &SOURCE[at + 1..]].concat();
                // Each of the two functions has at most all six.
                assert!(lines_in(&changed) <= 12);
            }
            assert!(lines_in(&SOURCE[..at]) <= 12);
        }
    }
}
