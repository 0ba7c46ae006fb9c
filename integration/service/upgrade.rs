//! The deb of version 0.1.0 is upgraded in place under a real systemd. `make test-upgrade` runs this, as root.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::assemble;
use super::container::Container;
use crate::support::fixtures::{config_map, documents};
use crate::support::{Cluster, eventually, run, scratch};
use crate::upgrade::previous_files;

fn copy_packages(os: &Container) {
    let out = scratch();
    run(Command::new(previous_files("packaging/assemble"))
        .arg(previous_files("manifestd"))
        .arg(std::env::consts::ARCH)
        .arg(out.path())
        .arg("deb"))
    .ok();
    let previous = out.path().read_dir().unwrap().next().unwrap().unwrap();
    os.copy(&previous.path(), "/root/previous.deb");
    os.copy(&assemble("deb", 1, out.path()), "/root/present.deb");
}

fn text(first: &str, last: &str) -> String {
    format!("{first}\n2\n3\n4\n5\n{last}\n")
}

#[test]
#[ignore = "needs version 0.1.0, root and systemd-nspawn"]
fn the_deb_is_upgraded_and_downgraded_in_place() {
    let cluster = Cluster::lease();
    let os = Container::boot();
    copy_packages(&os);
    os.write(
        "/etc/kubernetes/admin.conf",
        fs::read(cluster.kubeconfig()).unwrap(),
    );
    // Each change is merged with the edit, which takes the revision that the other version has stored.
    let change = |first_line: &str, last_line: &str| {
        let web = config_map("web", json!({"text": text("first", last_line)}));
        os.write("/var/lib/manifests/web.yaml", documents(&[web]));
        eventually(&format!("the daemon applies {last_line:?}"), || {
            let live = cluster.try_get("cm/web");
            live.is_some_and(|live| live["data"]["text"] == text(first_line, last_line))
        });
    };
    // The command refuses to talk to a daemon of another version.
    let running_version = || {
        assert_eq!(os.service("ActiveState"), "active");
        os.sh("manifestd apply >/dev/null; manifestd --version")
    };

    os.sh("dpkg --install /root/previous.deb");
    os.sh("echo 'pruneAfter: 1h' >>/etc/manifestd/config.yaml");
    assert!(running_version().starts_with("manifestd 0.1.0"));
    change("first", "installed");
    cluster.patch(
        "cm/web",
        json!({"data": {"text": text("edited", "installed")}}),
    );
    let coredns = || cluster.field("deploy/kube-system/coredns", "/spec");
    let before = coredns();

    os.sh("dpkg --install --force-confold /root/present.deb");
    assert!(running_version().contains(env!("CARGO_PKG_VERSION")));
    assert_eq!(os.service("UnitFileState"), "enabled");
    assert_eq!(
        os.sh("dpkg-query --show --showformat '${Recommends}' manifestd"),
        "helm"
    );
    change("edited", "upgraded");

    os.sh("dpkg --install --force-confold /root/previous.deb");
    assert!(running_version().starts_with("manifestd 0.1.0"));
    change("edited", "downgraded");

    os.sh("grep -qx 'pruneAfter: 1h' /etc/manifestd/config.yaml");
    assert_eq!(coredns(), before);
}
