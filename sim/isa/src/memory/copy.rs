//! The loops that copy `N` bytes for each lane between memory and registers.

use super::transfer::Addresses;
use crate::action::Outcome;
use crate::row::Row;
use crate::storage::Segment;
use crate::wave::lanes;

/// Lanes mostly access one place, or neighbouring dwords, in runs of at least this many. Such a run is one access.
const RUN: usize = 16;
const WHOLE_RUN: u64 = (1 << RUN) - 1;

/// Each run that has active lanes: its first lane, and those lanes.
#[inline(always)]
fn runs(active: u64) -> impl Iterator<Item = (usize, u64)> {
    (0..64 / RUN)
        .map(move |run| (run * RUN, active >> (run * RUN) & WHOLE_RUN))
        .filter(|&(_, active)| active != 0)
}

#[inline(always)]
fn has_stride(addresses: &[u64], stride: u64) -> bool {
    let deviation = |lane: usize| addresses[lane] ^ addresses[0].wrapping_add(stride * lane as u64);
    deviation(RUN - 1) == 0 && (1..RUN).fold(0, |all, lane| all | deviation(lane)) == 0
}

#[inline(always)]
fn dword<const N: usize>(bytes: &[u8; N], index: usize) -> u32 {
    let mut dword = [0; 4];
    dword[..N.min(4)].copy_from_slice(&bytes[index * 4..][..N.min(4)]);
    u32::from_le_bytes(dword)
}

pub fn load<const N: usize, S: Segment>(
    segment: &mut S,
    addresses: &Addresses,
    active: u64,
    rows: &mut [Row],
) -> Outcome {
    let rows = &mut rows[..N.div_ceil(4)];
    for (first, active) in runs(active) {
        let (run, whole) = (&addresses[first..][..RUN], S::SHARED && active == WHOLE_RUN);
        if whole && has_stride(run, 0) {
            let bytes: [u8; N] = segment
                .read(first, run[0])
                .map_err(|stop| stop.in_lane(first))?;
            for (index, row) in rows.iter_mut().enumerate() {
                row.0[first..][..RUN].fill(dword(&bytes, index));
            }
        } else if whole
            && N == 4
            && has_stride(run, 4)
            && let Ok(bytes) = segment.read::<{ 4 * RUN }>(first, run[0])
        {
            for (index, value) in rows[0].0[first..][..RUN].iter_mut().enumerate() {
                *value = dword(&bytes, index);
            }
        } else {
            // A run that failed as a whole comes here too, so that the fault names a lane's own address.
            for lane in lanes(active << first) {
                let bytes: [u8; N] = segment
                    .read(lane, addresses[lane])
                    .map_err(|stop| stop.in_lane(lane))?;
                for (index, row) in rows.iter_mut().enumerate() {
                    row.0[lane] = dword(&bytes, index);
                }
            }
        }
    }
    Ok(())
}

pub fn store<const N: usize, S: Segment>(
    segment: &mut S,
    addresses: &Addresses,
    active: u64,
    rows: &[Row],
) -> Outcome {
    let rows = &rows[..N.div_ceil(4)];
    for (first, active) in runs(active) {
        if S::SHARED && N == 4 && active == WHOLE_RUN && has_stride(&addresses[first..][..RUN], 4) {
            let mut bytes = [0; 4 * RUN];
            for (dword, value) in bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(&rows[0].0[first..][..RUN])
            {
                *dword = value.to_le_bytes();
            }
            if segment.write(first, addresses[first], bytes).is_ok() {
                continue;
            }
        }
        for lane in lanes(active << first) {
            let mut bytes = [0; N];
            for (index, row) in rows.iter().enumerate() {
                bytes[index * 4..][..N.min(4)]
                    .copy_from_slice(&row.0[lane].to_le_bytes()[..N.min(4)]);
            }
            segment
                .write(lane, addresses[lane], bytes)
                .map_err(|stop| stop.in_lane(lane))?;
        }
    }
    Ok(())
}
