//! Gets the files of a chart: from the inputs, from the state directory, or from its repository.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::archive;
use super::gather::{ChartInput, secret_text};
use super::local::{self, Files};
use super::program::{Error, Helm};
use super::store::ChartStore;
use crate::chart::{Remote, Source, Traits};
use crate::model::LocalChart;
use crate::object::{ObjectId, Problem};
use crate::source::file::{self, Reader};

/// Long enough for a large index over a slow link.
const DEADLINE: Duration = Duration::from_secs(300);

/// Reads one object from the cluster, and blocks while it does. `None` if it does not exist.
pub(crate) type Lookup<'a> = &'a dyn Fn(&ObjectId) -> Result<Option<Value>, String>;

pub(crate) struct Chart {
    pub(super) files: Files,
    pub(super) traits: Traits,
}

/// `pin` is the version that this source first gave, on any node.
pub(crate) fn obtain(
    input: &ChartInput,
    pin: Option<&str>,
    store: &ChartStore,
    lookup: Lookup<'_>,
) -> Result<Chart, Problem> {
    let open = |files: Files| match archive::traits(&files) {
        Ok(traits) => Ok(Chart { files, traits }),
        Err(message) => Err(input.problem(message)),
    };
    let remote = match (&input.local, &input.spec.source) {
        (Some(local), _) => return open(read_local(local, input)?),
        (None, Source::Local(_)) => return Err(input.problem("its chart was not found")),
        (None, Source::Content { base64, .. }) => {
            let bytes = BASE64_STANDARD.decode(base64).map_err(|_| {
                let message =
                    "spec.chartContent is not base64; make it with `base64 -w0 CHART.tgz`";
                ChartInput::problem_at(&input.manifest, "chartContent", message.into())
            })?;
            return open(as_files(bytes));
        }
        (None, Source::Remote(remote)) => remote,
    };
    let stored = store
        .archive(remote, pin)
        .and_then(|path| file::read_regular(&path).ok());
    if let Some(Ok(chart)) = stored.map(|(bytes, _)| open(as_files(bytes))) {
        return Ok(chart);
    }

    let failure = |message: String| Problem {
        is_passing: true,
        ..ChartInput::problem_at(&input.manifest, "chart", message)
    };
    let bytes = pull(remote, pin, input, lookup)
        .map_err(|error| failure(format!("the chart cannot be pulled: {error}")))?;
    let chart = open(as_files(bytes.clone())).map_err(|problem| failure(problem.message))?;
    let version = &chart.traits.version;
    if let Some(pin) = pin.filter(|pin| pin != version) {
        return Err(failure(format!(
            "its URL now gives version {version:?}, and the cluster has {pin:?}; to upgrade, set spec.version to {version:?}"
        )));
    }
    store
        .put_archive(remote, version, &bytes)
        .map_err(|error| failure(format!("the pulled chart cannot be stored: {error}")))?;
    Ok(chart)
}

fn as_files(archive: Vec<u8>) -> Files {
    Files::from([(String::new(), archive)])
}

fn read_local(chart: &LocalChart, input: &ChartInput) -> Result<Files, Problem> {
    match local::read(&chart.path, &Reader::new(&BTreeSet::new())) {
        Ok(files) if local::hash_of(&files) == chart.content => Ok(files),
        _ => Err(Problem {
            is_passing: true,
            ..input.problem("its chart changed while it was read")
        }),
    }
}

fn pull(
    remote: &Remote,
    pin: Option<&str>,
    input: &ChartInput,
    lookup: Lookup<'_>,
) -> Result<Vec<u8>, Error> {
    let helm = Helm::new()?;
    let read = |id: &ObjectId| {
        let declared = input
            .credentials
            .iter()
            .find(|object| object.id.scoped(true) == *id);
        let found = match declared {
            Some(object) => Some(object.value()),
            None => lookup(id).map_err(Error::Refused)?,
        };
        found.ok_or_else(|| Error::Refused(format!("{id} is in no file and not in the cluster")))
    };

    let mut access = Vec::new();
    let mut authorities = remote.ca.clone();
    if let Some(id) = &remote.ca_config_map {
        for (_, pem) in read(id)?["data"].as_object().into_iter().flatten() {
            authorities = format!("{authorities}\n{}", pem.as_str().unwrap_or_default());
        }
    }
    if !authorities.is_empty() {
        helm.write("ca.pem", authorities.as_bytes())?;
        access.push(format!("--ca-file={}", helm.path("ca.pem").display()));
    }
    if remote.skip_tls_verify {
        access.push("--insecure-skip-tls-verify".into());
    }
    let auth = remote
        .auth_secret
        .as_ref()
        .map(read)
        .transpose()?
        .unwrap_or_default();
    for (key, flag) in [("tls.crt", "--cert-file"), ("tls.key", "--key-file")] {
        if let Some(pem) = secret_text(&auth, key) {
            helm.write(key, pem.as_bytes())?;
            access.push(format!("{flag}={}", helm.path(key).display()));
        }
    }

    let mut arguments = vec!["pull".into(), "--destination=pulled".into()];
    let version = pin.unwrap_or(&remote.version);
    if !version.is_empty() {
        arguments.push(format!("--version={version}"));
    }
    if remote.plain_http {
        arguments.push("--plain-http".into());
    }
    if let Some(id) = &remote.registry_secret {
        let config = secret_text(&read(id)?, ".dockerconfigjson")
            .ok_or_else(|| Error::Refused(format!("{id} has no key .dockerconfigjson")))?;
        helm.write("registry.json", config.as_bytes())?;
        arguments.push("--registry-config=registry.json".into());
    }
    let chart = if remote.repo.is_empty() {
        remote.chart.clone()
    } else {
        add_repository(&helm, remote, &auth, &access)?;
        format!("repository/{}", remote.chart)
    };
    arguments.extend(access);
    arguments.extend(["--".into(), chart]);

    std::fs::create_dir(helm.path("pulled"))?;
    helm.run(&arguments, "", DEADLINE)?;
    let archive = std::fs::read_dir(helm.path("pulled"))?.next();
    let archive = archive.ok_or_else(|| Error::Refused("helm has pulled no file".into()))??;
    let (bytes, _) =
        file::read_regular(&archive.path()).map_err(|error| Error::Refused(error.to_string()))?;
    Ok(bytes)
}

/// `helm pull` takes a password only on its command line, where every user of the node could read it.
fn add_repository(
    helm: &Helm,
    remote: &Remote,
    auth: &Value,
    access: &[String],
) -> Result<(), Error> {
    let mut arguments = vec!["repo".into(), "add".into()];
    arguments.extend_from_slice(access);
    if let Some(username) = secret_text(auth, "username") {
        arguments.extend([
            format!("--username={}", username.trim()),
            "--password-stdin".into(),
        ]);
    }
    if remote.pass_credentials {
        arguments.push("--pass-credentials".into());
    }
    arguments.extend(["--".into(), "repository".into(), remote.repo.clone()]);
    let password = secret_text(auth, "password").unwrap_or_default();
    helm.run(&arguments, &password, DEADLINE).map(drop)
}
