//! However a file arrives, a running daemon misses nothing and prunes nothing by mistake.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::{becomes, shell, typed, why_ignored};
use crate::support::{Daemon, Node, eventually, throughout, tool};

/// With the ConfigMap `a` at `v0`, in `a.yaml`. No resync comes to the rescue of a missed event.
fn watching() -> (Node, Daemon) {
    let node = Node::new();
    node.set("resync", "1h").write("a.yaml", typed("a", "v0"));
    let daemon = node.start();
    becomes(&node, "a", "v0");
    (node, daemon)
}

/// Runs each script in turn with a new version of `a` in the file `next`, and waits for that version.
#[track_caller]
fn assert_each_arrives(node: &Node, scripts: &[&str]) {
    let uid = node.uid("cm/a");
    for (step, script) in scripts.iter().enumerate() {
        let version = format!("v{}", step + 1);
        node.put(&node.path("next"), typed("a", &version));
        shell(node, script);
        becomes(node, "a", &version);
        assert_eq!(node.uid("cm/a"), uid, "{script}");
    }
}

#[test]
fn everyday_tools_deliver_a_file() {
    let (node, _daemon) = watching();
    let git = "git -C manifests -c user.name=test -c user.email=test@example.test";
    assert_each_arrives(
        &node,
        &[
            "vim -es -u NONE -i NONE -c 'set writebackup backupcopy=no' -c '%s/v0/v1/' -c wq manifests/a.yaml",
            "cp next manifests/a.yaml",
            "mv next manifests/a.yaml",
            "mkdir from; cp next from/a.yaml; rsync -ac from/ manifests/",
            "cp next from/a.yaml; touch -d 2001-01-01 from/a.yaml; rsync -a --inplace from/ manifests/",
            "rm from/a.yaml; mkdir from/moved; cp next from/moved/a.yaml; rsync -a --delete from/ manifests/",
            &format!(
                "{git} init -qb old; {git} add .; {git} commit -qm old; {git} checkout -q --orphan new; {git} rm -qrf .
             cp next manifests/a.yaml; {git} add .; {git} commit -qm new; {git} checkout -q old; {git} checkout -q new"
            ),
            "cp -p manifests/a.yaml before; cat next >manifests/a.yaml; touch -r before manifests/a.yaml",
        ],
    );
}

#[test]
fn a_new_tree_is_found_whole_and_then_watched() {
    let (node, _daemon) = watching();
    for index in 0..60 {
        node.put(
            &node.path(&format!("tree/{}/deep/{index}.yaml", index % 6)),
            typed(&format!("t{index}"), "v"),
        );
    }
    shell(&node, "tar c tree | tar x -C manifests");
    (0..60).for_each(|index| becomes(&node, &format!("t{index}"), "v"));
    node.write("tree/5/deep/59.yaml", typed("t59", "later"));
    becomes(&node, "t59", "later");
}

#[test]
fn links_and_replaced_directories_are_followed() {
    let (node, _daemon) = watching();
    assert_each_arrives(
        &node,
        &[
            "mkdir outside; cp next outside/a; ln -sf ../outside/a manifests/a.yaml",
            "cat next >outside/a",
            "mv next outside/a",
            "cd manifests; mkdir ..1; cp ../next ..1/a.yaml; ln -s ..1 ..data; ln -sf ..data/a.yaml a.yaml",
            "cd manifests; mkdir ..2; cp ../next ..2/a.yaml; ln -s ..2 ..new; mv -T ..new ..data; rm -r ..1",
            "mkdir new; cp next new/a.yaml; mv manifests old; mv new manifests",
            "cp next manifests/a.yaml",
            "rm -r manifests; mkdir manifests; cp next manifests/a.yaml",
            "cp next manifests/a.yaml",
            "mkdir r1; cp next r1/a.yaml; rm -r manifests; ln -s r1 manifests",
            "mkdir r2; cp next r2/a.yaml; ln -s r2 link; mv -T link manifests",
            "cp next r2/a.yaml",
        ],
    );
}

