//! An addon's drop-ins, from their files.

use serde_json::Value;

use super::file::Text;
use super::{limits, names, objects, sops, vars};
use crate::object::{Hash, Problem};
use crate::overlay::DropIn;
use crate::settings::Settings;

/// Parsed, in the order in which they apply.
#[derive(Clone, Debug, Default)]
pub(crate) struct DropIns {
    pub(super) patches: Vec<DropIn>,
    aims: Vec<Aim>,
    /// The files themselves, kept if any is encrypted.
    pub(super) sealed: Option<Vec<Text>>,
}

/// Roughly which object a drop-in is for; `overlay` has the last word.
#[derive(Clone, Debug)]
enum Aim {
    Object { kind: Value, name: Value },
    Corefile,
}

impl DropIns {
    pub(super) fn parse(files: &[Text], settings: &Settings) -> Result<Self, Vec<Problem>> {
        let mut drop_ins = Self::default();
        let mut problems = Vec::new();
        for file in files {
            if names::is_corefile(&file.name) {
                let mut text = Value::from(file.text.as_str());
                vars::substitute(&mut text, &settings.vars);
                drop_ins.patches.push(DropIn::corefile(
                    text.as_str().unwrap_or_default().into(),
                    file.origin(0),
                ));
                drop_ins.aims.push(Aim::Corefile);
                continue;
            }
            match sops::decrypt(file, settings) {
                Ok(clear) => {
                    drop_ins.sealed = drop_ins
                        .sealed
                        .take()
                        .or_else(|| clear.is_some().then(|| files.to_vec()));
                    problems.extend(drop_ins.add_documents(file, clear.as_deref(), settings));
                }
                Err(problem) => problems.push(problem),
            }
        }
        if problems.is_empty() {
            Ok(drop_ins)
        } else {
            Err(problems)
        }
    }

    fn add_documents(
        &mut self,
        file: &Text,
        clear: Option<&str>,
        settings: &Settings,
    ) -> Vec<Problem> {
        let added = objects::documents(file, clear).map(|document| {
            let mut document = document?;
            vars::substitute(&mut document.value, &settings.vars);
            let (kind, name) = match (&document.value["target"], &document.value) {
                (target, whole) if whole["kind"].is_null() => {
                    (target["kind"].clone(), target["name"].clone())
                }
                (_, whole) => (whole["kind"].clone(), whole["metadata"]["name"].clone()),
            };
            self.aims.push(Aim::Object { kind, name });
            self.patches.push(DropIn::from_document(
                document.value,
                file.origin(document.line),
            )?);
            Ok(())
        });
        added
            .filter_map(Result::err)
            .take(limits::PROBLEMS_IN_A_FILE)
            .collect()
    }

    /// Of their content, not their formatting. The default for none.
    pub(crate) fn hash(&self) -> Hash {
        let hashes: Vec<_> = self.patches.iter().map(DropIn::hash).collect();
        if hashes.is_empty() {
            Hash::default()
        } else {
            Hash::of_json(&hashes)
        }
    }

    /// Of the files themselves, if any is encrypted.
    pub(crate) fn ciphertext_hash(&self) -> Option<Hash> {
        self.sealed.as_ref().map(Hash::of_json)
    }

    /// Whether any of these may be for `object`.
    pub(super) fn may_change(&self, object: &Value) -> bool {
        self.aims.iter().any(|aim| match aim {
            Aim::Object { kind, name } => {
                object["kind"] == *kind && object["metadata"]["name"] == *name
            }
            Aim::Corefile => object["data"]["Corefile"].is_string(),
        })
    }
}
