//! Runs Helm in a directory of its own, which is in memory since values may be secret.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use crate::source::program::{self, Failure, MEMORY};

/// What a kubeconfig's credential plugin and a pull may need of our environment.
const INHERITED: [&str; 9] = [
    "PATH",
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("helm is not on the PATH; install Helm 3.19 or later")]
    Missing,
    #[error("cannot use {MEMORY} for Helm's files: {0}")]
    Io(#[from] io::Error),
    #[error("helm {0}")]
    Run(Failure),
    /// Helm's own words, without the path of its directory.
    #[error("{0}")]
    Refused(String),
}

/// The directory is readable by its owner alone, and is removed when this is dropped.
pub(super) struct Helm {
    program: PathBuf,
    home: TempDir,
}

impl Helm {
    pub(super) fn new() -> Result<Self, Error> {
        let program = program::find("helm").ok_or(Error::Missing)?;
        let home = tempfile::Builder::new()
            .prefix("manifestd-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(MEMORY)?;
        Ok(Self { program, home })
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Helm finds the file under `name`, since it runs in its directory.
    pub(super) fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap_or(Path::new(MEMORY)))?;
        fs::write(path, content)
    }

    pub(super) fn run(
        &self,
        arguments: &[String],
        input: &str,
        deadline: Duration,
    ) -> Result<String, Error> {
        let home = self.home.path();
        let mut command = program::command(&self.program, arguments);
        command
            .current_dir(home)
            .env("HOME", home)
            .env("TMPDIR", home);
        for name in INHERITED {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        match program::run(command, input, deadline) {
            Ok(output) => Ok(String::from_utf8_lossy(&output).into_owned()),
            Err(Failure::Exit(stderr)) => {
                let error = stderr
                    .split_once("Error: ")
                    .map_or(stderr.as_str(), |(_, error)| error);
                let error = error.split(" Use --debug flag").next().unwrap_or_default();
                // Each run has a new home, so this advice of Helm's cannot help.
                let error = error.replace(" (try 'helm repo update')", "");
                Err(Error::Refused(
                    error.replace(&format!("{}/", home.display()), ""),
                ))
            }
            Err(other) => Err(Error::Run(other)),
        }
    }
}

impl Error {
    /// Whether the same input may well work in a moment.
    pub(super) fn is_passing(&self) -> bool {
        match self {
            Self::Missing | Self::Io(_) | Self::Run(Failure::Start(_) | Failure::Deadline(_)) => {
                true
            }
            Self::Refused(words) => words.to_lowercase().contains("cluster unreachable"),
            Self::Run(_) => false,
        }
    }
}
