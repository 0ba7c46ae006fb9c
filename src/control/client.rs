//! A command's side: ask the daemon if one runs, else do the work here.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

use super::fingerprint::Fingerprint;
use super::socket;
use super::wire::{self, Call, Frame};
use crate::protocol::{Error, Progress, Reply, Request};
use crate::reconcile::{Engine, Role};
use crate::settings::Settings;

/// How long a writer waits for another one to finish.
pub(crate) const LOCK_PATIENCE: Duration = Duration::from_secs(15);
pub(crate) const LOCK_RETRY: Duration = Duration::from_millis(100);

/// How long a daemon has to acknowledge a request. A reader can do without it, so it gives up sooner.
const READER_TIMEOUT: Duration = Duration::from_secs(3);
const WRITER_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) fn call(
    settings: &Settings,
    request: Request,
    progress: &mut dyn FnMut(Progress),
) -> Result<Reply, Error> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        // The lock's holder may be a daemon that is starting, so each round tries the socket again.
        match attempt(settings, &request, progress) {
            Err(Error::Locked { .. }) if Instant::now() < deadline => {
                std::thread::sleep(LOCK_RETRY)
            }
            result => return result,
        }
    }
}

fn attempt(
    settings: &Settings,
    request: &Request,
    progress: &mut dyn FnMut(Progress),
) -> Result<Reply, Error> {
    let Some(stream) = socket::connect(&settings.state_dir)? else {
        return in_process(settings, request, progress);
    };
    match ask(&stream, settings, request, progress) {
        Ok(Answer::Done(result)) => *result,
        _ if !request.writes() => in_process(settings, request, progress),
        Ok(Answer::Declined(reason)) => Err(Error::Refused(reason)),
        Err(error) if error.kind() == ErrorKind::WouldBlock => Err(Error::Refused(
            "the daemon does not answer; see `systemctl status manifestd`".into(),
        )),
        Err(error) => Err(Error::Refused(format!(
            "lost the connection to the daemon before it had finished ({error}); it is safe to \
             run the command again"
        ))),
    }
}

enum Answer {
    Done(Box<Result<Reply, Error>>),
    Declined(String),
}

fn ask(
    mut stream: &UnixStream,
    settings: &Settings,
    request: &Request,
    progress: &mut dyn FnMut(Progress),
) -> io::Result<Answer> {
    stream.set_read_timeout(Some(if request.writes() {
        WRITER_TIMEOUT
    } else {
        READER_TIMEOUT
    }))?;
    let call = Call {
        version: wire::VERSION.into(),
        settings: Fingerprint::of(settings),
        request,
    };
    stream.write_all(&wire::line(&call)?)?;
    for line in BufReader::new(stream).lines() {
        match serde_json::from_str(&line?)? {
            Frame::Accepted => stream.set_read_timeout(None)?,
            Frame::Progress(latest) => progress(latest),
            Frame::Done(result) => return Ok(Answer::Done(result)),
            Frame::Declined(reason) => return Ok(Answer::Declined(reason)),
        }
    }
    Err(io::Error::other("it stopped"))
}

fn in_process(
    settings: &Settings,
    request: &Request,
    progress: &mut dyn FnMut(Progress),
) -> Result<Reply, Error> {
    let role = if request.writes() {
        Role::Writer
    } else {
        Role::Reader
    };
    let runtime = runtime()?;
    let reply = runtime.block_on(async {
        let mut engine = Engine::open(Arc::new(settings.clone()), role).await?;
        engine.handle(request.clone(), progress).await
    });
    // A name lookup that hangs must not hold up the answer.
    runtime.shutdown_timeout(Duration::from_secs(1));
    reply
}

/// The kind of runtime that an [`Engine`] needs.
pub(crate) fn runtime() -> Result<Runtime, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.map_err(|error| Error::Refused(format!("cannot start: {error}")))
}
