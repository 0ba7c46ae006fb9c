//! One scan: list the directories, read every addon's files, and render those whose content changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash as _, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::file::{self, Reader};
use super::kustomize::{self, Survey};
use super::layout::{Entry, Kustomization, Layout};
use super::options::Options;
use super::release::Mounted;
use super::{catalogue, drop_ins, helm, limits, objects, program, render, sops, walk};
use crate::model::{
    Bundle, Input, Inputs, LocalCharts, ObjectNames, Rendered, Root, Skips, Text, Unknown, names,
};
use crate::object::{Hash, Problem};
use crate::report::{IgnoreReason, Ignored, SourceKind};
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

/// What one scan leaves for the next.
#[derive(Clone, Debug, Default)]
pub(crate) struct Source {
    cache: HashMap<String, Cached>,
    /// Kustomizations that another one used when it could last be read.
    bases: BTreeSet<PathBuf>,
    chart_stamps: helm::Stamps,
}

#[derive(Clone, Debug)]
struct Cached {
    /// The hash of all that went into `input`.
    key: Hash,
    /// A hash like `key`, with each file's stamp in place of its content.
    stamps: Option<u64>,
    input: Input,
    rendered_at: Instant,
}

impl Cached {
    fn is_fresh(&self) -> bool {
        match &self.input {
            Input::Unknown(unknown) => {
                !unknown.problems.is_empty() && self.rendered_at.elapsed() < RETRY_FAILURES
            }
            _ => true,
        }
    }
}

impl Source {
    /// Blocks while it reads files and runs programs. Each release is taken as its file offers it.
    pub(crate) fn scan(settings: &Settings) -> Inputs {
        Self::scan_with(Options::new(settings))
    }

    pub(super) fn scan_with(options: Options<'_>) -> Inputs {
        let mounted = Mounted::as_offered(options.settings);
        let options = Options {
            settings: &mounted.settings,
            ..options
        };
        let inputs = Self::default().rescan_with(options, &BTreeSet::new(), Depth::Content);
        mounted.complete(inputs)
    }

    /// Content that has not changed gives the same `Arc`, and is not parsed again.
    pub(crate) fn rescan(
        &mut self,
        settings: &Settings,
        being_written: &BTreeSet<PathBuf>,
        depth: Depth,
    ) -> Inputs {
        self.rescan_with(Options::new(settings), being_written, depth)
    }

    fn rescan_with(
        &mut self,
        options: Options<'_>,
        being_written: &BTreeSet<PathBuf>,
        depth: Depth,
    ) -> Inputs {
        let settings = options.settings;
        let reader = Reader::new(being_written);
        let mut tree = walk::walk(settings);
        let directories = helm::take_chart_directories(&mut tree.files);
        let catalogue = catalogue::load(settings);
        let bundles = catalogue.as_deref().unwrap_or_default();
        let bundle_names: Vec<_> = bundles.iter().map(|bundle| bundle.name.as_str()).collect();
        let layout = Layout::new(&tree, &bundle_names);
        let mut scan = Scan {
            earlier: std::mem::replace(&mut self.cache, HashMap::with_capacity(layout.files.len())),
            source: self,
            options,
            reader,
            depth,
            layout: &layout,
            unlisted: &tree.unlisted,
            environment: environment_hash(settings),
            objects: 0,
            addons: Vec::new(),
            ignored: [&tree.ignored[..], &layout.ignored].concat(),
        };
        // A misspelt name holds the bundles, but they still decide what files are called and whose drop-ins are whose.
        let catalogue_problem = match &catalogue {
            Ok(bundles) => catalogue::check_names(settings, bundles).err(),
            Err(problem) => Some(problem.clone()),
        };
        if catalogue_problem.is_none() {
            for bundle in bundles {
                let input = scan.bundle(bundle).map_err(|unknown| Unknown {
                    bundled: true,
                    names: ObjectNames::Visible,
                    ..unknown
                });
                scan.add(&bundle.name, input);
            }
        }
        for (name, path) in &layout.files {
            let input = scan.file(Entry { name, path }, &bundle_names);
            scan.add(name, input);
        }
        scan.kustomizations();
        let Scan {
            reader,
            addons,
            ignored,
            ..
        } = scan;
        let mut inputs = Inputs {
            charts: LocalCharts {
                directories,
                ..LocalCharts::default()
            },
            addons: BTreeMap::from_iter(addons),
            skips: Skips::new(tree.markers.keys().map(String::as_str)),
            ignored,
            unlisted: tree.unlisted,
            closed: tree.closed,
            catalogue_problem,
            roots: chart_roots(&tree.roots, settings),
            ..Inputs::default()
        };
        if depth == Depth::Content {
            self.chart_stamps.clear();
        }
        helm::find_local_charts(&mut inputs, &reader, &mut self.chart_stamps);
        inputs.roots = tree.roots;
        inputs.ignored.sort_by(|a, b| a.path.cmp(&b.path));
        inputs
    }
}

