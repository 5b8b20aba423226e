//! Merges increments into as few additions, and as few cells, as give the same counts.
//!
//! Blocks that always run together need one addition, whichever counters they hold: the table
//! says which multiple of the cell goes to each. Copies of a block, as unrolling makes them, hold
//! the same counters and share a cell. A loop with a known trip count adds once, before it starts.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::flow;
use crate::graph::{BlockId, Graph, LoopId, Proofs, TripCount};
use crate::region::Region;

/// An index into the module's counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Counter(pub u32);

/// An index into the function's sites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SiteId(pub usize);

/// The same for steps that are the same value, as those of selects on one condition are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ValueId(pub usize);

/// One increment as the function has it.
#[derive(Clone, Debug)]
pub struct Site {
    pub block: BlockId,
    /// One counter, unless a callee has handed a cell over.
    pub terms: Terms,
    pub step: Step,
    /// It is not worth a register.
    pub rare: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Constant(u64),
    Variable { value: ValueId, most: u64 },
}

/// One addition to a cell: `scale` times the source's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addition {
    pub block: BlockId,
    /// The site whose place it takes. With none it goes at the end of the block.
    pub at: Option<SiteId>,
    pub source: Source,
    pub scale: u64,
    /// A bound on the source's value.
    pub(crate) most: u64,
    /// Each lane that enters the region runs it exactly once.
    pub(crate) always: bool,
    /// It may run more than once in the region.
    pub repeats: bool,
    /// It runs on every iteration of a loop whose trip count is not known beforehand.
    pub every_iteration: bool,
    /// It is one of several that each iteration makes unless it has left the loop by then.
    pub between_exits: bool,
    /// It runs where lanes have left a loop by one of several exits.
    pub at_one_exit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    One,
    /// The step of the site.
    Step(SiteId),
    /// The trip count of a loop that lanes leave from this block.
    TripCount(LoopId, BlockId),
    /// One less than those.
    Backedges(LoopId, BlockId),
}

/// Which counters a cell feeds, and with what factor.
pub type Terms = Vec<(Counter, u32)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub terms: Terms,
    pub additions: Vec<Addition>,
}

/// A class of blocks that run together, and the value that its steps multiply, if they vary.
type Group = (BlockId, Option<ValueId>);

/// What one run of a group adds to each counter, and the addition that can stand for it.
struct Sum {
    addition: Addition,
    steps: BTreeMap<Counter, u64>,
}

#[derive(Default)]
struct Merger {
    sums: BTreeMap<Group, Sum>,
    cells: Vec<Cell>,
    cell_of: HashMap<Terms, usize>,
}

/// Merges sites that belong to no region, so that none leaves its block or crosses a boundary.
pub(crate) fn merge_within_blocks(graph: &Graph, sites: &[(SiteId, &Site)]) -> Vec<Cell> {
    let mut merger = Merger::default();
    for &(id, site) in sites {
        merger.add_site(site.block, id, site);
        if graph.blocks[site.block.0].boundary {
            merger.close_sums(None);
        }
    }
    merger.finish(None)
}

