//! Results as an SVG chart: a panel for each mode, a line for each kernel, a mark for each variant.

use super::comparison::{Comparison, figure, label};
use super::tables::title;
use crate::results::Results;
use crate::selection::{DEFAULT, NOISE, SLOTS, STOCK, UPSTREAM};

const NAMES_WIDTH: f64 = 130.0;
const PANEL_WIDTH: f64 = 340.0;
/// After each panel, for the default variant's figures.
const FIGURES_WIDTH: f64 = 80.0;
const TOP: f64 = 96.0;
const LINE_HEIGHT: f64 = 20.0;

/// Ratios on a logarithmic axis.
struct Axis {
    left: f64,
    lowest: f64,
    highest: f64,
}

impl Axis {
    fn x(&self, ratio: f64) -> f64 {
        self.left + PANEL_WIDTH * (ratio / self.lowest).ln() / (self.highest / self.lowest).ln()
    }

    fn ticks(&self) -> Vec<f64> {
        let steps: &[f64] = if self.highest > 200.0 {
            &[1.0]
        } else {
            &[1.0, 2.0, 5.0]
        };
        let all = (0..6).flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power)));
        all.filter(|&tick| tick <= self.highest).collect()
    }
}

pub fn svg(results: &Results) -> String {
    let comparisons = Vec::from_iter(Comparison::all(results));
    let (mut lowest, mut highest, mut kernels) = (1f64, 2f64, 0);
    let mut variants = Vec::new();
    for comparison in &comparisons {
        kernels = kernels.max(comparison.baselines.len());
        for &variant in comparison.variants.iter().filter(|&&it| it != NOISE) {
            if !variants.contains(&variant) {
                variants.push(variant);
            }
            let baselines = comparison.baselines.iter();
            for ratio in baselines.filter_map(|plain| comparison.ratio(plain, variant)) {
                (lowest, highest) = (lowest.min(ratio), highest.max(ratio));
            }
        }
    }

    let mut body = text(
        12.0,
        24.0,
        r#"font-size="14" font-weight="bold""#,
        &title(results),
    );
    let mut x = 18.0;
    for (index, variant) in variants.iter().enumerate() {
        body += &mark(x, 46.0, variant, index);
        body += &text(x + 10.0, 50.0, "", label(variant));
        x += 40.0 + 6.5 * label(variant).len() as f64;
    }
    let mut left = NAMES_WIDTH;
    for comparison in &comparisons {
        let axis = Axis {
            left,
            lowest: lowest / 1.15,
            highest: highest * 1.15,
        };
        body += &panel(comparison, &variants, &axis);
        left += PANEL_WIDTH + FIGURES_WIDTH;
    }
    let (width, height) = (left.max(x).max(720.0), y(kernels + 2) + 6.0);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="#fff"/>
{body}</svg>
"##
    )
}

fn panel(comparison: &Comparison, variants: &[&str], axis: &Axis) -> String {
    const BOLD: &str = r#"font-weight="bold""#;
    let (left, right, mode) = (axis.left, axis.left + PANEL_WIDTH, comparison.mode);
    let count = comparison.baselines.len();
    let mut body = text(
        left,
        TOP - 18.0,
        BOLD,
        &format!("--{mode}, {}", mode.level()),
    );
    for tick in axis.ticks() {
        let (x, bottom) = (axis.x(tick), y(count) + 10.0);
        body += &rule(
            [x, TOP - 10.0, x, bottom],
            if tick == 1.0 { "#555" } else { "#ccc" },
        );
        body += &text(
            x,
            bottom + 15.0,
            r#"text-anchor="middle""#,
            &format!("{tick}×"),
        );
    }
    // The line after the kernels is their mean.
    for line in 0..=count {
        let (plain, y) = (comparison.baselines.get(line), y(line));
        let (name, style) = plain.map_or(("geometric mean", BOLD), |it| (&it.kernel, ""));
        if left == NAMES_WIDTH {
            body += &text(
                left - 8.0,
                y + 4.0,
                &format!(r#"text-anchor="end" {style}"#),
                name,
            );
        }
        body += &rule([left, y, right, y], "#eee");
        for (index, &variant) in variants.iter().enumerate() {
            let ratio = match plain {
                Some(plain) => comparison.ratio(plain, variant),
                None => comparison.summary(variant).map(|it| it.geometric_mean),
            };
            body.extend(ratio.map(|ratio| mark(axis.x(ratio), y, variant, index)));
            if variant == DEFAULT {
                let style = format!(r#"fill="{}" {style}"#, colour(variant, index));
                let figure = ratio.map_or("failed".into(), figure);
                body += &text(right + 8.0, y + 4.0, &style, &figure);
            }
        }
    }
    body
}

fn y(line: usize) -> f64 {
    TOP + LINE_HEIGHT * line as f64
}

/// Okabe and Ito's colours, which the colour-blind can tell apart.
fn colour(variant: &str, index: usize) -> &'static str {
    match variant {
        STOCK => "#d55e00",
        UPSTREAM => "#e69f00",
        SLOTS => "#009e73",
        DEFAULT => "#0072b2",
        _ => ["#cc79a7", "#56b4e9", "#000000"][index % 3],
    }
}

fn mark(x: f64, y: f64, variant: &str, index: usize) -> String {
    let colour = colour(variant, index);
    // Stock and the stand-in often coincide, so stock's mark is a ring around the other.
    let style = if variant == STOCK {
        format!(r#"r="6" fill="none" stroke="{colour}" stroke-width="2""#)
    } else {
        format!(r#"r="4" fill="{colour}""#)
    };
    format!("<circle cx=\"{x:.1}\" cy=\"{y}\" {style}/>\n")
}

fn rule([x1, y1, x2, y2]: [f64; 4], colour: &str) -> String {
    format!("<path d=\"M{x1:.1} {y1}L{x2:.1} {y2}\" stroke=\"{colour}\"/>\n")
}

fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x:.1}\" y=\"{y}\" {style}>{words}</text>\n")
}
