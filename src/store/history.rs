//! Revisions, which are also the merge bases, and the values saved before they were displaced.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::database::{Batch, Database};
use super::error::Error;
use super::handle::Store;
use super::hidden::hidden;
use super::memory::put_object;
use crate::model::{AddonMemory, Rendered, SavedObject, Sealed, Tracked};
use crate::object::{Hash, ObjectId, Provenance};

/// Something that fights an enforced object must not fill the disk.
const SAVED_PER_OBJECT: usize = 50;
/// How many saved values outlive their revision, for each addon.
const SAVED_BEYOND_REVISIONS: usize = 200;

/// What one revision declared.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Content {
    Objects(Vec<StoredObject>),
    /// The ciphertext, so that clear values never reach the disk.
    Sealed(Arc<Sealed>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredObject {
    pub(crate) id: ObjectId,
    pub(crate) provenance: Provenance,
    /// Byte for byte, so that its hash is the one on the object.
    pub(crate) json: Box<RawValue>,
}

impl Content {
    fn of(rendered: &Rendered) -> Self {
        let objects = rendered.documents().filter_map(|object| {
            let json = serde_json::from_slice(object.json()).ok()?;
            Some(StoredObject {
                id: object.id.clone(),
                provenance: object.provenance,
                json,
            })
        });
        match &rendered.sealed {
            Some(sealed) => Self::Sealed(Arc::clone(sealed)),
            None => Self::Objects(objects.collect()),
        }
    }
}

/// No file name has a NUL in it, so one addon's keys are never a prefix of another's.
fn revisions_of(addon: &str) -> String {
    format!("revision/{addon}\0")
}

fn revision_key(addon: &str, revision: u32) -> String {
    format!("{}{revision:010}", revisions_of(addon))
}

pub(super) fn put_revision(
    batch: &mut Batch<'_>,
    addon: &str,
    revision: u32,
    rendered: &Rendered,
) -> Result<(), Error> {
    let key = revision_key(addon, revision);
    let mut objects = rendered.documents();
    if objects.any(|object| object.directive("chart").is_some()) {
        batch.put(&hidden(&key), &Content::of(rendered))
    } else {
        batch.put(&key, &Content::of(rendered))
    }
}

/// Followed by `SEQUENCE REVISION CONTENT OBJECT`, so that trimming reads no values.
fn saved_of(addon: &str) -> String {
    format!("saved/{addon}\0")
}

fn part(key: &str, index: usize) -> &str {
    key.splitn(4, ' ').nth(index).unwrap_or_default()
}

impl Store {
    pub(crate) async fn revision(
        &self,
        addon: &str,
        revision: u32,
    ) -> Result<Option<Content>, Error> {
        let key = revision_key(addon, revision);
        self.read(move |database| match database.get(&key)? {
            None => database.get(&hidden(&key)),
            content => Ok(content),
        })
        .await
    }

    /// Oldest first.
    pub(crate) async fn saved(&self, addon: &str) -> Result<Vec<SavedObject>, Error> {
        let prefix = saved_of(addon);
        self.read(move |database| database.scan(&prefix).map(|entry| Ok(entry?.1)).collect())
            .await
    }

    /// Durable once it returns. With them goes `intent`, which is what must be known of an object if
    /// we are stopped right after displacing it. Saving the same again, as a retry does, adds nothing.
    pub(crate) async fn save(
        &self,
        addon: &str,
        objects: Vec<SavedObject>,
        intent: Option<(ObjectId, Tracked)>,
    ) -> Result<(), Error> {
        let prefix = saved_of(addon);
        self.write(move |database, stored| {
            let keys = database.keys(&prefix)?;
            let last = keys.last().and_then(|key| part(key, 0).parse::<u64>().ok());
            let mut keys_by_object: HashMap<&str, Vec<&String>> = HashMap::new();
            for key in &keys {
                keys_by_object.entry(part(key, 3)).or_default().push(key);
            }

            let mut batch = database.batch();
            for (sequence, object) in (last.map_or(0, |last| last + 1)..).zip(&objects) {
                let SavedObject {
                    id,
                    revision,
                    saved,
                    ..
                } = object;
                let content = Hash::of_json(&(revision, &saved.values, &saved.body)).to_string();
                let earlier = keys_by_object.remove(id.as_str()).unwrap_or_default();
                if earlier.last().is_some_and(|key| part(key, 2) == content) {
                    continue;
                }
                batch.put(
                    &format!(
                        "{prefix}{sequence:012} {revision} {content} {}",
                        id.as_str()
                    ),
                    object,
                )?;
                for key in earlier.iter().rev().skip(SAVED_PER_OBJECT - 1) {
                    batch.remove(&format!("{prefix}{key}"))?;
                }
            }
            // The intent is left out of what the store holds in memory. A commit while the unit
            // still runs then sees no difference for this object, and does not undo it.
            if let Some((id, tracked)) = intent {
                put_object(&mut batch, stored, &id, Some(&tracked))?;
            }
            batch.commit()
        })
        .await
    }
}

/// Drops the revisions that `addon` no longer lists, and saved values that are older still.
pub(super) fn trim(
    database: &Database,
    batch: &mut Batch<'_>,
    name: &str,
    addon: Option<&AddonMemory>,
) -> Result<(), Error> {
    let heads = addon
        .map(|addon| addon.revisions.as_slice())
        .unwrap_or_default();
    let is_listed = |number: &str| heads.iter().any(|head| number.parse() == Ok(head.revision));
    for prefix in [revisions_of(name), hidden(&revisions_of(name))] {
        for number in database.keys(&prefix)? {
            if !is_listed(&number) {
                batch.remove(&format!("{prefix}{number}"))?;
            }
        }
    }

    let saved = database.keys(&saved_of(name))?;
    let spared = if addon.is_some() {
        SAVED_BEYOND_REVISIONS
    } else {
        0
    };
    let is_old = |key: &&String| {
        addon.is_none()
            || heads.first().is_some_and(|oldest| {
                part(key, 1)
                    .parse()
                    .is_ok_and(|revision: u32| revision < oldest.revision)
            })
    };
    for key in saved.iter().filter(is_old).rev().skip(spared) {
        batch.remove(&format!("{}{key}", saved_of(name)))?;
    }
    Ok(())
}
