//! `manifestd run`

use super::context::{Exit, Outcome};
use crate::daemon;
use crate::settings::Loader;

const EXAMPLES: &str = "\
Examples:
  manifestd run                                       run as the systemd unit does
  manifestd run --dir manifests --state-dir state     use other directories, and $KUBECONFIG";

/// Run the daemon, which watches the directory and the cluster and applies changes
///
/// If the kubeconfig or the API server is not available yet, the daemon waits for it. SIGHUP
/// reloads the settings, and SIGTERM stops the daemon.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args;

impl Args {
    pub(super) fn execute(self, loader: Loader) -> Outcome {
        daemon::run(loader.recording())?;
        Ok(Exit::Fine)
    }
}
