//! Joins the block maps of one side with their counters, for kernels' costs, idle lanes and memory.
//!
//! `calls` shares each function's cost among the kernels that call it, and `idle` charges idle lanes to
//! branches.

mod calls;
mod idle;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gpupgo_format::blocks::{self, BlockMap, Counters, Function, Launches, Space};
use gpupgo_format::names::name_ref;
use gpupgo_format::waves::Waves;
use gpupgo_plan::processor::{Demand, Processor};

use self::calls::Calls;
pub use self::idle::Waste;
use super::sources::{File, Sources};
use crate::containers::code_object::CodeObject;
use crate::message::note;
use crate::model::kernels::{Kernel, Occupancy, Resources};
use crate::model::memory::Access;
use crate::model::{Place, Report};
use crate::profiles::records::{Record, demangle, demangle_briefly};
use crate::side::Side;

/// What one side counted, and its code.
pub struct Counted<'a> {
    pub side: &'a Side,
    pub objects: &'a [&'a CodeObject],
    pub records: &'a [Record],
    pub waves: &'a Waves,
}

/// The source files that block maps name.
pub struct Files<'a> {
    sources: &'a Sources<'a>,
    /// By its spelling: where the report has it, and whether a coverage mapping does.
    known: HashMap<Vec<u8>, Option<(PathBuf, bool)>>,
    /// Those that nothing else names.
    pub located: Vec<File>,
}

/// A function of the optimised code, with its counts.
struct Ran<'a> {
    object: usize,
    map: usize,
    function: &'a Function,
    /// None, if it never ran.
    counters: &'a [u64],
    /// For each block, if it ran.
    lanes: Vec<u64>,
}

/// For each place of a map, its innermost frame that the report shows, with the column.
type Shown = Vec<Option<(Place, u32)>>;

impl<'a> Files<'a> {
    pub fn new(sources: &'a Sources<'a>) -> Self {
        Self {
            sources,
            known: HashMap::new(),
            located: Vec::new(),
        }
    }

    fn shown(&mut self, spelling: &[u8]) -> Option<(PathBuf, bool)> {
        let known = self.known.entry(spelling.to_vec()).or_insert_with(|| {
            let (_, id, file) = self.sources.locate(Path::new(OsStr::from_bytes(spelling)));
            let path = file.shown()?.to_owned();
            self.located.extend(id.is_none().then_some(file));
            Some((path, id.is_some()))
        });
        known.clone()
    }

    /// Where there is a coverage mapping, it has all the files that are the user's.
    fn places(&mut self, map: &BlockMap, has_mapping: bool) -> Shown {
        let files = Vec::from_iter(map.files.iter().map(|it| self.shown(it)));
        let mut shown = Shown::new();
        for place in &map.places {
            let file = files[place.file].clone().filter(|it| it.1 || !has_mapping);
            let own = file.map(|(file, _)| {
                (
                    Place {
                        file,
                        line: place.line,
                    },
                    place.column,
                )
            });
            shown.push(own.or_else(|| shown[place.caller?].clone()));
        }
        shown
    }
}

/// Enters the side's kernels and accesses, and returns what its branches waste, if that was counted.
pub fn add(report: &mut Report, counted: &Counted, files: &mut Files) -> Option<Waste> {
    let tallies = HashMap::from_iter(counted.waves.tallies());
    let (mut functions, mut shown) = (Vec::new(), Vec::new());
    let mut records = HashMap::new();
    records.extend(
        (counted.records.iter()).map(|it| ((it.key.name_ref, it.key.hash), &it.counters[..])),
    );
    for (index, object) in counted.objects.iter().enumerate() {
        for map in &object.blocks.maps {
            for function in &map.functions {
                let counters = match function.counters {
                    Counters::Tally { key } => tallies.get(&key),
                    Counters::Record { hash } => {
                        records.get(&(name_ref(function.name.as_bytes()), hash))
                    }
                };
                functions.push(Ran::new(index, shown.len(), function, counters.copied()));
            }
            shown.push(files.places(map, !object.mapping.records.is_empty()));
        }
    }
    if !has_counts(counted, &functions, &tallies) {
        return None;
    }

    let calls = Calls::new(&functions);
    let mut kernels = BTreeMap::new();
    for index in calls
        .distinct()
        .filter(|&it| functions[it].function.is_kernel)
    {
        let own = kernel(counted, &functions, &shown, &calls, index, &tallies);
        let key = (own.symbol.clone(), own.place.clone());
        let sum = kernels.remove(&key).into_iter().fold(own, joined);
        kernels.insert(key, sum);
    }
    report.has_kernel_data |= !kernels.is_empty();
    report.kernels.extend(kernels.into_values());

    let (mut waste, mut accesses) = (None, BTreeMap::new());
    for index in calls.distinct() {
        let ran = &functions[index];
        report.has_memory_data |= !ran.function.accesses.is_empty();
        add_accesses(counted, ran, &shown[ran.map], &mut accesses);
        if !ran.function.masks.is_empty() {
            let wave_size = counted.objects[ran.object].blocks.maps[0].wave_size;
            let waste = waste.get_or_insert_with(|| Waste::new(counted.waves));
            waste.add(ran, wave_size, |callee| calls.cost_of_one(index, callee));
        }
    }
    let misleads = |it: &Ran| {
        !it.function.is_optimised && it.function.is_kernel && !it.function.accesses.is_empty()
    };
    if functions.iter().any(misleads) {
        note(format!(
            "some {} kernels were built at -O0, where every variable is in scratch memory; build \
             them at the level that you ship",
            counted.side
        ));
    }
    report.memory.extend(accesses.into_values());
    waste
}

