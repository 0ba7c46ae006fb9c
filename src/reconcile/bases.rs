//! Reading earlier revisions back: as merge bases, and as what a rollback goes back to.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use tokio::sync::Mutex;

use super::EngineState;
use super::pass::Tools;
use crate::model::Rendered;
use crate::object::{Hash, Manifest, Origin, Problem};
use crate::plan::{self, AddonMemory};
use crate::settings::Settings;
use crate::store::{self, Content, Store};

/// The objects of an earlier revision.
pub(super) async fn load(
    store: &Store,
    settings: &Arc<Settings>,
    addon: &str,
    revision: u32,
) -> Result<Arc<Rendered>, Vec<Problem>> {
    let file = format!("{addon} (revision {revision})");
    let problem = |message: String| vec![Problem::of_file(&file, message)];
    let unreadable = |error: store::Error| {
        let is_passing = matches!(error, store::Error::Io(_));
        vec![Problem {
            is_passing,
            ..Problem::of_file(&file, format!("the store cannot be read: {error}"))
        }]
    };
    match store.revision(addon, revision).await.map_err(unreadable)? {
        None => Err(problem("it is no longer in the store".into())),
        Some(Content::Sealed(sealed)) => {
            let settings = Arc::clone(settings);
            let opened = tokio::task::spawn_blocking(move || sealed.open(&settings)).await;
            opened
                .map_err(|error| problem(error.to_string()))?
                .map(Arc::new)
        }
        Some(Content::Objects(objects)) => {
            let origin = Origin {
                file: file.as_str().into(),
                ..Origin::default()
            };
            let manifests = objects.iter().filter_map(|stored| {
                let object =
                    plan::in_namespace(serde_json::from_str(stored.json.get()).ok()?, &stored.id);
                Manifest::new(object, origin.clone(), stored.provenance)
            });
            Ok(Arc::new(Rendered::new(manifests.collect())))
        }
    }
}

/// Finds merge bases by their hash, reading each revision at most once a pass.
pub(super) struct Bases {
    store: Store,
    settings: Arc<Settings>,
    addons: BTreeMap<Arc<str>, Arc<AddonMemory>>,
    read: Mutex<Read>,
}

#[derive(Default)]
struct Read {
    revisions: HashSet<(Arc<str>, u32)>,
    objects: HashMap<Hash, Arc<[u8]>>,
}

impl Read {
    fn add(&mut self, rendered: &Rendered) {
        self.objects.extend(
            rendered
                .objects
                .iter()
                .map(|object| (object.hash, Arc::clone(object.json()))),
        );
    }
}

impl Bases {
    pub(super) fn new(tools: Tools<'_>, state: &EngineState) -> Self {
        let mut read = Read::default();
        state
            .unsaved
            .iter()
            .for_each(|unsaved| read.add(&unsaved.rendered));
        Self {
            store: tools.store.clone(),
            settings: Arc::clone(tools.settings),
            addons: state.memory.addons.clone(),
            read: read.into(),
        }
    }

    /// `None` if the base is lost for good. A fault that may pass is an error: merging without the
    /// base would let an old edit beat the operator's change.
    pub(super) async fn find(
        &self,
        hash: Hash,
        addons: [&Arc<str>; 2],
    ) -> Result<Option<Arc<[u8]>>, Problem> {
        let mut read = self.read.lock().await;
        for name in addons {
            let mut numbers: Vec<u32> = self
                .addons
                .get(name)
                .into_iter()
                .flat_map(|it| &it.revisions)
                .map(|head| head.revision)
                .collect();
            // The newest is mostly the one being applied, so it is the least likely.
            let newest = numbers.pop();
            numbers.splice(..0, newest);
            while let Some(revision) = numbers.pop().filter(|_| !read.objects.contains_key(&hash)) {
                let key = (Arc::clone(name), revision);
                if read.revisions.contains(&key) {
                    continue;
                }
                match load(&self.store, &self.settings, name, revision).await {
                    Ok(rendered) => read.add(&rendered),
                    Err(problems) => problems
                        .into_iter()
                        .find(|it| it.is_passing)
                        .map_or(Ok(()), Err)?,
                }
                read.revisions.insert(key);
            }
        }
        Ok(read.objects.get(&hash).cloned())
    }
}
