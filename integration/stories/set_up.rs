//! `scripts/fetch-tools`, against a file server on loopback that is laid out like the makers' releases.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::{fs, thread};

use tempfile::TempDir;

use crate::support::{Output, run, scratch, tool, words};

const ARCH: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};

/// A machine with only the basic programs, and a mirror.
struct Machine {
    root: TempDir,
    mirror: String,
}

impl Machine {
    fn new() -> Self {
        let root = scratch();
        fs::create_dir(root.path().join("path")).unwrap();
        for name in words(
            "awk bash chmod curl find gzip ln mkdir mktemp mv realpath rm sha256sum tar uname",
        ) {
            symlink(tool(&name), root.path().join("path").join(name)).unwrap();
        }
        Self {
            mirror: serve(root.path().join("mirror")),
            root,
        }
    }

    /// Runs a shell script in a new directory of the mirror.
    fn publish(&self, dir: &str, script: &str) {
        let dir = self.root.path().join("mirror").join(dir);
        fs::create_dir_all(&dir).unwrap();
        run(Command::new("sh")
            .args(["-ec", script])
            .current_dir(dir)
            .env("ARCH", ARCH))
        .ok();
    }

    fn publish_kubectl(&self, afterwards: &str) {
        let script = "echo 'the client' >kubectl; sha256sum kubectl | head -c 64 >kubectl.sha256";
        self.publish(
            &format!("dl.k8s.io/release/v1.34.3/bin/linux/{ARCH}"),
            &format!("{script}; {afterwards}"),
        );
    }

    fn fetch(&self, names: &str) -> Output {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/fetch-tools"));
        command
            .env_clear()
            .env("PATH", self.root.path().join("path"))
            .env("TOOLS_MIRROR", &self.mirror);
        run(command
            .env("TOOLS_CACHE", self.root.path().join("cache"))
            .args(words(names)))
    }

    fn fetched(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.root.path().join("cache/bin").join(name)).ok()
    }
}

fn serve(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let file = fs::read(root.join(&words(&head[0])[1][1..]));
            let status = if file.is_ok() {
                "200 OK"
            } else {
                "404 Not Found"
            };
            let body = file.unwrap_or_default();
            write!(
                stream,
                "HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

#[test]
fn releases_are_downloaded_verified_and_unpacked_once() {
    let machine = Machine::new();
    machine.publish_kubectl(":");
    machine.publish(
        "github.com/etcd-io/etcd/releases/download/v3.5.21",
        "name=etcd-v3.5.21-linux-$ARCH; mkdir $name; echo 'the store' >$name/etcd; echo other >$name/etcdctl
         tar -czf $name.tar.gz $name; echo other >etcd-v3.5.21-darwin.zip; sha256sum *.zip *.gz >SHA256SUMS",
    );

    machine.fetch("kubectl etcd").ok().says("Downloading");
    assert_eq!(machine.fetched("kubectl").unwrap(), "the client\n");
    assert_eq!(machine.fetched("etcd").unwrap(), "the store\n");
    assert_eq!(machine.fetch("kubectl etcd").ok().text(), "");
}

#[test]
fn a_download_that_fails_its_checksum_is_not_installed() {
    let machine = Machine::new();
    machine.publish_kubectl("echo damaged >>kubectl");
    machine
        .fetch("kubectl")
        .exits(1)
        .says("does not match its checksum");
    assert_eq!(machine.fetched("kubectl"), None);
}

#[test]
fn a_download_without_a_checksum_is_not_installed() {
    let machine = Machine::new();
    machine.publish_kubectl("rm kubectl.sha256");
    machine
        .fetch("kubectl")
        .exits(1)
        .says("cannot download")
        .says("kubectl.sha256");
    assert_eq!(machine.fetched("kubectl"), None);
}

#[test]
fn a_program_on_the_path_or_of_another_pin_is_not_used() {
    let machine = Machine::new();
    machine.publish_kubectl(":");
    let other = machine.root.path().join("path/kubectl");
    symlink(tool("uname"), &other).unwrap();
    fs::create_dir_all(machine.root.path().join("cache/bin")).unwrap();
    symlink(&other, machine.root.path().join("cache/bin/kubectl")).unwrap();
    machine.fetch("kubectl").ok();
    assert_eq!(machine.fetched("kubectl").unwrap(), "the client\n");

    fs::write(machine.root.path().join("cache/pins/kubectl"), "older").unwrap();
    machine.fetch("kubectl").ok().says("Downloading");
}

/// The published micromamba is a stand-in, which installs an `rsync` that holds the arguments that it was given.
#[test]
fn micromamba_is_downloaded_for_a_program_that_has_no_release() {
    let machine = Machine::new();
    machine.publish(
        "github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0",
        r#"name=micromamba-linux-$(uname -m | sed s/x86_64/64/)
           echo '#!/bin/sh' >$name
           echo 'mkdir -p "$5/bin"; echo "$@" >"$5/bin/rsync"; chmod +x "$5/bin/rsync"' >>$name
           sha256sum $name | head -c 64 >$name.sha256"#,
    );
    machine.fetch("rsync").ok();
    let arguments = machine.fetched("rsync").unwrap();
    assert!(
        arguments.ends_with("conda-forge rsync=3.4.4\n"),
        "{arguments}"
    );
    assert_eq!(machine.fetch("rsync").ok().text(), "");
}
