//! Triggers, timers, systemd and metrics around the engine. Start at [`run`].

mod event_loop;
mod live_settings;
mod logging;
mod metrics;
mod metrics_server;
mod systemd;
mod watch;
mod watchdog;

use std::time::Duration;

use crate::control;
use crate::protocol::Error;
use crate::settings::Loader;

/// How long a stop waits for a write to the store or a subprocess that is under way.
const STOP_GRACE: Duration = Duration::from_secs(2);

/// Returns on SIGTERM or SIGINT.
pub(crate) fn run(loader: Loader) -> Result<(), Error> {
    logging::init();
    let runtime = control::runtime()?;
    let result = runtime.block_on(event_loop::run(loader));
    runtime.shutdown_timeout(STOP_GRACE);
    result
}
