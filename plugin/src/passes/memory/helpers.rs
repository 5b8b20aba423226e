//! The bodies of the two helpers that compare the addresses of a wave's lanes.

use inkwell::IntPredicate::{EQ, NE, SLT, ULT};
use inkwell::module::Module;
use inkwell::values::{FunctionValue, IntValue};

use crate::llvm::Emit;
use crate::target::Target;

/// The gap of a lane that has no other below it within a segment and an access.
pub const FAR: u32 = 255;

fn parameters<const N: usize>(function: FunctionValue) -> [IntValue; N] {
    let all = Vec::from_iter(function.get_param_iter().map(|it| it.into_int_value()));
    all.try_into().expect("the helper has so many parameters")
}

/// The 64-bit value that `read` gets a half at a time.
fn in_halves<'ctx>(
    emit: &Emit<'_, 'ctx>,
    value: IntValue<'ctx>,
    read: impl Fn(IntValue<'ctx>) -> IntValue<'ctx>,
) -> IntValue<'ctx> {
    let [low, high] =
        [value, emit.lshr(value, 32)].map(|half| emit.to_i64(read(emit.to_i32(half))));
    emit.or(emit.shl(high, 32), low)
}

/// Of lanes with one address, all but the first have a gap of 0, as has a lane that is not inside.
pub fn define_gap<'ctx>(module: &Module<'ctx>, target: &dyn Target, function: FunctionValue<'ctx>) {
    let mut emit = Emit::body_of(module, function);
    let [address, active, inside, is_inside] = parameters(function);
    let me = target.lane_bit(&emit);
    let [active, inside] = [active, inside].map(|it| emit.resize(it, me.get_type()));
    let clamped = |emit: &Emit<'_, 'ctx>, distance| emit.to_i32(emit.min(distance, u64::from(FAR)));

    // Addresses that never fall from lane to lane need only be compared with the lane before.
    let earlier = emit.and(inside, emit.sub(me, 1));
    let has_earlier = emit.and(emit.is_nonzero(earlier), is_inside);
    let before = emit.highest_bit(emit.or(earlier, 1));
    let theirs = in_halves(&emit, address, |half| target.shuffle(&emit, half, before));
    let distance = emit.sub(address, theirs);
    let gap = emit.select(has_earlier, clamped(&emit, distance), u64::from(FAR));
    let gap = emit.variable("gap", gap);
    let falls = emit.and(has_earlier, emit.compare(distance, SLT, 0));
    let is_unsorted = match target.shuffles_across_wave() {
        true => emit.is_nonzero(target.ballot_in_step(&emit, active, falls)),
        false => emit.is_nonzero(inside),
    };

    let compare_all = |emit: &mut Emit<'_, 'ctx>| {
        emit.set(gap, emit.i32(FAR));
        let near = target.may_have_neighbour(emit, address);
        let near = near.map_or(inside, |it| {
            emit.and(inside, target.ballot_in_step(emit, active, it))
        });
        let waiting = emit.variable("waiting", near);
        emit.when(emit.is_nonzero(near), "gap.near", |emit| {
            emit.repeat("gap.next", |emit| {
                let lane = emit.lowest_bit(emit.get(waiting));
                let theirs = in_halves(emit, address, |half| target.read_lane(emit, half, lane));
                let distance = emit.sub(address, theirs);
                let is_first = emit.compare(target.lane_number(emit), EQ, lane);
                let nearest = emit.min(emit.get(gap), clamped(emit, distance));
                emit.set(gap, emit.select(is_first, emit.get(gap), nearest));
                let others = target.ballot_in_step(emit, active, emit.is_nonzero(distance));
                emit.set(waiting, emit.and(emit.get(waiting), others));
                emit.is_nonzero(emit.get(waiting))
            });
        });
    };
    emit.rarely(is_unsorted, "gap.unsorted", compare_all, |_| {});
    let gap = emit.select(is_inside, emit.get(gap), 0);
    emit.give(gap);
}

/// Most accesses have one word for all lanes, or the next bank for each, and take one turn.
pub fn define_turn<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    function: FunctionValue<'ctx>,
) {
    let mut emit = Emit::body_of(module, function);
    let [unit, banks, active, peers, is_inside, shares_words, fits] = parameters(function);
    let me = target.lane_bit(&emit);
    let [active, peers] = [active, peers].map(|it| emit.resize(it, me.get_type()));
    let last = emit.highest_bit(active);
    let distance = emit.sub(target.read_lane(&emit, unit, last), unit);
    let in_lanes = emit.sub(last, target.lane_number(&emit));
    let skew = emit.and(emit.sub(distance, in_lanes), emit.sub(banks, 1));
    let [has_one_word, has_next_banks] = [(distance, shares_words), (skew, fits)].map(|it| {
        let others =
            target.ballot_in_step(&emit, active, emit.and(emit.is_nonzero(it.0), is_inside));
        emit.and(emit.compare(others, EQ, 0), it.1)
    });
    let leads = emit.and(target.leads(&emit, peers), is_inside);
    let counts = emit.variable("counts", leads);

    // In each turn, every bank serves its first waiting lane, and all that share its word. The first
    // waiting lane of a phase counts the turn, and is served in it, so no lane counts two.
    let may_conflict = emit.not(emit.or(has_one_word, has_next_banks));
    emit.when(may_conflict, "turn.conflicts", |emit| {
        let bank = emit.and(unit, emit.sub(banks, 1));
        let bits = 0..target.processor().served_together(1).ilog2();
        let rivals = bits.fold(peers, |rivals, bit| {
            let is_set = emit.is_nonzero(emit.and(bank, 1u64 << bit));
            let set = target.ballot_in_step(emit, active, is_set);
            emit.and(rivals, emit.select(is_set, set, emit.not(set)))
        });
        let waiting = emit.variable("waiting", target.ballot_in_step(emit, active, is_inside));
        emit.repeat("turn", |emit| {
            let all = emit.get(waiting);
            let waits = emit.is_nonzero(emit.and(all, me));
            let leads = emit.and(waits, target.leads(emit, emit.and(all, peers)));
            emit.set(counts, emit.or(emit.get(counts), leads));
            let first = emit.lowest_bit(emit.or(emit.and(all, rivals), me));
            let has_other_word = emit.compare(target.shuffle(emit, unit, first), NE, unit);
            let is_behind = emit.compare(first, ULT, target.lane_number(emit));
            let is_refused = emit.select(shares_words, has_other_word, is_behind);
            let refused = target.ballot_in_step(emit, active, emit.and(waits, is_refused));
            emit.set(waiting, refused);
            emit.is_nonzero(refused)
        });
    });
    let counts = emit.get(counts);
    emit.give(counts);
}
