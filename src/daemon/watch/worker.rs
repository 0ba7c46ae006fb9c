//! The thread that keeps the watches in place and turns a burst of events into one wake-up.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use notify::event::{EventKind, ModifyKind};
use notify::{
    Config, ErrorKind, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _,
};
use tracing::{info, warn};

use crate::model::is_input;

use super::Shared;
use super::places::{self, Places, Stamp};

/// A burst ends after this much silence, or at the latest after `LONGEST_BURST`.
const QUIET: Duration = Duration::from_millis(5);
const LONGEST_BURST: Duration = Duration::from_millis(500);
/// Editors and git remove a file to replace it. A scan in that gap would roll out the addon without its drop-in.
const QUIET_AFTER_REMOVAL: Duration = Duration::from_millis(250);
/// How often to look while inotify cannot be had.
const POLL: Duration = Duration::from_secs(2);

pub(super) enum Message {
    Event(notify::Result<Event>),
    Survey,
    Stop,
}

pub(super) struct Worker {
    roots: Vec<PathBuf>,
    shared: Arc<Shared>,
    sender: Sender<Message>,
    inotify: Option<RecommendedWatcher>,
    /// The device and inode of each watched directory.
    watched: BTreeMap<PathBuf, (u64, u64)>,
    /// What the last look found, while polling stands in for events.
    polled: Option<BTreeMap<PathBuf, Stamp>>,
}

/// What a burst of messages calls for.
#[derive(Default)]
struct Burst {
    survey: bool,
    wake: bool,
    stop: bool,
    /// Inputs that were created, renamed or removed.
    moved: Vec<PathBuf>,
}

impl Burst {
    /// How much silence ends it.
    fn quiet(&mut self) -> Duration {
        while self.moved.pop_if(|path| path.exists()).is_some() {}
        if self.moved.is_empty() {
            QUIET
        } else {
            QUIET_AFTER_REMOVAL
        }
    }
}

impl Worker {
    /// The watches are in place when this returns.
    pub(super) fn start(roots: Vec<PathBuf>, shared: Arc<Shared>) -> Sender<Message> {
        let (sender, receiver) = mpsc::channel();
        let mut worker = Self {
            roots,
            shared,
            sender: sender.clone(),
            inotify: None,
            watched: BTreeMap::new(),
            polled: None,
        };
        worker.survey();
        if let Err(error) = std::thread::Builder::new()
            .name("watch".into())
            .spawn(move || worker.run(&receiver))
        {
            warn!("cannot watch the files ({error}); changes are found on each resync only");
        }
        sender
    }

