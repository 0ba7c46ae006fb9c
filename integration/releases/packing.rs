//! `pack`, and the commands that look at a release without a cluster.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::site::*;
use crate::support::{fixtures::*, *};

#[test]
fn equal_input_gives_equal_bytes_that_tar_lists() {
    let mut files = shop(1);
    let bytes = pack("site", 1, &files);
    files.reverse();
    files.extend([
        (".git/config", "token".into()),
        ("web.yaml~", "old".into()),
        (".netrc", "password".into()),
    ]);
    assert_eq!(pack("site", 1, &files), bytes);

    let listed = run_with_input(Command::new("tar").args(["-tzf", "-"]), bytes).ok();
    assert_eq!(
        listed.stdout,
        ".release.json\nconfig.yaml\nodd.yaml\nweb.yaml\n"
    );
}

#[test]
fn pack_writes_nothing_that_check_refuses() {
    let node = Node::offline();
    node.run("pack manifests site.release --version 1")
        .exits(1)
        .says("no manifests");
    node.write("web.yaml", "kind: [");
    node.run("pack manifests site.release --version 1")
        .exits(1)
        .says("manifests/web.yaml:1");
    assert!(!node.path("site.release").exists());

    node.declare("web.yaml", &[stamped("web", 1)]);
    node.run("pack manifests site-1.release --version 1")
        .ok()
        .says("add --name");
    node.run("pack manifests site.tgz --version 1")
        .exits(2)
        .says("ends in .release");
    node.run("pack manifests site.release --version latest")
        .exits(2)
        .says("numbers with dots");
    node.run("pack missing site.release --version 1")
        .exits(2)
        .says("not a directory");
    let packed = node.json("pack manifests out-7.release --name site --version 1.0.0-rc.1");
    assert_eq!(
        (&packed["name"], &packed["version"]),
        (&json!("site"), &json!("1.0.0-rc.1"))
    );
}

#[test]
fn a_release_can_be_looked_at_before_it_is_dropped_in() {
    let node = Node::offline();
    node.set("vars.SITE", "harbour");
    ship(&node, 9, &shop(9));
    let files = vec![
        file("web.yaml", &[deployment("web", "web:2")]),
        file(
            "config.yaml",
            &[config_map("config", json!({"site": "%{SITE}%"}))],
        ),
    ];
    let bytes = pack("site", 2, &files);
    node.put(&node.path("new.release"), &bytes);
    node.run("render").ok().says("name: odd");
    let rendered = node
        .run("render --release new.release")
        .ok()
        .says("site: harbour");
    assert!(!rendered.text().contains("name: odd"));
    assert_eq!(
        node.run("images --release new.release").ok().stdout,
        "web:2\n"
    );
    node.run("check --release new.release").ok();
    node.run("check new.release").ok();

    node.put(&node.path("new.release"), &bytes[..bytes.len() * 98 / 100]);
    for command in [
        "check",
        "check --release",
        "render --release",
        "images --release",
    ] {
        node.run(&format!("{command} new.release"))
            .exits(1)
            .says("cut short");
    }
    node.run("check --release missing.release")
        .exits(2)
        .says("not a file");
    assert!(!node.state_dir().join("releases").exists());
}

#[test]
fn a_release_that_unpacks_past_the_limit_is_refused_under_a_cap_on_memory() {
    let node = Node::offline();
    fs::create_dir(node.path("large")).unwrap();
    for number in 0..9 {
        let file = fs::File::create(node.path(&format!("large/{number}.yaml"))).unwrap();
        file.set_len(30 << 20).unwrap();
    }
    let mut tar = Command::new("tar");
    tar.current_dir(node.path("large")).args([
        "-I",
        "gzip -1",
        "-cf",
        "../manifests/site.release",
        ".",
    ]);
    run(&mut tar).ok();
    let mut check = Command::new(tool("prlimit"));
    check
        .args([
            "--as=268435456",
            env!("CARGO_BIN_EXE_manifestd"),
            "check",
            "--config",
        ])
        .arg(node.config());
    run(&mut check).exits(1).says("256 MiB unpacked");
}

#[test]
fn a_secret_key_is_not_packed() {
    let node = Node::offline();
    node.declare("web.yaml", &[stamped("web", 1)]);
    let keys = [
        ("minisign", "-G -W -p site.pub -s manifests/site.key"),
        ("age-keygen", "-o manifests/site.key"),
    ];
    for (program, arguments) in keys {
        run(Command::new(tool(program))
            .args(words(arguments))
            .current_dir(node.path("")))
        .ok();
        node.run("pack manifests site.release --version 1")
            .exits(1)
            .says("site.key: it is a secret key");
        node.remove("site.key");
    }
}

#[test]
fn what_other_tars_add_to_an_archive_changes_nothing() {
    let node = Node::offline();
    node.put(&node.path("packed"), pack("site", 1, &shop(1)));
    let script = "mkdir files; tar -xzf packed -C files; echo attributes >files/._web.yaml; \
        tar -czf manifests/site.release --format=pax --pax-option=comment=git -C files .";
    run(Command::new("sh")
        .args(["-ec", script])
        .current_dir(node.path("")))
    .ok();
    node.run("render web.yaml").ok().says("greeting");
}
