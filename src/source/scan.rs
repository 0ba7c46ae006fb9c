//! One scan: list the directories, read every addon's files, and render those whose content changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash as _, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::file::{self, Reader};
use super::kustomize::{self, Survey};
use super::layout::{Entry, Layout};
use super::{catalogue, drop_ins, limits, objects, program, render, sops, walk};
use crate::model::{Bundle, Input, Inputs, ObjectNames, Rendered, Skips, Text, Unknown, names};
use crate::object::{Hash, Problem};
use crate::report::{IgnoreReason, Ignored};
use crate::settings::Settings;

/// kustomize and sops can fail for causes outside their input, so a failure is not kept for ever.
const RETRY_FAILURES: Duration = Duration::from_secs(240);

/// How a scan tells that a file is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// By its inode and the time of its last change. Enough for a change that inotify has seen.
    Stamps,
    Content,
}

#[derive(Debug, Default)]
pub(crate) struct Source {
    rendered: HashMap<String, Remembered>,
    /// Kustomizations that another one used when it could last be read.
    bases: BTreeSet<PathBuf>,
}

#[derive(Debug)]
struct Remembered {
    /// Of all that went into `input`.
    key: Hash,
    /// The same with stamps in place of content.
    stamps: Option<u64>,
    input: Input,
    at: Instant,
}

impl Source {
    /// Blocks.
    pub(crate) fn scan(settings: &Settings) -> Inputs {
        Self::default().rescan(settings, &BTreeSet::new(), Depth::Content)
    }

    /// Content that has not changed gives the same `Arc`, and is not parsed again.
    pub(crate) fn rescan(
        &mut self,
        settings: &Settings,
        being_written: &BTreeSet<PathBuf>,
        depth: Depth,
    ) -> Inputs {
        let reader = Reader::new(being_written);
        let mut tree = walk::walk(settings.roots());
        let roots = std::mem::take(&mut tree.roots);
        let catalogue = catalogue::load(settings);
        let bundles = catalogue.as_deref().unwrap_or_default();
        let layout = Layout::new(
            &tree,
            &bundles
                .iter()
                .map(|bundle| bundle.name.as_str())
                .collect::<Vec<_>>(),
        );
        let age_key = settings
            .sops_age_key_file
            .as_ref()
            .map(|key| file::read_regular(key).ok().map(|(key, _)| Hash::of(&key)));
        let mut scan = Scan {
            earlier: std::mem::replace(
                &mut self.rendered,
                HashMap::with_capacity(layout.files.len()),
            ),
            source: self,
            settings,
            reader,
            depth,
            layout: &layout,
            unlisted: &tree.unlisted,
            surroundings: Hash::of_json(&(&settings.vars, age_key, program::installed())),
            objects: 0,
            addons: Vec::new(),
            ignored: [&tree.ignored[..], &layout.ignored].concat(),
        };
        // A misspelt name holds the bundles, but they still decide what files are called and whose drop-ins are whose.
        let catalogue_problem = catalogue
            .as_ref()
            .err()
            .cloned()
            .or(catalogue::check_names(settings, bundles).err());
        if catalogue_problem.is_none() {
            bundles.iter().for_each(|bundle| scan.bundle(bundle));
        }
        layout
            .files
            .iter()
            .for_each(|(name, path)| scan.file((name, path), bundles));
        scan.kustomizations();
        scan.ignored.sort_by(|a, b| a.path.cmp(&b.path));
        Inputs {
            addons: BTreeMap::from_iter(scan.addons),
            skips: Skips::new(tree.markers.keys().map(String::as_str)),
            ignored: scan.ignored,
            unlisted: tree.unlisted.clone(),
            closed: tree.closed.clone(),
            catalogue_problem,
            roots,
        }
    }
}

struct Scan<'a> {
    source: &'a mut Source,
    earlier: HashMap<String, Remembered>,
    settings: &'a Settings,
    reader: Reader,
    depth: Depth,
    layout: &'a Layout<'a>,
    unlisted: &'a [(String, Problem)],
    /// Of what bears on rendering besides an addon's own files.
    surroundings: Hash,
    objects: usize,
    addons: Vec<(String, Input)>,
    ignored: Vec<Ignored>,
}

