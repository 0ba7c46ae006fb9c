//! `manifestd wait`

use std::time::{Duration, Instant};

use serde::Serialize;

use super::print::{self, ProgressBar};
use super::{Context, Error, Exit, Outcome};
use crate::back_off::BackOff;
use crate::control;
use crate::protocol::{self, Progress};
use crate::report::{AddonStatus, Health, ReleaseStatus, State, Status};
use crate::suggest::did_you_mean;

const EXAMPLES: &str = "\
Examples:
  manifestd wait                         wait for all addons
  manifestd wait coredns --timeout 90s   wait up to 90 seconds for CoreDNS
  manifestd wait --release site          wait for all addons, and fail if this release is rolled back

The exit status is 0 if all is ready, 1 on a timeout or if that release is rolled back, and 2 if the
command could not run.";

const POLLING: BackOff = BackOff {
    first: Duration::from_millis(100),
    longest: Duration::from_secs(2),
};

/// Wait until the current files are applied and healthy
///
/// This command does not apply anything. The daemon must be running, or you must run `apply` first.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only these addons [default: all that are not skipped, disabled, foreign or superseded]
    #[arg(value_name = "ADDON")]
    addons: Vec<String>,
    /// Fail as soon as this release is rolled back
    #[arg(long, value_name = "NAME", conflicts_with = "addons")]
    release: Option<String>,
    /// How long to wait; with 0s, check once and exit
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

/// The last status, with the verdict on it.
#[derive(Serialize)]
struct Waited {
    ready: bool,
    /// The addons that are not ready.
    waiting: Vec<String>,
    #[serde(flatten)]
    status: Status,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        let waited = self.wait(context)?;
        let unattended = !control::daemon_listens(&context.settings.state_dir);
        context.print(&waited, || {
            if waited.ready {
                print::ready(&waited.status)
            } else if self.is_rolled_back(&waited.status) {
                print::rolled_back(&waited.status)
            } else {
                print::timed_out(&waited.status, &waited.waiting, self.timeout, unattended)
            }
        })?;
        Ok(Exit::attention_if(!waited.ready))
    }

    /// Whether the release that `--release` names has been rolled back, which no waiting undoes.
    fn is_rolled_back(&self, status: &Status) -> bool {
        let mut releases = status.releases.iter();
        releases.any(|release| {
            self.release.as_ref() == Some(&release.name) && release.state == State::Held
        })
    }

    fn wait(&self, context: &Context) -> Result<Waited, Error> {
        let start = Instant::now();
        let bar = ProgressBar::new("addons ready");
        let mut attempt = 0;
        loop {
            let status = match context.status(context.addons(&self.addons)) {
                Err(Error::Control(protocol::Error::Unreachable(cause))) => Status {
                    unreachable: Some(cause),
                    ..Status::default()
                },
                Err(Error::Control(error @ protocol::Error::Locked { .. })) => Status {
                    unreachable: Some(error.to_string()),
                    ..Status::default()
                },
                other => other?,
            };
            let unready = status
                .addons
                .iter()
                .filter(|addon| !is_ready(addon, !self.addons.is_empty()));
            let waiting: Vec<_> = unready.map(|addon| addon.name.clone()).collect();
            let is_named = |release: &ReleaseStatus| {
                !self.addons.is_empty() || self.release.as_ref() == Some(&release.name)
            };
            let mut releases = status.releases.iter();
            let ready = waiting.is_empty()
                && status.unreachable.is_none()
                && releases.all(|release| is_in_force(release, is_named(release)));
            if ready
                && let Some(name) = &self.release
                && !status.releases.iter().any(is_named)
            {
                let known = status.releases.iter().map(|release| release.name.as_str());
                let hint = did_you_mean(name, known);
                return Err(Error::Refused(format!(
                    "there is no release named {name:?}{hint}"
                )));
            }
            let left = self.timeout.saturating_sub(start.elapsed());
            if ready || left.is_zero() || self.is_rolled_back(&status) {
                return Ok(Waited {
                    ready,
                    waiting,
                    status,
                });
            }
            let total = status.addons.len();
            bar.show(
                Progress {
                    done: total - waiting.len(),
                    total,
                },
                &waiting.join(", "),
            );
            std::thread::sleep(POLLING.delay(attempt).min(left));
            attempt += 1;
        }
    }
}

/// The health of a release is that of its addons, which are waited for anyway.
fn is_in_force(release: &ReleaseStatus, named: bool) -> bool {
    release.state == State::Applied || (release.state == State::Held && !named)
}

/// Whoever names an addon wants that very content running. Otherwise what is left alone on purpose holds nothing up.
fn is_ready(addon: &AddonStatus, named: bool) -> bool {
    match addon.state {
        State::Skipped if addon.held_back => false,
        State::Applied => addon.health == Health::Healthy,
        State::Pending | State::Failed => false,
        State::Held => !named && addon.health == Health::Healthy,
        State::Skipped | State::Disabled | State::Foreign | State::Superseded => !named,
    }
}
