//! Programs, ports and scratch directories, none of which outlives the test binary.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, Mutex, mpsc};
use std::{env, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::wait::{DEADLINE, eventually_some};

/// Two shells that read a pipe from this process, and so wake when it ends, however it ends.
struct Keepers {
    /// Leads the process group that all children join, and kills it.
    killer: Child,
    /// Removes `root`.
    _sweeper: Child,
    root: PathBuf,
}

static KEEPERS: LazyLock<Keepers> = LazyLock::new(|| {
    let root = tempfile::Builder::new()
        .prefix("manifestd-")
        .tempdir()
        .unwrap()
        .keep();
    let keeper = |script: &str| {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", script, "keeper"])
            .arg(&root)
            .process_group(0);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    // A stopped process in an orphaned group brings SIGHUP on the whole group.
    let killer = keeper("trap '' HUP; read -r _; kill -s KILL 0");
    Keepers {
        killer,
        _sweeper: keeper("read -r _; sleep 1; rm -rf \"$1\""),
        root,
    }
});

fn spawn(command: &mut Command) -> Child {
    let spawned = command
        .process_group(KEEPERS.killer.id().cast_signed())
        .spawn();
    spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()))
}

/// A new empty directory.
pub(crate) fn scratch() -> TempDir {
    // manifestd and kustomize pass over directories whose names start with a dot, as the default prefix does.
    tempfile::Builder::new()
        .prefix("t")
        .tempdir_in(&KEEPERS.root)
        .unwrap()
}

/// A loopback port below the ephemeral range, so that no connection takes it while its server restarts.
pub(crate) fn free_port() -> u16 {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let free = |port: &u16| {
        TAKEN.lock().unwrap().insert(*port) && TcpListener::bind(("127.0.0.1", *port)).is_ok()
    };
    std::iter::repeat_with(|| fastrand::u16(11_000..32_000))
        .find(free)
        .unwrap()
}

fn fetched_programs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(".cache/bin")
}

/// Where programs are looked for: what `scripts/fetch-tools` fetched, then `PATH`.
pub(super) fn search_path() -> Vec<PathBuf> {
    let mut dirs = vec![fetched_programs()];
    dirs.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    dirs
}

/// The path of a program that the test cannot do without. One that has a pinned version is never taken from `PATH`.
pub(crate) fn tool(name: &str) -> PathBuf {
    let fetched = fetched_programs().join(name);
    if fetched.is_file() {
        return fetched;
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/fetch-tools");
    let is_pinned = run(Command::new(script).args(["--knows", name])).code == 0;
    assert!(
        !is_pinned,
        "{name} is missing; run the tests through make, or run `scripts/fetch-tools {name}`"
    );
    let mut paths = search_path().into_iter().map(|dir| dir.join(name));
    let found = paths.find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is missing; install it with your package manager"))
}

/// A path among the third-party files that `TEST_CORPUS` names.
pub(crate) fn corpus(relative: &str) -> PathBuf {
    let root = env::var_os("TEST_CORPUS").expect("TEST_CORPUS is not set; run `make test-corpus`");
    let path = Path::new(&root).join(relative);
    path.canonicalize()
        .unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Splits at white space, except inside single quotes.
pub(crate) fn words(line: &str) -> Vec<String> {
    let mut quoted = false;
    let parts = line.split(|c: char| {
        quoted ^= c == '\'';
        c.is_whitespace() && !quoted
    });
    parts
        .filter(|word| !word.is_empty())
        .map(|word| word.replace('\'', ""))
        .collect()
}

/// What a finished command left.
#[derive(Clone, Debug)]
pub(crate) struct Output {
    command: String,
    /// The exit status, or -1 if a signal ended the command.
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Output {
    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            code,
            "exit status of {}\n{}",
            self.command,
            self.text()
        );
        self
    }

    /// Fails unless either stream contains `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(
            self.text().contains(text),
            "{} did not say {text:?}:\n{}",
            self.command,
            self.text()
        );
        self
    }

    /// Returns stdout and then stderr.
    pub(crate) fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!(
                "{} printed no JSON ({error}):\n{}",
                self.command,
                self.text()
            ),
        }
    }
}

/// Runs a command to its end.
pub(crate) fn run(command: &mut Command) -> Output {
    run_with_input(command, "")
}

pub(crate) fn run_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let mut line = vec![command.get_program()];
    line.extend(command.get_args());
    let line = line.join(" ".as_ref()).to_string_lossy().into_owned();
    let mut child = spawn(
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
    );
    let pid = child.id();
    let mut stdin = child.stdin.take().unwrap();
    let input = input.as_ref().to_vec();
    let (sender, finished) = mpsc::channel();
    thread::spawn(move || stdin.write_all(&input));
    thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
    let Ok(output) = finished.recv_timeout(3 * DEADLINE) else {
        let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL);
        panic!("{line} did not end");
    };
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let code = output.status.code().unwrap_or(-1);
    Output {
        command: line,
        code,
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

/// A program in the background, killed when dropped.
pub(crate) struct Process {
    child: Child,
    logs: TempDir,
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        let logs = scratch();
        let log = File::create(logs.path().join("log")).unwrap();
        Self {
            child: spawn(
                command
                    .stdin(Stdio::null())
                    .stdout(log.try_clone().unwrap())
                    .stderr(log),
            ),
            logs,
        }
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// All that it has printed, on either stream.
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.logs.path().join("log")).unwrap()).into_owned()
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub(crate) fn signal(&mut self, signal: Signal) {
        assert!(self.is_running(), "the process has ended:\n{}", self.log());
        kill(Pid::from_raw(self.pid().cast_signed()), signal).unwrap();
    }

    /// Sends SIGKILL, and waits for the end. Returns false if the process had already exited.
    pub(crate) fn kill(&mut self) -> bool {
        let _ = self.child.kill();
        let status = self.child.wait();
        status.is_ok_and(|status| status.signal() == Some(Signal::SIGKILL as i32))
    }

    #[track_caller]
    pub(crate) fn wait(&mut self) -> ExitStatus {
        eventually_some("the process ends", || self.child.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
