//! From a kubeconfig to a client, as kubectl would read it.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use http::{HeaderValue, header};
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::client::{Cluster, DEADLINE};
use super::error::Error;
use super::transport;

impl Cluster {
    /// Reads the first of `kubeconfigs` that exists. A client reads the kubeconfig, its certificate and its
    /// token file only once, so rotated credentials are picked up by connecting again.
    pub(crate) async fn connect(kubeconfigs: &[PathBuf]) -> Result<Self, Error> {
        let Some(path) = kubeconfigs
            .iter()
            .find(|path| path.try_exists().unwrap_or(true))
        else {
            return Err(Error::NoKubeconfig(kubeconfigs.to_vec()));
        };
        let config = configure(path).await?;
        let building = tokio::task::spawn_blocking(move || transport::client(config));
        match tokio::time::timeout(DEADLINE, building).await {
            Ok(Ok(Ok(client))) => Ok(Self {
                client,
                kubeconfig: path.as_path().into(),
            }),
            Ok(Ok(Err(error))) => Err(unusable(path, error)),
            Ok(Err(_)) | Err(_) => Err(unusable(path, "its credential plugin did not answer")),
        }
    }
}

async fn configure(path: &Path) -> Result<kube::Config, Error> {
    let kubeconfig = Kubeconfig::read_from(path).map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, _) if cause.kind() == ErrorKind::PermissionDenied => {
            Error::Permission(path.into())
        }
        // The parser quotes the lines around a fault, and those hold credentials.
        other => unusable(path, other.to_string().lines().next().unwrap_or_default()),
    })?;
    let names_proxy = kubeconfig
        .clusters
        .iter()
        .flat_map(|named| &named.cluster)
        .any(|cluster| cluster.proxy_url.is_some());
    let config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
    let mut config = config.map_err(|error| match error {
        KubeconfigError::ParseNoProxy(_) => unusable(
            path,
            format!("{error}; correct the environment variable NO_PROXY"),
        ),
        other => unusable(path, other),
    })?;
    // kubectl never takes HTTPS_PROXY for loopback, which is where k3s and rke2 listen.
    if !names_proxy && config.cluster_url.host().is_some_and(is_loopback) {
        config.proxy_url = None;
    }
    read_token_file(&mut config.auth_info).map_err(|cause| unusable(path, cause))?;
    config.headers.push((
        header::USER_AGENT,
        HeaderValue::from_static(concat!("manifestd/", env!("CARGO_PKG_VERSION"))),
    ));
    Ok(config)
}

/// Follows client-go: white space around the token is ignored, and a readable file wins over `token`.
/// kube would send the file's final newline as part of the token.
fn read_token_file(user: &mut AuthInfo) -> Result<(), String> {
    let Some(path) = user.token_file.take() else {
        return Ok(());
    };
    let cause = match std::fs::read_to_string(&path) {
        Ok(text) if text.trim().is_empty() => format!("its tokenFile {path} is empty"),
        Ok(text) => {
            user.token = Some(text.trim().into());
            return Ok(());
        }
        Err(error) => format!("its tokenFile {path} cannot be read: {error}"),
    };
    if user.token.is_some() {
        Ok(())
    } else {
        Err(cause)
    }
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host
            .trim_matches(['[', ']'])
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}

fn unusable(path: &Path, cause: impl ToString) -> Error {
    Error::Kubeconfig {
        path: path.into(),
        cause: cause.to_string(),
    }
}
