//! Renders one chart, and keeps the values that it generated before. All of this blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::gather::ChartInput;
use super::output::{ClusterFacts, Content, Header, Output};
use super::pull::{Chart, Lookup};
use super::store::archive_name;
use super::template::{Capabilities, Template};
use crate::chart::{Document, Earlier, Generated, Questions, Source};
use crate::model::ChartBody;
use crate::object::{Hash, ObjectId, Problem};
use crate::record::ChartRecord;
use crate::settings::Settings;
use crate::source::options::Options;

/// A file that goes back to one of this many versions needs no network.
const KEPT_ARCHIVES: usize = 3;

pub(crate) struct Job {
    pub(crate) input: ChartInput,
    pub(crate) settings: Arc<Settings>,
    pub(crate) target: Target,
    pub(crate) aim: Aim,
    pub(crate) stored: Option<Output>,
}

/// The cluster that a chart is rendered for. The default stands for none.
#[derive(Clone, Default)]
pub(crate) struct Target {
    pub(crate) facts: Arc<ClusterFacts>,
    /// `None` if Helm is not to ask the cluster.
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The objects that manifestd has applied to it.
    pub(crate) installed: BTreeSet<ObjectId>,
    /// What the cluster's records say of the chart.
    pub(crate) recorded: Option<ChartRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) enum Aim {
    Render,
    /// Makes new values for one object, or for all.
    Regenerate(Option<ObjectId>),
    /// Takes the values that another node has generated into the stored output, and changes nothing else.
    CatchUp,
}

impl Job {
    pub(crate) fn run(&self, mut chart: Chart, lookup: Lookup<'_>) -> Result<Output, Problem> {
        for values in &self.input.values {
            chart.traits.add_template(&values.text);
        }
        let facts = &self.target.facts;
        let questions = chart.traits.questions();
        let no_answers = BTreeSet::new();
        let earlier_answers = self
            .stored
            .as_ref()
            .map_or(&no_answers, |stored| &stored.header.answers);
        let answers = questions.answers(&facts.apis, &facts.down, earlier_answers);
        let given = Capabilities::Given {
            kubernetes: &facts.kubernetes,
            apis: &answers,
        };
        let capabilities = self.live_capabilities(&chart, &questions)?.unwrap_or(given);

        let stored = self.stored_content()?;
        let template = Template::new(&self.input, &chart)?;
        let mut documents = match self.aim {
            Aim::CatchUp if !stored.documents.is_empty() => stored.documents.clone(),
            _ => template.run(capabilities)?,
        };
        if self.may_replace_values(&documents, &stored, lookup)? {
            // Without `lookup` a chart generates all that it can. Some charts cannot do without it.
            let sample = |capabilities| {
                let one = template.run(capabilities)?;
                if chart.traits.may_read_clock {
                    std::thread::sleep(Duration::from_secs(1));
                }
                Ok(Generated::find(&one, &template.run(capabilities)?))
            };
            let generated = sample(given).or_else(|_: Problem| sample(capabilities))?;
            self.keep(&generated, &mut documents, &stored, lookup)?;
        }
        documents.sort_by(|a, b| (&a.id, a.is_hook).cmp(&(&b.id, b.is_hook)));

        let header = self.header(&chart, questions, answers, &documents);
        let earlier = stored.documents.into_iter().chain(stored.former_secrets);
        // What was stored encrypted is not carried into a file in the clear.
        let may_carry_over = self.input.recipients.is_some()
            || matches!(
                &self.stored,
                Some(Output {
                    body: ChartBody::Clear(_),
                    ..
                })
            );
        let is_former_secret = |document: &Document| {
            may_carry_over
                && document.id.as_ref().is_some_and(ObjectId::is_secret)
                && document.twin_in(&documents).is_none()
        };
        let content = Content {
            former_secrets: earlier.filter(is_former_secret).collect(),
            documents,
        };
        let body = content.close(self.input.recipients.as_ref(), &self.input.addon)?;
        Ok(Output { header, body })
    }

