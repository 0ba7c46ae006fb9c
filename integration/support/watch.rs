//! A thread that follows one kind of object.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::Value;

use super::api::{Api, Received};

/// How long a watch must be silent to count as quiet. The thread also notices within this time that it should stop.
const QUIET: Duration = Duration::from_millis(200);

pub(super) enum Seen<'a> {
    /// An object that existed when the watch began, or that was added or changed since.
    Object(&'a Value),
    Quiet,
}

/// Stops when it is dropped.
pub(super) struct Watch {
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Watch {
    /// Follows the collection at `path`, and starts over when the server has been away.
    pub(super) fn start(
        url: &str,
        path: &str,
        mut react: impl FnMut(Seen) + Send + 'static,
    ) -> Self {
        let api = Api::new(url);
        let path = format!("{path}?watch=true");
        let stopped = Arc::new(AtomicBool::new(false));
        let stop = Arc::clone(&stopped);
        let thread = thread::spawn(move || {
            let mut stream = None;
            while !stop.load(Ordering::Relaxed) {
                let Some(events) = &mut stream else {
                    stream = api.open(&path);
                    if stream.is_none() {
                        thread::sleep(QUIET);
                    }
                    continue;
                };
                match events.receive(QUIET) {
                    Received::Line(event) => {
                        if event["type"] == "ADDED" || event["type"] == "MODIFIED" {
                            react(Seen::Object(&event["object"]));
                        }
                    }
                    Received::Nothing => react(Seen::Quiet),
                    Received::End => stream = None,
                }
            }
        });
        Self {
            stopped,
            thread: Some(thread),
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
        let outcome = self.thread.take().unwrap().join();
        assert!(outcome.is_ok() || thread::panicking(), "a watch has failed");
    }
}
