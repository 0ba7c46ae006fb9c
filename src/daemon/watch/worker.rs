//! The thread that keeps the watches in place and turns a burst of events into one wake-up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use notify::Event;
use notify::event::{CreateKind, EventKind, ModifyKind, RenameMode};
use tokio::sync::watch;
use tracing::{info, warn};

use crate::model::names;

use super::burst::{AFTER_ONE_FILE, AFTER_REMOVAL, Burst, Change};
use super::mailbox::{Mailbox, Message};
use super::places::Places;
use super::stamp::Stamp;
use super::watches::Watches;
use super::writers::Writers;

/// How often to look while inotify cannot be had.
const POLL: Duration = Duration::from_secs(2);
/// How long one survey goes on finding new directories before the events get their turn.
const LONGEST_SURVEY: Duration = Duration::from_millis(500);

pub(super) struct Worker {
    roots: Vec<PathBuf>,
    watches: Watches,
    writers: Arc<Writers>,
    mailbox: Mailbox,
    /// Publishes `received` at the end of each burst.
    wake: watch::Sender<u64>,
    received: u64,
    burst: Option<Burst>,
    /// When to look for the directories to watch, because they may have changed.
    next_survey: Option<Instant>,
    /// Whether the burst may have changes that sent no event.
    lacks_events: bool,
    /// Present while polling stands in for inotify.
    poll: Option<Poll>,
}

struct Poll {
    next: Instant,
    stamps: BTreeMap<PathBuf, Stamp>,
}

impl Worker {
    /// The watches are in place when this returns.
    pub(super) fn start(
        roots: Vec<PathBuf>,
        writers: Arc<Writers>,
        wake: watch::Sender<u64>,
    ) -> Mailbox {
        let (mailbox, messages) = Mailbox::new();
        let mut worker = Self {
            roots,
            watches: Watches::new(Arc::clone(&writers), mailbox.clone()),
            writers,
            mailbox: mailbox.clone(),
            wake,
            received: 0,
            burst: None,
            next_survey: None,
            lacks_events: false,
            poll: None,
        };
        worker.survey();
        worker.join_burst_in_progress();
        let thread = std::thread::Builder::new().name("watch".into());
        let writers = Arc::clone(&worker.writers);
        if let Err(error) = thread.spawn(move || worker.run(&messages)) {
            warn!("cannot watch the files ({error}); changes are found on each resync only");
            writers.confirm_all();
        }
        mailbox
    }

    /// The daemon can start while files arrive. If all manifests are fresh, a pass could do no more
    /// than mark them as pending, so it waits for them.
    fn join_burst_in_progress(&mut self) {
        let unconfirmed = self.writers.unconfirmed();
        let places = self.watches.places();
        let stamps = places.stamps();
        let is_manifest =
            |path: &&PathBuf| is_input(path) && places.trees().any(|tree| path.starts_with(tree));
        let (fresh, still): (Vec<_>, Vec<_>) = stamps
            .keys()
            .filter(is_manifest)
            .partition(|path| unconfirmed.contains(*path));
        let until = if still.is_empty() && !fresh.is_empty() {
            self.writers.last_confirmation()
        } else {
            self.directories_settle_at()
        };
        if let Some(until) = until {
            self.burst().hold_until(until);
            self.mailbox.send(Message::Resync);
        }
    }

