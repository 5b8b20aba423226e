//! The wording of messages that are not errors.

use std::fmt::Display;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// Tells the user something that does not stop the command.
pub fn note(message: impl Display) {
    eprintln!("gpupgo: note: {message}");
}

/// Shows on a terminal how many of the items have been taken, once that has taken a while.
pub fn progress<I: ExactSizeIterator>(
    task: &str,
    items: I,
) -> impl Iterator<Item = I::Item> + use<I> {
    const PATIENCE: Duration = Duration::from_millis(300);
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len}");
    let bar = ProgressBar::with_draw_target(Some(items.len() as u64), ProgressDrawTarget::hidden())
        .with_style(style.expect("the template is right"))
        .with_prefix(task.to_owned())
        .with_finish(ProgressFinish::AndClear);
    let mut is_shown = false;
    items.inspect(move |_| {
        if !is_shown && bar.elapsed() > PATIENCE {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            is_shown = true;
        }
        bar.inc(1);
    })
}

/// Shows on a terminal that a task of unknown length is under way, until the result is dropped.
pub fn working(task: String) -> ProgressBar {
    let spinner =
        (ProgressBar::new_spinner().with_message(task)).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

/// "1 profile", "2 profiles".
pub fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural}")
}

/// The first few of `names`.
pub fn sample(names: &[impl Display]) -> String {
    const SHOWN: usize = 3;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|n| n.to_string()).collect();
    let more = if names.len() > SHOWN { ", ..." } else { "" };
    shown.join(", ") + more
}
