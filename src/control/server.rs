//! The daemon's side: connections become [`Job`]s for its loop.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::geteuid;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use super::fingerprint::Fingerprint;
use super::socket;
use super::wire::{self, Call, Frame};
use crate::protocol::{Error, Progress, Reply, Request};
use crate::settings::Settings;

const MAX_CALL_BYTES: u64 = 4 << 20;
const CALL_DEADLINE: Duration = Duration::from_secs(30);

/// Listens until it is dropped.
pub(crate) struct Server {
    path: PathBuf,
    jobs: mpsc::UnboundedReceiver<Job>,
    acceptor: JoinHandle<()>,
}

impl Server {
    /// The caller holds the lock of `state_dir` for as long as it keeps the server.
    pub(crate) fn bind(state_dir: &Path) -> Result<Self, Error> {
        let listener = socket::bind(state_dir).and_then(UnixListener::from_std);
        let listener = listener.map_err(|error| socket::unusable(state_dir, &error))?;
        let (sender, jobs) = mpsc::unbounded_channel();
        let acceptor = tokio::spawn(accept(listener, state_dir.to_owned(), sender));
        Ok(Self {
            path: socket::path(state_dir),
            jobs,
            acceptor,
        })
    }

    /// This is safe to cancel in a `select!`.
    pub(crate) async fn next(&mut self) -> Option<Job> {
        self.jobs.recv().await
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.acceptor.abort();
        // A socket left behind refuses connections, which reads as "no daemon" too.
        let _ = std::fs::remove_file(&self.path);
    }
}

/// A request, and the way back to the command that waits for it. A command that has gone is no error.
pub(crate) struct Job {
    pub(crate) request: Request,
    settings: Fingerprint,
    frames: mpsc::UnboundedSender<Frame>,
    /// Holds only the newest, so a command that reads slowly costs no memory.
    progress: watch::Sender<Progress>,
}

impl Job {
    /// The keys of the settings in which the command differs from the daemon.
    pub(crate) fn differences(&self, settings: &Settings) -> Vec<&str> {
        self.settings.differences(&Fingerprint::of(settings))
    }

    /// Whether the command was interrupted while it waited.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.frames.is_closed()
    }

    pub(crate) fn accept(&self) {
        let _ = self.frames.send(Frame::Accepted);
    }

    pub(crate) fn report(&self, progress: Progress) {
        let _ = self.progress.send(progress);
    }

    pub(crate) fn finish(self, result: Result<Reply, Error>) {
        let _ = self.frames.send(Frame::Done(Box::new(result)));
    }

    /// A reading command then answers itself; a writing one fails with `reason`.
    pub(crate) fn decline(self, reason: String) {
        let _ = self.frames.send(Frame::Declined(reason));
    }
}

async fn accept(listener: UnixListener, state_dir: PathBuf, jobs: mpsc::UnboundedSender<Job>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                tokio::spawn(serve_connection(stream, state_dir.clone(), jobs.clone()));
            }
            // The process is out of descriptors, so trying again at once would spin.
            Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    }
}

async fn serve_connection(
    mut stream: UnixStream,
    state_dir: PathBuf,
    jobs: mpsc::UnboundedSender<Job>,
) -> io::Result<()> {
    let peer = stream.peer_cred()?.uid();
    let (reader, mut writer) = stream.split();
    let mut reader = BufReader::new(reader.take(MAX_CALL_BYTES));
    let mut line = String::new();
    tokio::time::timeout(CALL_DEADLINE, reader.read_line(&mut line)).await??;

    let admitted = if peer == 0 || peer == geteuid().as_raw() {
        parse_call(serde_json::from_str(&line)?)
    } else {
        Err(Frame::Done(Box::new(Err(Error::Permission {
            path: state_dir.display().to_string(),
        }))))
    };
    let (request, settings) = match admitted {
        Ok(call) => call,
        Err(refusal) => return writer.write_all(&wire::line(&refusal)?).await,
    };

    let (frames, mut answers) = mpsc::unbounded_channel();
    let (progress, mut latest) = watch::channel(Progress::default());
    let _ = jobs.send(Job {
        request,
        settings,
        frames,
        progress,
    });
    loop {
        let frame = tokio::select! {
            biased;
            // A command sends nothing after its call, so this means that it has gone.
            _ = reader.read_u8() => return Ok(()),
            frame = answers.recv() => match frame {
                Some(frame) => frame,
                None => return Ok(()),
            },
            Ok(()) = latest.changed() => Frame::Progress(*latest.borrow_and_update()),
        };
        writer.write_all(&wire::line(&frame)?).await?;
    }
}

/// Another version has other bundles, so its `plan` is not what this daemon would apply.
fn parse_call(call: Call<Value>) -> Result<(Request, Fingerprint), Frame> {
    match serde_json::from_value(call.request) {
        Ok(request) if call.version == wire::VERSION => Ok((request, call.settings)),
        _ => Err(Frame::Declined(format!(
            "the daemon is manifestd {} and this command is {}; run `systemctl restart manifestd` first",
            wire::VERSION,
            call.version
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::{call, runtime};
    use crate::protocol::Operation;
    use crate::report::Plan;

    fn forget() -> Request {
        Request::Change {
            operation: Operation::Forget { node: "a".into() },
            write: true,
        }
    }

    /// Calls a server whose loop is `serve`.
    fn exchange(serve: impl FnOnce(Job)) -> Result<Reply, Error> {
        let state = tempfile::tempdir().unwrap();
        let settings = Settings {
            state_dir: state.path().into(),
            ..Settings::default()
        };
        runtime().unwrap().block_on(async {
            let mut server = Server::bind(state.path()).unwrap();
            let command =
                tokio::task::spawn_blocking(move || call(&settings, forget(), &mut |_| {}));
            serve(server.next().await.unwrap());
            command.await.unwrap()
        })
    }

    #[test]
    fn a_request_and_its_reply_cross_the_socket() {
        let reply = Reply::Plan(Plan {
            changed: Some(3),
            ..Plan::default()
        });
        let result = exchange(|job| {
            assert_eq!(job.request, forget());
            job.accept();
            job.finish(Ok(reply.clone()));
        });
        assert_eq!(result, Ok(reply));
    }

    #[tokio::test]
    async fn progress_reaches_the_command_before_the_reply() {
        let state = tempfile::tempdir().unwrap();
        let settings = Settings {
            state_dir: state.path().into(),
            ..Settings::default()
        };
        let mut server = Server::bind(state.path()).unwrap();
        let (seen, mut shown) = mpsc::unbounded_channel();
        tokio::task::spawn_blocking(move || {
            call(&settings, forget(), &mut |latest| {
                seen.send(latest).unwrap()
            })
        });
        let job = server.next().await.unwrap();
        job.report(Progress { done: 1, total: 2 });
        assert_eq!(shown.recv().await, Some(Progress { done: 1, total: 2 }));
    }

    #[test]
    fn a_writer_is_told_when_the_daemon_stops_half_way() {
        let error = exchange(|job| job.accept()).unwrap_err();
        assert!(
            error.to_string().contains("run the command again"),
            "{error}"
        );
    }

    #[test]
    fn a_command_of_another_version_is_declined() {
        let request = serde_json::to_value(forget()).unwrap();
        let call = Call {
            version: "0.0.1".into(),
            settings: Fingerprint::of(&Settings::default()),
            request,
        };
        assert!(
            matches!(parse_call(call), Err(Frame::Declined(reason)) if reason.contains("systemctl restart"))
        );
    }
}
