//! Runs kustomize, sops or Helm: with a clean environment, a deadline, and a cap on its output.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::limits;

/// Always a tmpfs, and writable in the unit's sandbox. `/tmp` is often on a disk.
pub(super) const MEMORY: &str = "/dev/shm";
const ERROR_BYTES: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("could not be started: {0}")]
    Start(#[from] std::io::Error),
    #[error("did not finish in {} seconds and was stopped; run it by hand to see why", .0.as_secs())]
    Deadline(Duration),
    #[error("printed more than the limit of {} MiB; split its input", limits::FILE_BYTES >> 20)]
    Flood,
    /// Holds its standard error, on one line.
    #[error("failed: {0}")]
    Exit(String),
}

/// The program of this name on our PATH.
pub(super) fn find(name: &str) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
    };
    let directories = std::env::var_os("PATH")?;
    std::env::split_paths(&directories)
        .filter(|directory| directory.is_absolute())
        .map(|directory| directory.join(name))
        .find(is_program)
}

/// Changes when one of the programs is installed or replaced.
pub(super) fn installed() -> Vec<Option<(u64, i64, i64)>> {
    let stamp = |name| {
        find(name)?
            .metadata()
            .ok()
            .map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
    };
    ["kustomize", "kubectl", "sops"].map(stamp).into()
}

/// A command that inherits no variable and no working directory.
pub(super) fn command(program: &Path, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).env_clear().current_dir("/");
    command
}

/// What `command` prints when given `input`.
pub(super) fn run(mut command: Command, input: &str, limit: Duration) -> Result<Vec<u8>, Failure> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        let input = input.to_owned();
        thread::spawn(move || stdin.write_all(input.as_bytes()));
    }
    let outcome = wait_for_output(&mut child, limit);
    if matches!(outcome, Err(Failure::Deadline(_) | Failure::Flood)) {
        // The group includes whatever the program started. If that is gone already, there is nothing to do.
        let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
        thread::spawn(move || child.wait());
    }
    outcome
}

fn wait_for_output(child: &mut Child, limit: Duration) -> Result<Vec<u8>, Failure> {
    let deadline = Instant::now() + limit;
    let stdout = collect(child.stdout.take(), limits::FILE_BYTES);
    let stderr = collect(child.stderr.take(), ERROR_BYTES);
    let receive = |pipe: &mpsc::Receiver<Vec<u8>>| {
        pipe.recv_timeout(deadline.saturating_duration_since(Instant::now()))
            .map_err(|_| Failure::Deadline(limit))
    };
    let output = receive(&stdout)?;
    if output.len() > limits::FILE_BYTES {
        return Err(Failure::Flood);
    }
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if Instant::now() > deadline => return Err(Failure::Deadline(limit)),
            None => thread::sleep(Duration::from_millis(1)),
        }
    };
    if status.success() {
        return Ok(output);
    }
    let stderr = receive(&stderr)?;
    let message = String::from_utf8_lossy(&stderr)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    if message.is_empty() {
        return Err(Failure::Exit(status.to_string()));
    }
    Err(Failure::Exit(message))
}

/// Reads up to one byte past `cap`.
fn collect(pipe: Option<impl Read + Send + 'static>, cap: usize) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe?.take(cap as u64 + 1).read_to_end(&mut bytes).ok()?;
        sender.send(bytes).ok()
    });
    receiver
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, input: &str, limit: Duration) -> Result<Vec<u8>, Failure> {
        run(command(Path::new("/bin/sh"), ["-c", script]), input, limit)
    }

    #[test]
    fn a_program_gets_its_input_and_none_of_our_variables() {
        assert_eq!(
            shell(
                "/bin/cat; echo ${CARGO-unset}",
                "in ",
                Duration::from_secs(60)
            )
            .unwrap(),
            b"in unset\n"
        );
    }

    #[test]
    fn one_that_hangs_floods_or_fails_is_told_apart() {
        let short = Duration::from_millis(100);
        let long = Duration::from_secs(60);
        assert!(matches!(
            shell("/bin/sleep 60 & wait", "", short),
            Err(Failure::Deadline(_))
        ));
        assert!(matches!(
            shell("exec /bin/sleep 60 >&- 2>&-", "", short),
            Err(Failure::Deadline(_))
        ));
        assert!(matches!(
            shell("exec /bin/cat /dev/zero", "", long),
            Err(Failure::Flood)
        ));
        assert!(
            matches!(shell("echo 'a\n b' >&2; exit 3", "", long), Err(Failure::Exit(stderr)) if stderr == "a b")
        );
    }
}