pub(crate) fn merge_across_blocks(
    graph: &Graph,
    region: &Region,
    sites: &[(SiteId, &Site)],
    proofs: &impl Proofs,
) -> Vec<Cell> {
    let class = flow::classes(graph, region);
    let mut merger = Merger::default();
    for &(id, site) in sites {
        merger.add_site(class[&site.block], id, site);
    }
    // Inner loops first, so that a nest of constant trip counts folds into one factor.
    let exits = region.only_exits(graph);
    let plain_latches = plain_latches(graph, region);
    for (&id, &exiting) in exits.iter().rev() {
        let this = graph.loops[id.0];
        let (Some(preheader), Some(exiting)) = (this.preheader, exiting) else {
            continue;
        };
        let latch = plain_latches.get(&id).copied().flatten();
        let ends = [
            (Some(this.header), Source::TripCount(id, exiting), 0),
            (latch, Source::Backedges(id, exiting), 1),
        ];
        for (block, source, iterations_missed) in ends {
            let group = block.map(|block| (class[&block], None));
            let Some(group) = group.filter(|group| merger.sums.contains_key(group)) else {
                continue;
            };
            let exact = proofs.trip_count(id, exiting);
            if exact == TripCount::Unknown {
                continue;
            }
            let steps = merger.sums.remove(&group).expect("checked above").steps;
            if let TripCount::Constant(count) = exact {
                let addition = Addition::new(preheader, None, Source::One, 1);
                for (counter, step) in steps {
                    let step = step.wrapping_mul(count.wrapping_sub(iterations_missed));
                    merger.add_step((class[&preheader], None), addition, counter, step);
                }
            } else {
                let most = proofs.max_trip_count(id).unwrap_or(u64::MAX);
                // After the loop, the count takes no register while it runs.
                let is_after = |block: &BlockId| {
                    class.get(block) == Some(&class[&preheader])
                        && graph.blocks[block.0].inside == this.parent
                };
                let block = graph
                    .successors(exiting)
                    .find(is_after)
                    .unwrap_or(preheader);
                merger.add_to_cell(&steps, Addition::new(block, None, source, most));
            }
        }
    }
    merger.describe_places(graph, region, &class, &exits, proofs);
    let mut cells = merger.finish(Some(region.start()));
    for addition in cells.iter_mut().flat_map(|cell| &mut cell.additions) {
        let mut loops = region.loops_around(graph, addition.block);
        addition.repeats = !region.reducible || loops.next().is_some();
    }
    cells
}

/// For each loop, its only latch if that can only go round again. LLVM makes such a block for a
/// counter on the backedge, and it runs on every iteration but the last.
fn plain_latches(graph: &Graph, region: &Region) -> HashMap<LoopId, Option<BlockId>> {
    let mut latches = HashMap::new();
    for &from in region.counted_blocks() {
        for id in region.loops_around(graph, from) {
            if graph
                .successors(from)
                .any(|to| to == graph.loops[id.0].header)
            {
                let is_plain = graph.successors(from).count() == 1 && !latches.contains_key(&id);
                latches.insert(id, is_plain.then_some(from));
            }
        }
    }
    latches
}

impl Addition {
    fn new(block: BlockId, at: Option<SiteId>, source: Source, most: u64) -> Self {
        Self {
            block,
            at,
            source,
            scale: 1,
            most,
            always: false,
            repeats: false,
            every_iteration: false,
            between_exits: false,
            at_one_exit: false,
        }
    }

    /// A bound on what one run adds.
    pub(crate) fn largest(&self) -> u64 {
        self.most.saturating_mul(self.scale)
    }
}

impl Merger {
    fn add_site(&mut self, class: BlockId, id: SiteId, site: &Site) {
        let (value, source, most, scale) = match site.step {
            Step::Constant(step) => (None, Source::One, 1, step),
            Step::Variable { value, most } => (Some(value), Source::Step(id), most, 1),
        };
        let addition = Addition::new(site.block, Some(id), source, most);
        for &(counter, factor) in &site.terms {
            self.add_step(
                (class, value),
                addition,
                counter,
                scale.wrapping_mul(factor.into()),
            );
        }
    }

    fn add_step(&mut self, group: Group, addition: Addition, counter: Counter, step: u64) {
        let steps = BTreeMap::new();
        let sum = self.sums.entry(group).or_insert(Sum { addition, steps });
        let total = sum.steps.entry(counter).or_default();
        *total = total.wrapping_add(step);
    }

