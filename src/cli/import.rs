//! `manifestd import`

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::context::{Context, Exit, Outcome};
use super::print::{BAD, GOOD, PLAIN, ProgressBar, Text, count};
use crate::import::{self, Adoption, Distribution, Left, Report, Step};

const EXAMPLES: &str = "\
Examples:
  manifestd import k3s         show what the import would do
  manifestd import k3s --yes   run the import";

/// Take over the manifests and objects of k3s, RKE2 or k0s
///
/// No object is deleted, no pod restarts, and live edits are kept. It is safe to run the import
/// again.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The distribution whose manifests manifestd takes over
    distribution: Distribution,
    /// The distribution's manifest directory, if it is not in the default place
    #[arg(long, value_name = "DIR", value_parser = |path: &str| std::path::absolute(path))]
    from: Option<PathBuf>,
    /// Make the changes; without this flag, they are only shown
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        let from = self
            .from
            .as_deref()
            .unwrap_or(self.distribution.directory());
        let bar = ProgressBar::new("objects");
        let report = import::import(
            &context.settings,
            self.distribution,
            from,
            self.yes,
            &mut |progress| bar.show(progress, ""),
        );
        drop(bar);
        let report = report?;
        context.print(&report, || text(&report))?;
        Ok(Exit::attention_if(
            !report.blocked.is_empty() || !report.failures.is_empty(),
        ))
    }
}

fn text(report: &Report) -> Text {
    let mut text = Text::default();
    let distribution = report.distribution;
    if !report.steps.is_empty() {
        text.heading(&format!(
            "From {} to {}:",
            report.from.display(),
            report.dir.display()
        ));
    }
    for step in &report.steps {
        let mut line = |verb, rest: &str| text.line(2, &[(GOOD, verb), (PLAIN, rest)]);
        match step {
            Step::Label { object, .. } => line(
                "label  ",
                &format!("{object}, to protect its edits until it is adopted"),
            ),
            Step::Copy { file } => line("copy   ", file),
            Step::Skip { file } => line(
                "skip   ",
                &format!("{file}, with a .skip marker beside the original"),
            ),
            Step::Adopt(adoption) => adopt(&mut text, adoption, distribution),
        }
    }
    files(&mut text, &format!("Left to {distribution}:"), &report.left);
    files(
        &mut text,
        &format!("Left to {distribution} until you fix these problems:"),
        &report.blocked,
    );
    if !report.next.is_empty() {
        text.heading(if report.written {
            "Now:"
        } else {
            "Afterwards:"
        });
        for step in &report.next {
            text.message(2, (PLAIN, "- "), step);
        }
    }
    text.gap();
    for failure in &report.failures {
        text.message(
            0,
            (BAD, "error: "),
            &format!("{}: {}", failure.addon, failure.message),
        );
    }
    text.line(0, &[(PLAIN, &summary(report))]);
    text
}

fn summary(report: &Report) -> String {
    let steps = count(report.steps.len(), "step");
    if !report.failures.is_empty() {
        "The import is not finished. Fix the problems above, and run it again.".into()
    } else if report.steps.is_empty() && report.blocked.is_empty() {
        "There is nothing more to import.".into()
    } else if report.steps.is_empty() {
        "Nothing was changed.".into()
    } else if report.written {
        format!("{steps} taken.")
    } else {
        format!("{steps} to take. Nothing was changed; add --yes to go ahead.")
    }
}

fn adopt(text: &mut Text, adoption: &Adoption, distribution: Distribution) {
    let objects = count(adoption.objects.len(), "object");
    text.line(
        2,
        &[
            (GOOD, "adopt  "),
            (PLAIN, &format!("{}, with {objects}", adoption.addon)),
        ],
    );
    let mut detail = |line: String| text.line(11, &[(PLAIN, &line)]);
    for object in &adoption.creates {
        detail(format!("creates {object}"));
    }
    for kept in &adoption.edits {
        detail(format!(
            "keeps your edit of {}: {}",
            kept.object, kept.edit.path
        ));
    }
    if adoption.defaults > 0 {
        detail(format!(
            "keeps {} of {distribution}, as edits",
            count(adoption.defaults, "default")
        ));
    }
}

/// Prints the files that share a reason, and then that reason.
fn files(text: &mut Text, heading: &str, files: &[Left]) {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for left in files {
        by_reason
            .entry(&left.reason)
            .or_default()
            .push(left.file.as_str());
    }
    if !files.is_empty() {
        text.heading(heading);
    }
    for (reason, files) in by_reason {
        text.line(2, &[(PLAIN, &files.join(", "))]);
        text.block(6, PLAIN, reason);
    }
}
