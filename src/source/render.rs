//! One addon's objects: its file or bundle, then `vars`, then drop-ins, then the checks that need no cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::fault::Fault;
use super::vars::{self, Vars};
use super::{drop_ins, limits, objects, sops, validate};
use crate::model::{Bundle, DropIns, Facts, Rendered, Sealed, Text, left_out_hook};
use crate::object::{Hash, Manifest, ObjectId, Origin, Problem, Provenance};
use crate::overlay::{self, DropIn, Target};
use crate::settings::Settings;

impl Sealed {
    /// Runs sops.
    pub(crate) fn open(&self, settings: &Settings) -> Result<Rendered, Vec<Problem>> {
        render_file(
            &self.file,
            &self.drop_ins,
            &Settings {
                vars: self.vars.clone(),
                ..settings.clone()
            },
        )
    }
}

/// A `file` without a path is a program's output, whose lines mean nothing to people.
pub(super) fn render_file(
    file: &Text,
    drop_in_files: &[Text],
    settings: &Settings,
) -> Result<Rendered, Vec<Problem>> {
    let (drop_ins, bad_drop_ins) = match drop_ins::parse(drop_in_files, settings) {
        Ok(drop_ins) => (drop_ins, Vec::new()),
        Err(problems) => (DropIns::default(), problems),
    };
    let clear = sops::decrypt(file, settings)
        .map_err(|problem| [&[problem], &bad_drop_ins[..]].concat())?;
    let mut addon = Assembly::new(&drop_ins, Some(file));
    for (count, object) in objects::objects(file, clear.as_deref()).enumerate() {
        if count == limits::OBJECTS_IN_A_FILE {
            let message = format!("it is past the limit of {count} objects a file; split it");
            return Err(vec![Problem::of_file(&file.name, message)]);
        }
        match object {
            _ if addon.problems.len() >= limits::PROBLEMS_IN_A_FILE => break,
            Ok((value, line)) => addon.add(
                value,
                file.origin(file.path.as_ref().map_or(0, |_| line)),
                &settings.vars,
            ),
            Err(problem) => addon.problems.push(Problem {
                line: problem.line.filter(|_| file.path.is_some()),
                ..problem
            }),
        }
    }
    let rendered = match addon.finish() {
        Ok(rendered) if bad_drop_ins.is_empty() => rendered,
        Ok(_) => return Err(bad_drop_ins),
        Err(own) => {
            return Err([
                objects::diagnose(file, &own).map_or(own, |better| vec![better]),
                bad_drop_ins,
            ]
            .concat());
        }
    };
    let sealed = (clear.is_some() || drop_ins.sealed.is_some()).then(|| Sealed {
        file: file.clone(),
        drop_ins: drop_in_files.to_vec(),
        vars: settings.vars.clone(),
    });
    Ok(Rendered { sealed, ..rendered })
}

pub(crate) fn render_bundle(
    bundle: &Bundle,
    drop_ins: &DropIns,
    settings: &Settings,
    facts: &Facts,
) -> Result<Rendered, Vec<Problem>> {
    let objects = bundle
        .render(settings, facts)
        .map_err(|problem| vec![problem])?;
    let sealed = drop_ins.sealed.clone().map(|drop_ins| {
        let text = objects
            .iter()
            .map(|(object, _)| format!("{object}\n"))
            .collect();
        Sealed {
            file: Text {
                name: bundle.name.as_str().into(),
                path: None,
                text,
            },
            drop_ins,
            vars: settings.vars.clone(),
        }
    });
    let mut addon = Assembly::new(drop_ins, None);
    for (object, origin) in objects {
        addon.add(object, origin, &Vars::new());
    }
    Ok(Rendered {
        sealed,
        ..addon.finish()?
    })
}

/// Objects become compact as they come, except those that wait for a drop-in.
struct Assembly<'a> {
    drop_ins: &'a DropIns,
    file: Option<&'a Text>,
    waiting: Vec<Target>,
    done: Vec<Manifest>,
    /// The place of each object in the order in which they came, and its line.
    seen: BTreeMap<ObjectId, (usize, u32)>,
    problems: Vec<Problem>,
    warnings: Vec<String>,
}

