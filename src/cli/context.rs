//! What every command has: the settings, a way to ask the engine, a way to print, and an exit status.

use std::io;
use std::path::{Component, Path, PathBuf};

use serde::Serialize;

use super::print::{self, Format, ProgressBar, Text};
use crate::control;
use crate::protocol::{self, Operation, Reply, Request};
use crate::report::{Plan, Status};
use crate::settings::{self, Loader, Settings};
use crate::suggest::did_you_mean;

pub(super) const NEEDS_YES: &str = "Nothing was changed; add --yes to go ahead.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Fine = 0,
    /// An addon failed; for `plan` and `diff`, there are differences.
    Attention = 1,
    CouldNotRun = 2,
}

impl Exit {
    pub(super) fn attention_if(needed: bool) -> Self {
        if needed { Self::Attention } else { Self::Fine }
    }

    /// The statuses of `kubectl diff`.
    pub(super) fn of_comparison(differs: bool, failed: bool) -> Self {
        if failed {
            Self::CouldNotRun
        } else {
            Self::attention_if(differs)
        }
    }
}

pub(super) type Outcome = Result<Exit, Error>;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Settings(#[from] settings::Error),
    #[error("{0}{hint}", hint = hint(.0))]
    Control(#[from] protocol::Error),
    #[error("cannot print: {0}")]
    Print(#[from] io::Error),
    #[error("{0}")]
    Refused(String),
}

fn hint(error: &protocol::Error) -> String {
    let protocol::Error::UnknownAddon { name, known } = error else {
        return String::new();
    };
    let same_stem = |other: &&String| Path::new(other).file_stem() == Path::new(name).file_stem();
    match (
        known.iter().find(same_stem),
        did_you_mean(name, known.iter().map(String::as_str)),
    ) {
        (Some(meant), _) => format!(" (did you mean {meant:?}?)"),
        (None, hint) if hint.is_empty() => "; `manifestd status` lists them".into(),
        (None, hint) => hint,
    }
}

pub(super) struct Context {
    pub(super) settings: Settings,
    pub(super) format: Format,
    loader: Loader,
}

/// The flag of the commands that can look at a release before it is dropped in.
#[derive(clap::Args)]
pub(super) struct ReleaseFlag {
    /// Act as if this release file were in the directory
    #[arg(long = "release", value_name = "FILE")]
    pub(super) file: Option<PathBuf>,
}

impl Context {
    pub(super) fn without_settings(format: Format) -> Self {
        Self {
            settings: Settings::default(),
            format,
            loader: Loader::default(),
        }
    }

    pub(super) fn with_release(mut self, flag: &ReleaseFlag) -> Result<Self, Error> {
        if let Some(file) = flag.file.as_ref().filter(|file| !file.is_file()) {
            return Err(Error::Refused(format!(
                "--release: {} is not a file",
                file.display()
            )));
        }
        self.settings.releases.previewed.clone_from(&flag.file);
        Ok(self)
    }

    pub(super) fn load(loader: &Loader, format: Format) -> Result<Self, Error> {
        Ok(Self {
            settings: loader.load()?,
            format,
            loader: loader.clone(),
        })
    }

    /// An addon's name, also where a shell completed it as a path: `./web.yaml`, `shop/`, `/var/lib/manifests/web.yaml`.
    pub(super) fn addon(&self, typed: &str) -> String {
        let mut roots = self.settings.roots().rev();
        let path = roots
            .find_map(|root| Path::new(typed).strip_prefix(root).ok())
            .unwrap_or(Path::new(typed));
        let name: std::path::PathBuf = path
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        name.to_str()
            .filter(|name| !name.is_empty())
            .unwrap_or(typed)
            .to_owned()
    }

    pub(super) fn addons(&self, typed: &[String]) -> Vec<String> {
        typed.iter().map(|name| self.addon(name)).collect()
    }

    pub(super) fn call(&self, request: Request) -> Result<Reply, protocol::Error> {
        let writes = request.writes();
        let bar = ProgressBar::new("objects");
        let reply = control::call(&self.settings, request, &mut |progress| {
            bar.show(progress, "")
        })?;
        if writes {
            self.loader.record(&self.settings);
        }
        Ok(reply)
    }

    pub(super) fn status(&self, addons: Vec<String>) -> Result<Status, Error> {
        match control::call(&self.settings, Request::Status { addons }, &mut |_| {})? {
            Reply::Status(status) => Ok(status),
            _ => Err(protocol::Error::wrong_reply().into()),
        }
    }

    pub(super) fn plan(&self, operation: Operation, write: bool) -> Result<Plan, Error> {
        match self.call(Request::Change { operation, write })? {
            Reply::Plan(plan) => Ok(plan),
            _ => Err(protocol::Error::wrong_reply().into()),
        }
    }

    /// Carries out `operation`, or without `write` shows what it would do.
    pub(super) fn change(&self, operation: Operation, write: bool) -> Outcome {
        let plan = self.plan(operation, write)?;
        self.print(&plan, || print::plan(&plan, NEEDS_YES))?;
        Ok(Exit::attention_if(!plan.failures.is_empty()))
    }

    /// Prints `report` in the format that was asked for.
    pub(super) fn print(
        &self,
        report: &impl Serialize,
        text: impl FnOnce() -> Text,
    ) -> io::Result<()> {
        match self.format {
            Format::Text => text().print(),
            Format::Json => print::json(report),
            Format::Yaml => print::data(&crate::yaml::write(&serde_json::to_value(report)?)),
        }
    }
}
