//! Renders one addon from its file, its kustomization or its bundle, and keeps the inputs of one that is encrypted.

use std::path::Path;

use super::assembly::Assembly;
use super::kustomize::{self, Survey};
use super::options::Options;
use super::{drop_ins, helm, limits, objects};
use crate::model::{Bundle, DropIns, Facts, Rendered, Sealed, SealedKustomization, Text};
use crate::object::Problem;
use crate::settings::Settings;

type Rendering = Result<Rendered, Vec<Problem>>;

impl Sealed {
    /// Runs sops, and kustomize for a kustomization.
    pub(crate) fn open(&self, settings: &Settings) -> Rendering {
        // The revision was accepted when it was stored, so today's `strictVars` must not make it unreadable.
        let settings = Settings {
            vars: self.vars.clone(),
            strict_vars: false,
            ..settings.clone()
        };
        let options = Options::new(&settings);
        let rendered = match &self.kustomization {
            Some(sealed) => render_sealed_kustomization(
                &self.file.name,
                sealed.clone(),
                &self.drop_ins,
                options,
            ),
            None => render_file(&self.file, &self.drop_ins, options),
        }?;
        match &self.charts {
            Some(charts) => helm::reopen(rendered, charts.clone(), options),
            None => Ok(rendered),
        }
    }
}

pub(super) fn render_file(file: &Text, drop_in_files: &[Text], options: Options<'_>) -> Rendering {
    match options.sops().decrypt_text(file) {
        Ok(Some(clear)) => {
            let sealed = seal(file.clone(), drop_in_files, options);
            render_text(file, Some(&clear), drop_in_files, Some(sealed), options)
        }
        Ok(None) => render_text(file, None, drop_in_files, None, options),
        Err(problem) => {
            let of_drop_ins = drop_ins::parse(drop_in_files, options)
                .err()
                .unwrap_or_default();
            Err([vec![problem], of_drop_ins].concat())
        }
    }
}

/// `name` is that of the kustomization's file.
pub(super) fn render_kustomization(
    name: &str,
    directory: &Path,
    survey: &Survey,
    drop_in_files: &[Text],
    options: Options<'_>,
) -> Rendering {
    if let Some(sealed) = kustomize::seal(directory, survey).map_err(|problem| vec![problem])? {
        return render_sealed_kustomization(name, sealed, drop_in_files, options);
    }
    let output = kustomize::build(name, directory).map_err(|problem| vec![problem])?;
    render_text(&output, None, drop_in_files, None, options)
}

fn render_sealed_kustomization(
    name: &str,
    kustomization: SealedKustomization,
    drop_in_files: &[Text],
    options: Options<'_>,
) -> Rendering {
    let output = kustomize::build_sealed(name, &kustomization, options.sops())
        .map_err(|problem| vec![problem])?;
    let placeholder = Text {
        name: name.into(),
        path: None,
        text: "A kustomization with encrypted files.".into(),
    };
    let sealed = Sealed {
        kustomization: Some(kustomization),
        ..seal(placeholder, drop_in_files, options)
    };
    render_text(&output, None, drop_in_files, Some(sealed), options)
}

/// `clear` stands in for the text of an encrypted `file`. `sealed` is given if that text must not be stored.
fn render_text(
    file: &Text,
    clear: Option<&str>,
    drop_in_files: &[Text],
    mut sealed: Option<Sealed>,
    options: Options<'_>,
) -> Rendering {
    let (mut drop_ins, drop_in_problems) = match drop_ins::parse(drop_in_files, options) {
        Ok(drop_ins) => (drop_ins, Vec::new()),
        Err(problems) => (DropIns::default(), problems),
    };
    if sealed.is_none() && drop_ins.sealed.is_some() {
        sealed = Some(seal(file.clone(), drop_in_files, options));
    }
    let for_charts = helm::split_drop_ins(&mut drop_ins, file, clear, options.settings);
    let mut assembly = Assembly::new(&drop_ins, Some(file), sealed, options);
    // The lines of a program's output mean nothing to people.
    let has_lines = file.path.is_some();
    for (count, object) in objects::objects(file, clear).enumerate() {
        if count == limits::OBJECTS_IN_A_FILE {
            let message = format!("it is past the limit of {count} objects a file; split it");
            return Err(vec![Problem::of_file(&file.name, message)]);
        }
        if assembly.has_too_many_problems() {
            break;
        }
        match object {
            Ok((value, line)) => {
                let origin = file.origin(if has_lines { line } else { 0 });
                assembly.add(value, origin, &options.settings.vars);
            }
            Err(problem) if has_lines => assembly.add_problem(problem),
            Err(problem) => assembly.add_problem(Problem {
                line: None,
                ..problem
            }),
        }
    }
    match assembly.finish() {
        Ok(mut rendered) if drop_in_problems.is_empty() => {
            let inputs = || seal(file.clone(), drop_in_files, options);
            rendered.helm = helm::chart_file(&rendered, file, for_charts, inputs);
            Ok(rendered)
        }
        Ok(_) => Err(drop_in_problems),
        Err(mut problems) => {
            if let Some(diagnosis) = objects::diagnose(file, &problems) {
                problems = vec![diagnosis];
            }
            Err([problems, drop_in_problems].concat())
        }
    }
}

pub(crate) fn render_bundle(
    bundle: &Bundle,
    drop_ins: &DropIns,
    settings: &Settings,
    facts: &Facts,
) -> Rendering {
    render_bundle_with(bundle, drop_ins, facts, Options::new(settings))
}

pub(super) fn render_bundle_with(
    bundle: &Bundle,
    drop_ins: &DropIns,
    facts: &Facts,
    options: Options<'_>,
) -> Rendering {
    let objects = bundle
        .render(options.settings, facts)
        .map_err(|problem| vec![problem])?;
    let sealed = drop_ins.sealed.as_ref().map(|drop_in_files| {
        let text = objects
            .iter()
            .map(|(object, _)| format!("{object}\n"))
            .collect();
        let file = Text {
            name: bundle.name.as_str().into(),
            path: None,
            text,
        };
        seal(file, drop_in_files, options)
    });
    let mut assembly = Assembly::new(drop_ins, None, sealed, options);
    for (object, origin) in objects {
        // Variables are for the operator's files, and not for templates.
        assembly.add(object, origin, &Default::default());
    }
    assembly.finish()
}

fn seal(file: Text, drop_in_files: &[Text], options: Options<'_>) -> Sealed {
    Sealed {
        file,
        drop_ins: drop_in_files.to_vec(),
        vars: options.settings.vars.clone(),
        kustomization: None,
        charts: None,
    }
}