impl<'a> Assembly<'a> {
    fn new(drop_ins: &'a DropIns, file: Option<&'a Text>) -> Self {
        Self {
            drop_ins,
            file,
            waiting: Vec::new(),
            done: Vec::new(),
            seen: BTreeMap::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn add(&mut self, mut value: Value, origin: Origin, vars: &Vars) {
        let source = Hash::of_json(&value).short();
        let provenance = Provenance {
            source,
            vars: vars::substitute(&mut value, vars),
            ..Provenance::default()
        };
        // A hook that is left out needs no name of its own.
        if !drop_ins::may_change(self.drop_ins, &value)
            && let Some(warning) = left_out_hook(&value, &origin)
        {
            return self.warnings.push(warning);
        }
        let id = match validate::identity(&value) {
            Ok(id) => id.scoped_offline(),
            Err(fault) => return self.report(fault, None, &origin),
        };
        if let Some((_, first)) = self.seen.insert(id.clone(), (self.seen.len(), origin.line)) {
            let message = format!(
                "it is declared twice in this file, first on line {first}; remove or rename one"
            );
            return self.problems.push(Problem {
                object: Some(id.to_string()),
                ..Problem::at(&origin, message)
            });
        }
        let target = Target {
            value,
            origin,
            provenance,
        };
        if drop_ins::may_change(self.drop_ins, &target.value) {
            self.waiting.push(target)
        } else {
            self.complete(target, &id)
        }
    }

    fn complete(
        &mut self,
        Target {
            value,
            origin,
            provenance,
        }: Target,
        id: &ObjectId,
    ) {
        let findings = validate::content(&value, id);
        for warning in findings.warnings {
            let warning = self.locate(warning, Some(id), &origin);
            self.warnings.push(warning.to_string());
        }
        for fault in findings.faults {
            self.report(fault, Some(id), &origin);
            if let Some(problem) = self
                .problems
                .last_mut()
                .filter(|_| provenance.drop_ins != Default::default())
            {
                problem
                    .message
                    .push_str(" (a drop-in changes this object, so look there too)");
            }
        }
        self.done.extend(Manifest::new(value, origin, provenance));
    }

    fn report(&mut self, fault: Fault, id: Option<&ObjectId>, origin: &Origin) {
        self.problems.push(self.locate(fault, id, origin));
    }

    fn locate(&self, fault: Fault, id: Option<&ObjectId>, origin: &Origin) -> Problem {
        fault.into_problem(id, origin, self.file.map(|file| file.text.as_str()))
    }

    fn finish(mut self) -> Result<Rendered, Vec<Problem>> {
        let patches = drop_ins::patches(self.drop_ins).map_err(|problem| vec![problem])?;
        let mut patched = self.waiting.clone();
        if overlay::apply(&mut patched, &patches).is_err() {
            // What a drop-in is for may be in a part that could not be read.
            return Err(if self.problems.is_empty() {
                self.drop_in_problems(&patches)
            } else {
                self.problems
            });
        }
        let ids = |targets: &[Target]| {
            targets
                .iter()
                .filter_map(|it| ObjectId::of(&it.value))
                .collect::<BTreeSet<_>>()
        };
        let deleted_by_drop_ins = ids(&self.waiting)
            .difference(&ids(&patched))
            .cloned()
            .collect();
        for target in patched {
            match validate::identity(&target.value) {
                Ok(id) => self.complete(target, &id),
                Err(fault) => self.report(fault, None, &target.origin),
            }
        }
        self.done.sort_by_cached_key(|object| {
            self.seen
                .get(&object.id.scoped_offline())
                .map(|(place, _)| *place)
        });
        if self.problems.is_empty() {
            let mut rendered = Rendered::new(self.done);
            rendered.deleted_by_drop_ins = deleted_by_drop_ins;
            rendered.warnings.extend(self.warnings);
            Ok(rendered)
        } else {
            Err(self.problems)
        }
    }

    /// Tries again with the name of every object, so that the message can offer the nearest.
    fn drop_in_problems(mut self, patches: &[DropIn]) -> Vec<Problem> {
        self.waiting.extend(self.done.into_iter().map(|object| {
            let metadata = json!({"name": object.id.name(), "namespace": object.id.namespace()});
            let value = json!({"apiVersion": object.api_version, "kind": object.id.kind(), "metadata": metadata});
            Target { value, origin: object.origin, provenance: object.provenance }
        }));
        overlay::apply(&mut self.waiting, patches)
            .err()
            .unwrap_or_else(|| {
                let file = self.file.map_or("", |file| &file.name);
                vec![Problem::of_file(
                    file,
                    "a drop-in does not spell its object's kind and name exactly; correct it",
                )]
            })
    }
}
