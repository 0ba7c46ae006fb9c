//! Where log lines go: to the journal with native fields under systemd, else to standard error.

use std::io::stderr;

use tracing::Level;
use tracing_journald::{Priority, PriorityMappings};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub(super) fn init() {
    let journal = stderr_is_the_journal()
        .then(tracing_journald::layer)
        .and_then(Result::ok)
        .map(|layer| {
            let priorities = PriorityMappings {
                info: Priority::Informational,
                debug: Priority::Debug,
                ..PriorityMappings::new()
            };
            layer
                .with_field_prefix(None)
                .with_priority_mappings(priorities)
        });
    let text = journal.is_none().then(|| {
        tracing_subscriber::fmt::layer()
            .with_writer(stderr)
            .with_target(false)
            .log_internal_errors(false)
    });
    // Libraries stay silent at every level: they log each retry, and can quote the bodies of Secrets.
    let level = std::env::var("RUST_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(Level::INFO);
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    // This fails only if a subscriber is set already, and then that one serves.
    let _ = tracing_subscriber::registry()
        .with(journal)
        .with(text)
        .with(ours)
        .try_init();
}

/// The variable alone does not tell, because a shell that a service started inherits it.
fn stderr_is_the_journal() -> bool {
    let (Ok(stream), Ok(stat)) = (
        std::env::var("JOURNAL_STREAM"),
        nix::sys::stat::fstat(stderr()),
    ) else {
        return false;
    };
    stream == format!("{}:{}", stat.st_dev, stat.st_ino)
}
