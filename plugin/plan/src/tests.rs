//! Plans for small graphs, and a check of any plan against walking the graph.

use std::collections::{BTreeMap, HashMap};

use crate::cells::{Cell, Counter, Site, Source, Step, ValueId};
use crate::graph::{Block, BlockId, ENTRY, Graph, Loop, LoopId, Proofs, TripCount};
use crate::region::Span;
use crate::registers::{Kind, Limits, PeriodicFlush};
use crate::{Plan, plan};

const LIMITS: Limits = Limits {
    wave_size: 64,
    spare: 24,
    affordable: 24,
    registers: 24,
    with_copies: None,
    flags: 4,
    results: 0,
};
const INT_TRIP_COUNT: Option<u64> = Some(i32::MAX as u64);

#[derive(Default)]
struct Function {
    graph: Graph,
    sites: Vec<Site>,
    iterations: Vec<(TripCount, Option<u64>)>,
    loops_can_be_strip_mined: bool,
}

impl Proofs for Function {
    fn trip_count(&self, id: LoopId, _: BlockId) -> TripCount {
        self.iterations[id.0].0
    }

    fn max_trip_count(&self, id: LoopId) -> Option<u64> {
        self.iterations[id.0].1
    }

    fn can_be_strip_mined(&self, _: LoopId) -> bool {
        self.loops_can_be_strip_mined
    }

    fn common_dominator(&self, a: BlockId, b: BlockId) -> BlockId {
        let graph = &self.graph;
        let passes = |&by: &BlockId| {
            let onward = |from| graph.successors(from).filter(move |_| from != by);
            let reached = graph.reach([ENTRY], onward);
            [a, b].iter().all(|&end| end == by || !reached[end.0])
        };
        // The tests number each block after its dominators.
        graph.block_ids().filter(passes).last().unwrap()
    }
}

impl Function {
    /// Each block's successors. The last block returns.
    fn new(successors: &[&[usize]]) -> Self {
        let mut this = Self::default();
        this.graph.blocks = Vec::from_iter(successors.iter().map(|to| Block {
            successors: to.iter().copied().map(BlockId).collect(),
            ..Block::default()
        }));
        this.graph.blocks.last_mut().unwrap().returns = true;
        this
    }

    /// The first block is the header, and the one before it the preheader.
    fn with_loop(mut self, blocks: &[usize], exact: TripCount, most: Option<u64>) -> Self {
        let id = LoopId(self.graph.loops.len());
        self.graph.loops.push(Loop {
            parent: self.graph.blocks[blocks[0]].inside,
            header: BlockId(blocks[0]),
            preheader: Some(BlockId(blocks[0] - 1)),
        });
        for &block in blocks {
            self.graph.blocks[block].inside = Some(id);
        }
        self.iterations.push((exact, most));
        self
    }

    fn with_step(mut self, block: usize, counter: u32, step: Step) -> Self {
        let (block, terms) = (BlockId(block), vec![(Counter(counter), 1)]);
        self.sites.push(Site {
            block,
            terms,
            step,
            rare: false,
        });
        self
    }

    /// Adds one to a counter of the block's own number.
    fn counting(self, blocks: &[usize]) -> Self {
        let add = |this: Self, &block| this.with_step(block, block as u32, Step::Constant(1));
        blocks.iter().fold(self, add)
    }

    fn plan_within(&self, limits: Limits) -> Plan {
        plan(&self.graph, &self.sites, self, limits)
    }

    fn plan_in(&self, registers: u32) -> Plan {
        self.plan_within(LIMITS.at_most(registers))
    }

    fn plan(&self) -> Plan {
        self.plan_within(LIMITS)
    }
}

fn variable(value: u32, most: u64) -> Step {
    let value = ValueId(value as usize);
    Step::Variable { value, most }
}

fn terms(cell: &Cell) -> Vec<(u32, u32)> {
    Vec::from_iter(
        cell.terms
            .iter()
            .map(|&(counter, factor)| (counter.0, factor)),
    )
}

fn kinds(plan: &Plan) -> Vec<Kind> {
    let registers = plan.promoted.iter().flat_map(|(_, all)| &all.registers);
    registers.map(|register| register.kind).collect()
}

/// 0 -> loop 1 { 2 or not, 3 } -> 4
fn loop_with_branch(exact: TripCount, most: Option<u64>) -> Function {
    Function::new(&[&[1], &[2, 3], &[3], &[1, 4], &[]]).with_loop(&[1, 2, 3], exact, most)
}

/// 0 -> loop 1 { loop 2 { 3 or not, 4 } 5 } -> 6
fn nest(exact: TripCount, most: Option<u64>) -> Function {
    Function::new(&[&[1], &[2], &[3, 4], &[4], &[2, 5], &[1, 6], &[]])
        .with_loop(&[1, 2, 3, 4, 5], exact, most)
        .with_loop(&[2, 3, 4], exact, most)
}

