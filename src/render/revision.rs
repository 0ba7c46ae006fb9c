//! Reads earlier revisions back: as merge bases, and as what a rollback goes back to.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use tokio::sync::Mutex;

use crate::model::{AddonMemory, Memory, Rendered};
use crate::object::{self, Hash, Manifest, Problem};
use crate::plan;
use crate::settings::Settings;
use crate::store::{self, Content, Store};

/// The objects of an earlier revision.
pub(crate) async fn load_revision(
    store: &Store,
    settings: &Arc<Settings>,
    addon: &str,
    revision: u32,
) -> Result<Arc<Rendered>, Vec<Problem>> {
    let file = format!("{addon} (revision {revision})");
    let content = store.revision(addon, revision).await.map_err(|error| {
        let problem = Problem::of_file(&file, format!("the store cannot be read: {error}"));
        vec![Problem {
            is_passing: matches!(error, store::Error::Io(_)),
            ..problem
        }]
    })?;
    let Some(content) = content else {
        return Err(vec![Problem::of_file(
            &file,
            "it is no longer in the store",
        )]);
    };

    let settings = Arc::clone(settings);
    let origin = object::Origin {
        file: file.as_str().into(),
        ..object::Origin::default()
    };
    let reading = tokio::task::spawn_blocking(move || match content {
        Content::Sealed(sealed) => sealed.open(&settings),
        Content::Objects(objects) => {
            let manifests = objects.iter().filter_map(|stored| {
                let object = serde_json::from_str(stored.json.get()).ok()?;
                Manifest::new(
                    plan::in_namespace(object, &stored.id),
                    origin.clone(),
                    stored.provenance,
                )
            });
            Ok(Rendered::new(manifests.collect()))
        }
    });
    match reading.await {
        Ok(rendered) => rendered.map(Arc::new),
        Err(error) => Err(vec![Problem::of_file(&file, error.to_string())]),
    }
}

/// Finds merge bases by their hash. Each revision is read at most once.
pub(crate) struct Bases {
    store: Store,
    settings: Arc<Settings>,
    addons: BTreeMap<Arc<str>, Arc<AddonMemory>>,
    /// One lock for each addon, so that a slow sops delays no other addon.
    read: std::sync::Mutex<HashMap<Arc<str>, Arc<Mutex<Read>>>>,
    unstored: Vec<Arc<Rendered>>,
}

#[derive(Default)]
struct Read {
    revisions: HashSet<u32>,
    objects: HashMap<Hash, Arc<[u8]>>,
}

impl Bases {
    /// `unstored` are revisions that the store has not taken yet.
    pub(crate) fn new(
        store: &Store,
        settings: &Arc<Settings>,
        memory: &Memory,
        unstored: Vec<Arc<Rendered>>,
    ) -> Self {
        Self {
            store: store.clone(),
            settings: Arc::clone(settings),
            addons: memory.addons.clone(),
            read: std::sync::Mutex::default(),
            unstored,
        }
    }

    /// `None` if the base is lost for good. A fault that may pass is an error, because a merge
    /// without the base would let an old edit beat the operator's change.
    pub(crate) async fn find(
        &self,
        hash: Hash,
        addons: [&Arc<str>; 2],
    ) -> Result<Option<Arc<[u8]>>, Problem> {
        let mut unstored = self.unstored.iter().flat_map(|rendered| &rendered.objects);
        if let Some(object) = unstored.find(|object| object.hash == hash) {
            return Ok(Some(Arc::clone(object.json())));
        }
        for addon in addons {
            if let Some(json) = self.find_in(addon, hash).await? {
                return Ok(Some(json));
            }
        }
        Ok(None)
    }

    async fn find_in(&self, addon: &Arc<str>, hash: Hash) -> Result<Option<Arc<[u8]>>, Problem> {
        let Some(memory) = self.addons.get(addon) else {
            return Ok(None);
        };
        let read = self.read_of(addon);
        let mut read = read.lock().await;
        // The newest revision is mostly the one being applied, so it is tried last.
        let mut numbers: Vec<u32> = memory
            .revisions
            .iter()
            .rev()
            .map(|head| head.revision)
            .collect();
        if !numbers.is_empty() {
            numbers.rotate_left(1);
        }
        for revision in numbers {
            if read.objects.contains_key(&hash) {
                break;
            }
            if read.revisions.contains(&revision) {
                continue;
            }
            match load_revision(&self.store, &self.settings, addon, revision).await {
                Ok(rendered) => {
                    for object in &rendered.objects {
                        // Version 0.1 marked an object that has nulls with its former hash.
                        for hash in [Some(object.hash), object.former_hash]
                            .into_iter()
                            .flatten()
                        {
                            read.objects.insert(hash, Arc::clone(object.json()));
                        }
                    }
                }
                Err(problems) => {
                    if let Some(problem) = problems.into_iter().find(|problem| problem.is_passing) {
                        return Err(problem);
                    }
                }
            }
            read.revisions.insert(revision);
        }
        Ok(read.objects.get(&hash).cloned())
    }

    fn read_of(&self, addon: &Arc<str>) -> Arc<Mutex<Read>> {
        let mut all = self
            .read
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        Arc::clone(all.entry(Arc::clone(addon)).or_default())
    }
}
