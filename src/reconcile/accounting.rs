//! What the engine keeps of a pass that wrote: the summary, and the time of the next.

use std::time::SystemTime;

use tokio::time::Instant;

use super::orders::{Occasion, Orders};
use super::pass::Report;
use super::{Engine, LONGEST_RECONNECT, timers};
use crate::cluster;
use crate::report::State;

impl Engine {
    pub(super) async fn account_for(
        &mut self,
        result: &Result<Report, cluster::Error>,
        orders: &Orders,
    ) {
        self.summary.passes += 1;
        match result {
            Ok(report) => self.account_for_report(report, orders),
            Err(error) => self.account_for_outage(error.to_string()).await,
        }
    }

    fn account_for_report(&mut self, report: &Report, orders: &Orders) {
        let summary = &mut self.summary;
        if summary.unreachable.is_some() {
            tracing::info!("the cluster is reachable");
        }
        summary.writes += (report.plan.changes.len() + report.plan.moves.len()) as u64;
        summary.errors += report.errors;
        match orders.occasion {
            Occasion::Command => {}
            Occasion::Narrow => summary.amend(&report.status),
            Occasion::Start | Occasion::Routine => {
                if std::mem::replace(&mut summary.is_frozen, report.is_frozen) && !report.is_frozen
                {
                    tracing::info!("the directory no longer looks like a failed mount");
                }
                summary.take_in(&report.status);
            }
        }
        let has_failure = match orders.occasion {
            Occasion::Command => report
                .status
                .addons
                .iter()
                .any(|addon| addon.state == State::Failed),
            _ => summary
                .addons
                .iter()
                .any(|addon| addon.state == State::Failed),
        };
        summary.last_success = (!has_failure)
            .then(SystemTime::now)
            .or(summary.last_success);
        self.is_starting &= orders.is_command();
        // A command covers only some addons, so a whole pass follows it.
        self.next_pass = if orders.is_command() {
            Instant::now()
        } else {
            self.calm_down(orders, report)
        };
    }

    async fn account_for_outage(&mut self, reason: String) {
        if self.summary.unreachable.as_ref() != Some(&reason) {
            tracing::warn!("waiting for the cluster: {reason}");
        }
        self.summary.errors += 1;
        self.state.timers.lose_cluster();
        self.next_pass = Instant::now() + timers::back_off(self.reconnects, LONGEST_RECONNECT);
        self.reconnects = self.reconnects.saturating_add(1);
        let status = self.offline_status(reason).await;
        self.summary.take_in(&status);
    }
}