#[test]
fn blocks_that_run_together_share_a_cell() {
    let diamond = Function::new(&[&[1, 2], &[3], &[3], &[]]).counting(&[0, 1, 3]);
    let plan = diamond.plan();
    let cells = Vec::from_iter(plan.cells().map(terms));
    assert_eq!(cells, [vec![(0, 1), (3, 1)], vec![(1, 1)]]);
    assert_eq!(kinds(&plan), [Kind::Everyone, Kind::Flag]);
}

#[test]
fn steps_of_one_value_share_a_cell() {
    let steps = [(0, 7), (1, 7), (2, 8)];
    let add =
        |function: Function, (counter, value)| function.with_step(0, counter, variable(value, 1));
    let plan = steps.into_iter().fold(Function::new(&[&[]]), add).plan();
    let cells = Vec::from_iter(plan.cells().map(terms));
    assert_eq!(cells, [vec![(0, 1), (1, 1)], vec![(2, 1)]]);
}

#[test]
fn a_nest_of_constant_trip_counts_becomes_a_factor() {
    let plan = nest(TripCount::Constant(10), Some(10))
        .counting(&[0, 1, 2])
        .plan();
    assert!(plan.promoted.is_empty());
    assert_eq!(terms(&plan.in_memory[0]), [(0, 1), (1, 10), (2, 100)]);
}

#[test]
fn a_counted_loop_adds_its_trip_count_once_it_has_ended() {
    let plan = loop_with_branch(TripCount::Computed, INT_TRIP_COUNT)
        .counting(&[1, 2, 3])
        .plan();
    let iterations = plan.cells().find(|cell| terms(cell) == [(1, 1), (3, 1)]);
    let addition = iterations.unwrap().additions[0];
    assert_eq!(addition.source, Source::TripCount(LoopId(0), BlockId(3)));
    assert_eq!((addition.block, addition.at), (BlockId(4), None));
}

#[test]
fn a_counter_on_the_backedge_misses_the_last_iteration() {
    let plan = |exact| {
        let function = Function::new(&[&[1], &[2, 3], &[1], &[]]);
        (function
            .with_loop(&[1, 2], exact, Some(10))
            .counting(&[0, 2]))
        .plan()
    };
    let constant = plan(TripCount::Constant(10));
    assert!(constant.promoted.is_empty());
    assert_eq!(terms(&constant.in_memory[0]), [(0, 1), (2, 9)]);
    let computed = plan(TripCount::Computed);
    let cell = computed.cells().find(|cell| terms(cell) == [(2, 1)]);
    let addition = cell.unwrap().additions[0];
    assert_eq!(addition.source, Source::Backedges(LoopId(0), BlockId(1)));
    assert_eq!(addition.block, BlockId(3));
}

#[test]
fn a_register_is_as_narrow_as_its_bound_allows() {
    let word = |may_be_large| Kind::Word { may_be_large };
    for (most, kind) in [
        (Some(3), Kind::Packed { bits: 8 }),
        (Some(4), Kind::Packed { bits: 10 }),
        (Some(1023), Kind::Packed { bits: 16 }),
        (Some(1024), word(false)),
        (Some((1 << 26) - 1), word(false)),
        (Some(1 << 26), word(true)),
        (Some((1 << 32) - 1), word(true)),
        (Some(1 << 32), Kind::Wide),
        (None, Kind::Wide),
    ] {
        let plan = loop_with_branch(TripCount::Unknown, most)
            .counting(&[2])
            .plan();
        assert_eq!(kinds(&plan), [kind], "{most:?}");
        assert_eq!(plan.promoted[0].1.registers[0].checks, []);
    }
}

#[test]
fn a_nest_that_could_wrap_is_checked_in_its_outer_loop() {
    let plan = nest(TripCount::Unknown, INT_TRIP_COUNT)
        .counting(&[3])
        .plan();
    assert_eq!(kinds(&plan), [Kind::Word { may_be_large: true }]);
    assert_eq!(plan.promoted[0].1.registers[0].checks, [BlockId(1)]);
}

#[test]
fn many_additions_in_an_innermost_loop_are_checked_where_they_are() {
    let add = |function: Function, value| function.with_step(2, 0, variable(value, 1));
    let with = |additions| {
        (0..additions)
            .fold(loop_with_branch(TripCount::Unknown, None), add)
            .plan()
    };
    assert_eq!(kinds(&with(3)), [Kind::Wide]);
    assert_eq!(with(4).promoted[0].1.registers[0].checks, [BlockId(2)]);
}

