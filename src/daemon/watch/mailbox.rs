//! The way to the worker thread.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};

pub(super) enum Message {
    Event(notify::Event),
    /// Files may have changed without an event.
    Resync,
    /// These are the roots to watch from now on.
    Follow(Vec<PathBuf>),
    Stop,
}

/// Counts what it sends, so that a burst is known to have begun before the worker has run.
#[derive(Clone)]
pub(super) struct Mailbox {
    sender: Sender<Message>,
    sent: Arc<AtomicU64>,
}

impl Mailbox {
    pub(super) fn new() -> (Self, Receiver<Message>) {
        let (sender, receiver) = mpsc::channel();
        let sent = Arc::default();
        (Self { sender, sent }, receiver)
    }

    pub(super) fn send(&self, message: Message) {
        self.sent.fetch_add(1, Ordering::SeqCst);
        // This fails only if the worker has stopped, and then nobody waits for an answer.
        let _ = self.sender.send(message);
    }

    pub(super) fn sent(&self) -> u64 {
        self.sent.load(Ordering::SeqCst)
    }
}
