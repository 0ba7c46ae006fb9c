//! A running `manifestd run`.

use std::ops::{Deref, DerefMut};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;

use super::process::Process;
use super::wait::eventually;

/// The daemon is killed when this is dropped. If the test is failing, its log is printed.
pub(crate) struct Daemon(Process);

impl Daemon {
    /// Starts it without waiting, as in `Daemon::spawn(node.command("run").env(..))`.
    pub(crate) fn spawn(command: &mut Command) -> Self {
        Self(Process::start(command))
    }

    #[track_caller]
    pub(crate) fn wait_for_socket(&mut self, state_dir: &Path) {
        eventually("the daemon listens", || {
            assert!(self.is_running(), "the daemon has ended");
            let mut entries = state_dir.read_dir().into_iter().flatten().flatten();
            entries.any(|entry| {
                entry.file_type().is_ok_and(|kind| kind.is_socket())
                    && UnixStream::connect(entry.path()).is_ok()
            })
        });
    }

    #[track_caller]
    pub(crate) fn wait_for_log(&self, text: &str) {
        eventually(&format!("the daemon logs {text:?}"), || {
            self.log().contains(text)
        });
    }

    /// Sends SIGTERM, expects a clean exit and gives the log.
    #[track_caller]
    pub(crate) fn stop(mut self) -> String {
        self.signal(Signal::SIGTERM);
        let status = self.wait();
        assert!(status.success(), "the daemon stopped with {status}");
        self.log()
    }

    /// Sends SIGKILL.
    pub(crate) fn kill(self) {}
}

impl Deref for Daemon {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.0
    }
}

impl DerefMut for Daemon {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.0
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the daemon's log:\n{}", self.log());
        }
    }
}