    /// Helm takes an API that is down for one that is not served, so it is then told the Capabilities.
    fn live_capabilities(
        &self,
        chart: &Chart,
        questions: &Questions,
    ) -> Result<Option<Capabilities<'_>>, Problem> {
        let Some(kubeconfig) = &self.target.kubeconfig else {
            return Ok(None);
        };
        match self.target.facts.down.iter().find(|group| questions.concerns(group)) {
            None => Ok(Some(Capabilities::Live { kubeconfig })),
            Some(group) if chart.traits.uses_lookup => Err(Problem {
                is_passing: true,
                ..self.input.problem(format!(
                    "the chart asks for the API {group}, which is down; it is rendered when that answers again"
                ))
            }),
            Some(_) => Ok(None),
        }
    }

    /// A stored output that no key opens any more is as good as lost.
    fn stored_content(&self) -> Result<Content, Problem> {
        let Some(stored) = &self.stored else {
            return Ok(Content::default());
        };
        match Content::open(
            &stored.body,
            &self.input.addon,
            Options::new(&self.settings).sops(),
        ) {
            Err(problem) if problem.is_passing => Err(problem),
            content => Ok(content.unwrap_or_default()),
        }
    }

    /// Finding the generated values takes two more runs, which a first install and an unchanged output can spare.
    fn may_replace_values(
        &self,
        documents: &[Document],
        stored: &Content,
        lookup: Lookup<'_>,
    ) -> Result<bool, Problem> {
        if self.aim != Aim::Render {
            return Ok(true);
        }
        if !stored.documents.is_empty() {
            let is_stored = |document: &Document| stored.documents.contains(document);
            return Ok(
                documents.len() != stored.documents.len() || !documents.iter().all(is_stored)
            );
        }
        for id in documents.iter().filter_map(|document| document.id.as_ref()) {
            let is_telling = matches!(
                id.kind(),
                "Secret" | "ConfigMap" | "Deployment" | "StatefulSet" | "DaemonSet"
            );
            if self.target.installed.contains(id)
                || (is_telling && self.read(id, lookup)?.is_some())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn keep(
        &self,
        generated: &Generated,
        documents: &mut Vec<Document>,
        stored: &Content,
        lookup: Lookup<'_>,
    ) -> Result<(), Problem> {
        let mut live = BTreeMap::new();
        for id in generated.ids() {
            live.extend(self.read(id, lookup)?.map(|object| (id.clone(), object)));
        }
        let regenerated = match &self.aim {
            Aim::Regenerate(Some(id)) => generated.tied_to(id),
            Aim::Regenerate(None) => generated.ids().cloned().collect(),
            Aim::Render | Aim::CatchUp => BTreeSet::new(),
        };
        let recorded = self.target.recorded.as_ref();
        let earlier = Earlier {
            stored: &[&stored.documents[..], &stored.former_secrets].concat(),
            live,
            installed: self.target.installed.clone(),
            is_input_applied: recorded.is_some_and(|record| record.input == self.input.key.short()),
            regenerated,
            passwords: self.input.passwords(),
        };
        generated
            .keep(documents, &earlier)
            .map_err(|error| Problem {
                is_passing: true,
                ..self.input.problem(format!(
                    "{error}, or make new ones with `manifestd reset {} --regenerate`",
                    self.input.addon
                ))
            })
    }

    fn read(&self, id: &ObjectId, lookup: Lookup<'_>) -> Result<Option<Value>, Problem> {
        lookup(id).map_err(|error| Problem {
            is_passing: true,
            ..self.input.problem(format!("cannot read {id}: {error}"))
        })
    }

    fn header(
        &self,
        chart: &Chart,
        questions: Questions,
        answers: BTreeSet<String>,
        documents: &[Document],
    ) -> Header {
        let input = &self.input;
        let version = &chart.traits.version;
        let mut archives = self
            .stored
            .as_ref()
            .map(|stored| stored.header.archives.clone())
            .unwrap_or_default();
        if let Source::Remote(remote) = &input.spec.source {
            let name = archive_name(remote, version);
            archives.retain(|earlier| *earlier != name);
            archives.insert(0, name);
            archives.truncate(KEPT_ARCHIVES);
        }
        let mut notes = Vec::new();
        if chart.traits.has_outside_schema {
            notes.push(
                "its values are not checked, because the chart's schema refers to other documents"
                    .into(),
            );
        }
        Header {
            chart: input.id.clone(),
            addon: input.addon.clone(),
            key: input.key,
            sources: input.sources.clone(),
            cluster: self.target.facts.identity.clone(),
            kubernetes: self.target.facts.kubernetes.clone(),
            questions,
            answers,
            record: ChartRecord {
                source: input.spec.source.digest(),
                version: version.clone(),
                input: input.key.short(),
                output: Hash::of_json(&documents).short(),
            },
            replaced: self
                .stored
                .as_ref()
                .map(|stored| stored.header.record.output),
            archives,
            notes,
        }
    }
}
