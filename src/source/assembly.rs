//! Puts one addon's objects together: `vars`, then drop-ins, then the checks without which nothing is applied.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::fault::Fault;
use super::options::Options;
use super::sops::Decryption;
use super::vars::{self, Undefined, Vars};
use super::{drop_ins, limits, validate};
use crate::model::{DropIns, Rendered, Sealed, Text, is_hook, is_test, left_out_test, name_hook};
use crate::object::{Digest, Hash, Manifest, ObjectId, Origin, Problem, Provenance};
use crate::overlay::{self, DropIn, Target};

/// Objects become compact as they come, except those that wait for a drop-in.
pub(super) struct Assembly<'a> {
    drop_ins: &'a DropIns,
    file: Option<&'a Text>,
    sealed: Option<Sealed>,
    options: Options<'a>,
    waiting: Vec<Target>,
    done: Vec<Manifest>,
    places: BTreeMap<ObjectId, Place>,
    problems: Vec<Problem>,
    warnings: Vec<String>,
}

/// Where an object stands in its file.
struct Place {
    index: usize,
    line: u32,
}

impl<'a> Assembly<'a> {
    pub(super) fn new(
        drop_ins: &'a DropIns,
        file: Option<&'a Text>,
        sealed: Option<Sealed>,
        options: Options<'a>,
    ) -> Self {
        Self {
            drop_ins,
            file,
            sealed,
            options,
            waiting: Vec::new(),
            done: Vec::new(),
            places: BTreeMap::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, mut value: Value, origin: Origin, vars: &Vars) {
        let source = Hash::of_json(&value).short();
        let provenance = Provenance {
            source,
            vars: vars::substitute(&mut value, vars),
            ..Provenance::default()
        };
        name_hook(&mut value);
        let awaits_drop_in = drop_ins::may_change(self.drop_ins, &value);
        if !awaits_drop_in && is_test(&value) {
            return self.warnings.extend(left_out_test(&value, &origin));
        }
        let id = match validate::identity(&value) {
            Ok(id) => id.scoped_offline(),
            Err(fault) => return self.add_problem(self.locate(fault, None, &origin)),
        };
        if !is_hook(&value) && !self.take_place(&id, &origin) {
            return;
        }
        let target = Target {
            value,
            origin,
            provenance,
        };
        if awaits_drop_in {
            self.waiting.push(target);
        } else {
            self.complete(target, &id);
        }
    }

    /// False if another object has the identity. A hook takes no place, since it may share its name.
    fn take_place(&mut self, id: &ObjectId, origin: &Origin) -> bool {
        let place = Place {
            index: self.places.len(),
            line: origin.line,
        };
        let Some(first) = self.places.insert(id.clone(), place) else {
            return true;
        };
        let message = format!(
            "it is declared twice in this file, first on line {}; remove or rename one",
            first.line
        );
        self.add_problem(Problem {
            object: Some(id.to_string()),
            ..Problem::at(origin, message)
        });
        false
    }

    pub(super) fn add_problem(&mut self, problem: Problem) {
        self.problems.push(problem);
    }

    pub(super) fn has_too_many_problems(&self) -> bool {
        self.problems.len() >= limits::PROBLEMS_IN_A_FILE
    }

    pub(super) fn finish(mut self) -> Result<Rendered, Vec<Problem>> {
        let patches = drop_ins::patches(self.drop_ins).map_err(|problem| vec![problem])?;
        let mut patched = self.waiting.clone();
        let Ok(overlays) = overlay::apply(&mut patched, &patches) else {
            // The object that a drop-in misses may be in a part of the file that could not be read.
            if self.problems.is_empty() {
                return Err(self.drop_in_problems(&patches));
            }
            return Err(self.problems);
        };
        let deleted_by_drop_ins = ids(&self.waiting)
            .difference(&ids(&patched))
            .cloned()
            .collect();
        let mut placed = ids(self.waiting.iter().filter(|target| !is_hook(&target.value)));
        for target in patched {
            match validate::identity(&target.value) {
                Ok(id) => {
                    // A drop-in may have made an ordinary object of a hook.
                    let has_place = is_hook(&target.value) || placed.remove(&id);
                    if has_place || self.take_place(&id.scoped_offline(), &target.origin) {
                        self.complete(target, &id);
                    }
                }
                Err(fault) => self.add_problem(self.locate(fault, None, &target.origin)),
            }
        }
        if !self.problems.is_empty() {
            return Err(self.problems);
        }
        self.done.sort_by_cached_key(|object| {
            self.places
                .get(&object.id.scoped_offline())
                .map(|place| place.index)
        });
        let mut rendered = Rendered::new(self.done);
        rendered.deleted_by_drop_ins = deleted_by_drop_ins;
        rendered.overlays = overlays;
        rendered.warnings.extend(self.warnings);
        rendered.sealed = self.sealed.map(Arc::new);
        Ok(rendered)
    }

    fn complete(&mut self, target: Target, id: &ObjectId) {
        let findings = validate::content(&target.value, id);
        for fault in findings.faults {
            if self.options.decryption == Decryption::On || !fault.is_in_ciphertext(&target.value) {
                self.add_problem(self.locate_in(&target, fault, id));
            }
        }
        for fault in findings.warnings {
            self.warn(|assembly| assembly.locate_in(&target, fault, id));
        }
        for undefined in vars::undefined(&target.value, &self.options.settings.vars) {
            let problem = |assembly: &Self| assembly.locate_variable(&target, undefined, id);
            if !self.options.settings.strict_vars {
                self.warn(problem);
            } else if !self.has_too_many_problems() {
                self.add_problem(problem(self));
            }
        }
        self.done.extend(Manifest::new(
            target.value,
            target.origin,
            target.provenance,
        ));
    }

    /// Finding a line means parsing again, so `warning` is not called past the limit.
    fn warn(&mut self, warning: impl FnOnce(&Self) -> Problem) {
        if self.warnings.len() < limits::PROBLEMS_IN_A_FILE {
            self.warnings.push(warning(self).to_string());
        }
    }

    fn locate(&self, fault: Fault, id: Option<&ObjectId>, origin: &Origin) -> Problem {
        fault.into_problem(id, origin, self.file.map(|file| file.text.as_str()))
    }

    fn locate_in(&self, target: &Target, fault: Fault, id: &ObjectId) -> Problem {
        self.locate(
            fault.after_drop_ins(&target.provenance),
            Some(id),
            &target.origin,
        )
    }

    /// Points at the drop-in that brought the variable in, if one did.
    fn locate_variable(&self, target: &Target, undefined: Undefined, id: &ObjectId) -> Problem {
        let vars = &self.options.settings.vars;
        let fault = match self.sealed {
            Some(_) => undefined.fault_without_name(vars),
            None => undefined.fault(vars),
        };
        if target.provenance.drop_ins != Digest::default()
            && let Some(drop_in) =
                drop_ins::mentioning(self.drop_ins, &target.value, &undefined.name)
        {
            return fault.into_problem(Some(id), drop_in, None);
        }
        self.locate(fault, Some(id), &target.origin)
    }

    /// Applies the drop-ins again with the name of every object, so that the message can offer the nearest.
    fn drop_in_problems(mut self, patches: &[DropIn]) -> Vec<Problem> {
        for object in self.done {
            let metadata = json!({"name": object.id.name(), "namespace": object.id.namespace()});
            let value = json!({"apiVersion": object.api_version, "kind": object.id.kind(), "metadata": metadata});
            self.waiting.push(Target {
                value,
                origin: object.origin,
                provenance: object.provenance,
            });
        }
        if let Err(problems) = overlay::apply(&mut self.waiting, patches) {
            return problems;
        }
        let file = self.file.map_or("", |file| &file.name);
        vec![Problem::of_file(
            file,
            "a drop-in does not spell its object's kind and name exactly; correct it",
        )]
    }
}

fn ids<'a>(targets: impl IntoIterator<Item = &'a Target>) -> BTreeSet<ObjectId> {
    targets
        .into_iter()
        .filter_map(|target| ObjectId::of(&target.value))
        .collect()
}