impl<'a> Ran<'a> {
    fn new(object: usize, map: usize, function: &'a Function, counters: Option<&'a [u64]>) -> Self {
        let counters = counters.filter(|it| it.iter().any(|&count| count > 0));
        let counts = counters.and_then(|it| function.block_counts(it).ok());
        Self {
            object,
            map,
            function,
            counters: counters.unwrap_or_default(),
            lanes: counts.map(|it| it.lanes).unwrap_or_default(),
        }
    }

    fn blocks(&self) -> impl Iterator<Item = (&'a blocks::Block, u64)> {
        self.function.blocks.iter().zip(self.lanes.iter().copied())
    }

    /// Its own instructions times their lanes, by place.
    fn costs(&self) -> impl Iterator<Item = (Option<usize>, u128)> {
        self.blocks().flat_map(|(block, lanes)| {
            let cost = move |it: &blocks::Work| {
                (it.place, u128::from(it.instructions) * u128::from(lanes))
            };
            block.work.iter().map(cost)
        })
    }

    fn entries(&self) -> u64 {
        self.lanes.first().copied().unwrap_or(0)
    }
}

/// A profile that has lost its `.waves` file has none, and still serves for coverage.
fn has_counts(counted: &Counted, functions: &[Ran], tallies: &HashMap<u64, &[u64]>) -> bool {
    let key = |ran: &Ran| match ran.function.counters {
        Counters::Tally { key } => Some(key),
        Counters::Record { .. } => None,
    };
    let (side, keys) = (
        counted.side,
        Vec::from_iter(functions.iter().filter_map(key)),
    );
    if !keys.is_empty() && tallies.is_empty() {
        return false;
    }
    let kernels = functions.iter().filter(|it| it.function.is_kernel);
    let kernels = kernels.map(|it| it.function.name.as_bytes());
    let launches = functions.iter().filter_map(|it| it.function.launches);
    let sizes = kernels.map(Launches::key_of_sizes);
    let known = HashSet::<_>::from_iter(keys.into_iter().chain(launches).chain(sizes));
    // Under coverage, other notes name what has changed.
    let has_mapping = (counted.objects.iter()).any(|it| !it.mapping.records.is_empty());
    let expects_map = !known.is_empty() || counted.waves.has_branches();
    if !has_mapping && expects_map && tallies.keys().any(|key| !known.contains(key)) {
        note(format!(
            "some {side} kernels that ran are in no binary unchanged, so their cost is left out"
        ));
    }
    true
}