#[test]
fn a_step_too_large_for_a_check_gets_64_bits() {
    for step in [variable(0, u64::MAX), Step::Constant(1 << 32)] {
        let function = nest(TripCount::Unknown, INT_TRIP_COUNT).with_step(3, 0, step);
        assert_eq!(kinds(&function.plan()), [Kind::Wide]);
    }
}

#[test]
fn an_irreducible_cycle_gets_64_bits() {
    let function = Function::new(&[&[1, 2], &[2, 3], &[1, 3], &[]]).counting(&[1]);
    assert_eq!(kinds(&function.plan()), [Kind::Wide]);
}

#[test]
fn the_budget_goes_to_the_deepest_cell() {
    let function = nest(TripCount::Unknown, Some(1 << 20)).counting(&[1, 3]);
    let plan = function.plan_in(1);
    let cells = Vec::from_iter(plan.cells().map(terms));
    assert_eq!(cells, [[(3, 1)], [(1, 1)]]);
    assert_eq!(plan.in_memory.len(), 1);
}

#[test]
fn cells_share_registers_when_those_run_out() {
    let bit = |function: Function, counter| function.with_step(2, counter, variable(counter, 1));
    let function = (0..8).fold(loop_with_branch(TripCount::Unknown, INT_TRIP_COUNT), bit);
    // A period and one more iteration must fit the field.
    for (registers, bits, period) in [(4, 16, 65534), (2, 8, 254)] {
        let plan = function.plan_in(registers);
        let flush_loop = LoopId(0);
        assert_eq!(
            kinds(&plan),
            vec![Kind::Narrow { bits, flush_loop }; bits as usize / 4]
        );
        let strip_mined = false;
        let periodic_flushes = [(
            flush_loop,
            PeriodicFlush {
                period,
                strip_mined,
            },
        )];
        assert_eq!(plan.promoted[0].1.periodic_flushes, periodic_flushes.into());
        assert_eq!(plan.in_memory, []);
    }
}

#[test]
fn the_hottest_cells_keep_whole_registers_while_there_are_enough() {
    let bit = |function: Function, counter| function.with_step(2, counter, variable(counter, 1));
    let function = (0..8).fold(loop_with_branch(TripCount::Unknown, INT_TRIP_COUNT), bit);
    let bits = kinds(&function.plan_in(7)).into_iter().map(Kind::cell_bits);
    assert_eq!(Vec::from_iter(bits), [16, 32, 32, 32, 32, 32, 32]);
}

#[test]
fn a_loop_in_two_places_takes_halves_that_both_check() {
    let blocks: &[&[usize]] = &[
        &[1],
        &[2, 3],
        &[3],
        &[1, 4],
        &[5],
        &[6, 7],
        &[7],
        &[5, 8],
        &[],
    ];
    let mut function = Function::new(blocks)
        .with_loop(&[1, 2, 3], TripCount::Unknown, None)
        .with_loop(&[5, 6, 7], TripCount::Unknown, None);
    for (block, counter) in [(2, 0), (2, 1), (6, 0), (6, 1)] {
        function = function.with_step(block, counter, variable(block as u32 + counter, 1));
    }
    let plan = function.plan_in(1);
    assert_eq!(kinds(&plan), [Kind::Dense { bits: 16 }]);
    assert_eq!(plan.promoted[0].1.registers[0].checks, [1, 5].map(BlockId));
    assert_eq!(plan.in_memory, []);
}

#[test]
fn unstructured_control_flow_leaves_fewer_registers() {
    // The branches of 0 and 1 meet at 2, which some lanes pass by.
    let unstructured = Function::new(&[&[1, 2], &[2, 3], &[3], &[]]);
    let nested = Function::new(&[&[1, 3], &[2, 3], &[3], &[]]);
    let in_memory = |function: Function| {
        let function =
            (function.with_step(1, 0, variable(0, 1 << 20))).with_step(2, 1, variable(1, 1 << 20));
        let with_copies = Some(2);
        (function
            .plan_within(Limits {
                with_copies,
                ..LIMITS
            })
            .in_memory)
            .len()
    };
    assert_eq!([nested, unstructured].map(in_memory), [0, 1]);
}

