//! Keeps an inotify watch on each directory of the [`Places`], and passes on the events that matter.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use notify::{
    Config, ErrorKind, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _,
};

use super::mailbox::{Mailbox, Message};
use super::places::Places;
use super::stamp::Stamp;
use super::writers::Writers;

/// What notify's thread needs to handle an event.
#[derive(Clone)]
struct Handler {
    places: Arc<Mutex<Arc<Places>>>,
    writers: Arc<Writers>,
    worker: Mailbox,
}

impl Handler {
    fn places(&self) -> Arc<Places> {
        Arc::clone(&self.places.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl notify::EventHandler for Handler {
    fn handle_event(&mut self, event: notify::Result<Event>) {
        match event {
            Ok(mut event) if !event.need_rescan() => {
                // A directory that is watched for one entry, as /etc may be, has others too.
                let places = self.places();
                event
                    .paths
                    .retain(|path| places.include(path) && self.writers.note(event.kind, path));
                if !event.paths.is_empty() {
                    self.worker.send(Message::Event(event));
                }
            }
            _ => {
                self.writers.forget_open();
                self.worker.send(Message::Resync);
            }
        }
    }
}

pub(super) struct Watches {
    handler: Handler,
    inotify: Option<RecommendedWatcher>,
    /// The device and inode of each watched directory.
    watched: BTreeMap<PathBuf, (u64, u64)>,
}

impl Watches {
    pub(super) fn new(writers: Arc<Writers>, worker: Mailbox) -> Self {
        let handler = Handler {
            places: Arc::default(),
            writers,
            worker,
        };
        Self {
            handler,
            inotify: None,
            watched: BTreeMap::new(),
        }
    }

    pub(super) fn places(&self) -> Arc<Places> {
        self.handler.places()
    }

    /// Moves the watches to `places`. Returns whether any watch is new.
    pub(super) fn update(&mut self, places: Places) -> notify::Result<bool> {
        let mut wanted = BTreeMap::new();
        for directory in places.directories() {
            if let Some(stamp) = Stamp::of(directory) {
                wanted.insert(directory.to_owned(), stamp.identity);
            }
        }
        let shared = &self.handler.places;
        *shared.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(places);

        let inotify = match &mut self.inotify {
            Some(inotify) => inotify,
            none => {
                // Opens and reads are left out of the mask, or each scan would cause the next.
                let mask = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
                let config = Config::default().with_event_kinds(mask);
                none.insert(RecommendedWatcher::new(self.handler.clone(), config)?)
            }
        };
        let alive: BTreeSet<_> = inotify
            .watched_paths()?
            .into_iter()
            .map(|watched| watched.path)
            .collect();
        self.watched.retain(|path, identity| {
            let is_current = wanted.get(path) == Some(identity);
            if !is_current {
                // The kernel has dropped the watch already if the directory is gone.
                let _ = inotify.unwatch(path);
            }
            is_current && alive.contains(path)
        });

        let mut any_new = false;
        for (path, identity) in wanted {
            if self.watched.contains_key(&path) {
                continue;
            }
            match inotify.watch(&path, RecursiveMode::NonRecursive) {
                Ok(()) => {
                    self.watched.insert(path, identity);
                    any_new = true;
                }
                Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch) => return Err(error),
                // The directory is gone or closed to us, which the scan reports.
                Err(_) => {}
            }
        }
        Ok(any_new)
    }
}
