//! A small ext4 file system of a test's own, which can fill up, turn read-only and lose power. It needs root.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Node, Output, run, scratch, tool, words};

pub(crate) struct Disk(TempDir);

impl Disk {
    pub(crate) fn new() -> Self {
        let disk = Self(scratch());
        fs::create_dir(disk.path("mount")).unwrap();
        disk.run(
            "mke2fs",
            "-q -t ext4 -b 4096 -m 0 -E lazy_itable_init=0 image 64M",
        )
        .ok();
        disk.mount();
        disk
    }

    pub(crate) fn hold_state_of(&self, node: &Node) {
        fs::create_dir(self.path("mount/state")).unwrap();
        symlink(self.path("mount/state"), node.state_dir()).unwrap();
        self.run("sync", "--file-system mount").ok();
    }

    /// Goes on with what had reached the device. Whatever was only in the page cache is gone.
    pub(crate) fn cut_power(&self) {
        self.run("cp", "--sparse=always image survivor").ok();
        self.run("umount", "mount").ok();
        fs::rename(self.path("survivor"), self.path("image")).unwrap();
        self.mount();
    }

    pub(super) fn set_writable(&self, writable: bool) {
        self.run(
            "mount",
            if writable {
                "-o remount,rw mount"
            } else {
                "-o remount,ro mount"
            },
        )
        .ok();
    }

    pub(super) fn fill(&self) {
        let mut ballast = File::create(self.path("mount/ballast")).unwrap();
        // Writing back frees the blocks that were reserved and not needed.
        for _ in 0..3 {
            let error = io::copy(&mut io::repeat(1).take(1 << 30), &mut ballast).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::StorageFull);
            ballast.sync_all().unwrap();
        }
    }

    pub(super) fn make_room(&self) {
        fs::remove_file(self.path("mount/ballast")).unwrap();
        self.run("sync", "--file-system mount").ok();
    }

    /// With a long commit interval, nothing but an fsync makes a write last.
    fn mount(&self) {
        self.run("mount", "-o loop,commit=600,noauto_da_alloc image mount")
            .ok();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, program: &str, arguments: &str) -> Output {
        run(Command::new(tool(program))
            .current_dir(self.0.path())
            .args(words(arguments)))
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.run("umount", "--lazy mount");
    }
}

#[test]
#[ignore = "make test-faults"]
fn all_faults_a_power_cut_drops_just_the_unsynced_writes() {
    let disk = Disk::new();
    let synced = disk.path("mount/synced");
    let unsynced = disk.path("mount/unsynced");
    fs::write(&synced, "text").unwrap();
    File::open(&synced).unwrap().sync_all().unwrap();
    fs::write(&unsynced, "text").unwrap();
    disk.cut_power();
    assert_eq!(fs::read_to_string(synced).unwrap(), "text");
    assert_eq!(fs::read_to_string(unsynced).unwrap_or_default(), "");
}
