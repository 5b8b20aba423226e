//! The bodies of the two helpers that compare the addresses of a wave's lanes.

use inkwell::IntPredicate::{EQ, NE, SGE, UGT, ULT};
use inkwell::module::Module;
use inkwell::values::{FunctionValue, IntValue};

use crate::helper::FIBONACCI;
use crate::llvm::Emit;
use crate::target::Target;

/// The gap of a lane that has no other below it within a segment and an access.
pub const FAR: u32 = 255;

fn parameters<const N: usize>(function: FunctionValue) -> [IntValue; N] {
    let all = Vec::from_iter(function.get_param_iter().map(|it| it.into_int_value()));
    all.try_into().expect("the helper has so many parameters")
}

fn joined<'ctx>(emit: &Emit<'_, 'ctx>, [low, high]: [IntValue<'ctx>; 2]) -> IntValue<'ctx> {
    emit.or(emit.shl(emit.to_i64(high), 32), emit.to_i64(low))
}

/// Of lanes with one address, all but the first have a gap of 0, as has a lane that is not inside.
pub fn define_gap<'ctx>(module: &Module<'ctx>, target: &dyn Target, function: FunctionValue<'ctx>) {
    let mut emit = Emit::body_of(module, function);
    let [address, is_narrow, inside, is_inside] = parameters(function);
    let inside = emit.resize(inside, target.lane_bit(&emit).get_type());
    let gap = emit.variable("gap", emit.i32(0));
    // For any but a flat pointer, this is known to hold.
    let has_lanes = emit.or(is_inside, emit.is_nonzero(inside));
    emit.when(has_lanes, "gap.some", |emit| {
        let found = find_gap(emit, target, [address, is_narrow, inside, is_inside]);
        emit.set(gap, emit.select(is_inside, found, 0));
    });
    let gap = emit.get(gap);
    emit.give(gap);
}

fn find_gap<'ctx>(
    emit: &mut Emit<'_, 'ctx>,
    target: &dyn Target,
    [address, is_narrow, inside, is_inside]: [IntValue<'ctx>; 4],
) -> IntValue<'ctx> {
    let me = target.lane_bit(emit);
    let clamped = |emit: &Emit<'_, 'ctx>, distance| emit.to_i32(emit.min(distance, u64::from(FAR)));

    // Addresses that never fall from lane to lane need only be compared with the lane before.
    let earlier = emit.and(inside, emit.sub(me, 1));
    let has_earlier = emit.and(emit.is_nonzero(earlier), is_inside);
    let before = emit.highest_bit(earlier);
    let low = target.shuffle(emit, emit.to_i32(address), before);
    let high = emit.variable("high", emit.i32(0));
    emit.when(emit.not(is_narrow), "gap.wide", |emit| {
        let own = emit.to_i32(emit.lshr(address, 32));
        emit.set(high, target.shuffle(emit, own, before));
    });
    let distance = emit.sub(address, joined(emit, [low, emit.get(high)]));
    let gap = emit.select(has_earlier, clamped(emit, distance), u64::from(FAR));
    let gap = emit.variable("gap", gap);
    let rises = emit.or(emit.not(has_earlier), emit.compare(distance, SGE, 0));
    let is_unsorted = match target.shuffles_across_wave() {
        true => emit.not(target.holds_in_all(emit, inside, rises)),
        false => emit.is_nonzero(inside),
    };

    let compare_all = |emit: &mut Emit<'_, 'ctx>| {
        emit.set(gap, emit.i32(FAR));
        let inside = emit.and(inside, target.active_lanes(emit));
        let near = lanes_near_others(emit, target, address, inside);
        let waiting = emit.variable("waiting", near);
        emit.when(emit.is_nonzero(near), "gap.near", |emit| {
            emit.repeat("gap.next", |emit| {
                let lane = emit.lowest_bit(emit.get(waiting));
                let halves = [address, emit.lshr(address, 32)].map(|it| emit.to_i32(it));
                let theirs = halves.map(|half| target.read_lane(emit, half, lane));
                let distance = emit.sub(address, joined(emit, theirs));
                let is_first = emit.compare(target.lane_number(emit), EQ, lane);
                let nearest = emit.min(emit.get(gap), clamped(emit, distance));
                emit.set(gap, emit.select(is_first, emit.get(gap), nearest));
                let differs = emit.is_nonzero(distance);
                emit.set(
                    waiting,
                    target.ballot_in_step(emit, emit.get(waiting), differs),
                );
                emit.is_nonzero(emit.get(waiting))
            });
        });
    };
    emit.rarely(is_unsorted, "gap.unsorted", compare_all, |_| {});
    emit.get(gap)
}

