//! Runs kustomize.

use std::path::Path;
use std::time::Duration;

use crate::model::Text;
use crate::object::Problem;
use crate::source::program::{self, Failure};
use crate::source::sops::BUILT_BY_KUSTOMIZE;

const DEADLINE: Duration = Duration::from_secs(30);
/// After any of these, an error of kustomize quotes content.
const CONTENT_STARTS: [&str; 7] = [
    "{",
    "[",
    "`",
    "apiVersion:",
    "kind:",
    "literal",
    "invalid utf8",
];

/// Builds the kustomization in the absolute `directory`. `name` is that of its file, for messages.
pub(crate) fn build(name: &str, directory: &Path) -> Result<Text, Problem> {
    let problem = |message: String| Problem::of_file(name, message);
    let (program, verb) = [("kustomize", "build"), ("kubectl", "kustomize")]
        .into_iter()
        .find_map(|(program, verb)| Some((program::find(program)?, verb)))
        .ok_or_else(|| {
            problem("neither kustomize nor kubectl is on the PATH; install one of them".into())
        })?;
    // Without a PATH it finds neither git nor helm.
    let command = program::command(&program, [verb.as_ref(), directory.as_os_str()]);
    match program::run(command, "", DEADLINE) {
        Ok(output) => Ok(Text {
            name: name.into(),
            path: None,
            text: format!("{BUILT_BY_KUSTOMIZE}{}", String::from_utf8_lossy(&output)),
        }),
        Err(Failure::Exit(stderr)) => Err(problem(format!(
            "kustomize failed: {}",
            without_content(&stderr)
        ))),
        Err(other) => Err(Problem {
            is_passing: !matches!(other, Failure::Flood),
            ..problem(format!("kustomize {other}"))
        }),
    }
}

/// kustomize's error up to where it starts to print content, which may be a Secret's.
fn without_content(stderr: &str) -> String {
    let error = stderr
        .split_once("Error: ")
        .or_else(|| stderr.split_once("error: "))
        .map_or(stderr, |(_, error)| error);
    match CONTENT_STARTS
        .iter()
        .filter_map(|start| error.find(start))
        .min()
    {
        Some(at) => format!(
            "{}…; run `kustomize build` on it for the rest",
            error.split_at(at).0
        ),
        None => error.into(),
    }
}
