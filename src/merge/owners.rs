//! Who owns which field of a live object: its `managedFields`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::ledger::Ledger;
use crate::object::{BOOKKEEPING, FieldSet, MANAGER, Path, Schema, Step};

/// Managers do not say whether they act for a person. One with any of these in its name does not.
const PROGRAMS: [&str; 6] = [
    "controller",
    "injector",
    "kubelet",
    "manifestd",
    "operator",
    "scheduler",
];

/// Fields that programs fill in, under whatever name.
const FILLED_IN: [&str; 3] = ["caBundle", "finalizers", "ownerReferences"];

#[derive(Debug, Default)]
pub(crate) struct Owners {
    ours: FieldSet,
    others: Vec<Owner>,
    /// The version in which we declare the object.
    api_version: String,
    /// The other versions that any entry names, ours and those of the status included.
    other_versions: BTreeSet<String>,
}

#[derive(Debug)]
pub(crate) struct Owner {
    pub(crate) manager: String,
    pub(crate) time: Option<String>,
    api_version: String,
    fields: FieldSet,
}

impl Owners {
    pub(crate) fn of(metadata: &Value, api_version: &str) -> Self {
        let mut owners = Self {
            api_version: api_version.into(),
            ..Self::default()
        };
        for entry in entries(metadata) {
            let text = |key: &str| entry[key].as_str().map(str::to_owned);
            let version = text("apiVersion").unwrap_or_default();
            if version != api_version {
                owners.other_versions.insert(version.clone());
            }
            if entry["subresource"] == "status" {
                continue;
            }
            let fields = FieldSet::parse(&entry["fieldsV1"]);
            if is_ours(entry) {
                owners.ours = fields;
            } else {
                owners.others.push(Owner {
                    manager: text("manager").unwrap_or_default(),
                    time: text("time"),
                    api_version: version,
                    fields,
                });
            }
        }
        owners
    }

    /// Whether we own `path` or anything below it.
    pub(crate) fn we_own(&self, path: &Path) -> bool {
        self.ours.touches(path)
    }

    /// The other manager that last wrote at or below `path`.
    pub(crate) fn owner(&self, path: &Path) -> Option<&Owner> {
        self.others
            .iter()
            .filter(|owner| owner.fields.touches(path))
            .max_by_key(|owner| &owner.time)
    }

    /// Whether a person wrote at or below `path`.
    pub(super) fn is_by_person(&self, path: &Path) -> bool {
        is_editable(path) && self.people().any(|owner| owner.fields.touches(path))
    }

    /// Whether a person wrote through another API version, whose paths may differ from ours.
    pub(super) fn has_other_version(&self) -> bool {
        self.people()
            .any(|owner| owner.api_version != self.api_version)
    }

    /// Whether an entry names an API version that the server may fail to convert the object to.
    pub(super) fn has_unconvertible_version(&self, schema: &Schema) -> bool {
        let mut versions = self.other_versions.iter();
        versions.any(|version| !schema.converts_to(version))
    }

    /// Whether the owners alone show that no field has been edited.
    pub(crate) fn rule_out_edits(&self, ledger: &Ledger) -> bool {
        let owned = self.ours.paths();
        let owned = owned.iter().map(|(path, _)| path.digest()).collect();
        ledger.is_within(&owned) && !self.people().any(Owner::has_editable_field)
    }

    /// The `managedFields` of `metadata`, with `paths` taken from everyone else and given to us.
    pub(crate) fn claiming(&self, metadata: &Value, paths: &[Path]) -> Value {
        let mut managed_fields = Vec::new();
        for entry in entries(metadata).filter(|entry| !is_ours(entry)) {
            let mut fields = FieldSet::parse(&entry["fieldsV1"]);
            for path in paths {
                fields.remove(path.steps());
            }
            if !fields.is_empty() {
                managed_fields.push(with_fields(entry, &fields));
            }
        }

        let mut ours = self.ours.clone();
        for path in paths {
            ours.insert(path);
        }
        let new_entry = json!({
            "manager": MANAGER,
            "operation": "Apply",
            "apiVersion": self.api_version,
            "fieldsType": "FieldsV1",
        });
        let our_entry = entries(metadata).find(|entry| is_ours(entry));
        managed_fields.push(with_fields(our_entry.unwrap_or(&new_entry), &ours));
        managed_fields.into()
    }

    /// The `managedFields` of `metadata`, in which we no longer own `released`, and every entry
    /// whose version the server may fail to convert to names the version that we declare.
    pub(super) fn migrated(&self, metadata: &Value, schema: &Schema, released: &[&Path]) -> Value {
        let mut migrated: Vec<Value> = Vec::new();
        for entry in entries(metadata) {
            let mut fields = FieldSet::parse(&entry["fieldsV1"]);
            if is_ours(entry) {
                for path in released {
                    fields.remove(path.steps());
                }
            }
            let mut entry = with_fields(entry, &fields);
            if !schema.converts_to(entry["apiVersion"].as_str().unwrap_or_default()) {
                entry["apiVersion"] = self.api_version.as_str().into();
            }
            // A manager that wrote through two versions has two entries, and may now have only one.
            if let Some(earlier) = migrated
                .iter_mut()
                .find(|other| is_same_entry(other, &entry))
            {
                fields.extend(FieldSet::parse(&earlier["fieldsV1"]));
                *earlier = with_fields(&entry, &fields);
            } else {
                migrated.push(entry);
            }
        }
        migrated.into()
    }

    fn people(&self) -> impl Iterator<Item = &Owner> {
        self.others.iter().filter(|owner| owner.is_person())
    }
}

impl Owner {
    fn is_person(&self) -> bool {
        !PROGRAMS.iter().any(|word| self.manager.contains(word))
    }

    fn has_editable_field(&self) -> bool {
        self.fields.paths().iter().any(|(path, is_leaf)| {
            let is_empty_map = matches!(path.name(), "annotations" | "labels");
            *is_leaf && is_editable(path) && !is_empty_map
        })
    }
}

fn with_fields(entry: &Value, fields: &FieldSet) -> Value {
    let mut entry = entry.as_object().cloned().unwrap_or_default();
    entry.insert("fieldsV1".into(), fields.to_json());
    entry.into()
}

fn is_same_entry(one: &Value, other: &Value) -> bool {
    let keys = ["manager", "operation", "apiVersion", "subresource"];
    keys.into_iter().all(|key| one[key] == other[key])
}

fn entries(metadata: &Value) -> impl Iterator<Item = &Value> {
    metadata["managedFields"].as_array().into_iter().flatten()
}

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == MANAGER && entry["operation"] == "Apply"
}

fn is_editable(path: &Path) -> bool {
    !BOOKKEEPING.contains(&path.name())
        && !path
            .steps()
            .iter()
            .map(Step::name)
            .any(|name| FILLED_IN.contains(&name))
}
