//! Reads an MC/DC decision's test vectors from its function's bitmap.
//!
//! A decision is a graph of conditions, and each path through it has a bit. The paths into a
//! condition are numbered as a breadth-first walk meets them. The exits of the graph then share
//! the bits, those with the most paths first.

use std::cmp::Reverse;
use std::collections::VecDeque;

use gpupgo_format::coverage::Condition;

use crate::model::coverage::TestVector;

/// A condition's index, and its value.
type Edge = (usize, bool);

/// Those that ran, with their values in the order of `conditions`. None if these are not the whole
/// of a decision that has its bits before `bitmap_end`.
pub fn that_ran(
    conditions: &[Condition],
    bitmap_end: u32,
    bitmap: &[u8],
) -> Option<Vec<TestVector>> {
    let index = |number| conditions.iter().position(|it| it.number == number);
    let mut waiting = vec![0; conditions.len()];
    for &number in conditions
        .iter()
        .flat_map(|it| &it.next)
        .filter(|&&it| it != 0)
    {
        waiting[index(number)?] += 1;
    }
    let first = index(1).filter(|&first| waiting[first] == 0)?;

    let mut paths = vec![0u32; conditions.len()];
    let (mut edges_in, mut exits) = (vec![Vec::<Edge>::new(); conditions.len()], Vec::new());
    let mut ready = VecDeque::from([first]);
    paths[first] = 1;
    while let Some(from) = ready.pop_front() {
        for (value, number) in [false, true]
            .into_iter()
            .zip(conditions[from].next.into_iter().rev())
        {
            let Some(to) = index(number).filter(|_| number != 0) else {
                exits.push((from, value));
                continue;
            };
            edges_in[to].push((from, value));
            paths[to] = paths[to].checked_add(paths[from])?;
            waiting[to] -= 1;
            ready.extend((waiting[to] == 0).then_some(to));
        }
    }
    if paths.contains(&0) || waiting.iter().any(|&edges| edges > 0) {
        return None;
    }
    exits.sort_by_key(|&(from, _)| Reverse(paths[from]));
    let mut widths = exits.iter().map(|&(from, _)| paths[from]);
    let start = bitmap_end.checked_sub(widths.try_fold(0, u32::checked_add)?)?;

    let vector = |mut path: u32| {
        let (mut values, mut result, mut edges) = (vec![None; conditions.len()], None, &exits);
        let mut choose = |edges: &[Edge]| {
            edges.iter().copied().find(|&(from, _)| {
                let further = path.checked_sub(paths[from]);
                path = further.unwrap_or(path);
                further.is_none()
            })
        };
        while let Some((from, value)) = choose(edges) {
            (values[from], edges) = (Some(value), &edges_in[from]);
            result.get_or_insert(value);
        }
        TestVector {
            conditions: values,
            result: result.unwrap_or_default(),
        }
    };
    let bits = start..bitmap_end.min(u32::try_from(8 * bitmap.len()).unwrap_or(u32::MAX));
    let set = bits.filter(|bit| bitmap[*bit as usize / 8] >> (bit % 8) & 1 == 1);
    Some(set.map(|bit| vector(bit - start)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `(a || b) && c`, numbered as clang numbers it.
    const CONDITIONS: [Condition; 3] = [
        condition(1, [2, 3]),
        condition(3, [2, 0]),
        condition(2, [0, 0]),
    ];

    const fn condition(number: u32, next: [u32; 2]) -> Condition {
        Condition { number, next }
    }

    #[test]
    fn each_path_has_one_bit() {
        let spelt = |bit: u32| {
            let vectors = that_ran(&CONDITIONS, 7, &[1 << bit]).unwrap();
            let letter = |value: Option<bool>| value.map_or('-', |it| if it { 'T' } else { 'F' });
            let letters = |it: TestVector| it.conditions.into_iter().chain([Some(it.result)]);
            String::from_iter(vectors.into_iter().flat_map(letters).map(letter))
        };
        let expected = ["", "", "T-FF", "FTFF", "T-TT", "FTTT", "FF-F", ""];
        assert_eq!([0, 1, 2, 3, 4, 5, 6, 7].map(spelt), expected);
    }

    #[test]
    fn a_broken_decision_has_no_vectors() {
        assert!(that_ran(&CONDITIONS[..2], 7, &[0xff]).is_none());
        assert!(that_ran(&CONDITIONS, 4, &[0xff]).is_none());
        let cycle = [condition(1, [2, 0]), condition(2, [2, 0])];
        assert!(that_ran(&cycle, 7, &[0xff]).is_none());
    }
}
