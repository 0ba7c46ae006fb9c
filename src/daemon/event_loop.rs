//! The daemon's one loop: it sleeps until a file, the cluster, a timer, a command or a signal wants something.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep};
use tracing::info;

use super::live_settings::LiveSettings;
use super::metrics::Reading;
use super::metrics_server::MetricsServer;
use super::systemd::Systemd;
use super::watch::Reader;
use super::watchdog::Watchdog;
use crate::control::{self, Job, LOCK_PATIENCE, LOCK_RETRY, Server};
use crate::protocol::{Error, Operation, Request};
use crate::reconcile::{Engine, Role};
use crate::settings::{Loader, Settings};
use crate::source::Depth;

pub(super) async fn run(loader: Loader) -> Result<(), Error> {
    let listen = |kind| {
        signal(kind).map_err(|error| Error::Refused(format!("cannot listen for signals: {error}")))
    };
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    let hangup = listen(SignalKind::hangup())?;

    // A stop drops the work in hand. The store records intent before each write, so the next start takes it up.
    tokio::select! {
        biased;
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        result = async { Daemon::start(loader, hangup).await?.serve().await } => return result,
    }
    Systemd::stopping();
    info!("stopped");
    Ok(())
}

struct Daemon {
    /// Dropped before the engine, whose lock guards the socket.
    attendant: Attendant,
    engine: Engine,
    settings: LiveSettings,
    /// As the engine was last told.
    being_written: BTreeSet<PathBuf>,
    hangup: Signal,
    systemd: Systemd,
    metrics: MetricsServer,
}

impl Daemon {
    async fn start(loader: Loader, hangup: Signal) -> Result<Self, Error> {
        let settings = LiveSettings::load(loader)?;
        let current = settings.current();
        let engine = open_engine(&current).await?;
        let server = Server::bind(&current.state_dir)?;
        let attendant = Attendant {
            server,
            writers: VecDeque::new(),
            watchdog: Watchdog::from_environment(),
        };
        let mut metrics = MetricsServer::default();
        metrics.listen(current.metrics_listen);
        info!(
            "manifestd {} is watching {}",
            env!("CARGO_PKG_VERSION"),
            current.dir.display()
        );
        Ok(Self {
            attendant,
            engine,
            settings,
            being_written: BTreeSet::new(),
            hangup,
            systemd: Systemd::default(),
            metrics,
        })
    }

    async fn serve(mut self) -> Result<(), Error> {
        // The first pass must not run on settings that changed before their watch was in place.
        self.reload_settings(Reader::Command);
        self.publish();
        Systemd::ready();
        loop {
            while let Some(job) = self.attendant.writers.pop_front() {
                self.answer(job).await;
            }
            self.publish();
            tokio::select! {
                biased;
                () = self.attendant.watchdog.hungry() => self.attendant.watchdog.feed(),
                _ = self.hangup.recv() => {
                    Systemd::reloading();
                    self.settings.watcher.resync();
                    self.reload(Depth::Content, Reader::Daemon);
                    Systemd::ready();
                }
                depth = self.settings.watcher.changed() => self.reload(depth, Reader::Daemon),
                // No pass starts in the middle of a burst, whatever asks for it. The burst's end
                // brings a new scan, which also replaces one that a command made meanwhile.
                () = self.engine.due(), if !self.settings.watcher.is_settling() => {
                    if self.settings.watcher.is_settling() {
                        continue;
                    }
                    self.mind_open_files(Reader::Daemon);
                    self.attendant.attend(self.engine.scan()).await;
                    // A burst that began during the scan may have been read halfway.
                    if self.settings.watcher.is_settling() {
                        continue;
                    }
                    self.attendant.attend(self.engine.pass()).await;
                }
                Some(job) = self.attendant.server.next() => {
                    job.accept();
                    self.answer(job).await;
                }
            }
        }
    }

    /// Reads the settings again, and has the next pass read the directories.
    fn reload(&mut self, depth: Depth, reader: Reader) {
        self.reload_settings(reader);
        self.being_written = self.settings.watcher.being_written(reader);
        self.engine.rescan(depth, self.being_written.clone());
    }

    /// A command or a timer can come between a file's opening and the watcher's event, and must not read half of it.
    fn mind_open_files(&mut self, reader: Reader) {
        if self.settings.watcher.being_written(reader) != self.being_written {
            self.reload(Depth::Stamps, reader);
        }
    }

    fn reload_settings(&mut self, reader: Reader) {
        if let Some(settings) = self.settings.reload(reader) {
            self.metrics.listen(settings.metrics_listen);
            self.engine.reconfigure(settings);
        }
    }

    async fn answer(&mut self, job: Job) {
        if job.is_abandoned() {
            return;
        }
        self.mind_open_files(Reader::Command);
        // A command typed right after an edit of the settings can arrive before the watcher's event.
        if !job.differences(&self.settings.current()).is_empty() {
            self.reload_settings(Reader::Command);
        }
        let differences = job.differences(&self.settings.current()).join(", ");
        if !differences.is_empty() {
            return job.decline(format!(
                "the running daemon has other settings than this command ({differences}); drop the flag or \
                 variable that sets them, or change them in the daemon's settings file"
            ));
        }
        if applies_everything(&job.request) {
            self.settings.watcher.confirm_all();
        }
        let result = self
            .attendant
            .attend(
                self.engine
                    .handle(job.request.clone(), &mut |so_far| job.report(so_far)),
            )
            .await;
        self.publish();
        job.finish(result);
    }

    fn publish(&mut self) {
        let reading = Reading {
            summary: self.engine.summary(),
            settings_valid: self.settings.are_valid(),
        };
        self.systemd.show(&reading);
        self.metrics.publish(reading);
    }
}

fn applies_everything(request: &Request) -> bool {
    matches!(
        request,
        Request::Change { operation: Operation::Apply { addons, .. }, write: true } if addons.is_empty()
    )
}

/// Waits for a one-shot command to finish, but not for another daemon.
async fn open_engine(settings: &Arc<Settings>) -> Result<Engine, Error> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match Engine::open(settings.clone(), Role::Daemon).await {
            Err(Error::Locked { .. })
                if Instant::now() < deadline && !control::daemon_listens(&settings.state_dir) =>
            {
                sleep(LOCK_RETRY).await;
            }
            result => return result,
        }
    }
}

/// What must be attended to even while the engine works.
struct Attendant {
    server: Server,
    /// Writing commands that came while the engine was busy, oldest first.
    writers: VecDeque<Job>,
    watchdog: Watchdog,
}

impl Attendant {
    async fn attend<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(self.watchdog.supervise(work));
        loop {
            tokio::select! {
                result = &mut work => return result,
                Some(job) = self.server.next() => {
                    if job.request.writes() {
                        job.accept();
                        self.writers.push_back(job);
                    } else {
                        job.decline("the daemon is busy".into());
                    }
                }
            }
        }
    }
}
