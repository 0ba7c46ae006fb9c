//! What `make packages` has put in dist/. `make test-packages` runs these.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use super::{prepared, repository};
use crate::support::{fixtures::*, *};

const ARCHITECTURES: [&str; 2] = ["x86_64", "aarch64"];

/// The packages whose names end so, one for each architecture.
fn packages(ending: &str) -> Vec<PathBuf> {
    let files = repository("dist")
        .read_dir()
        .expect("dist is missing; run `make packages`")
        .flatten();
    let found: Vec<_> = files
        .map(|file| file.path())
        .filter(|path| path.to_string_lossy().ends_with(ending))
        .collect();
    assert_eq!(found.len(), ARCHITECTURES.len(), "{found:?}");
    found
}

#[test]
#[ignore = "needs `make packages`"]
fn the_checksums_cover_every_package() {
    let checked = run(Command::new("sha256sum")
        .current_dir(repository("dist"))
        .args(["--check", "SHA256SUMS"]))
    .ok();
    for package in [".deb", ".rpm", ".tar.gz"].into_iter().flat_map(packages) {
        checked
            .clone()
            .says(&format!("{}: OK", package.file_name().unwrap().display()));
    }
}

#[test]
#[ignore = "needs `make packages`"]
fn lintian_finds_no_error() {
    run(Command::new(tool("lintian"))
        .args(["--fail-on", "error"])
        .args(packages(".deb")))
    .ok();
}

#[test]
#[ignore = "needs `make packages`"]
fn rpmlint_finds_no_error() {
    let mut rpmlint = Command::new(tool("rpmlint"));
    rpmlint
        .arg("--config")
        .arg(repository("packaging/rpm/rpmlint.toml"));
    run(rpmlint.args(packages(".rpm"))).ok().says(" 0 errors");
}

#[test]
#[ignore = "needs `make packages`"]
fn each_static_binary_does_the_main_job() {
    for architecture in ARCHITECTURES {
        let node = Node::new().embedded();
        let name = format!(
            "manifestd-{}-linux-{architecture}",
            env!("CARGO_PKG_VERSION")
        );
        let tarball = repository("dist").join(format!("{name}.tar.gz"));
        run(Command::new("tar")
            .current_dir(node.path(""))
            .arg("-xf")
            .arg(tarball))
        .ok();
        run(Command::new(node.path(&name).join("install")).env("DESTDIR", node.path("image"))).ok();
        let binary = node.path("image/usr/local/bin/manifestd");
        run(Command::new(tool("file")).arg(&binary)).says("static");

        let manifestd = |arguments: &str| {
            let mut command = Command::new(&binary);
            if architecture != std::env::consts::ARCH {
                command = Command::new(prepared(&format!(
                    "qemu-user/usr/bin/qemu-{architecture}-static"
                )));
                command.arg(&binary);
            }
            command
                .env_clear()
                .arg("--config")
                .arg(node.config())
                .args(words(arguments));
            command
        };
        // By name, because looking one up is what a static C library may fail at.
        let by_name =
            Cluster::kubeconfig_text(&format!("https://localhost:{}", node.port()), TOKEN);
        node.put(&node.path("kubeconfig"), by_name)
            .set("kubeconfig", node.path("kubeconfig"));

        run(&mut manifestd("apply")).ok();
        node.kubectl_edit("-n kube-system cm/coredns", "s/cache 30/cache 77/");
        let daemon = Daemon::spawn(&mut manifestd("run"));
        daemon.wait_for_log("is watching");
        node.declare("web.yaml", &[config_map("web", json!({}))]);
        eventually("the file is applied", || node.exists("cm/web"));
        run(&mut manifestd("diff")).exits(1).says("cache 77");
        daemon.stop();
    }
}
