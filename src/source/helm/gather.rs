//! Collects all that one chart is rendered from. Its values may be in any file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::chart::{Setting, Source, Spec, Values, ValuesSecret, passwords_in};
use crate::model::{ChartFile, DeclaredChart, Input, Inputs, LocalChart, Rendered, Unknown};
use crate::object::{Hash, Manifest, ObjectId, Problem};
use crate::source::fault::Field;
use crate::source::{file, sops};
use crate::yaml;

#[derive(Clone)]
pub(crate) struct ChartInput {
    pub(crate) id: ObjectId,
    pub(crate) addon: String,
    pub(crate) spec: Arc<Spec>,
    /// Hash of all that the operator has given and Helm reads.
    pub(crate) key: Hash,
    /// The other addons that give it values.
    pub(crate) sources: BTreeSet<String>,
    pub(super) manifest: Manifest,
    pub(super) local: Option<LocalChart>,
    /// Weakest first.
    pub(super) values: Vec<ValuesFile>,
    /// The age keys of the encrypted files among its inputs. `None` if there are no such files.
    pub(super) recipients: Option<BTreeSet<String>>,
    /// Those of the objects that a pull reads which a file declares.
    pub(super) credentials: Vec<Manifest>,
}

#[derive(Clone)]
pub(super) struct ValuesFile {
    pub(super) text: String,
    /// The object that has these values, and the field.
    pub(super) object: Manifest,
    pub(super) field: &'static str,
}

/// The files that have to do with charts.
pub(crate) struct Gatherer<'a> {
    inputs: &'a Inputs,
    files: Vec<(&'a str, &'a ChartFile)>,
}

/// An object, with the addon that declares it.
struct Found<'a> {
    addon: &'a str,
    rendered: &'a Rendered,
    manifest: &'a Manifest,
}

impl<'a> Gatherer<'a> {
    pub(crate) fn new(inputs: &'a Inputs) -> Self {
        let files =
            files(inputs).filter_map(|(addon, rendered)| Some((addon, rendered.helm.as_deref()?)));
        let mut files: Vec<(&str, &ChartFile)> = files.collect();
        // Of two files that declare the same, one that is not skipped counts.
        files.sort_by_key(|(addon, _)| inputs.skips.marker(addon).is_some());
        Self { inputs, files }
    }

    /// The addons that have a `HelmChart` or a `HelmChartConfig`.
    pub(crate) fn files(&self) -> &[(&'a str, &'a ChartFile)] {
        &self.files
    }

    pub(crate) fn charts(&self) -> impl Iterator<Item = (&'a str, &'a DeclaredChart)> {
        let files = self.files.iter();
        files.flat_map(|(addon, file)| file.charts.iter().map(move |chart| (*addon, chart)))
    }

    pub(crate) fn declares_controller(&self) -> bool {
        let id = ObjectId::new(
            "apiextensions.k8s.io",
            "CustomResourceDefinition",
            "",
            "helmcharts.helm.cattle.io",
        );
        self.find(&id).is_some()
    }

    /// The Secrets with values for `chart` that no file declares, and that the cluster must have.
    pub(crate) fn outside_secrets(&self, chart: &DeclaredChart) -> Vec<ObjectId> {
        let own = chart.spec.iter().map(|spec| &spec.values);
        let configured = self
            .config(chart)
            .and_then(|(_, values)| values.as_ref().ok());
        let secrets = own.chain(configured).flat_map(|values| &values.secrets);
        secrets
            .map(|secret| &secret.id)
            .filter(|id| self.find(id).is_none())
            .cloned()
            .collect()
    }

    /// `earlier_sources` gave the chart values last time. `secrets` are the [`Self::outside_secrets`].
    pub(crate) fn gather(
        &self,
        addon: &str,
        chart: &DeclaredChart,
        earlier_sources: &BTreeSet<String>,
        secrets: &BTreeMap<ObjectId, Value>,
    ) -> Result<ChartInput, Unknown> {
        let mut input = self.without_values(addon, chart)?;
        let spec = Arc::clone(&input.spec);
        let problem = |message: String| located(&chart.manifest, message);
        if let Some((first, _)) = self.charts().find(|(_, other)| other.id == chart.id)
            && first != addon
        {
            return Err(problem(format!(
                "{first} declares it too; remove it from one of them"
            ))
            .into());
        }
        self.check_sources(chart, earlier_sources)?;
        if let Some(Input::File(rendered)) = self.inputs.addons.get(addon) {
            let found = Found {
                addon,
                rendered,
                manifest: &chart.manifest,
            };
            self.add_values(&mut input, &found, &spec.values, secrets)?;
        }
        if let Some((found, values)) = self.config(chart) {
            self.add_values(&mut input, &found, &values.clone()?, secrets)?;
        }
        self.add_named_secrets(&mut input);
        let texts: Vec<&str> = input
            .values
            .iter()
            .map(|values| values.text.as_str())
            .collect();
        let content = input.local.as_ref().map(|local| local.content);
        let chart_itself = (
            &chart.id,
            spec.source.digest(),
            content,
            &spec.target_namespace,
        );
        input.key = Hash::of_json(&(chart_itself, texts, &spec.set, &input.recipients));
        Ok(input)
    }

