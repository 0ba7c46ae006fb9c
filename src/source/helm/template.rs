//! Runs `helm template`, and reads what it writes.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use walkdir::WalkDir;

use super::gather::ChartInput;
use super::program::{Error, Helm};
use super::pull::Chart;
use crate::chart::{Document, Setting};
use crate::model::{Text, is_test};
use crate::object::{self, ObjectId, Problem};
use crate::source::{limits, objects};

const DEADLINE: Duration = Duration::from_secs(60);
const OUTPUT: &str = "output";

/// What a chart sees of a cluster.
#[derive(Clone, Copy)]
pub(super) enum Capabilities<'a> {
    /// Helm asks the cluster itself, and `lookup` works.
    Live { kubeconfig: &'a Path },
    /// Helm is told. It adds the APIs that it knows by itself, and `lookup` finds nothing.
    Given {
        kubernetes: &'a str,
        apis: &'a BTreeSet<String>,
    },
}

/// A chart and its values, laid out for any number of runs.
pub(super) struct Template<'a> {
    helm: Helm,
    input: &'a ChartInput,
    arguments: Vec<String>,
    chart: &'static str,
}

impl<'a> Template<'a> {
    pub(super) fn new(input: &'a ChartInput, chart: &Chart) -> Result<Self, Problem> {
        Self::lay_out(input, chart).map_err(|error| explain(&error, input))
    }

    fn lay_out(input: &'a ChartInput, chart: &Chart) -> Result<Self, Error> {
        let helm = Helm::new()?;
        let mut path = "./chart";
        for (name, bytes) in &chart.files {
            if name.is_empty() {
                path = "./chart.tgz";
                helm.write(path, bytes)?;
            } else {
                helm.write(&format!("{path}/{name}"), bytes)?;
            }
        }
        // With a directory for its output, Helm refuses neither objects that exist nor unknown kinds.
        let mut arguments = vec![
            "template".into(),
            format!("--output-dir={OUTPUT}"),
            format!("--namespace={}", input.spec.target_namespace),
            "--include-crds".into(),
        ];
        if chart.traits.has_outside_schema {
            arguments.push("--skip-schema-validation".into());
        }
        for (index, values) in input.values.iter().enumerate() {
            helm.write(&values_file(index), values.text.as_bytes())?;
            arguments.push(format!("--values={}", values_file(index)));
        }
        for (index, (key, setting)) in input.spec.set.iter().enumerate() {
            match setting {
                Setting::Typed(value) => arguments.push(format!("--set={key}={value}")),
                // In a file the text stays text, and is not on the command line.
                Setting::Text(text) => {
                    helm.write(&format!("set-{index}"), text.as_bytes())?;
                    arguments.push(format!("--set-file={key}=set-{index}"));
                }
            }
        }
        Ok(Self {
            helm,
            input,
            arguments,
            chart: path,
        })
    }

    pub(super) fn run(&self, capabilities: Capabilities<'_>) -> Result<Vec<Document>, Problem> {
        let files = self
            .write_output(capabilities)
            .map_err(|error| explain(&error, self.input))?;
        let mut documents: Vec<Document> = Vec::new();
        for file in &files {
            for object in objects::objects(file, None) {
                let (object, _) = object.map_err(|problem| self.unreadable(&problem))?;
                // Helm's `--skip-tests` would drop a hook that is for an install too.
                if is_test(&object) {
                    continue;
                }
                let document = Document::new(&self.placed(object));
                // Subcharts may bring the same CRD, and Helm installs the first.
                let is_definition = document.id.as_ref().is_some_and(ObjectId::is_definition);
                if !is_definition || document.twin_in(&documents).is_none() {
                    documents.push(document);
                }
            }
            if documents.len() > limits::OBJECTS_IN_A_FILE {
                let message = format!(
                    "it is past the limit of {} objects a file",
                    limits::OBJECTS_IN_A_FILE
                );
                return Err(self.input.problem(message));
            }
        }
        Ok(documents)
    }

