//! Who owns which field of a live object: its `managedFields`.

use serde_json::{Value, json};

use super::Ledger;
use crate::object::{BOOKKEEPING, FieldSet, MANAGER, Path, Step};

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
        for entry in entries(metadata).filter(|entry| entry["subresource"] != "status") {
            let (fields, text) = (FieldSet::parse(&entry["fieldsV1"]), |key: &str| {
                entry[key].as_str().map(str::to_owned)
            });
            if is_ours(entry) {
                owners.ours = fields;
            } else {
                let [manager, api_version] =
                    ["manager", "apiVersion"].map(|key| text(key).unwrap_or_default());
                owners.others.push(Owner {
                    manager,
                    time: text("time"),
                    api_version,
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

    pub(super) fn person(&self, path: &Path) -> Option<&Owner> {
        self.others
            .iter()
            .find(|owner| owner.is_person() && owner.fields.touches(path))
            .filter(|_| is_editable(path))
    }

    /// Whether a person wrote through another API version, whose paths may differ from ours.
    pub(super) fn has_other_version(&self) -> bool {
        self.others
            .iter()
            .any(|owner| owner.is_person() && owner.api_version != self.api_version)
    }

    /// Whether the owners alone show that no field has been edited.
    pub(crate) fn rule_out_edits(&self, ledger: &Ledger) -> bool {
        let has_added = |owner: &Owner| {
            let is_map = |path: &Path| matches!(path.name(), "annotations" | "labels");
            owner
                .fields
                .paths()
                .iter()
                .any(|(path, is_leaf)| *is_leaf && is_editable(path) && !is_map(path))
        };
        ledger.is_within(
            &self
                .ours
                .paths()
                .iter()
                .map(|(path, _)| path.digest())
                .collect(),
        ) && !self
            .others
            .iter()
            .any(|owner| owner.is_person() && has_added(owner))
    }

    /// The `managedFields` of `metadata`, with `paths` taken from everyone else and given to us.
    pub(crate) fn claiming(&self, metadata: &Value, paths: &[Path]) -> Value {
        let with_fields = |entry: &Value, fields: &FieldSet| {
            let mut entry = entry.as_object().cloned().unwrap_or_default();
            entry.insert("fieldsV1".into(), fields.to_json());
            Value::from(entry)
        };
        let others = entries(metadata)
            .filter(|entry| !is_ours(entry))
            .filter_map(|entry| {
                let mut fields = FieldSet::parse(&entry["fieldsV1"]);
                paths.iter().for_each(|path| fields.remove(path.steps()));
                (!fields.is_empty()).then(|| with_fields(entry, &fields))
            });
        let mut ours = self.ours.clone();
        paths.iter().for_each(|path| ours.insert(path));
        let new_entry = json!({"manager": MANAGER, "operation": "Apply", "apiVersion": self.api_version, "fieldsType": "FieldsV1"});
        let our_entry = entries(metadata)
            .find(|entry| is_ours(entry))
            .unwrap_or(&new_entry);
        others.chain([with_fields(our_entry, &ours)]).collect()
    }
}

impl Owner {
    fn is_person(&self) -> bool {
        !PROGRAMS.iter().any(|word| self.manager.contains(word))
    }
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