/// Where charts are looked for. With `releases.only`, a loose chart must not take the place of one in a release.
fn chart_roots(roots: &[Root], settings: &Settings) -> Vec<Root> {
    let counts = |root: &&Root| !(settings.releases.only && root.path == settings.dir);
    roots.iter().filter(counts).cloned().collect()
}

/// Covers what bears on rendering besides an addon's own files.
fn environment_hash(settings: &Settings) -> Hash {
    let age_key = settings
        .sops_age_key_file
        .as_ref()
        .map(|path| file::read_regular(path).ok().map(|(key, _)| Hash::of(&key)));
    Hash::of_json(&(
        &settings.vars,
        settings.strict_vars,
        age_key,
        program::installed(),
    ))
}

struct Scan<'a> {
    source: &'a mut Source,
    /// The cache of the scan before. What is used again moves back into `source`.
    earlier: HashMap<String, Cached>,
    options: Options<'a>,
    reader: Reader,
    depth: Depth,
    layout: &'a Layout<'a>,
    unlisted: &'a [(String, Problem)],
    environment: Hash,
    /// How many objects the addons so far declare.
    objects: usize,
    addons: Vec<(String, Input)>,
    ignored: Vec<Ignored>,
}

/// An outermost kustomization, with what it reads.
struct Surveyed<'a> {
    addon: &'a str,
    kustomization: &'a Kustomization<'a>,
    survey: Survey,
}