    fn write_output(&self, capabilities: Capabilities<'_>) -> Result<Vec<Text>, Error> {
        let mut arguments = self.arguments.clone();
        match capabilities {
            Capabilities::Live { kubeconfig } => {
                let kubeconfig = std::path::absolute(kubeconfig)?;
                arguments.extend([
                    "--dry-run=server".into(),
                    format!("--kubeconfig={}", kubeconfig.display()),
                ]);
                // Helm 3 needs this flag to ask for the Capabilities, and Helm 4 refuses it.
                let version = self
                    .helm
                    .run(&["version".into(), "--short".into()], "", DEADLINE)?;
                if version.trim_start_matches('v').starts_with("3.") {
                    arguments.push("--validate".into());
                }
            }
            Capabilities::Given { kubernetes, apis } => {
                if !kubernetes.is_empty() {
                    arguments.push(format!("--kube-version={kubernetes}"));
                }
                arguments.extend(apis.iter().map(|api| format!("--api-versions={api}")));
            }
        }
        arguments.extend(["--".into(), self.input.id.name().into(), self.chart.into()]);

        let output = self.helm.path(OUTPUT);
        if output.exists() {
            fs::remove_dir_all(&output)?;
        }
        fs::create_dir(&output)?;
        self.helm.run(&arguments, "", DEADLINE)?;
        read_output(&output)
    }

    /// The object with its namespace, and with a Secret's `stringData` in `data` as a cluster has it.
    fn placed(&self, mut object: Value) -> Value {
        let api_version = object["apiVersion"].as_str().unwrap_or_default();
        let group = crate::model::group_of(api_version);
        let kind = ObjectId::new(group, object["kind"].as_str().unwrap_or_default(), "", "")
            .scoped_offline();
        if let Some(fields) = object.as_object_mut().filter(|_| kind.is_secret()) {
            object::fold_string_data(fields);
        }
        let has_namespace = object["metadata"]["namespace"]
            .as_str()
            .is_some_and(|name| !name.is_empty());
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut)
            && !has_namespace
            && !kind.namespace().is_empty()
        {
            metadata.insert(
                "namespace".into(),
                self.input.spec.target_namespace.as_str().into(),
            );
        }
        object
    }

    fn unreadable(&self, problem: &Problem) -> Problem {
        let cause = if self.input.has_secret_values() {
            "the cause is not shown, because it may contain secret values"
        } else {
            &problem.message
        };
        self.input.problem(format!(
            "the output of {} is not a valid manifest: {cause}",
            problem.file
        ))
    }
}

fn values_file(index: usize) -> String {
    format!("values-{index}.yaml")
}

fn read_output(directory: &Path) -> Result<Vec<Text>, Error> {
    let mut files = Vec::new();
    let mut size = 0;
    for entry in WalkDir::new(directory).sort_by_file_name() {
        let entry = entry.map_err(std::io::Error::from)?;
        if !entry.file_type().is_file() {
            continue;
        }
        size += entry.metadata().map_err(std::io::Error::from)?.len();
        if size > limits::FILE_BYTES as u64 {
            return Err(Error::Run(crate::source::program::Failure::Flood));
        }
        let name = entry.path().strip_prefix(directory).unwrap_or(entry.path());
        files.push(Text {
            name: name.to_string_lossy().into(),
            path: None,
            text: fs::read_to_string(entry.path())?,
        });
    }
    Ok(files)
}

/// Helm's error at the line of our file that it is about.
fn explain(error: &Error, input: &ChartInput) -> Problem {
    let is_passing = error.is_passing();
    let Error::Refused(words) = error else {
        return Problem {
            is_passing,
            ..input.problem(error.to_string())
        };
    };
    if input.has_secret_values() {
        let template = words
            .split([' ', '(', ')'])
            .find(|word| word.contains("/templates/"));
        let place = template.map(|template| format!(" at {}", template.trim_end_matches(':')));
        let message = format!(
            "helm failed{}; its message is not shown, because it may contain secret values; run `helm template` with these values to see it",
            place.unwrap_or_default()
        );
        return Problem {
            is_passing,
            ..input.problem(message)
        };
    }
    for (index, values) in input.values.iter().enumerate() {
        let Some((_, cause)) = words.split_once(&format!("{}: ", values_file(index))) else {
            continue;
        };
        let message = if cause.contains("into Go value") {
            format!(
                "spec.{} must consist of `key: value` lines; is a colon missing?",
                values.field
            )
        } else {
            format!("spec.{} is not valid YAML: {cause}", values.field)
        };
        let mut problem = ChartInput::problem_at(&values.object, values.field, message);
        if values.field == "valuesContent" {
            problem.line = problem.line.map(|line| line + line_in(cause).unwrap_or(0));
        }
        return problem;
    }
    Problem {
        is_passing,
        ..input.problem(format!("helm failed: {words}"))
    }
}

/// 3 of `yaml: line 3: …`.
fn line_in(cause: &str) -> Option<u32> {
    cause
        .split_once("line ")?
        .1
        .split_once(':')?
        .0
        .parse::<u16>()
        .ok()
        .map(u32::from)
}
