//! What wakes the watcher. `integration/files` has the same with a whole daemon.

use std::fs::{self, File, FileTimes};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::SystemTime;

use super::*;

fn watch(directory: &Path) -> Watcher {
    let settings = Settings {
        dir: directory.into(),
        base_dirs: Vec::new(),
        resync: Duration::from_secs(3600),
        ..Settings::default()
    };
    Watcher::new(&settings, &[])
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
    let mut watcher = watch(directory.path());
    let mut file = File::create(&path).unwrap();
    file.write_all(b"a").unwrap();
    wakes(&mut watcher).await;
    assert_eq!(watcher.being_written(), BTreeSet::from([path.clone()]));

    drop(file);
    while !watcher.being_written().is_empty() {
        wakes(&mut watcher).await;
    }
}

#[tokio::test]
async fn setting_the_mtime_or_linking_is_no_write() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.yaml");
    fs::write(&path, "a").unwrap();
    let mut watcher = watch(directory.path());
    File::open(&path)
        .unwrap()
        .set_times(FileTimes::new().set_modified(SystemTime::UNIX_EPOCH))
        .unwrap();
    fs::hard_link(&path, directory.path().join("b.yaml")).unwrap();
    settles(&mut watcher).await;
    assert_eq!(watcher.being_written(), BTreeSet::new());
}

#[tokio::test]
async fn a_neighbour_of_the_directory_is_not_minded() {
    let parent = tempfile::tempdir().unwrap();
    fs::create_dir(parent.path().join("manifests")).unwrap();
    let mut watcher = watch(&parent.path().join("manifests"));
    let mut neighbour = File::create(parent.path().join("log")).unwrap();
    neighbour.write_all(b"a").unwrap();
    fs::write(parent.path().join("manifests/a.yaml"), "a").unwrap();
    settles(&mut watcher).await;
    assert_eq!(watcher.being_written(), BTreeSet::new());
}

#[tokio::test]
async fn a_removed_drop_in_gets_a_moment_to_come_back() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("10.yaml");
    fs::write(&path, "a").unwrap();
    let mut watcher = watch(directory.path());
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
    let mut watcher = watch(&directory);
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
    let (directory, outside) = (
        parent.path().join("not/yet/here"),
        parent.path().join("outside.yaml"),
    );
    let mut watcher = watch(&directory);
    fs::create_dir_all(&directory).unwrap();
    settles(&mut watcher).await;
    symlink("../../../outside.yaml", directory.join("a.yaml")).unwrap();
    settles(&mut watcher).await;
    fs::write(outside, "a").unwrap();
    wakes(&mut watcher).await;
}