/// At least those of the lanes that another follows within a segment and an access. That one is in the
/// same span of two segments or in the next, and the lanes compare hashes of those a bit at a time.
fn lanes_near_others<'ctx>(
    emit: &mut Emit<'_, 'ctx>,
    target: &dyn Target,
    address: IntValue<'ctx>,
    lanes: IntValue<'ctx>,
) -> IntValue<'ctx> {
    let span = 2 * target.processor().segment_bytes;
    let hash = emit.mul(
        emit.to_i32(emit.lshr(address, u64::from(span.ilog2()))),
        FIBONACCI,
    );
    let changes = emit.xor(hash, emit.add(hash, FIBONACCI));
    let others = emit.and(lanes, emit.not(target.lane_bit(emit)));
    let [in_same, in_next] = ["same", "next"].map(|name| emit.variable(name, others));
    let first = emit.variable("first", emit.i32(0));
    // With two rounds of so many bits, about two lanes of a wave seem near by chance.
    let bits = u64::from(target.wave_size().ilog2());
    emit.repeat("gap.hash", |emit| {
        let [hash, changes] = [hash, changes].map(|it| emit.shl(it, emit.get(first)));
        for bit in 32 - bits..32 {
            let has_bit = |value| emit.is_nonzero(emit.and(value, 1u64 << bit));
            let agreeing = target.lanes_agreeing(emit, has_bit(hash));
            let with_next = emit.select(has_bit(changes), emit.not(agreeing), agreeing);
            emit.set(in_same, emit.and(emit.get(in_same), agreeing));
            emit.set(in_next, emit.and(emit.get(in_next), with_next));
        }
        emit.set(first, emit.add(emit.get(first), bits));
        emit.compare(emit.get(first), EQ, bits)
    });
    let is_near = emit.is_nonzero(emit.or(emit.get(in_same), emit.get(in_next)));
    target.ballot_in_step(emit, lanes, is_near)
}

/// Those of the lanes whose value has the same lowest `bits` as this one's.
fn with_same_bits<'ctx>(
    emit: &Emit<'_, 'ctx>,
    target: &dyn Target,
    lanes: IntValue<'ctx>,
    value: IntValue<'ctx>,
    bits: u32,
) -> IntValue<'ctx> {
    (0..bits).fold(lanes, |lanes, bit| {
        let is_set = emit.is_nonzero(emit.and(value, 1u64 << bit));
        emit.and(lanes, target.lanes_agreeing(emit, is_set))
    })
}

