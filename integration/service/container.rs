//! A Debian machine with a real systemd, in systemd-nspawn.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::{prepared, repository};
use crate::support::*;

pub(super) struct Container {
    boot: Process,
    dir: TempDir,
}

impl Container {
    pub(super) fn boot() -> Self {
        let dir = scratch();
        let root = dir.path().join("root");
        run(Command::new("cp")
            .arg("-a")
            .arg(prepared("container"))
            .arg(&root))
        .ok();
        let boot = Process::start(
            Command::new(repository("integration/service/boot-container")).arg(root),
        );
        let mut container = Self { boot, dir };
        container.wait_for_boot();
        container
    }

    pub(super) fn reboot(&mut self) {
        let before = self.init();
        self.try_sh("systemctl reboot");
        eventually("the container has shut down", || self.init() != before);
        self.wait_for_boot();
    }

    /// Where a path of the container is on this machine.
    pub(super) fn path(&self, inside: &str) -> PathBuf {
        self.dir
            .path()
            .join("root")
            .join(inside.trim_start_matches('/'))
    }

    pub(super) fn write(&self, inside: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(inside).parent().unwrap()).unwrap();
        fs::write(self.path(inside), content).unwrap();
    }

    pub(super) fn copy(&self, from: &Path, inside: &str) {
        fs::copy(from, self.path(inside)).unwrap();
    }

    /// Runs a script as root, which must succeed, and gives what it printed.
    #[track_caller]
    pub(super) fn sh(&self, script: &str) -> String {
        self.try_sh(script).ok().stdout.trim().to_owned()
    }

    pub(super) fn try_sh(&self, script: &str) -> Output {
        let init = self.init().expect("the container is not running");
        let mut enter = Command::new(tool("nsenter"));
        enter
            .env_clear()
            .env("PATH", "/usr/local/bin:/usr/sbin:/usr/bin");
        run(enter.args([
            "--all",
            "--target",
            &init.to_string(),
            "/bin/sh",
            "-ec",
            script,
        ]))
    }

    /// A property of manifestd.service.
    #[track_caller]
    pub(super) fn service(&self, property: &str) -> String {
        self.sh(&format!(
            "systemctl show manifestd --value --property {property}"
        ))
    }

    /// The container's systemd, which is the child of nspawn, which is the child of the script.
    fn init(&self) -> Option<u32> {
        let children = |pid: u32| {
            let list =
                fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
            list.split_whitespace()
                .map(|pid| pid.parse::<u32>().unwrap())
                .collect::<Vec<_>>()
        };
        let is_systemd = |pid: &u32| {
            fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"systemd\n")
        };
        children(self.boot.pid())
            .into_iter()
            .flat_map(children)
            .find(is_systemd)
    }

    fn wait_for_boot(&mut self) {
        eventually("the container has booted", || {
            assert!(
                self.boot.is_running(),
                "nspawn has ended:\n{}",
                self.boot.log()
            );
            self.init().is_some() && self.try_sh("systemctl is-active multi-user.target").code == 0
        });
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let Some(init) = self.init() else { return };
        if std::thread::panicking() {
            eprintln!(
                "the journal:\n{}",
                self.try_sh("journalctl --unit 'manifestd*' --lines 100")
                    .text()
            );
        }
        let _ = kill(Pid::from_raw(init.cast_signed()), Signal::SIGKILL);
        // The script removes its cgroups.
        self.boot.wait();
    }
}
