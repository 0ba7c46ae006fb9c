//! `manifestd plan`

use semver::Version;

use super::context::{Context, Error, Exit, Outcome, ReleaseFlag};
use super::print;
use crate::protocol::Operation;

const EXAMPLES: &str = "\
Examples:
  manifestd plan                             show what `apply` would do
  manifestd plan --dir /tmp/staged           preview another copy of the directory
  manifestd plan --kubernetes-version 1.35   preview an upgrade of the cluster

The exit status is 0 if nothing would change, 1 if something would, and 2 on any error.";

/// Show what `apply` would change, and why
///
/// This changes nothing in the cluster or in the state directory.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only these addons
    #[arg(value_name = "ADDON")]
    addons: Vec<String>,
    /// Plan as if the cluster ran this version
    #[arg(long, value_name = "VERSION", value_parser = kubernetes_version)]
    kubernetes_version: Option<Version>,
    #[command(flatten)]
    release: ReleaseFlag,
}

impl Args {
    /// `staged` is whether the directory was given on the command line.
    pub(super) fn execute(self, context: Context, staged: bool) -> Outcome {
        let context = &context.with_release(&self.release)?;
        let dir = &context.settings.dir;
        if staged && !dir.is_dir() {
            return Err(Error::Refused(format!(
                "--dir: {} is not a directory",
                dir.display()
            )));
        }
        let next_step = match &self.kubernetes_version {
            Some(version) => format!("This is a preview for Kubernetes {version}."),
            None if let Some(file) = &self.release.file => {
                format!("This is a preview of {}.", file.display())
            }
            None if staged => format!("This is a preview of {}.", dir.display()),
            None => format!(
                "Run `{}` to apply.",
                print::command_line("apply", &self.addons)
            ),
        };
        let addons = context.addons(&self.addons);
        let operation = Operation::Apply {
            addons,
            insist: false,
            kubernetes_version: self.kubernetes_version,
        };
        let plan = context.plan(operation, false)?;
        context.print(&plan, || print::plan(&plan, &next_step))?;
        Ok(Exit::of_comparison(
            !plan.changes.is_empty() || !plan.moves.is_empty() || !plan.hooks.is_empty(),
            !plan.failures.is_empty(),
        ))
    }
}

/// Takes `1.35`, `v1.35.2` and `v1.35.2+k3s1`.
fn kubernetes_version(typed: &str) -> Result<Version, &'static str> {
    let release = typed
        .trim_start_matches('v')
        .split(['-', '+'])
        .next()
        .unwrap_or_default();
    match release
        .split('.')
        .map(str::parse)
        .collect::<Result<Vec<u64>, _>>()
        .as_deref()
    {
        Ok(&[major, minor]) => Ok(Version::new(major, minor, 0)),
        Ok(&[major, minor, patch]) => Ok(Version::new(major, minor, patch)),
        _ => Err("expected a version such as 1.35 or v1.35.2"),
    }
}