#[test]
fn a_loop_with_no_bound_is_strip_mined_if_it_is_entered_once() {
    let strip_mined_plan = |mut function: Function| {
        function.loops_can_be_strip_mined = true;
        function.plan()
    };
    let (flush_loop, strip_mined) = (LoopId(0), true);
    // A step too large for 16 bits.
    let plan = strip_mined_plan(loop_with_branch(TripCount::Unknown, None).with_step(
        2,
        0,
        variable(0, 1 << 10),
    ));
    assert_eq!(
        kinds(&plan),
        [Kind::Narrow {
            bits: 32,
            flush_loop
        }]
    );
    let period = (1 << 16) - 2;
    assert_eq!(
        plan.promoted[0].1.periodic_flushes[&flush_loop],
        PeriodicFlush {
            period,
            strip_mined
        }
    );

    let plan = strip_mined_plan(loop_with_branch(TripCount::Unknown, None).counting(&[1, 2]));
    assert_eq!(
        kinds(&plan),
        [Kind::Narrow {
            bits: 16,
            flush_loop
        }]
    );
    assert_eq!(
        kinds(&strip_mined_plan(
            nest(TripCount::Unknown, None).counting(&[3])
        )),
        [Kind::Wide]
    );
}

#[test]
fn a_loop_with_two_exits_takes_no_flag() {
    let two_exits = Function::new(&[&[1], &[2, 3], &[1, 4], &[4], &[]]);
    let plan = (two_exits.with_loop(&[1, 2], TripCount::Unknown, Some(1000)))
        .counting(&[1, 2, 3])
        .plan();
    assert_eq!(kinds(&plan), [16, 8].map(|bits| Kind::Packed { bits }));
    let places = plan.cells().map(|cell| cell.additions[0]);
    let places = Vec::from_iter(places.map(|it| (it.between_exits, it.at_one_exit)));
    assert_eq!(places, [(true, false), (true, false), (false, true)]);
}

#[test]
fn with_a_boundary_only_safe_loops_are_promoted() {
    let mut function = nest(TripCount::Unknown, INT_TRIP_COUNT).counting(&[0, 1, 3, 5, 6]);
    function.graph.blocks[5].boundary = true;
    let plan = function.plan();
    let spans = Vec::from_iter(plan.promoted.iter().map(|(region, _)| region.span));
    let inner = Span::Loop {
        id: LoopId(1),
        preheader: BlockId(1),
        exit: BlockId(5),
    };
    assert_eq!(spans, [inner]);
    assert_eq!(plan.in_memory.len(), 4);
}

#[test]
fn a_block_that_only_traps_counts_in_memory() {
    let function = Function::new(&[&[1, 2], &[], &[]]).counting(&[0, 1, 2]);
    let cells = Vec::from_iter(function.plan().in_memory.iter().map(terms));
    assert_eq!(cells, [vec![(1, 1)], vec![(0, 1), (2, 1)]]);
}

#[test]
fn a_callee_hands_over_what_fits_its_results() {
    let function = loop_with_branch(TripCount::Unknown, None).counting(&[0, 2, 4]);
    let within = |results| function.plan_within(Limits { results, ..LIMITS });
    assert!(within(1).handover.is_none());
    let handover = within(2).handover.unwrap();
    assert_eq!(handover.per_call, [(Counter(0), 1), (Counter(4), 1)]);
    let [(cell, most)] = &handover.results[..] else {
        panic!("{handover:?}")
    };
    assert_eq!((terms(cell), *most), (vec![(2, 1)], u64::MAX));
}

/// Any graph at all: a plan's cells must give the counts that a walk through it gives.
#[test]
fn merged_cells_count_what_the_sites_count() {
    let mut state = 1u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        (state >> 33) as usize % bound
    };
    for _ in 0..2000 {
        let last = 1 + below(10);
        let mut successors = Vec::from_iter((0..last).map(|block| vec![block + 1]));
        for _ in 0..below(6) {
            successors[below(last)].push(1 + below(last));
        }
        successors.push(Vec::new());
        let mut function = Function::new(&Vec::from_iter(successors.iter().map(Vec::as_slice)));
        for _ in 0..below(12) {
            let step = [1, 1, 2, 6, 1 << 33, u64::MAX][below(6)];
            function = function.with_step(below(last + 1), below(5) as u32, Step::Constant(step));
        }

        let (mut runs, mut block) = (HashMap::from([(ENTRY, 1u64)]), 0);
        while block != last {
            block = successors[block][below(successors[block].len())];
            *runs.entry(BlockId(block)).or_default() += 1;
        }
        let mut difference = BTreeMap::<Counter, u64>::new();
        let mut add = |counter, block, step: u64| {
            let total = difference.entry(counter).or_default();
            *total = total.wrapping_add(step.wrapping_mul(*runs.get(&block).unwrap_or(&0)));
        };
        for site in &function.sites {
            let Step::Constant(step) = site.step else {
                unreachable!()
            };
            add(site.terms[0].0, site.block, step.wrapping_neg());
        }
        for cell in function.plan().cells() {
            for addition in &cell.additions {
                for &(counter, factor) in &cell.terms {
                    let step = addition.scale.wrapping_mul(factor.into());
                    add(counter, addition.block, step);
                }
            }
        }
        assert!(difference.values().all(|&left| left == 0), "{successors:?}");
    }
}