fn kernel(
    counted: &Counted,
    functions: &[Ran],
    shown: &[Shown],
    calls: &Calls,
    index: usize,
    tallies: &HashMap<u64, &[u64]>,
) -> Kernel {
    let (ran, symbol) = (&functions[index], &functions[index].function.name);
    let (mut lines, mut cost) = (BTreeMap::<_, u128>::new(), 0u128);
    for (callee, share) in calls.shares(index) {
        let callee = &functions[callee];
        for (place, own) in callee.costs().filter(|it| it.1 > 0) {
            let own = if share < 1.0 {
                (own as f64 * share).round() as u128
            } else {
                own
            };
            cost = cost.saturating_add(own);
            if let Some((place, _)) = place.and_then(|it| shown[callee.map][it].as_ref()) {
                *lines.entry(place).or_default() += own;
            }
        }
    }
    let launches = ran.function.launches.map(|key| {
        let counters = tallies.get(&key).copied().unwrap_or_default();
        [Launches::LAUNCHES, Launches::FIRST_LANES].map(|it| counters.get(it).copied().unwrap_or(0))
    });
    // A fat binary has its kernels twice, and only the machine code says what they take.
    let own_object = std::iter::once(&counted.objects[ran.object]);
    let resources =
        (own_object.chain(counted.objects)).find_map(|it| it.blocks.resources.get(symbol));
    let of_module = counted.objects[ran.object].blocks.places.get(symbol);
    let place = ran
        .function
        .place
        .and_then(|it| Some(shown[ran.map][it].clone()?.0));
    Kernel {
        symbol: symbol.clone(),
        name: demangle(symbol),
        short_name: demangle_briefly(symbol),
        side: counted.side.clone(),
        place: place.or_else(|| of_module.cloned()),
        launches: launches.map(|[launches, _]| launches),
        lanes: ran.entries(),
        cost,
        lines: ranked(lines.into_iter().map(|(place, cost)| (place.clone(), cost))),
        occupancy: resources
            .zip(launches)
            .and_then(|(own, launches)| occupancy(counted.side, own, launches)),
        resources: resources.copied(),
    }
}

fn ranked(lines: impl IntoIterator<Item = (Place, u128)>) -> Vec<(Place, u128)> {
    let mut lines = Vec::from_iter(lines);
    lines.sort_by_key(|it| Reverse(it.1));
    lines
}

/// For workgroups of the size that its launches had on average.
fn occupancy(side: &Side, own: &Resources, [launches, first_lanes]: [u64; 2]) -> Option<Occupancy> {
    let processor = Processor::named(&side.to_string(), own.wave_size);
    let waves = processor.waves(Demand {
        registers: own.registers,
        scalar_registers: own.scalar_registers.unwrap_or(0),
        shared_bytes: own.shared_bytes,
        workgroup_lanes: first_lanes.checked_div(launches)?.try_into().ok()?,
    });
    let most = processor.file.most_waves;
    Some(Occupancy { waves, most })
}

/// Two builds of one kernel, as two programs may have of a template's.
fn joined(a: Kernel, b: Kernel) -> Kernel {
    let (mut kept, other) = if a.cost >= b.cost { (a, b) } else { (b, a) };
    kept.launches = kept
        .launches
        .zip(other.launches)
        .map(|(a, b)| a.saturating_add(b));
    kept.lanes = kept.lanes.saturating_add(other.lanes);
    kept.cost = kept.cost.saturating_add(other.cost);
    let mut lines = BTreeMap::from_iter(kept.lines);
    for (place, cost) in other.lines {
        *lines.entry(place).or_default() += cost;
    }
    kept.lines = ranked(lines);
    kept
}

type AccessKey<'a> = (Place, u32, &'a str, Space, blocks::AccessKind);

fn add_accesses<'a>(
    counted: &Counted,
    ran: &Ran<'a>,
    shown: &Shown,
    sums: &mut BTreeMap<AccessKey<'a>, Access>,
) {
    let symbol = &ran.function.name;
    // `ptxas` can still move an array into registers.
    let resources = counted.objects[ran.object].blocks.resources.get(symbol);
    let has_no_scratch =
        ran.function.is_kernel && resources.is_some_and(|it| it.scratch_bytes == 0);
    for access in &ran.function.accesses {
        let counters =
            (ran.counters.get(access.counter..)).and_then(|it| it.get(..blocks::Access::COUNTERS));
        let place = access
            .place
            .or(ran.function.place)
            .and_then(|it| shown[it].clone());
        let (Some(counters), Some((place, column))) = (counters, place) else {
            continue;
        };
        if counters[blocks::Access::WAVES] == 0 || access.space == Space::Scratch && has_no_scratch
        {
            continue;
        }
        let key = (place.clone(), column, &**symbol, access.space, access.kind);
        let sum = sums.entry(key).or_insert_with(|| Access {
            side: counted.side.clone(),
            place,
            column,
            function: demangle(symbol),
            short_name: demangle_briefly(symbol),
            space: access.space,
            kind: access.kind,
            bytes: 0,
            waves: 0,
            lanes: 0,
            transactions: 0,
            ideal: 0,
        });
        sum.bytes = sum.bytes.max(access.bytes);
        for (sum, counter) in [
            (&mut sum.waves, blocks::Access::WAVES),
            (&mut sum.lanes, blocks::Access::LANES),
            (&mut sum.transactions, blocks::Access::TRANSACTIONS),
            (&mut sum.ideal, blocks::Access::IDEAL),
        ] {
            *sum = sum.saturating_add(counters[counter]);
        }
    }
}