#[test]
fn a_writer_that_pauses_between_documents_causes_no_prune() {
    let node = Node::new();
    node.set("pruneAfter", "100ms")
        .set("resync", "1h")
        .write("a.yaml", typed("a", "v0") + "---\n" + &typed("b", "v0"));
    let _daemon = node.start();
    becomes(&node, "b", "v0");
    let uid = node.uid("cm/b");

    let mut file = File::create(node.dir().join("a.yaml")).unwrap();
    file.write_all(typed("a", "v1").as_bytes()).unwrap();
    node.write("other.yaml", typed("other", "v"));
    becomes(&node, "other", "v");
    node.run("apply");
    throughout(
        Duration::from_secs(1),
        "the half-written file waits",
        || node.exists("cm/b") && node.field("cm/a", "/data/k") == "v0",
    );
    assert_eq!(node.addon("a.yaml")["state"], "pending");

    write!(file, "---\n{}", typed("b", "v1")).unwrap();
    drop(file);
    becomes(&node, "b", "v1");
    assert_eq!(node.uid("cm/b"), uid);
}

#[test]
fn nothing_is_missed_when_the_event_queue_overflows() {
    let (node, mut daemon) = watching();
    let capacity: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    daemon.signal(Signal::SIGSTOP);
    let mut noise = [".one", ".two"].map(|name| File::create(node.dir().join(name)).unwrap());
    (0..capacity + 100).for_each(|index| noise[index % 2].write_all(b"x").unwrap());
    node.write("new/b.yaml", typed("b", "v1"));
    daemon.signal(Signal::SIGCONT);

    becomes(&node, "b", "v1");
    node.write("new/b.yaml", typed("b", "v2"));
    becomes(&node, "b", "v2");
}

/// The limit is lowered inside a user namespace, so that nothing else on the machine feels it.
#[test]
fn with_no_inotify_watches_left_the_daemon_says_so_and_polls() {
    let node = Node::new();
    node.set("resync", "1h").write("a.yaml", typed("a", "v0"));
    let inner = node.command("run");
    let script = "echo 0 >/proc/sys/user/max_inotify_watches && exec \"$@\"";
    let mut command = Command::new(tool("unshare"));
    command
        .env_clear()
        .args(["--user", "--map-root-user", "/bin/sh", "-c", script, "sh"]);
    let daemon = Daemon::spawn(command.arg(inner.get_program()).args(inner.get_args()));
    becomes(&node, "a", "v0");
    daemon.wait_for_log("fs.inotify.max_user_watches");
    assert_each_arrives(
        &node,
        &[
            "cp -p manifests/a.yaml before; cat next >manifests/a.yaml; touch -r before manifests/a.yaml",
        ],
    );
}

#[test]
fn odd_files_block_nothing_and_odd_names_work_or_are_listed() {
    let (node, _daemon) = watching();
    shell(
        &node,
        "cd manifests; mkfifo fifo.yaml; ln -s /dev/zero zero.yaml; ln -s loop.yaml loop.yaml; mkdir sub; ln -s .. sub/up",
    );
    let long = format!("{}/{}.yaml", "d".repeat(255), "n".repeat(250));
    let names = [
        "with space.yaml",
        "-dash.yaml",
        "ünï, côdé #1.YML",
        "q\"uo'te\\$(x)%2F?.json",
        "dir.yaml/in.yaml",
        &long,
    ];
    for (index, name) in names.iter().enumerate() {
        node.write(name, typed(&format!("n{index}"), "v"));
    }
    node.put(
        &node.dir().join(OsStr::from_bytes(b"caf\xe9.yaml")),
        typed("latin", "v"),
    )
    .write("two\nlines.yaml", typed("lines", "v"));

    for (index, name) in names.iter().enumerate() {
        becomes(&node, &format!("n{index}"), "v");
        eventually("the addon is applied", || {
            node.addon(name)["state"] == "applied"
        });
    }
    node.run("apply").exits(1);
    assert!(
        why_ignored(&node, "caf\\xe9.yaml").contains("rename it")
            && why_ignored(&node, "two\\nlines.yaml").contains("rename it")
    );
    assert!(why_ignored(&node, "sub/up").contains("symlink"));
    for (name, cause) in [
        ("fifo.yaml", "not a regular file"),
        ("zero.yaml", "not a regular file"),
        ("loop.yaml", "itself"),
    ] {
        assert!(
            node.addon(name)["message"]
                .as_str()
                .unwrap()
                .contains(cause),
            "{name}"
        );
    }
}