    /// Enough to get the chart's files.
    pub(super) fn without_values(
        &self,
        addon: &str,
        chart: &DeclaredChart,
    ) -> Result<ChartInput, Unknown> {
        let spec = chart.spec.clone()?;
        let local = self
            .inputs
            .charts
            .named
            .get(&(addon.into(), chart.id.clone()));
        let mut credentials = Vec::new();
        if let Source::Remote(remote) = &spec.source {
            let declared = remote.credentials().filter_map(|id| self.find(id));
            credentials.extend(declared.map(|found| found.manifest.clone()));
        }
        Ok(ChartInput {
            id: chart.id.clone(),
            addon: addon.into(),
            key: Hash::default(),
            sources: BTreeSet::new(),
            manifest: chart.manifest.clone(),
            local: local.cloned().transpose().map_err(Arc::unwrap_or_clone)?,
            values: Vec::new(),
            recipients: None,
            credentials,
            spec,
        })
    }

    /// Without the values of a file that cannot be read, the chart would go back to its defaults.
    fn check_sources(
        &self,
        chart: &DeclaredChart,
        earlier_sources: &BTreeSet<String>,
    ) -> Result<(), Unknown> {
        let waits_for = |name: &str| {
            let message = format!(
                "it waits for {name}, which has values for it and cannot be read; correct that file"
            );
            Unknown::from(located(&chart.manifest, message))
        };
        let outside_secrets = self.outside_secrets(chart);
        for (name, input) in &self.inputs.addons {
            let Input::Unknown(unknown) = input else {
                continue;
            };
            let may_configure =
                unknown.text.contains("HelmChartConfig") && unknown.text.contains(chart.id.name());
            let may_have_values = outside_secrets
                .iter()
                .any(|id| unknown.text.contains("Secret") && has_word(&unknown.text, id.name()));
            if may_configure || may_have_values || earlier_sources.contains(name) {
                return Err(if unknown.problems.is_empty() {
                    Unknown::default()
                } else {
                    waits_for(name)
                });
            }
        }
        let is_unlisted = |name: &&String| {
            self.inputs
                .unlisted
                .iter()
                .any(|(directory, _)| name.starts_with(directory))
        };
        match earlier_sources.iter().find(is_unlisted) {
            Some(name) => Err(waits_for(name)),
            None => Ok(()),
        }
    }

    fn add_values(
        &self,
        input: &mut ChartInput,
        found: &Found<'_>,
        values: &Values,
        secrets: &BTreeMap<ObjectId, Value>,
    ) -> Result<(), Problem> {
        input.add_source(found);
        let structured = Value::from(values.structured.clone()).to_string();
        input.add_values(found.manifest, "valuesContent", values.content.clone());
        input.add_values(found.manifest, "values", structured);
        for ValuesSecret {
            id,
            keys,
            is_optional,
        } in &values.secrets
        {
            let secret = match (self.find(id), secrets.get(id)) {
                (Some(declared), _) => {
                    input.add_source(&declared);
                    declared.manifest.value()
                }
                (None, Some(live)) => live.clone(),
                (None, None) if *is_optional => continue,
                (None, None) => {
                    let message = format!(
                        "spec.valuesSecrets names {id}, which is in no file and not in the cluster; create it"
                    );
                    return Err(Problem {
                        is_passing: true,
                        ..located(found.manifest, message)
                    });
                }
            };
            for key in keys {
                let text = secret_text(&secret, key).ok_or_else(|| {
                    located(
                        found.manifest,
                        format!(
                            "spec.valuesSecrets names the key {key:?}, which {id} does not have"
                        ),
                    )
                })?;
                input.add_values(found.manifest, "valuesSecrets", text);
            }
        }
        Ok(())
    }

