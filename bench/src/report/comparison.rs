//! One mode's results, as ratios to its plain build.

use crate::results::{Results, Row, geometric_mean, median};
use crate::selection::{DEFAULT, Mode, NOISE, PLAIN, SLOTS, STOCK, STOCK_USE, UPSTREAM};

/// What a wave may spend on its flush, which the ratio of instructions leaves out.
pub const FLUSH_INSTRUCTIONS: f64 = 40.0;

pub struct Comparison<'a> {
    pub mode: Mode,
    /// Each kernel's plain build.
    pub baselines: Vec<&'a Row>,
    /// All but plain.
    pub variants: Vec<&'a str>,
    rows: Vec<&'a Row>,
}

pub struct Summary<'a> {
    pub geometric_mean: f64,
    pub worst: f64,
    pub worst_kernel: &'a str,
}

impl<'a> Comparison<'a> {
    /// One for each mode that has results.
    pub fn all(results: &'a Results) -> impl Iterator<Item = Self> {
        let all = Mode::ALL.into_iter().chain([Mode::Use]).map(|mode| {
            let rows = results.rows.iter().filter(|row| row.mode == mode);
            let (baselines, rows): (_, Vec<_>) = rows.partition(|row| row.variant == PLAIN);
            let mut variants = Vec::new();
            for row in &rows {
                if !variants.contains(&&*row.variant) {
                    variants.push(&*row.variant);
                }
            }
            Self {
                mode,
                baselines,
                variants,
                rows,
            }
        });
        all.filter(|comparison| !comparison.baselines.is_empty())
    }

    pub fn row(&self, plain: &Row, variant: &str) -> Option<&'a Row> {
        let mut rows = self.rows.iter().copied();
        rows.find(|row| row.kernel == plain.kernel && row.variant == variant)
    }

    pub fn ratio(&self, plain: &Row, variant: &str) -> Option<f64> {
        let row = self.row(plain, variant)?;
        let (cost, baseline) = (cost(row)?, cost(plain)?);
        if row.executed.is_none() || self.mode == Mode::Use {
            return Some(cost / baseline);
        }
        // An allowance that a kernel does not use must not offset other kernels' costs.
        Some((cost - FLUSH_INSTRUCTIONS).max(cost.min(baseline)) / baseline)
    }

    /// The geometric mean with no allowance for the flush.
    pub fn gross_mean(&self, variant: &str) -> Option<f64> {
        let ratio = |plain: &&Row| Some(cost(self.row(plain, variant)?)? / cost(plain)?);
        let ratios: Vec<_> = self.baselines.iter().map(ratio).collect::<Option<_>>()?;
        Some(geometric_mean(ratios.into_iter()))
    }

    /// None unless every kernel has a figure, since a mean of the rest would flatter.
    pub fn summary(&self, variant: &str) -> Option<Summary<'a>> {
        let ratio = |plain: &&'a Row| Some((self.ratio(plain, variant)?, &*plain.kernel));
        let ratios: Vec<_> = self.baselines.iter().map(ratio).collect::<Option<_>>()?;
        // Noise is as bad in either direction.
        let badness = |ratio: f64| {
            if variant == NOISE {
                ratio.ln().abs()
            } else {
                ratio
            }
        };
        let &(worst, worst_kernel) =
            (ratios.iter()).max_by(|a, b| badness(a.0).total_cmp(&badness(b.0)))?;
        Some(Summary {
            geometric_mean: geometric_mean(ratios.iter().map(|(ratio, _)| *ratio)),
            worst,
            worst_kernel,
        })
    }
}

/// Microseconds, or instructions for each wave.
pub fn cost(row: &Row) -> Option<f64> {
    match row.executed {
        Some(executed) => Some(executed.instructions as f64 / executed.waves as f64),
        None => median(&row.microseconds),
    }
}

pub fn label(variant: &str) -> &str {
    match variant {
        NOISE => "plain again",
        STOCK => "stock clang, atomic",
        STOCK_USE => "stock -fprofile-use",
        UPSTREAM => "LLVM 23 (stand-in)",
        SLOTS => "slots alone",
        DEFAULT => "gpupgo",
        extra => extra,
    }
}

/// Three or four digits.
pub fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0, 2.0].iter().filter(|&&it| value < it).count();
    format!("{value:.decimals$}")
}
