//! A region's count, as a sum and difference of its function's counters.

use std::collections::BTreeMap;

use crate::Error;

/// The low two bits say what the rest is the index of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counter(pub(super) u32);

enum Meaning {
    Zero,
    Counter(usize),
    /// An expression, and the sign of its second operand.
    Expression(usize, i128),
}

impl Counter {
    /// A count that is known to be 0.
    pub const ZERO: Self = Self(0);

    fn meaning(self) -> Meaning {
        let index = (self.0 >> 2) as usize;
        match self.0 & 3 {
            0 => Meaning::Zero,
            1 => Meaning::Counter(index),
            2 => Meaning::Expression(index, -1),
            _ => Meaning::Expression(index, 1),
        }
    }
}

#[derive(Clone, Debug, Hash)]
pub struct Expressions {
    operands: Vec<[Counter; 2]>,
    /// Each comes before those that it uses.
    order: Vec<usize>,
}

impl Expressions {
    pub(super) fn new(operands: Vec<[Counter; 2]>) -> Result<Self, Error> {
        let mut all = Self {
            operands,
            order: Vec::new(),
        };
        let mut users = vec![0u32; all.operands.len()];
        for &operand in all.operands.iter().flatten() {
            all.check(operand)?;
            if let Meaning::Expression(index, _) = operand.meaning() {
                users[index] += 1;
            }
        }
        let mut ready = Vec::from_iter((0..users.len()).filter(|&index| users[index] == 0));
        while let Some(next) = ready.pop() {
            all.order.push(next);
            for operand in all.operands[next] {
                if let Meaning::Expression(index, _) = operand.meaning() {
                    users[index] -= 1;
                    ready.extend((users[index] == 0).then_some(index));
                }
            }
        }
        match all.order.len() == users.len() {
            true => Ok(all),
            false => Err(Error::invalid("Expressions", "one of them uses itself")),
        }
    }

    pub(super) fn check(&self, counter: Counter) -> Result<(), Error> {
        match counter.meaning() {
            Meaning::Expression(index, _) if index >= self.operands.len() => {
                Err(Error::invalid("Counter", "names no expression"))
            }
            _ => Ok(()),
        }
    }

    /// Gives each of the mapping's counters its value, or none if it needs more than `counters`.
    pub fn evaluate<'a>(&self, counters: &'a [u64]) -> impl Fn(Counter) -> Option<i128> + 'a {
        let value = |known: &[[Option<i128>; 2]], counter: Counter| match counter.meaning() {
            Meaning::Zero => Some(0),
            Meaning::Counter(index) => counters.get(index).map(|&count| count.into()),
            Meaning::Expression(index, sign) => {
                let [first, second] = known[index];
                first?.checked_add(second?.checked_mul(sign)?)
            }
        };
        let mut known = vec![[None; 2]; self.operands.len()];
        for &index in self.order.iter().rev() {
            known[index] = self.operands[index].map(|operand| value(&known, operand));
        }
        move |counter| value(&known, counter)
    }

    /// How often each of the function's counters, by its index, is added in `counter`.
    pub fn terms(&self, counter: Counter) -> BTreeMap<usize, i128> {
        let mut terms = BTreeMap::<_, i128>::new();
        let mut weights = vec![[0i128; 2]; self.operands.len()];
        let mut add = |weights: &mut [[i128; 2]], counter: Counter, weight: i128| {
            let grow = |sum: &mut i128, by| *sum = sum.saturating_add(by);
            match counter.meaning() {
                Meaning::Counter(index) if weight != 0 => {
                    grow(terms.entry(index).or_default(), weight);
                }
                Meaning::Expression(index, sign) => {
                    grow(&mut weights[index][0], weight);
                    grow(&mut weights[index][1], weight.saturating_mul(sign));
                }
                _ => {}
            }
        };
        add(&mut weights, counter, 1);
        for &index in &self.order {
            for (operand, weight) in self.operands[index].into_iter().zip(weights[index]) {
                add(&mut weights, operand, weight);
            }
        }
        terms.retain(|_, weight| *weight != 0);
        terms
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn counter(index: u32) -> Counter {
        Counter(index << 2 | 1)
    }

    const fn difference(index: u32) -> Counter {
        Counter(index << 2 | 2)
    }

    const fn sum(index: u32) -> Counter {
        Counter(index << 2 | 3)
    }

    #[test]
    fn expressions_may_use_each_other_in_any_order() {
        // (#0 + #1) - #2 comes before and after its first operand.
        let less = [sum(1), counter(2)];
        let all = Expressions::new(vec![less, [counter(0), counter(1)], less]).unwrap();
        let value = all.evaluate(&[u64::MAX, 5, 7]);
        assert_eq!(value(difference(0)), Some(i128::from(u64::MAX) - 2));
        assert_eq!(value(difference(2)), value(difference(0)));
        assert_eq!(all.evaluate(&[0, 5, 7])(difference(0)), Some(-2));
        assert_eq!(all.evaluate(&[0, 5])(difference(0)), None);
        assert_eq!(all.terms(difference(2)), [(0, 1), (1, 1), (2, -1)].into());
    }

    #[test]
    fn a_cycle_and_a_missing_expression_are_refused() {
        assert!(Expressions::new(vec![[sum(1), counter(0)], [sum(0), counter(0)]]).is_err());
        assert!(Expressions::new(vec![[sum(1), counter(0)]]).is_err());
    }
}
