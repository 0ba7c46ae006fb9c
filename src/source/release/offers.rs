//! Decides what the release files offer, compared with the versions in force. No I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::find::{ReleaseFile, ReleaseFiles};
use crate::model::{
    Offer, Release, ReleaseMemories, ReleaseMemory, Releases, Skips, Unreadable, names,
};
use crate::release::Index;
use crate::report::{IgnoreReason, Ignored};

/// The files of one release.
#[derive(Default)]
struct Copies<'a> {
    readable: Vec<(&'a str, &'a Arc<Index>)>,
    unreadable: Vec<(&'a ReleaseFile, &'a Unreadable)>,
}

/// Each release that has a file or is remembered, and the files that do not count.
pub(super) fn offers(found: &ReleaseFiles, memories: &ReleaseMemories) -> (Releases, Vec<Ignored>) {
    let skips = Skips::new(found.markers.iter().map(String::as_str));
    let mut releases = Releases::new();
    let mut unused = Vec::new();
    for (name, copies) in group(&found.files, memories) {
        let memory = memories.get(&name).cloned().unwrap_or_default();
        let (file, offer) = match (copies.choose(&memory), &found.unlisted) {
            // The directory that cannot be listed may have a higher version.
            (_, Some(problem)) => (
                memory.file.as_str(),
                Offer::Unreadable(Unreadable::Faulty(problem.clone())),
            ),
            (Some(choice), None) => choice,
            // `rsync --delete` removes the old file before it has copied one of another name.
            (None, None) => match &found.partial {
                Some(partial) => (
                    partial.as_str(),
                    Offer::Unreadable(Unreadable::BeingWritten),
                ),
                None => (memory.file.as_str(), Offer::Gone),
            },
        };
        unused.extend(copies.others(file));
        // A file's name may change with each version, and its marker must outlast that.
        let marked = [file, &memory.file, &format!("{name}.release")];
        let marker = marked
            .iter()
            .find_map(|file| skips.marker(names::split(file).1));
        let other_files = found.files.iter().filter(|other| other.name != file);
        let release = Release {
            marker,
            other_files: other_files.filter_map(|other| other.hash).collect(),
            ..Release::new(Arc::clone(&name), file.to_owned(), offer, memory.clone())
        };
        releases.insert(name, release);
    }
    (releases, unused)
}

fn group<'a>(
    files: &'a [ReleaseFile],
    memories: &ReleaseMemories,
) -> BTreeMap<Arc<str>, Copies<'a>> {
    let mut groups: BTreeMap<Arc<str>, Copies> = BTreeMap::new();
    for name in memories.keys() {
        groups.insert(Arc::clone(name), Copies::default());
    }
    for file in files {
        if let Ok(index) = &file.content {
            let copies = groups.entry(Arc::clone(&index.id.name)).or_default();
            copies.readable.push((&file.name, index));
        }
    }
    for file in files {
        if let Err(cause) = &file.content {
            let name = probable_release(&file.name, &groups, memories);
            groups
                .entry(name)
                .or_default()
                .unreadable
                .push((file, cause));
        }
    }
    groups
}

/// A file that cannot be read does not say which release it has, so its name must.
fn probable_release(
    file: &str,
    groups: &BTreeMap<Arc<str>, Copies>,
    memories: &ReleaseMemories,
) -> Arc<str> {
    let stem = names::release_stem(names::split(file).1).unwrap_or(file);
    let had_this_file = |name: &&Arc<str>| {
        memories
            .get(*name)
            .is_some_and(|memory| memory.file == file)
    };
    let starts_the_stem = |name: &&Arc<str>| {
        let rest = stem.strip_prefix(&***name);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '_', '.']))
    };
    let has_no_file =
        |name: &&Arc<str>| groups[*name].readable.is_empty() && groups[*name].unreadable.is_empty();
    let name = groups.keys().find(had_this_file);
    let name = name.or_else(|| groups.keys().rfind(starts_the_stem));
    let name = name.or_else(|| groups.keys().find(has_no_file));
    name.cloned().unwrap_or_else(|| stem.into())
}

