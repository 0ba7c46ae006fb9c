//! What wakes the watcher. `integration/files` has the same with a whole daemon.

use std::fs::{self, File, FileTimes};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::SystemTime;

use super::*;

fn settings(directory: &Path) -> Settings {
    Settings {
        dir: directory.into(),
        base_dirs: Vec::new(),
        kubeconfigs: Vec::new(),
        resync: Duration::from_secs(3600),
        ..Settings::default()
    }
}

/// A watcher that has got over its start.
async fn watch(directory: &Path) -> Watcher {
    let mut watcher = Watcher::new(&settings(directory), &[]);
    while watcher.is_settling() || !watcher.being_written(Reader::Daemon).is_empty() {
        wakes(&mut watcher).await;
    }
    watcher
}

async fn wakes(watcher: &mut Watcher) {
    tokio::time::timeout(Duration::from_secs(60), watcher.changed())
        .await
        .expect("no wake-up came");
}

/// Waits for a wake-up, and takes any that follow it.
async fn settles(watcher: &mut Watcher) {
    wakes(watcher).await;
    while tokio::time::timeout(Duration::from_millis(200), watcher.changed())
        .await
        .is_ok()
    {}
}

#[tokio::test]
async fn a_file_is_being_written_until_it_is_closed() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().canonicalize().unwrap().join("a.yaml");
    let mut watcher = watch(directory.path()).await;
    let mut file = File::create(&path).unwrap();
    file.write_all(b"a").unwrap();
    wakes(&mut watcher).await;
    assert_eq!(
        watcher.being_written(Reader::Command),
        BTreeSet::from([path.clone()])
    );

    drop(file);
    while !watcher.being_written(Reader::Command).is_empty() {
        wakes(&mut watcher).await;
    }
}

#[tokio::test]
async fn setting_the_mtime_or_linking_is_no_write() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.yaml");
    fs::write(&path, "a").unwrap();
    let mut watcher = watch(directory.path()).await;
    File::open(&path)
        .unwrap()
        .set_times(FileTimes::new().set_modified(SystemTime::UNIX_EPOCH))
        .unwrap();
    fs::hard_link(&path, directory.path().join("b.yaml")).unwrap();
    settles(&mut watcher).await;
    assert_eq!(watcher.being_written(Reader::Command), BTreeSet::new());
}

#[tokio::test]
async fn a_neighbour_of_the_directory_is_not_minded() {
    let parent = tempfile::tempdir().unwrap();
    fs::create_dir(parent.path().join("manifests")).unwrap();
    let mut watcher = watch(&parent.path().join("manifests")).await;
    let mut neighbour = File::create(parent.path().join("log")).unwrap();
    neighbour.write_all(b"a").unwrap();
    fs::write(parent.path().join("manifests/a.yaml"), "a").unwrap();
    settles(&mut watcher).await;
    assert_eq!(watcher.being_written(Reader::Command), BTreeSet::new());
}

#[tokio::test]
async fn a_removed_drop_in_gets_a_moment_to_come_back() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("10.yaml");
    fs::write(&path, "a").unwrap();
    let mut watcher = watch(directory.path()).await;
    let started = std::time::Instant::now();
    fs::remove_file(&path).unwrap();
    wakes(&mut watcher).await;
    assert!(started.elapsed() >= Duration::from_millis(200));
}

#[tokio::test]
async fn reads_swap_files_and_neighbours_wake_nothing() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("manifests");
    fs::create_dir(&directory).unwrap();
    fs::write(directory.join("a.yaml"), "a").unwrap();
    let mut watcher = watch(&directory).await;
    fs::read(directory.join("a.yaml")).unwrap();
    fs::write(directory.join(".a.yaml.swp"), "a").unwrap();
    fs::write(parent.path().join("neighbour"), "a").unwrap();
    assert!(
        tokio::time::timeout(Duration::from_millis(300), watcher.changed())
            .await
            .is_err()
    );
}

#[tokio::test]
async fn the_watch_follows_a_directory_that_appears_and_a_link_that_leaves_it() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("not/yet/here");
    let outside = parent.path().join("outside.yaml");
    let mut watcher = watch(&directory).await;
    fs::create_dir_all(&directory).unwrap();
    settles(&mut watcher).await;
    symlink("../../../outside.yaml", directory.join("a.yaml")).unwrap();
    settles(&mut watcher).await;
    fs::write(outside, "a").unwrap();
    wakes(&mut watcher).await;
}

/// Waits until the daemon doubts `path`, and then until it no longer does.
async fn assert_waits_until_still(watcher: &mut Watcher, path: &Path, written: Instant) {
    wakes(watcher).await;
    while watcher.is_settling() || watcher.being_written(Reader::Daemon).contains(path) {
        assert_eq!(watcher.being_written(Reader::Command), BTreeSet::new());
        wakes(watcher).await;
    }
    // The file system's clock lags by up to one tick.
    assert!(written.elapsed() >= Duration::from_millis(2900));
}

#[tokio::test]
async fn a_fresh_file_behind_a_new_link_must_be_still() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("manifests");
    fs::create_dir(&directory).unwrap();
    let mut watcher = watch(&directory).await;
    let outside = parent.path().canonicalize().unwrap().join("outside.yaml");
    let written = Instant::now();
    fs::write(&outside, "a").unwrap();
    symlink(&outside, directory.join("a.yaml")).unwrap();
    assert_waits_until_still(&mut watcher, &outside, written).await;
}

#[tokio::test]
async fn a_resync_doubts_a_change_that_sent_no_event() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().canonicalize().unwrap().join("manifests");
    let path = directory.join("a.yaml");
    let other_name = parent.path().join("other-name");
    fs::create_dir(&directory).unwrap();
    fs::write(&path, "a").unwrap();
    fs::hard_link(&path, &other_name).unwrap();
    let mut watcher = watch(&directory).await;
    let written = Instant::now();
    fs::write(other_name, "b").unwrap();
    watcher.resync();
    assert_waits_until_still(&mut watcher, &path, written).await;
}

#[tokio::test]
async fn a_close_that_was_seen_outlasts_a_resync_and_new_settings() {
    let directory = tempfile::tempdir().unwrap();
    let mut watcher = watch(directory.path()).await;
    fs::write(directory.path().join("a.yaml"), "a").unwrap();
    settles(&mut watcher).await;
    watcher.follow(&settings(directory.path()), &[]);
    watcher.resync();
    assert!(watcher.is_settling());
    wakes(&mut watcher).await;
    assert_eq!(watcher.being_written(Reader::Daemon), BTreeSet::new());
}