/// Most accesses have the next bank for each lane, or one word for all, and take no further turn.
pub fn define_turn<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    function: FunctionValue<'ctx>,
) {
    let mut emit = Emit::body_of(module, function);
    let [unit, banks, phase, is_inside, shares_words, fits] = parameters(function);
    let counts = emit.variable("counts", emit.i1(false));
    let skew = emit.and(
        emit.sub(unit, target.lane_number(&emit)),
        emit.sub(banks, 1),
    );
    let [has_next_banks, has_one_word] = [(skew, fits), (unit, shares_words)]
        .map(|(value, suffices)| emit.and(target.is_alike_in_all(&emit, value), suffices));
    let is_usual = emit.or(has_next_banks, has_one_word);
    emit.when(emit.not(is_usual), "turn.unusual", |emit| {
        let is_spread = target.spreads_over_banks(emit, unit, banks);
        let is_free = emit.and(is_spread.unwrap_or(emit.i1(false)), fits);
        emit.when(emit.not(is_free), "turn.conflicts", |emit| {
            let inside = target.ballot_in_step(emit, target.active_lanes(emit), is_inside);
            let peers = emit.and(inside, emit.resize(phase, inside.get_type()));
            let bank = emit.and(unit, emit.sub(banks, 1));
            let bits = target.processor().served_together(1).ilog2();
            let rivals = with_same_bits(emit, target, peers, bank, bits);
            let queue = Queue {
                unit,
                inside,
                peers,
                rivals: emit.select(is_inside, rivals, 0),
            };
            let takes_turn = queue.counts_further_turn(emit, target, shares_words);
            emit.set(counts, emit.and(takes_turn, is_inside));
        });
    });
    let counts = emit.get(counts);
    emit.give(counts);
}

/// The lanes that wait for the banks.
struct Queue<'ctx> {
    unit: IntValue<'ctx>,
    inside: IntValue<'ctx>,
    /// Those in this lane's phase, and those of them that want its bank, if it is inside.
    peers: IntValue<'ctx>,
    rivals: IntValue<'ctx>,
}

impl<'ctx> Queue<'ctx> {
    fn counts_further_turn(
        &self,
        emit: &mut Emit<'_, 'ctx>,
        target: &dyn Target,
        shares_words: IntValue<'ctx>,
    ) -> IntValue<'ctx> {
        let ahead = emit.and(self.rivals, emit.sub(target.lane_bit(emit), 1));
        let is_first = emit.compare(ahead, EQ, 0);
        // Where the words of each bank only rise or only fall, no lanes share one.
        let before = target.shuffle(emit, self.unit, emit.highest_bit(ahead));
        let [rises, falls] = [ULT, UGT].map(|order| {
            let is_in_order = emit.or(is_first, emit.compare(before, order, self.unit));
            target.holds_in_all(emit, self.inside, is_in_order)
        });
        let may_share = emit.and(shares_words, emit.not(emit.or(rises, falls)));

        let counts = emit.variable("counts", emit.i1(false));
        let played = |emit: &mut Emit<'_, 'ctx>| {
            let counted = self.play_out(emit, target);
            emit.set(counts, counted);
        };
        let ranked = |emit: &mut Emit<'_, 'ctx>| {
            let turn = emit.count_ones(ahead);
            let bits = target.processor().served_together(1).ilog2();
            let served = match target.lanes_alike(emit, turn) {
                Some(alike) => emit.and(alike, self.peers),
                None => with_same_bits(emit, target, self.peers, turn, bits),
            };
            emit.set(
                counts,
                emit.and(target.leads(emit, served), emit.not(is_first)),
            );
        };
        emit.rarely(may_share, "turn.shared", played, ranked);
        emit.get(counts)
    }

    /// In each turn, every bank serves its first waiting lane, and all that share its word. The first
    /// waiting lane of a phase counts the turn, and is served in it, so no lane counts two.
    fn play_out(&self, emit: &mut Emit<'_, 'ctx>, target: &dyn Target) -> IntValue<'ctx> {
        let me = target.lane_bit(emit);
        let counts = emit.variable("counts", emit.i1(false));
        let waiting = emit.variable("waiting", self.inside);
        emit.repeat("turn", |emit| {
            let first = emit.lowest_bit(emit.or(emit.and(emit.get(waiting), self.rivals), me));
            let is_refused = emit.compare(target.shuffle(emit, self.unit, first), NE, self.unit);
            let refused = target.ballot_in_step(emit, emit.get(waiting), is_refused);
            let up_to_me = emit.and(emit.and(refused, self.peers), emit.or(me, emit.sub(me, 1)));
            emit.set(
                counts,
                emit.or(emit.get(counts), emit.compare(up_to_me, EQ, me)),
            );
            emit.set(waiting, refused);
            emit.is_nonzero(refused)
        });
        emit.get(counts)
    }
}