    fn run(mut self, messages: &Receiver<Message>) {
        loop {
            let patience = match self.next_deadline() {
                Some(deadline) => deadline.saturating_duration_since(Instant::now()),
                None => Duration::MAX,
            };
            let first = match messages.recv_timeout(patience) {
                Ok(message) => Some(message),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            // What is queued comes first: on a busy machine, a late thread is no sign of silence.
            for message in first.into_iter().chain(messages.try_iter()) {
                self.received += 1;
                match message {
                    Message::Event(event) => self.take(&event),
                    Message::Resync => self.resync(),
                    Message::Follow(roots) => {
                        self.roots = roots;
                        self.resync();
                    }
                    Message::Stop => return,
                }
            }
            self.do_what_is_due();
        }
    }

    fn next_deadline(&self) -> Option<Instant> {
        let deadlines = [
            self.next_survey,
            self.poll.as_ref().map(|poll| poll.next),
            match &self.burst {
                Some(burst) => Some(burst.end()),
                None => self.writers.next_confirmation(),
            },
        ];
        deadlines.into_iter().flatten().min()
    }

    fn do_what_is_due(&mut self) {
        let now = Instant::now();
        let burst_is_due = self.burst.as_ref().is_some_and(|burst| burst.end() <= now);
        let poll_is_due = self.poll.as_ref().is_some_and(|poll| poll.next <= now);
        let survey_is_due = self
            .next_survey
            .is_some_and(|time| time <= now || burst_is_due);
        if poll_is_due || survey_is_due {
            self.survey();
        }
        if burst_is_due {
            self.end_burst();
        } else if self.burst.is_none() && self.writers.confirm_still() {
            self.burst();
        }
    }

    /// The burst in progress, which begins now if there is none.
    fn burst(&mut self) -> &mut Burst {
        self.burst.get_or_insert_with(|| Burst::new(Instant::now()))
    }

    fn resync(&mut self) {
        self.burst();
        self.lacks_events = true;
        self.next_survey = Some(Instant::now());
    }

    fn take(&mut self, event: &Event) {
        let now = Instant::now();
        let places = self.watches.places();
        let changes_names = matches!(
            event.kind,
            EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
        );
        for path in &event.paths {
            let burst = self.burst();
            if let Some(change) = change(event.kind, path, &places) {
                burst.note(change, path.clone(), now);
            }
            if changes_names && (places.leads_elsewhere(path) || path.is_symlink() || path.is_dir())
            {
                self.next_survey.get_or_insert(now + AFTER_ONE_FILE);
            }
        }
    }

    /// Wakes the daemon, unless the files show that the burst goes on.
    fn end_burst(&mut self) {
        let Some(mut burst) = self.burst.take() else {
            return;
        };
        self.writers.confirm_still();
        // What replaces a removed file may be in a new directory, and not be confirmed yet.
        if burst.has_removal()
            && let Some(until) = self.writers.last_confirmation()
        {
            burst.hold_until(until);
        }
        if self.lacks_events
            && let Some(until) = self.directories_settle_at()
        {
            burst.hold_until(until);
            self.next_survey = Some(until);
        }
        let now = Instant::now();
        if now < burst.end() {
            self.burst = Some(burst);
            return;
        }
        self.lacks_events = false;
        let places = self.watches.places();
        self.writers.tidy(|path| places.include(path));
        // Events that never pause would keep every pass from starting, so after a burst that was
        // cut off they all count as settled, until the next one ends.
        if burst.is_cut_off(now) {
            self.wake.send_replace(u64::MAX);
        } else {
            self.wake.send_replace(self.received);
        }
    }

    /// Without events, a directory's own time of change is the only sign of a removal.
    fn directories_settle_at(&self) -> Option<Instant> {
        let now = SystemTime::now();
        let places = self.watches.places();
        let left = places
            .trees()
            .filter_map(|tree| Stamp::of(tree)?.left_of(AFTER_REMOVAL, now))
            .max()?;
        Some(Instant::now() + left)
    }

    /// Puts the watches in place, and finds the files that changed without one.
    fn survey(&mut self) {
        self.next_survey = None;
        let watching = self.watch();
        let stamps = self.watches.places().stamps();
        self.writers.doubt(&stamps);

        let before = self.poll.take();
        if before.as_ref().is_some_and(|poll| poll.stamps != stamps) {
            self.mailbox.send(Message::Resync);
        }
        let Err(error) = watching else {
            if before.is_some() {
                info!("inotify works again");
            }
            return;
        };
        if before.is_none() {
            warn!(
                "cannot watch the files ({error}), so they are polled every {} seconds; \
                 raise the sysctls fs.inotify.max_user_watches and fs.inotify.max_user_instances",
                POLL.as_secs()
            );
        }
        let next = Instant::now() + POLL;
        self.poll = Some(Poll { next, stamps });
    }

    /// Looks again after each new watch, because a directory can fill before its watch is in place.
    fn watch(&mut self) -> notify::Result<()> {
        let started = Instant::now();
        while self.watches.update(Places::survey(&self.roots))? {
            if started.elapsed() >= LONGEST_SURVEY {
                self.mailbox.send(Message::Resync);
                break;
            }
        }
        Ok(())
    }
}

fn is_input(path: &Path) -> bool {
    let name = path.to_string_lossy();
    names::is_input(&name) || names::is_release_or_signature(&name)
}

/// What an event means for a burst, if anything.
fn change(kind: EventKind, path: &Path, places: &Places) -> Option<Change> {
    match kind {
        EventKind::Create(CreateKind::Folder) => Some(Change::DirectoryCreated),
        EventKind::Create(_) => Some(Change::Created),
        EventKind::Remove(_) => Some(Change::Deleted),
        EventKind::Modify(ModifyKind::Name(RenameMode::From)) => {
            if is_input(path) || places.leads_elsewhere(path) {
                Some(Change::MovedAway)
            } else {
                Some(Change::TemporaryMovedAway)
            }
        }
        EventKind::Modify(ModifyKind::Name(RenameMode::To)) => Some(Change::Updated),
        // The two halves of a rename have been reported already.
        EventKind::Modify(ModifyKind::Name(_)) => None,
        // rsync sets the times of the directory that it has put a file into.
        _ if path.is_dir() => None,
        _ => Some(Change::Updated),
    }
}
