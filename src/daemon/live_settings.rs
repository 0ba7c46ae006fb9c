//! The last good settings, and the watch on the files that they name.

use std::path::PathBuf;
use std::sync::Arc;

use tracing::{error, info, warn};

use super::watch::{Reader, Watcher};
use crate::protocol::Error;
use crate::settings::{Loader, Settings};

pub(super) struct LiveSettings {
    pub(super) watcher: Watcher,
    loader: Loader,
    files: Vec<PathBuf>,
    current: Arc<Settings>,
    /// Why the settings files are not in use. It is kept so that it is logged only once.
    fault: Option<String>,
    /// The `stateDir` of the files, which can differ from the one in use.
    next_state_dir: PathBuf,
}

impl LiveSettings {
    pub(super) fn load(loader: Loader) -> Result<Self, Error> {
        let settings = loader
            .load()
            .map_err(|error| Error::Refused(error.to_string()))?;
        let files = loader.files();
        let watcher = Watcher::new(&settings, &files);
        let next_state_dir = settings.state_dir.clone();
        Ok(Self {
            watcher,
            loader,
            files,
            current: Arc::new(settings),
            fault: None,
            next_state_dir,
        })
    }

    pub(super) fn current(&self) -> Arc<Settings> {
        self.current.clone()
    }

    pub(super) fn are_valid(&self) -> bool {
        self.fault.is_none()
    }

    /// Reads the files again, and returns the settings if they are good and have changed.
    pub(super) fn reload(&mut self, reader: Reader) -> Option<Arc<Settings>> {
        let files = self.loader.files();
        // Half of a settings file is often valid, and could disable an addon. Another wake-up
        // comes when the file is finished.
        if self
            .watcher
            .being_written(reader)
            .iter()
            .any(|open| files.contains(open))
        {
            return None;
        }
        let changed = self
            .read()
            .filter(|settings| *settings != *self.current)
            .map(Arc::new);
        if let Some(settings) = &changed {
            info!("settings reloaded");
            self.current = settings.clone();
        }
        if changed.is_some() || files != self.files {
            self.watcher.follow(&self.current, &files);
            self.files = files;
        }
        changed
    }

    fn read(&mut self) -> Option<Settings> {
        let loaded = self.loader.load().map_err(|error| error.to_string());
        let fault = loaded.as_ref().err().cloned();
        if fault != self.fault {
            match &fault {
                Some(fault) => error!("keeping the last good settings: {fault}"),
                None => info!("the settings are good again"),
            }
            self.fault = fault;
        }

        let mut settings = loaded.ok()?;
        let wanted = std::mem::replace(&mut settings.state_dir, self.current.state_dir.clone());
        if wanted != self.next_state_dir && wanted != settings.state_dir {
            warn!(
                "stateDir stays {} until the daemon is restarted",
                settings.state_dir.display()
            );
        }
        self.next_state_dir = wanted;
        Some(settings)
    }
}
