//! A progress bar on standard error, for work that takes a while at a terminal.

use std::time::{Duration, Instant};

use indicatif::{ProgressFinish, ProgressStyle};

use super::text::visible;
use crate::protocol::Progress;

/// Quick work ends before a bar could be read.
const QUIET_FOR: Duration = Duration::from_millis(400);

/// Clears itself when dropped. indicatif draws nothing where standard error is no terminal.
pub(crate) struct ProgressBar {
    bar: indicatif::ProgressBar,
    start: Instant,
}

impl ProgressBar {
    pub(crate) fn new(unit: &str) -> Self {
        let style = ProgressStyle::with_template(&format!(
            "[{{bar:30}}] {{pos}}/{{len}} {unit}  {{wide_msg}}"
        ));
        let style = style
            .unwrap_or_else(|_| ProgressStyle::default_bar())
            .progress_chars("=> ");
        let bar = indicatif::ProgressBar::no_length()
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        Self {
            bar,
            start: Instant::now(),
        }
    }

    pub(crate) fn show(&self, progress: Progress, detail: &str) {
        if progress.total > 0 && self.start.elapsed() >= QUIET_FOR {
            self.bar.set_length(progress.total as u64);
            self.bar.set_position(progress.done as u64);
            self.bar.set_message(visible(detail));
        }
    }
}
