//! The daemon as a service: its socket, signals and metrics, its units and its packages.
//! `prepare` gets what the ignored suites need.

mod container;
mod control;
mod daemon;
mod guest;
mod linted;
mod metrics;
mod nspawn;
mod packaged;
mod upgrade;
mod whole_node;

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

fn repository(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// A path among the things that `prepare` has fetched or built.
fn prepared(relative: &str) -> PathBuf {
    let path = std::env::var_os("TEST_CACHE")
        .map_or(repository(".cache"), PathBuf::from)
        .join(relative);
    assert!(
        path.exists(),
        "{} is missing; run integration/service/prepare",
        path.display()
    );
    path
}

/// Packages the binary under test into `out`, and gives the package's path.
fn assemble(format: &str, release: u32, out: &Path) -> PathBuf {
    let out = out.join(format!("{format}-{release}"));
    let mut assemble = Command::new(repository("packaging/assemble"));
    assemble
        .args([env!("CARGO_BIN_EXE_manifestd"), std::env::consts::ARCH])
        .arg(&out)
        .arg(format);
    run(assemble.env("RELEASE", release.to_string())).ok();
    out.read_dir().unwrap().next().unwrap().unwrap().path()
}

/// An API server that takes connections and never says a word, so that a pass stays under way.
struct SilentServer(TcpListener);

impl SilentServer {
    fn behind(node: &Node) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        node.put(
            &node.path("kubeconfig"),
            Cluster::kubeconfig_text(&url, TOKEN),
        );
        Self(listener)
    }

    /// The caller keeps the connection, or its client would stop waiting.
    fn next_caller(&self) -> TcpStream {
        eventually_some("manifestd calls the server", || self.0.accept().ok()).0
    }
}