    /// A chart may look up a Secret that its values name, and repeat its content in other objects.
    /// If that Secret's file is encrypted, the output must be so too.
    fn add_named_secrets(&self, input: &mut ChartInput) {
        for (addon, rendered) in files(self.inputs) {
            let has_keys = |sealed| !sops::recipients(sealed).is_empty();
            if !rendered.sealed.as_deref().is_some_and(has_keys) {
                continue;
            }
            let is_named =
                |object: &&Manifest| object.id.is_secret() && input.mentions(object.id.name());
            if let Some(manifest) = rendered.objects.iter().find(is_named) {
                input.add_source(&Found {
                    addon,
                    rendered,
                    manifest,
                });
            }
        }
    }

    fn config(&self, chart: &DeclaredChart) -> Option<(Found<'a>, &'a Result<Values, Problem>)> {
        let wanted = ObjectId::new(
            "helm.cattle.io",
            "HelmChartConfig",
            chart.id.namespace(),
            chart.id.name(),
        );
        self.files.iter().find_map(|(addon, file)| {
            let (manifest, values) = file
                .configs
                .iter()
                .find(|(config, _)| config.id.scoped(true) == wanted)?;
            let Input::File(rendered) = self.inputs.addons.get(*addon)? else {
                return None;
            };
            Some((
                Found {
                    addon,
                    rendered,
                    manifest,
                },
                values,
            ))
        })
    }

    fn find(&self, id: &ObjectId) -> Option<Found<'a>> {
        files(self.inputs).find_map(|(addon, rendered)| {
            let is_wanted = |object: &&Manifest| {
                object.id.name() == id.name() && object.id.scoped_offline() == *id
            };
            let manifest = rendered.objects.iter().find(is_wanted)?;
            Some(Found {
                addon,
                rendered,
                manifest,
            })
        })
    }
}

impl ChartInput {
    fn add_source(&mut self, found: &Found<'_>) {
        if found.addon != self.addon {
            self.sources.insert(found.addon.into());
        }
        if let Some(sealed) = &found.rendered.sealed {
            self.recipients
                .get_or_insert_default()
                .extend(sops::recipients(sealed));
        }
    }

    fn add_values(&mut self, object: &Manifest, field: &'static str, text: String) {
        if !matches!(text.trim(), "" | "{}") {
            self.values.push(ValuesFile {
                text,
                object: object.clone(),
                field,
            });
        }
    }

    fn mentions(&self, name: &str) -> bool {
        let is_name = |setting: &Setting| matches!(setting, Setting::Text(text) if text == name);
        self.spec.set.values().any(is_name)
            || self
                .values
                .iter()
                .any(|values| has_word(&values.text, name))
    }

    /// Whether Helm's errors may quote what must not be shown.
    pub(super) fn has_secret_values(&self) -> bool {
        self.recipients.is_some()
            || self
                .values
                .iter()
                .any(|values| values.field == "valuesSecrets")
    }

    /// The operator's values that a chart may hash.
    pub(super) fn passwords(&self) -> Vec<String> {
        let mut all = vec![json!(self.spec.set)];
        for values in self.values.iter().rev() {
            all.extend(
                yaml::documents(&values.text)
                    .flatten()
                    .map(|document| document.value),
            );
        }
        passwords_in(&all.into())
    }

    /// Whether the chart is among the inputs, as a remote one is that was pulled into a release.
    pub(crate) fn is_at_hand(&self) -> bool {
        self.local.is_some()
    }

    /// Hash of what may cure a failure, besides [`Self::key`].
    pub(crate) fn access(&self) -> Hash {
        let credentials: Vec<Hash> = self.credentials.iter().map(|object| object.hash).collect();
        Hash::of_json(&(self.manifest.hash, credentials))
    }

    pub(super) fn problem(&self, message: impl Into<String>) -> Problem {
        located(&self.manifest, message)
    }

    /// Blocks while it reads the file for the field's line.
    pub(super) fn problem_at(object: &Manifest, field: &str, message: String) -> Problem {
        let fault = Field::named("spec").key(field).fault(message);
        fault.into_problem(
            Some(&object.id),
            &object.origin,
            file::text_at(&object.origin).as_deref(),
        )
    }
}

/// Whether `name` stands in `text` as a whole name of Kubernetes.
fn has_word(text: &str, name: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.');
    text.split(|c| !is_in_name(c)).any(|word| word == name)
}

pub(super) fn secret_text(secret: &Value, key: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok()
}

pub(crate) fn located(object: &Manifest, message: impl Into<String>) -> Problem {
    Problem {
        object: Some(object.id.scoped(true).to_string()),
        ..Problem::at(&object.origin, message)
    }
}

fn files(inputs: &Inputs) -> impl Iterator<Item = (&str, &Rendered)> {
    inputs
        .addons
        .iter()
        .filter_map(|(name, input)| match input {
            Input::File(rendered) => Some((name.as_str(), &**rendered)),
            _ => None,
        })
}
