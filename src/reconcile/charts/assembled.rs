//! The addons that have been put together from files and charts, kept from one pass to the next.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::known::Known;
use crate::model::{Input, Rendered};
use crate::object::{Hash, ObjectId};
use crate::reconcile::blocking::joined;
use crate::settings::Settings;
use crate::source::helm::{self, ChartStore, Output, Part};

/// sops can fail for causes outside its input, so a failure is not kept for ever.
const RETRY_FAILURES: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Assembled(HashMap<String, Entry>);

struct Entry {
    scanned: Arc<Rendered>,
    /// Hash of the charts' headers, and of the objects that are left out.
    key: Hash,
    input: Input,
    made: Instant,
}

/// A chart whose output has gone from the state directory.
pub(super) struct Missing(pub(super) ObjectId);

impl Assembled {
    pub(super) fn keep_only(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.0.retain(|addon, _| is_wanted(addon));
    }

    /// The same content gives the same `Arc`. `charts` are those of the file that manifestd renders.
    pub(super) async fn get(
        &mut self,
        part: &Part<'_>,
        charts: &[&ObjectId],
        known: &Known,
        store: &ChartStore,
        settings: &Arc<Settings>,
    ) -> Result<Input, Missing> {
        let headers: Vec<_> = charts
            .iter()
            .filter_map(|chart| known.headers.get(chart))
            .cloned()
            .collect();
        let left_out = part.left_out();
        let key = Hash::of_json(&(&headers, &left_out));
        if let Some(entry) = self.0.get(part.addon)
            && entry.key == key
            && Arc::ptr_eq(&entry.scanned, part.scanned)
            && (matches!(entry.input, Input::File(_)) || entry.made.elapsed() < RETRY_FAILURES)
        {
            return Ok(entry.input.clone());
        }

        let addon = part.addon.to_owned();
        let scanned = Arc::clone(part.scanned);
        let rendered_here: BTreeSet<ObjectId> = part.rendered_here.clone();
        let unstored = known.unstored.clone();
        let store = store.clone();
        let settings = Arc::clone(settings);
        let assembling = tokio::task::spawn_blocking(move || {
            let mut outputs = Vec::new();
            for header in headers {
                let stored = || {
                    store
                        .output(&header.chart)
                        .filter(|stored| stored.header == header)
                };
                let body = unstored
                    .get(&header.chart)
                    .cloned()
                    .or_else(|| Some(stored()?.body));
                let body = body.ok_or_else(|| Missing(header.chart.clone()))?;
                outputs.push(Output { header, body });
            }
            let part = Part {
                addon: &addon,
                scanned: &scanned,
                rendered_here: &rendered_here,
            };
            Ok(helm::assemble(&part, &outputs, &settings))
        });
        let input = joined(assembling).await?;
        let entry = Entry {
            scanned: Arc::clone(part.scanned),
            key,
            input: input.clone(),
            made: Instant::now(),
        };
        self.0.insert(part.addon.into(), entry);
        Ok(input)
    }
}
