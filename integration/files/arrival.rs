//! However a file arrives, a running daemon misses nothing and prunes nothing by mistake.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::json;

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
    for index in 0..60 {
        becomes(&node, &format!("t{index}"), "v");
    }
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

/// A drop-in that sets `k` of the ConfigMap `a`.
const DROP_IN: &str = "kind: ConfigMap\nmetadata: {name: a}\ndata: {k: patched}\n";

/// With a live edit of a field that a drop-in sets. Any pass without that drop-in resets the edit.
fn edited_above_a_drop_in() -> (Node, Daemon) {
    let node = Node::new();
    node.set("resync", "1h")
        .write("a.yaml", typed("a", "v0"))
        .write("a.yaml.d/old.yaml", DROP_IN)
        .write("other.yaml", typed("other", "v0"));
    let daemon = node.start();
    becomes(&node, "a", "patched");
    becomes(&node, "other", "v0");
    node.patch("cm/a", json!({"data": {"k": "edited"}}));
    eventually("the edit is in the record", || {
        node.record("a.yaml")
            .is_some_and(|record| record["status"]["edits"] == 1)
    });
    (node, daemon)
}

/// Waits until the daemon has acted on all that has happened in the directory so far.
#[track_caller]
fn catch_up(node: &Node, version: &str) {
    node.write("other.yaml", typed("other", version));
    becomes(node, "other", version);
}

#[test]
fn git_rsync_and_tar_between_equal_trees_cause_no_write() {
    let (node, _daemon) = edited_above_a_drop_in();
    let git = "git -C manifests -c user.name=test -c user.email=test@example.test";
    shell(
        &node,
        &format!(
            "cp -a manifests old; cp -a manifests new; mv new/a.yaml.d/old.yaml new/a.yaml.d/new.yaml
             {git} init -qb old; {git} add a.yaml a.yaml.d; {git} commit -qm old
             {git} checkout -qb new; {git} mv a.yaml.d/old.yaml a.yaml.d/new.yaml; {git} commit -qm new"
        ),
    );
    let rsync = "rsync -aI --delete --exclude .git --exclude other.yaml";
    let scripts = [
        format!("{git} checkout -q old"),
        format!("for _ in 1 2 3 4 5 6 7 8 9 10; do {git} checkout -q -; sleep 0.1; done"),
        format!("{rsync} new/ manifests/; {rsync} old/ manifests/"),
        "tar c -C old a.yaml a.yaml.d | tar x -C manifests".into(),
        "rm -r manifests/a.yaml.d; tar c -C new a.yaml a.yaml.d | tar x -C manifests".into(),
    ];
    for (step, script) in scripts.iter().enumerate() {
        let audit = node.audit();
        shell(&node, script);
        catch_up(&node, &format!("step{step}"));
        assert_eq!(node.field("cm/a", "/data/k"), "edited", "{script}");
        let mut writes = audit.writes();
        writes.retain(|write| write.resource != "events" && !write.name.starts_with("other"));
        assert_eq!(writes, [], "{script}");
    }
}

#[test]
fn nothing_starts_a_pass_in_the_middle_of_a_burst() {
    let (node, _daemon) = edited_above_a_drop_in();
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        node.remove("a.yaml.d/old.yaml");
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                node.write("copying.txt", "more");
                thread::sleep(Duration::from_millis(50));
            }
        });
        // The command reads the directory as it is, and the watch event asks for a pass.
        node.run("status");
        node.patch("cm/a", json!({"data": {"added": "by hand"}}));
        thread::sleep(Duration::from_secs(1));
        node.write("a.yaml.d/new.yaml", DROP_IN);
        done.store(true, Ordering::Relaxed);
    });
    catch_up(&node, "v1");
    assert_eq!(node.field("cm/a", "/data/k"), "edited");
}

/// Writes `a` with the value `large`, cut short, where no watch sees it. The file stays open.
fn begin_unseen(path: &Path) -> File {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::create(path).unwrap();
    file.write_all(typed("a", "lar").trim_end().as_bytes())
        .unwrap();
    file
}

/// Finishes what [`begin_unseen`] began, after a pause in which a hasty daemon would apply it.
#[track_caller]
fn assert_arrives_whole(node: &Node, mut file: File) {
    let audit = node.audit();
    thread::sleep(Duration::from_millis(1500));
    file.write_all(b"ge\n").unwrap();
    assert_eq!(audit.object_writes(), []);
    assert_eq!(node.field("cm/a", "/data/k"), "v0");
    drop(file);
    becomes(node, "a", "large");
}

#[test]
fn a_file_that_is_open_in_a_new_directory_is_not_applied_cut_short() {
    let (node, _daemon) = watching();
    let file = begin_unseen(&node.path("new/10.yaml"));
    fs::rename(node.path("new"), node.dir().join("a.yaml.d")).unwrap();
    assert_arrives_whole(&node, file);
}

#[test]
fn a_file_that_is_open_at_the_start_waits_and_a_still_one_does_not() {
    let node = Node::new();
    node.write("a.yaml", typed("a", "v0")).apply();
    node.write("still.yaml", typed("still", "v0"));
    thread::sleep(Duration::from_secs(3));

    let mut file = begin_unseen(&node.dir().join("a.yaml"));
    let _daemon = node.start();
    // Changing its attributes keeps the file fresh, and tells the daemon nothing of a writer.
    eventually("the still file is applied", || {
        file.set_permissions(file.metadata().unwrap().permissions())
            .unwrap();
        node.exists("cm/still")
    });
    assert_eq!(node.field("cm/a", "/data/k"), "v0");
    file.write_all(b"ge\n").unwrap();
    drop(file);
    becomes(&node, "a", "large");
}

#[test]
fn apply_takes_a_file_in_a_new_directory_as_it_is() {
    let (node, _daemon) = watching();
    let _file = begin_unseen(&node.path("new/10.yaml"));
    fs::rename(node.path("new"), node.dir().join("a.yaml.d")).unwrap();
    node.apply();
    assert_eq!(node.field("cm/a", "/data/k"), "lar");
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
    for index in 0..capacity + 100 {
        noise[index % 2].write_all(b"x").unwrap();
    }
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
