//! The options that make a report fail.

use crate::model::Report;

#[derive(clap::Args)]
pub struct Gates {
    /// Exit with status 1 if less than this share of the lines ran
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_lines: Option<f64>,
    /// Exit with status 1 if less than this share of the branches were taken
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_branches: Option<f64>,
    /// Exit with status 1 if less than this share of the functions ran
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_under_functions: Option<f64>,
}

fn percentage(word: &str) -> Result<f64, &'static str> {
    let number = word.strip_suffix('%').unwrap_or(word).parse().ok();
    number
        .filter(|number| (0.0..=100.0).contains(number))
        .ok_or("expected a number from 0 to 100")
}

impl Gates {
    fn all(&self) -> [Option<f64>; 3] {
        [
            self.fail_under_lines,
            self.fail_under_branches,
            self.fail_under_functions,
        ]
    }

    pub fn are_set(&self) -> bool {
        self.all().iter().any(Option::is_some)
    }

    /// A gate with nothing to cover passes, as one on a change to the documentation must.
    pub fn failures(&self, report: &Report) -> Vec<String> {
        let total = report.coverage.summary();
        let figures = [
            ("lines", "ran", total.lines),
            ("branches", "were taken", total.branches),
            ("functions", "ran", total.functions),
        ];
        let which = report.change.as_ref().map_or("", |_| "changed ");
        let mut failures = Vec::new();
        for (least, (noun, verb, tally)) in self.all().into_iter().zip(figures) {
            if let Some(least) = least.filter(|&least| tally.count > 0 && !tally.reaches(least)) {
                failures.push(format!(
                    "{} of the {which}{noun} {verb} ({} of {}), and --fail-under-{noun} asks for \
                     {least}%",
                    tally.percent_text(),
                    tally.covered,
                    tally.count,
                ));
            }
        }
        if self.are_set() && !report.incomplete.is_empty() {
            failures.push(format!(
                "a gate cannot pass while code may be missing from the total: {}",
                report.incomplete.join("; "),
            ));
        }
        failures
    }
}
