//! `manifestd run`

use super::context::{Exit, Outcome};
use crate::daemon;
use crate::settings::Loader;

const EXAMPLES: &str = "\
Examples:
  manifestd run                                       as the systemd unit does
  manifestd run --dir manifests --state-dir state     in a scratch directory, against $KUBECONFIG";

/// Watch the directory and the cluster, and apply changes as they come
///
/// Waits for a kubeconfig or an API server that is not there yet. SIGHUP reloads the settings, SIGTERM stops it.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args;

impl Args {
    pub(super) fn execute(self, loader: Loader) -> Outcome {
        daemon::run(loader.recording())?;
        Ok(Exit::Fine)
    }
}