impl Scan<'_> {
    fn bundle(&mut self, bundle: &Arc<Bundle>) -> Result<Input, Unknown> {
        let options = self.options;
        let files = self.drop_ins(&bundle.name, SourceKind::Bundle)?;
        let parse = || match drop_ins::parse(&files, options) {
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
        // Only the drop-ins come from the cache, since the bundle may have changed.
        match self.cached(&bundle.name, Hash::default(), &files, parse)? {
            Input::Bundle { drop_ins, .. } => Ok(Input::Bundle {
                bundle: Arc::clone(bundle),
                drop_ins,
            }),
            other => Ok(other),
        }
    }

    fn file(&mut self, entry: Entry<'_>, bundles: &[&str]) -> Result<Input, Unknown> {
        let options = self.options;
        let name = entry.name;
        let is_named_like_bundle =
            names::manifest_stem(name).is_some_and(|stem| bundles.contains(&stem));
        let stamps = if is_named_like_bundle {
            None
        } else {
            self.stamps(entry)
        };
        if let Some(input) = stamps.and_then(|stamps| self.untouched(name, stamps)) {
            return Ok(input);
        }
        let file = self.reader.text(name, entry.path)?;
        let with_text = |unknown| Unknown {
            text: file.text.clone(),
            names: sops::object_names(&file.text),
            ..unknown
        };
        let mut drop_ins = self.drop_ins(name, SourceKind::File).map_err(with_text)?;
        if is_named_like_bundle {
            drop_ins.retain(|drop_in| self.is_for(drop_in, &file));
        }
        let render = || input(render::render_file(&file, &drop_ins, options), with_text);
        let input = self
            .cached(name, file.hash(), &drop_ins, render)
            .map_err(with_text)?;
        if let Input::File(_) = input
            && let Some(cached) = self.source.cache.get_mut(name)
        {
            cached.stamps = stamps;
        }
        Ok(input)
    }

    /// Hashes the stamps of a file and its drop-ins. Call it before they are read, so that no change goes unseen.
    fn stamps(&self, file: Entry<'_>) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        self.environment.hash(&mut hasher);
        let drop_ins = self.layout.drop_ins.get(file.name).into_iter().flatten();
        for entry in std::iter::once(&file).chain(drop_ins) {
            (entry.path.as_os_str(), self.reader.stamp(entry.path)?).hash(&mut hasher);
        }
        Some(hasher.finish())
    }

    /// The earlier input, if the stamps alone show that it still holds.
    fn untouched(&mut self, name: &str, stamps: u64) -> Option<Input> {
        let trusts_stamps = self.depth == Depth::Stamps
            && self.unlisted.is_empty()
            && self.objects <= limits::OBJECTS;
        if !trusts_stamps || self.earlier.get(name)?.stamps != Some(stamps) {
            return None;
        }
        let (name, cached) = self.earlier.remove_entry(name)?;
        let input = cached.input.clone();
        self.source.cache.insert(name, cached);
        Some(input)
    }

    fn kustomizations(&mut self) {
        let mut all = Vec::new();
        for (addon, kustomization) in &self.layout.kustomizations {
            if !kustomization.nested {
                let survey = Survey::of(
                    kustomization.file.name,
                    kustomization.file.path,
                    &self.reader,
                );
                all.push(Surveyed {
                    addon,
                    kustomization,
                    survey,
                });
            }
        }
        let unreadable: Vec<_> = all
            .iter()
            .filter(|one| one.survey.unknown.is_some())
            .collect();
        if unreadable.is_empty() {
            self.source.bases.clear();
        }
        for one in &all {
            self.source.bases.extend(one.survey.bases.iter().cloned());
        }
        for one in &all {
            self.add_kustomization(one, &unreadable);
        }
        let used: BTreeSet<_> = all.iter().flat_map(|one| one.survey.files.keys()).collect();
        for entry in &self.layout.kustomized {
            if !used.contains(&kustomize::canonical(entry.path)) {
                self.ignored
                    .push(Ignored::new(entry.name, IgnoreReason::NotInKustomization));
            }
        }
    }

    fn add_kustomization(&mut self, surveyed: &Surveyed<'_>, unreadable: &[&Surveyed<'_>]) {
        let Surveyed {
            addon,
            kustomization,
            survey,
        } = surveyed;
        let file = kustomization.file;
        let directory = kustomize::canonical(file.path.parent().unwrap_or(file.path));
        let is_base = self.source.bases.contains(&directory) && !survey.bases.contains(&directory);
        if survey.is_component || is_base {
            return self.ignored.push(Ignored::new(
                kustomization.directory,
                IgnoreReason::BaseOrComponent,
            ));
        }
        let input = if let Some(waiting) = wait_for_possible_user(surveyed, unreadable) {
            Err(waiting)
        } else if names::marked(file.name).is_none() {
            self.build(surveyed, &directory)
        } else {
            return;
        };
        self.add(addon, input.map_err(|unknown| with_survey(unknown, survey)));
    }

    fn build(&mut self, surveyed: &Surveyed<'_>, directory: &Path) -> Result<Input, Unknown> {
        let Surveyed {
            addon,
            kustomization,
            survey,
        } = surveyed;
        if let Some(unknown) = &survey.unknown {
            return Err(unknown.clone());
        }
        let options = self.options;
        let Entry { name, path } = kustomization.file;
        let drop_ins = self.drop_ins(addon, SourceKind::File)?;
        let build = || {
            let reader = Reader::new(&BTreeSet::new());
            let rendering =
                render::render_kustomization(name, directory, survey, &drop_ins, options);
            let afterwards = Survey::of(name, path, &reader);
            if afterwards.unknown.is_some() || afterwards.hash() != survey.hash() {
                // A file changed during the build, so the addon counts as being written.
                return unknown(with_survey(Unknown::default(), survey));
            }
            input(rendering, |unknown| with_survey(unknown, survey))
        };
        self.cached(addon, survey.hash(), &drop_ins, build)
    }

    /// Fails too if a directory that may hold files of this addon could not be listed.
    fn drop_ins(&self, addon: &str, source: SourceKind) -> Result<Vec<Text>, Unknown> {
        let may_hold_its_files = |directory: &str| {
            directory == names::drop_in_directory(addon)
                || names::drop_in_owner(directory).and_then(names::manifest_stem) == Some(addon)
                || names::ancestors(addon).any(|above| above == directory)
        };
        if let Some((_, problem)) = self
            .unlisted
            .iter()
            .find(|(directory, _)| may_hold_its_files(directory))
        {
            return Err(problem.clone().into());
        }
        let mut files = Vec::new();
        for entry in self.layout.drop_ins.get(addon).into_iter().flatten() {
            let drop_in = self.reader.text(entry.name, entry.path)?;
            if source == SourceKind::Bundle
                && let Some(file_name) = names::drop_in_owner(names::split(entry.name).0)
                && let Some(path) = self.layout.files.get(file_name)
                && self.is_for(&drop_in, &self.reader.text(file_name, path)?)
            {
                continue;
            }
            files.push(drop_in);
        }
        Ok(files)
    }

    /// `coredns.yaml.d` serves the bundle and a file `coredns.yaml`: the file gets the drop-ins for its own objects.
    fn is_for(&self, drop_in: &Text, file: &Text) -> bool {
        let Ok(parsed) = drop_ins::parse(std::slice::from_ref(drop_in), self.options) else {
            return false;
        };
        objects::objects(file, None)
            .flatten()
            .any(|(object, _)| drop_ins::may_change(&parsed, &object))
    }

    /// Calls `render` only if the earlier scan has nothing for the same content.
    fn cached(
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
        let drop_in_hashes: Vec<_> = drop_ins.iter().map(Text::hash).collect();
        let key = Hash::of_json(&(self.environment, content, drop_in_hashes));
        let cached = match self.earlier.remove(name) {
            Some(earlier) if earlier.key == key && earlier.is_fresh() => earlier,
            _ => Cached {
                key,
                stamps: None,
                input: render(),
                rendered_at: Instant::now(),
            },
        };
        let input = cached.input.clone();
        self.source.cache.insert(name.into(), cached);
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

/// A kustomization waits while one that mentions its directory cannot be read, since it may be that one's base.
fn wait_for_possible_user(
    surveyed: &Surveyed<'_>,
    unreadable: &[&Surveyed<'_>],
) -> Option<Unknown> {
    if surveyed.survey.unknown.is_some() {
        return None;
    }
    let mention = format!("../{}", names::split(surveyed.kustomization.directory).1);
    let user = unreadable
        .iter()
        .find(|other| other.survey.text.contains(&mention))?;
    let is_being_written = user.survey.unknown.as_ref()?.problems.is_empty();
    if is_being_written {
        return Some(Unknown::default());
    }
    let message = format!(
        "it waits, because it may be a base of {}; fix that kustomization first",
        user.addon
    );
    Some(Problem::of_file(surveyed.kustomization.file.name, message).into())
}

fn with_survey(unknown: Unknown, survey: &Survey) -> Unknown {
    let names = match unknown.names {
        ObjectNames::Hidden => ObjectNames::Hidden,
        ObjectNames::Visible => survey.names,
    };
    Unknown {
        text: survey.text.clone(),
        names,
        ..unknown
    }
}

/// `with_text` adds what could be read of an addon that failed.
fn input(
    rendering: Result<Rendered, Vec<Problem>>,
    with_text: impl FnOnce(Unknown) -> Unknown,
) -> Input {
    match rendering {
        Ok(rendered) => Input::File(Arc::new(rendered)),
        Err(problems) => unknown(with_text(Unknown {
            problems,
            ..Unknown::default()
        })),
    }
}

fn unknown(unknown: Unknown) -> Input {
    Input::Unknown(Arc::new(unknown))
}