    /// Notes in each addition how its place lies in its loop.
    fn describe_places(
        &mut self,
        graph: &Graph,
        region: &Region,
        class: &HashMap<BlockId, BlockId>,
        exits: &BTreeMap<LoopId, Option<BlockId>>,
        proofs: &impl Proofs,
    ) {
        let has_several_exits = |id| exits.get(&id) == Some(&None);
        let (mut latches, mut exit_classes) = (HashMap::new(), HashSet::new());
        for &from in region.counted_blocks() {
            let Some(id) = graph.blocks[from.0].inside else {
                continue;
            };
            for to in graph.successors(from) {
                if to == graph.loops[id.0].header {
                    latches.insert(id, from);
                } else if has_several_exits(id) && !graph.holds(id, to) {
                    exit_classes.extend(class.get(&to).copied());
                }
            }
        }
        let mut between_exits = HashMap::<_, Vec<_>>::new();
        for (&(group, value), Sum { addition, .. }) in &mut self.sums {
            addition.at_one_exit = exit_classes.contains(&group);
            let inside = graph.blocks[addition.block.0]
                .inside
                .filter(|_| value.is_none());
            let Some((&id, &latch)) = inside.and_then(|id| latches.get_key_value(&id)) else {
                continue;
            };
            let ends = [graph.loops[id.0].header, latch];
            addition.every_iteration = ends.iter().any(|end| class[end] == group);
            if has_several_exits(id)
                && proofs.common_dominator(addition.block, latch) == addition.block
            {
                between_exits.entry(id).or_default().push(addition);
            }
        }
        for several in between_exits.into_values().filter(|all| all.len() > 1) {
            several.into_iter().for_each(|it| it.between_exits = true);
        }
    }

    /// Files the addition under the cell whose terms are proportional to `steps`.
    fn add_to_cell(&mut self, steps: &BTreeMap<Counter, u64>, addition: Addition) {
        let nonzero = || steps.iter().filter(|(_, step)| **step != 0);
        let scale = nonzero().fold(0, |divisor, (_, &step)| gcd(divisor, step));
        let terms: Option<Terms> = nonzero()
            .map(|(&counter, step)| Some((counter, u32::try_from(step / scale).ok()?)))
            .collect();
        match terms {
            Some(terms) if terms.is_empty() => {}
            Some(terms) => {
                let index = *self.cell_of.entry(terms).or_insert_with_key(|terms| {
                    let (terms, additions) = (terms.clone(), Vec::new());
                    self.cells.push(Cell { terms, additions });
                    self.cells.len() - 1
                });
                let addition = Addition { scale, ..addition };
                self.cells[index].additions.push(addition);
            }
            None => {
                for (&counter, &step) in steps {
                    self.add_to_cell(&BTreeMap::from([(counter, step)]), addition);
                }
            }
        }
    }

    fn close_sums(&mut self, start: Option<BlockId>) {
        for ((class, value), sum) in std::mem::take(&mut self.sums) {
            let always = Some(class) == start && value.is_none();
            self.add_to_cell(
                &sum.steps,
                Addition {
                    always,
                    ..sum.addition
                },
            );
        }
    }

    fn finish(mut self, start: Option<BlockId>) -> Vec<Cell> {
        self.close_sums(start);
        self.cells.iter_mut().for_each(Cell::move_scale_to_terms);
        self.cells
    }
}

impl Cell {
    /// What each lane that enters the region adds, if that is all that is added.
    pub(crate) fn step_of_every_lane(&self) -> Option<u64> {
        match self.additions[..] {
            [only] if only.always => Some(only.scale),
            _ => None,
        }
    }

    /// The reader multiplies for free, and smaller additions fit smaller registers.
    fn move_scale_to_terms(&mut self) {
        let scales = self.additions.iter().map(|addition| addition.scale);
        let common = scales.fold(0, gcd);
        let scaled = |&(counter, factor): &(Counter, u32)| {
            Some((counter, factor.checked_mul(u32::try_from(common).ok()?)?))
        };
        if let Some(terms) = self.terms.iter().map(scaled).collect() {
            self.terms = terms;
            for addition in &mut self.additions {
                addition.scale /= common;
            }
        }
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