impl Scan<'_> {
    fn bundle(&mut self, bundle: &Arc<Bundle>) {
        let settings = self.settings;
        let input = self.drop_ins(&bundle.name, true).and_then(|files| {
            let parse = || match drop_ins::parse(&files, settings) {
                Ok(drop_ins) => Input::Bundle {
                    bundle: Arc::clone(bundle),
                    drop_ins: Arc::new(drop_ins),
                },
                Err(problems) => unknown(Unknown {
                    problems,
                    bundled: true,
                    ..Unknown::default()
                }),
            };
            Ok(
                match self.remember(&bundle.name, Hash::default(), &files, parse)? {
                    Input::Bundle { drop_ins, .. } => Input::Bundle {
                        bundle: Arc::clone(bundle),
                        drop_ins,
                    },
                    other => other,
                },
            )
        });
        self.add(
            &bundle.name,
            input.map_err(|unknown| Unknown {
                bundled: true,
                names: ObjectNames::Visible,
                ..unknown
            }),
        );
    }

    fn file(&mut self, (name, path): Entry<'_>, bundles: &[Arc<Bundle>]) {
        let settings = self.settings;
        let shares = names::manifest_stem(name)
            .is_some_and(|stem| bundles.iter().any(|bundle| bundle.name == stem));
        let stamps = self.stamps((name, path)).filter(|_| !shares);
        if let Some(input) = stamps.and_then(|stamps| self.untouched(name, stamps)) {
            return self.add(name, Ok(input));
        }
        let input = self.reader.text(name, path).and_then(|file| {
            let mentioning = |unknown| Unknown {
                text: file.text.clone(),
                names: sops::object_names(&file.text),
                ..unknown
            };
            let mut drop_ins = self.drop_ins(name, false).map_err(mentioning)?;
            drop_ins.retain(|drop_in| !shares || self.is_for(drop_in, &file));
            let render = || rendered(render::render_file(&file, &drop_ins, settings), &file.text);
            self.remember(name, file.hash(), &drop_ins, render)
                .map_err(mentioning)
        });
        if let (Ok(Input::File(_)), Some(remembered)) = (&input, self.source.rendered.get_mut(name))
        {
            remembered.stamps = stamps;
        }
        self.add(name, input);
    }

    /// Of a file and its drop-ins. Taken before they are read, so that no change can come in between unseen.
    fn stamps(&self, file @ (name, _): Entry<'_>) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        self.surroundings.hash(&mut hasher);
        for (_, path) in [&file]
            .into_iter()
            .chain(self.layout.drop_ins.get(name).into_iter().flatten())
        {
            (path.as_os_str(), self.reader.stamp(path)?).hash(&mut hasher);
        }
        Some(hasher.finish())
    }

    fn untouched(&mut self, name: &str, stamps: u64) -> Option<Input> {
        let is_trusted = self.depth == Depth::Stamps
            && self.unlisted.is_empty()
            && self.objects <= limits::OBJECTS;
        self.earlier
            .get(name)
            .filter(|earlier| is_trusted && earlier.stamps == Some(stamps))?;
        let (name, earlier) = self.earlier.remove_entry(name)?;
        Some(
            self.source
                .rendered
                .entry(name)
                .or_insert(earlier)
                .input
                .clone(),
        )
    }

    fn kustomizations(&mut self) {
        let outermost = self
            .layout
            .kustomizations
            .iter()
            .filter(|(_, it)| !it.nested);
        let surveys: Vec<_> = outermost
            .map(|(name, it)| (name, it, Survey::of(it.file.0, it.file.1, &self.reader)))
            .collect();
        let doubtful: Vec<_> = surveys
            .iter()
            .filter(|(_, _, survey)| survey.unknown.is_some())
            .collect();
        if doubtful.is_empty() {
            self.source.bases.clear();
        }
        self.source.bases.extend(
            surveys
                .iter()
                .flat_map(|(_, _, survey)| survey.bases.iter().cloned()),
        );
        for (name, kustomization, survey) in &surveys {
            let (file_name, path) = kustomization.file;
            let directory = kustomize::canonical(path.parent().unwrap_or(path));
            let mention = format!("../{}", names::split(kustomization.directory).1);
            let maybe_user = doubtful
                .iter()
                .find(|(other, _, survey)| other != name && survey.text.contains(&mention));
            if survey.is_component
                || (self.source.bases.contains(&directory) && !survey.bases.contains(&directory))
            {
                self.ignored.push(Ignored::new(
                    kustomization.directory,
                    IgnoreReason::BaseOrComponent,
                ));
            } else if let (Some((user, _, doubt)), None) = (maybe_user, &survey.unknown) {
                let problem = Problem::of_file(
                    file_name,
                    format!("it waits, because it may be a base of {user}; mend that one"),
                );
                let problems = doubt
                    .unknown
                    .iter()
                    .filter(|it| !it.problems.is_empty())
                    .map(|_| problem.clone())
                    .collect();
                self.add(
                    name,
                    Err(Unknown {
                        problems,
                        text: survey.text.clone(),
                        ..Unknown::default()
                    }),
                );
            } else if names::marked(file_name).is_none() {
                let input = self.kustomization(name, kustomization.file, survey);
                self.add(
                    name,
                    input.map_err(|unknown| Unknown {
                        text: survey.text.clone(),
                        ..unknown
                    }),
                );
            }
        }
        let used: BTreeSet<_> = surveys
            .iter()
            .flat_map(|(_, _, survey)| survey.files.keys())
            .collect();
        for (name, _) in self
            .layout
            .kustomized
            .iter()
            .filter(|(_, path)| !used.contains(&kustomize::canonical(path)))
        {
            self.ignored
                .push(Ignored::new(name, IgnoreReason::NotInKustomization));
        }
    }

    fn kustomization(
        &mut self,
        name: &str,
        (file_name, path): Entry<'_>,
        survey: &Survey,
    ) -> Result<Input, Unknown> {
        survey.unknown.clone().map_or(Ok(()), Err)?;
        let (settings, drop_ins) = (self.settings, self.drop_ins(name, false)?);
        let build = || {
            let reader = Reader::new(&BTreeSet::new());
            let output = kustomize::build(file_name, path).map_err(|problem| vec![problem]);
            match Survey::of(file_name, path, &reader) {
                again if again.unknown.is_some() || again.hash() != survey.hash() => {
                    unknown(Unknown::default())
                }
                _ => rendered(
                    output.and_then(|output| render::render_file(&output, &drop_ins, settings)),
                    &survey.text,
                ),
            }
        };
        self.remember(name, survey.hash(), &drop_ins, build)
    }

    /// Fails too if a directory that may hold files of this addon could not be listed.
    fn drop_ins(&self, addon: &str, bundled: bool) -> Result<Vec<Text>, Unknown> {
        let holds_drop_ins = |hidden: &str| {
            let owner = names::drop_in_owner(hidden);
            hidden == names::drop_in_directory(addon)
                || owner.and_then(names::manifest_stem) == Some(addon)
        };
        let hides = |hidden: &str| {
            holds_drop_ins(hidden) || names::ancestors(addon).any(|above| above == hidden)
        };
        if let Some((_, problem)) = self.unlisted.iter().find(|(hidden, _)| hides(hidden)) {
            return Err(problem.clone().into());
        }
        let mut files = Vec::new();
        for (name, path) in self.layout.drop_ins.get(addon).into_iter().flatten() {
            let drop_in = self.reader.text(name, path)?;
            let namesake = names::drop_in_owner(names::split(name).0)
                .and_then(|it| self.layout.files.get_key_value(it));
            match namesake.filter(|_| bundled) {
                Some((name, path)) if self.is_for(&drop_in, &self.reader.text(name, path)?) => {}
                _ => files.push(drop_in),
            }
        }
        Ok(files)
    }

    /// `coredns.yaml.d` serves the bundle and a file `coredns.yaml`: the file gets the drop-ins for its own objects.
    fn is_for(&self, drop_in: &Text, file: &Text) -> bool {
        let parsed = drop_ins::parse(std::slice::from_ref(drop_in), self.settings);
        parsed.is_ok_and(|parsed| {
            objects::objects(file, None)
                .flatten()
                .any(|(object, _)| drop_ins::may_change(&parsed, &object))
        })
    }

    fn remember(
        &mut self,
        name: &str,
        content: Hash,
        drop_ins: &[Text],
        render: impl FnOnce() -> Input,
    ) -> Result<Input, Unknown> {
        if self.objects > limits::OBJECTS {
            let message = format!(
                "the addons before it are past the limit of {} objects in all; remove some",
                limits::OBJECTS
            );
            return Err(Problem::of_file(name, message).into());
        }
        let key = Hash::of_json(&(
            self.surroundings,
            content,
            drop_ins.iter().map(Text::hash).collect::<Vec<_>>(),
        ));
        let still_holds = |earlier: &Remembered| match &earlier.input {
            Input::Unknown(unknown) => {
                !unknown.problems.is_empty() && earlier.at.elapsed() < RETRY_FAILURES
            }
            _ => true,
        };
        let earlier = self
            .earlier
            .remove(name)
            .filter(|earlier| earlier.key == key && still_holds(earlier));
        let current = earlier.unwrap_or_else(|| Remembered {
            key,
            stamps: None,
            input: render(),
            at: Instant::now(),
        });
        let input = current.input.clone();
        self.source.rendered.insert(name.into(), current);
        Ok(input)
    }

    fn add(&mut self, name: &str, input: Result<Input, Unknown>) {
        if let Ok(Input::File(rendered)) = &input {
            self.objects += rendered.objects.len();
        }
        self.addons
            .push((name.into(), input.unwrap_or_else(unknown)));
    }
}

fn rendered(result: Result<Rendered, Vec<Problem>>, text: &str) -> Input {
    match result {
        Ok(rendered) => Input::File(Arc::new(rendered)),
        Err(problems) => unknown(Unknown {
            problems,
            bundled: false,
            text: text.into(),
            names: sops::object_names(text),
        }),
    }
}

fn unknown(unknown: Unknown) -> Input {
    Input::Unknown(Arc::new(unknown))
}