impl<'a> Copies<'a> {
    /// The file that counts, and what it offers.
    fn choose(&self, memory: &ReleaseMemory) -> Option<(&'a str, Offer)> {
        let in_force = memory.in_force().map(|kept| &kept.id);
        let highest = self
            .readable
            .iter()
            .max_by_key(|(_, index)| (&index.id.version, Some(&index.id) == in_force));
        // An old file that lies beside a cut one must not take the site back.
        let is_newer = highest.is_some_and(|(_, index)| {
            in_force.is_none_or(|in_force| index.id.version > in_force.version)
                && !memory.has_turned_down(&index.id)
        });
        let is_left_over = |file: &ReleaseFile| {
            highest.is_some()
                && file
                    .hash
                    .is_some_and(|hash| memory.passed_over.contains(&hash))
        };
        if let Some((file, cause)) = self
            .unreadable
            .iter()
            .rfind(|(file, _)| !is_left_over(file))
            && !is_newer
        {
            return Some((&file.name, Offer::Unreadable((*cause).clone())));
        }
        let (file, index) = highest?;
        let offer = if Some(&index.id) == in_force {
            Offer::InForce
        } else if memory.has_turned_down(&index.id) {
            Offer::Held(index.id.clone())
        } else {
            Offer::New(Arc::clone(index))
        };
        Some((file, offer))
    }

    fn others(&self, chosen: &str) -> Vec<Ignored> {
        let mut unused = Vec::new();
        for (file, _) in &self.readable {
            unused.push(Ignored::new(
                file,
                IgnoreReason::OtherRelease {
                    file: chosen.into(),
                },
            ));
        }
        for (file, cause) in &self.unreadable {
            if let Unreadable::Faulty(problem) = cause {
                unused.push(Ignored::new(
                    &file.name,
                    IgnoreReason::FaultyRelease(problem.message.clone()),
                ));
            }
        }
        unused.retain(|file| file.path != chosen);
        unused
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Problem;
    use crate::release::ReleaseId;

    /// `files` have a version of the release `site`, or are cut. Version 5 is in force from `current.release`.
    fn offer(files: &[(&str, Option<u32>)]) -> String {
        let file = |(name, version): &(&str, Option<u32>)| ReleaseFile {
            name: name.to_string(),
            hash: None,
            content: match version {
                Some(version) => Ok(Arc::new(Index {
                    id: ReleaseId::example(*version),
                    files: BTreeMap::new(),
                })),
                None => Err(Unreadable::Faulty(Problem::of_file(name, "it is cut"))),
            },
        };
        let found = ReleaseFiles {
            files: files.iter().map(file).collect(),
            ..ReleaseFiles::default()
        };
        let mut memory = ReleaseMemory {
            file: "current.release".into(),
            ..ReleaseMemory::default()
        };
        memory.switch_to(&ReleaseId::example(6));
        memory.roll_back_to(&ReleaseId::example(5), None, String::new());
        let (releases, _) = offers(&found, &[("site".into(), memory)].into());
        match &releases["site"].offer {
            Offer::New(index) => format!("new {}", index.id.version),
            Offer::Held(id) => format!("held {}", id.version),
            Offer::Unreadable(_) => "unreadable".into(),
            Offer::InForce => "in force".into(),
            Offer::Gone => "gone".into(),
        }
    }

    #[test]
    fn the_highest_version_counts() {
        assert_eq!(offer(&[]), "gone");
        assert_eq!(
            offer(&[("a.release", Some(5)), ("b.release", Some(4))]),
            "in force"
        );
        assert_eq!(
            offer(&[("a.release", Some(10)), ("b.release", Some(9))]),
            "new 10"
        );
        assert_eq!(offer(&[("a.release", Some(4))]), "new 4");
        assert_eq!(
            offer(&[("a.release", Some(5)), ("b.release", Some(6))]),
            "held 6"
        );
    }

    #[test]
    fn a_cut_file_keeps_the_version_in_force_unless_a_higher_one_has_arrived() {
        for cut in ["current.release", "site.release", "site-7.release"] {
            assert_eq!(
                offer(&[(cut, None), ("old.release", Some(4))]),
                "unreadable",
                "{cut}"
            );
            assert_eq!(
                offer(&[(cut, None), ("new.release", Some(8))]),
                "new 8",
                "{cut}"
            );
        }
        assert_eq!(offer(&[("v7.release", None)]), "unreadable");
        assert_eq!(
            offer(&[("sites.release", None), ("a.release", Some(5))]),
            "in force"
        );
    }
}
