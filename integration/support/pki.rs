//! One certificate authority and one loopback certificate, for every server of a test run.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use base64::prelude::*;

use super::process::{run, scratch, tool, words};

/// Paths of PEM files.
pub(crate) struct Pki {
    pub(crate) ca: PathBuf,
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
}

impl Pki {
    /// The authority as kubeconfigs and `caBundle` fields hold it.
    pub(crate) fn ca_base64(&self) -> String {
        BASE64_STANDARD.encode(std::fs::read(&self.ca).unwrap())
    }
}

pub(crate) fn pki() -> &'static Pki {
    static PKI: LazyLock<Pki> = LazyLock::new(|| {
        let dir = scratch().keep();
        let issue = |arguments: &str| {
            let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30";
            run(Command::new(tool("openssl"))
                .current_dir(&dir)
                .args(words(common))
                .args(words(arguments)))
            .ok();
        };
        issue("-subj /CN=test-ca -keyout ca.key -out ca.crt");
        issue(
            "-subj /CN=loopback -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key \
             -addext basicConstraints=critical,CA:FALSE \
             -addext subjectAltName=IP:127.0.0.1,IP:::1,IP:10.43.0.1,DNS:localhost,DNS:kubernetes.default.svc",
        );
        Pki {
            ca: dir.join("ca.crt"),
            certificate: dir.join("server.crt"),
            key: dir.join("server.key"),
        }
    });
    &PKI
}