    fn run(mut self, messages: &Receiver<Message>) {
        let mut next_poll = Instant::now() + POLL;
        loop {
            let patience = self.polled.as_ref().map_or(Duration::MAX, |_| {
                next_poll.saturating_duration_since(Instant::now())
            });
            let mut burst = Burst::default();
            match messages.recv_timeout(patience) {
                Ok(message) => self.take(message, &mut burst),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            let started = Instant::now();
            while burst.wake && started.elapsed() < LONGEST_BURST {
                let Ok(message) = messages.recv_timeout(burst.quiet()) else {
                    break;
                };
                self.take(message, &mut burst);
            }
            if burst.stop {
                return;
            }
            if self.polled.is_some() && Instant::now() >= next_poll {
                burst.wake |= self.poll();
                next_poll = Instant::now() + POLL;
            } else if burst.survey {
                self.survey();
            }
            if burst.wake {
                self.shared.changed.notify_one();
            }
        }
    }

    fn take(&self, message: Message, burst: &mut Burst) {
        burst.wake = true;
        match message {
            Message::Stop => burst.stop = true,
            Message::Event(Ok(event)) if !event.need_rescan() => {
                let renames = matches!(
                    event.kind,
                    EventKind::Create(_)
                        | EventKind::Remove(_)
                        | EventKind::Modify(ModifyKind::Name(_))
                );
                let places = self.shared.places();
                for path in &event.paths {
                    let may_lead_on = || {
                        path.symlink_metadata()
                            .is_ok_and(|it| it.is_dir() || it.is_symlink())
                    };
                    if renames && is_input(&path.to_string_lossy()) {
                        burst.moved.push(path.clone());
                    }
                    burst.survey |= renames && (places.leads_elsewhere(path) || may_lead_on());
                }
            }
            Message::Event(_) | Message::Survey => burst.survey = true,
        }
    }

    /// Returns whether anything changed. A file counts as being written until two looks agree on it.
    fn poll(&mut self) -> bool {
        self.shared.set_places(Places::survey(&self.roots));
        let (now, before) = (
            self.shared.places().stamps(),
            self.polled.take().unwrap_or_default(),
        );
        let settling = !self.shared.writers.open().is_empty();
        let changed = now
            .iter()
            .filter(|(path, stamp)| before.get(*path) != Some(stamp))
            .map(|(path, _)| path.clone());
        self.shared.writers.replace(changed);
        let differs = now != before;
        self.polled = Some(now);
        if !differs && self.watch().is_ok() {
            info!("inotify works again");
            self.polled = None;
            self.survey();
            return true;
        }
        differs || settling
    }

    /// Looks again after each new watch, because a directory can fill before its watch is in place.
    fn survey(&mut self) {
        let started = Instant::now();
        loop {
            self.shared.set_places(Places::survey(&self.roots));
            match self.watch() {
                Ok(true) if started.elapsed() < LONGEST_BURST => {}
                Ok(true) => return drop(self.sender.send(Message::Survey)),
                Ok(false) => return,
                Err(_) if self.polled.is_some() => return,
                Err(error) => {
                    warn!(
                        "cannot watch the files ({error}), so they are polled every {} seconds; \
                         raise the sysctls fs.inotify.max_user_watches and fs.inotify.max_user_instances",
                        POLL.as_secs()
                    );
                    self.polled = Some(self.shared.places().stamps());
                    return;
                }
            }
        }
    }

    /// Makes the watches those of `places`, and returns whether any is new.
    fn watch(&mut self) -> notify::Result<bool> {
        let inotify = match &mut self.inotify {
            Some(inotify) => inotify,
            none => none.insert(connect(Arc::clone(&self.shared), self.sender.clone())?),
        };
        let places = self.shared.places();
        let identities = places
            .directories()
            .into_iter()
            .filter_map(|path| Some((path, places::stamp(path)?)));
        let wanted: BTreeMap<_, _> = identities
            .map(|(path, (device, inode, ..))| (path.to_owned(), (device, inode)))
            .collect();
        let alive: BTreeSet<_> = inotify
            .watched_paths()?
            .into_iter()
            .map(|watched| watched.path)
            .collect();
        self.watched.retain(|path, identity| {
            let current = wanted.get(path) == Some(identity);
            if !current {
                // The kernel has dropped it already if the directory is gone.
                let _ = inotify.unwatch(path);
            }
            current && alive.contains(path)
        });
        let mut added = false;
        let missing: Vec<_> = wanted
            .into_iter()
            .filter(|(path, _)| !self.watched.contains_key(path))
            .collect();
        for (path, identity) in missing {
            match inotify.watch(&path, RecursiveMode::NonRecursive) {
                Ok(()) => added |= self.watched.insert(path, identity).is_none(),
                Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch) => return Err(error),
                // It is gone or closed to us, which the scan reports.
                Err(_) => {}
            }
        }
        Ok(added)
    }
}

/// Opens and reads are left out of the mask, or each scan would cause the next.
fn connect(shared: Arc<Shared>, worker: Sender<Message>) -> notify::Result<RecommendedWatcher> {
    let handle = move |mut event: notify::Result<Event>| {
        let news = match &mut event {
            Ok(event) if !event.need_rescan() => {
                // A directory that is watched for one entry, as /etc may be, has others that are none of our business.
                let places = shared.places();
                event.paths.retain(|path| places.include(path));
                event
                    .paths
                    .iter()
                    .filter(|path| shared.writers.note(event.kind, path))
                    .count()
                    > 0
            }
            // A close may be among the events that were lost.
            _ => {
                shared.writers.replace([]);
                true
            }
        };
        if news {
            let _ = worker.send(Message::Event(event));
        }
    };
    RecommendedWatcher::new(
        handle,
        Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE),
    )
}
