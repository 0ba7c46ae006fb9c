//! What is kept of the charts between passes, and what a pass gets of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use tokio::task::spawn_blocking;

use super::assembled::Assembled;
use super::cluster::ClusterView;
use super::jobs::Jobs;
use super::known::Known;
use super::need::{Need, Needs};
use super::stage::Stage;
use crate::model::{Input, Inputs, Memory, Scope};
use crate::plan::{ApplyMode, Request, Trigger};
use crate::reconcile::blocking::joined;
use crate::reconcile::environment::Environment;
use crate::reconcile::session::Session;
use crate::source::helm::{Access, ChartStore, Gatherer};

#[derive(Default)]
pub(crate) struct Charts {
    /// `None` until a pass that writes has read the state directory.
    known: Option<Known>,
    jobs: Jobs,
    assembled: Assembled,
    /// What the last pass that wrote got for each addon with charts.
    handed_out: BTreeMap<String, Input>,
}

/// The inputs of a pass, with its charts rendered.
pub(crate) struct WithCharts {
    pub(crate) environment: Environment,
    /// The addons whose objects differ from those of the last pass that wrote.
    pub(crate) changed: Scope,
    /// When to try a chart again that has failed.
    pub(crate) retry_at: Option<Instant>,
}

impl Charts {
    /// Without a session no Helm runs. Only a request that writes leaves a trace.
    pub(crate) async fn render(
        &mut self,
        environment: &Environment,
        request: &Request,
        session: Option<&Session>,
        memory: &Memory,
    ) -> WithCharts {
        let mut result = WithCharts {
            environment: environment.clone(),
            changed: Scope::none(),
            retry_at: None,
        };
        let gatherer = Gatherer::new(&environment.inputs);
        let writes = request.mode == ApplyMode::Write;
        let may_clean = writes && (self.known.is_none() || !self.handed_out.is_empty());
        if gatherer.files().is_empty() && !may_clean {
            return result;
        }

        let store = ChartStore::new(
            &environment.settings.state_dir,
            if writes { Access::Write } else { Access::Read },
        );
        let mut known = match &self.known {
            Some(known) => known.clone(),
            None => load(&store).await,
        };
        let mut jobs_of_preview = Jobs::default();
        let mut stage = Stage {
            environment,
            request,
            session,
            view: ClusterView::new(session, memory),
            gatherer: &gatherer,
            store,
            known: &mut known,
            jobs: if writes {
                &mut self.jobs
            } else {
                &mut jobs_of_preview
            },
        };
        stage.read_secrets().await;
        let outcomes = stage.run_helm().await;
        result.retry_at = stage.retry_at(&outcomes);
        let addons = stage.assemble(&outcomes, &mut self.assembled).await;

        if writes {
            let differs = |(name, input): &(&String, &Input)| {
                self.handed_out
                    .get(*name)
                    .is_none_or(|earlier| !earlier.is_same_as(input))
            };
            result.changed.add(
                addons
                    .iter()
                    .filter(differs)
                    .map(|(name, _)| name.as_str().into()),
            );
            if self.known.is_none() || result.changed != Scope::none() {
                stage.clean(&outcomes).await;
            }
            self.assembled.keep_only(|addon| addons.contains_key(addon));
            self.handed_out.clone_from(&addons);
            self.known = Some(known);
        }
        let mut inputs = Inputs::clone(&environment.inputs);
        inputs.addons.extend(addons);
        result.environment.inputs = Arc::new(inputs);
        result
    }

    /// Whether a pass has given Helm something new to do, such as by applying a CRD that a chart asks for.
    /// `inputs` are as the scan found them.
    pub(crate) fn is_behind(&self, inputs: &Inputs, session: &Session, memory: &Memory) -> bool {
        let Some(known) = self.known.as_ref().filter(|_| !self.handed_out.is_empty()) else {
            return false;
        };
        let gatherer = Gatherer::new(inputs);
        let needs = Needs {
            gatherer: &gatherer,
            view: &ClusterView::new(Some(session), memory),
            known,
            request: &Request::new(ApplyMode::Write, Trigger::Event),
        };
        gatherer
            .charts()
            .any(|(addon, chart)| match needs.of(addon, chart) {
                Need::Helm(run) => {
                    let has_failed = known
                        .failures
                        .get(&chart.id)
                        .is_some_and(|failure| failure.cause == run.cause);
                    !has_failed && !self.jobs.has(&run)
                }
                Need::PassThrough | Need::Input(_) | Need::Nothing => false,
            })
    }

    /// Resolves when Helm has finished with a chart. Safe to cancel.
    pub(crate) async fn next_finished(&self) {
        self.jobs.next_finished().await;
    }
}

async fn load(store: &ChartStore) -> Known {
    let store = store.clone();
    let headers = joined(spawn_blocking(move || store.headers())).await;
    Known {
        headers: headers
            .into_iter()
            .map(|header| (header.chart.clone(), header))
            .collect(),
        ..Known::default()
    }
}
