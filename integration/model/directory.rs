//! The files that say what the model declares.

use std::collections::BTreeMap;

use super::state::{Addon, BUNDLE, Damage, Model};
use crate::support::Node;
use crate::support::fixtures::documents;

/// Texts by their paths in the manifest directory.
pub(super) type Files = BTreeMap<String, String>;

/// What has been written to one node.
#[derive(Default)]
pub(super) struct Directory {
    files: Files,
    bundle: String,
    bundle_version: u32,
}

impl Directory {
    pub(super) fn files(&self) -> &Files {
        &self.files
    }

    /// Writes and removes only what differs. The entry [`BUNDLE`] becomes the next version of the bundle.
    pub(super) fn update(&mut self, node: &Node, mut files: Files) {
        if let Some(bundle) = files.remove(BUNDLE)
            && bundle != self.bundle
        {
            self.bundle_version += 1;
            node.bundle(BUNDLE, &format!("{}.0.0", self.bundle_version), &bundle);
            self.bundle = bundle;
        }
        for (path, text) in &files {
            if self.files.get(path) != Some(text) {
                node.write(path, text);
            }
        }
        for path in self.files.keys() {
            if !files.contains_key(path) {
                node.remove(path);
            }
        }
        self.files = files;
    }
}

/// The first node's files, and under [`BUNDLE`] the text of its bundle.
pub(super) fn files_of(model: &Model) -> Files {
    let mut files = Files::new();
    for (id, declared) in &model.declared {
        let text = files.entry(declared.addon.into()).or_default();
        text.push_str(&documents(&[id.manifest(&declared.base)]));
        if !declared.drop_in.is_empty() {
            let path = format!("{}.d/{}.yaml", file_name(declared.addon), id.name());
            files.insert(path, documents(&[id.drop_in(&declared.drop_in)]));
        }
    }
    for (addon, damage) in &model.broken {
        let text = files.entry((*addon).into()).or_default();
        match damage {
            Damage::Garbled => text.push_str("---\nkind: [unclosed\n"),
            Damage::Emptied => text.clear(),
        }
    }
    for addon in &model.markers {
        files.insert(marker_of(addon), String::new());
    }
    files
}

pub(super) fn marker_of(addon: Addon) -> String {
    format!("{}.skip", file_name(addon))
}

/// The name that an addon's drop-in directory and marker start with.
fn file_name(addon: Addon) -> String {
    if addon == BUNDLE {
        format!("{BUNDLE}.yaml")
    } else {
        addon.to_owned()
    }
}
