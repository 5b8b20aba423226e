//! A record's value data: its size, its number of kinds, and for each kind that has sites the kind,
//! the number of sites, a byte for the values of each site, padding, and those values with their counts.

use std::cmp::Reverse;

use zerocopy::little_endian::{U32, U64};

use super::layout::ALIGNMENT;
use crate::Error;
use crate::cursor::Cursor;
use crate::values::{Targets, UNKNOWN};

const FIELD: &str = "ValueData";
const INDIRECT_CALLS: u32 = 0;
const MOST_IN_SITE: usize = u8::MAX as usize;

fn kinds(sites: [u16; 3]) -> impl Iterator<Item = (u32, u16)> {
    (0..).zip(sites).filter(|&(_, count)| count > 0)
}

/// The commonest first. Those that do not fit count as unknown.
fn fitted(targets: &Targets, site: u32) -> Vec<(u64, u64)> {
    let mut values = Vec::from_iter(targets.of_site(site));
    let is_full = values.len() > MOST_IN_SITE;
    values.sort_by_key(|&(target, calls)| (is_full && target == UNKNOWN, Reverse(calls)));
    if is_full {
        let rest = values.drain(MOST_IN_SITE - 1..).map(|(_, calls)| calls);
        let rest = rest.fold(0, u64::wrapping_add);
        values.push((UNKNOWN, rest));
    }
    values
}

/// It is empty if there are no sites.
pub fn encode(sites: [u16; 3], targets: &Targets) -> Vec<u8> {
    let mut records = Vec::new();
    for (kind, count) in kinds(sites) {
        let mut values = vec![Vec::new(); count.into()];
        if kind == INDIRECT_CALLS {
            (0..)
                .zip(&mut values)
                .for_each(|(site, own)| *own = fitted(targets, site));
        }
        records.extend([kind, count.into()].map(u32::to_le_bytes).concat());
        records.extend(values.iter().map(|site| site.len() as u8));
        records.resize(records.len().next_multiple_of(ALIGNMENT), 0);
        for (target, calls) in values.concat() {
            records.extend([target, calls].map(u64::to_le_bytes).concat());
        }
    }
    if records.is_empty() {
        return records;
    }
    let head = [records.len() as u32 + 8, kinds(sites).count() as u32];
    [head.map(u32::to_le_bytes).concat(), records].concat()
}

/// Refuses values of any other kind.
pub fn decode(sites: [u16; 3], data: &[u8]) -> Result<Targets, Error> {
    let (mut data, mut targets) = (Cursor(data), Targets::default());
    let expect = |holds: bool, problem| {
        holds
            .then_some(())
            .ok_or_else(|| Error::invalid(FIELD, problem))
    };
    let misfit = "does not fit its record's sites";
    if sites != [0; 3] {
        let [_size, kind_count]: [U32; 2] = data.value(FIELD)?;
        expect(kind_count == kinds(sites).count() as u32, misfit)?;
    }
    for (kind, count) in kinds(sites) {
        expect(
            data.value::<[U32; 2]>(FIELD)? == [kind, count.into()].map(U32::new),
            misfit,
        )?;
        let padded = data.take(
            FIELD,
            u64::from(count).next_multiple_of(ALIGNMENT as u64),
            1,
        )?;
        for (site, &length) in (0..count.into()).zip(padded) {
            expect(
                length == 0 || kind == INDIRECT_CALLS,
                "has sizes or vtables, which are not supported",
            )?;
            for _ in 0..length {
                let [target, calls]: [U64; 2] = data.value(FIELD)?;
                targets.add(site, target.get(), calls.get());
            }
        }
    }
    expect(data.0.is_empty(), misfit).map(|()| targets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_layout_is_llvms() {
        let mut targets = Targets::default();
        targets.add(1, 0xaa, 5);
        targets.add(1, 0xbb, 9);
        let data = encode([2, 1, 0], &targets);
        let head = [72 | 2 << 32, 2 << 32, 2 << 8];
        let words = [&head[..], &[0xbb, 9, 0xaa, 5], &[1 | 1 << 32, 0]].concat();
        assert_eq!(Vec::from_iter(crate::cursor::words(&data)), words);
        assert_eq!(decode([2, 1, 0], &data), Ok(targets));
        for length in 0..data.len() {
            assert!(decode([2, 1, 0], &data[..length]).is_err());
        }
        assert!(decode([3, 1, 0], &data).is_err());
    }

    #[test]
    fn a_full_site_keeps_the_commonest_and_the_total() {
        let mut targets = Targets::default();
        (1..=300).for_each(|target| targets.add(0, target, target));
        let kept = decode([1, 0, 0], &encode([1, 0, 0], &targets)).unwrap();
        let rest = (UNKNOWN, 46 * 47 / 2);
        assert!(
            kept.of_site(0)
                .eq([rest].into_iter().chain((47..=300).zip(47..)))
        );
    }
}
