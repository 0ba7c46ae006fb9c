//! `manifestd capture`

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::context::{Context, Error, Exit, Outcome};
use super::desired::{Desired, Unnamed};
use super::print::{self, Format, GOOD, PLAIN, Text};
use crate::control;
use crate::protocol::{self, Operation, Reply, Request};
use crate::report::{Captured, ObjectName, SourceKind};
use crate::settings::Settings;
use crate::{durable, model, overlay, yaml};

const EXAMPLES: &str = "\
Examples:
  manifestd capture coredns            write coredns.yaml.d/90-captured.yaml, or .corefile
  manifestd capture coredns --stdout   only print it";

/// Write an addon's live edits as a drop-in
///
/// You can then commit the drop-in to Git and copy it to other nodes. The cluster does not change.
/// Secrets are never captured.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The addon whose edits to capture
    addon: String,
    /// Print the drop-in instead of writing it
    #[arg(long)]
    stdout: bool,
}

#[derive(Serialize)]
struct Report {
    files: Vec<DropInFile>,
    written: bool,
    /// The edited objects that are left out, because their values are secret.
    secrets: Vec<ObjectName>,
}

#[derive(Serialize)]
struct DropInFile {
    path: PathBuf,
    content: String,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        if context.settings.releases.only && !self.stdout {
            let message = "a drop-in would not be used, because the setting releases.only is on; add --stdout, and put what that prints into the next release";
            return Err(Error::Refused(message.into()));
        }
        let mut addon = context.addon(&self.addon);
        let Reply::Captured(captured) = context.call(Request::Capture {
            addon: addon.clone(),
        })?
        else {
            return Err(protocol::Error::wrong_reply().into());
        };
        if captured.source == SourceKind::Bundle {
            addon = addon.trim_end_matches(".yaml").into();
        }
        warn_of_displaced_edits(context, &addon)?;
        let files = if captured.objects.is_empty() {
            Vec::new()
        } else {
            drop_ins(context, &addon, &captured)?
        };
        if !self.stdout {
            // A drop-in may repeat values of its file, so it is no more readable than that.
            let file = context
                .settings
                .roots()
                .rev()
                .find_map(|root| root.join(&addon).metadata().ok());
            let mode = file.map_or(0o644, |file| file.permissions().mode());
            for file in &files {
                file.write(mode & 0o644)?;
            }
        }
        let report = Report {
            written: !self.stdout && !files.is_empty(),
            files,
            secrets: captured.secrets,
        };
        for secret in &report.secrets {
            print::warning(&format!(
                "the edits of {secret} are not captured: its values must not go into a file"
            ));
        }
        if self.stdout && context.format == Format::Text {
            print::data(&report.contents())?;
        } else {
            context.print(&report, || {
                report.text(&addon, control::daemon_listens(&context.settings.state_dir))
            })?;
        }
        Ok(Exit::Fine)
    }
}

/// An edit that a newer change of the files overrules is not captured, though `diff` still lists it.
fn warn_of_displaced_edits(context: &Context, addon: &str) -> Result<(), Error> {
    let operation = Operation::Apply {
        addons: vec![addon.into()],
        insist: false,
        kubernetes_version: None,
    };
    for change in context.plan(operation, false)?.changes {
        for edit in &change.displaced {
            let object = &change.object;
            let path = &edit.summary.path;
            print::warning(&format!(
                "{object}: the edit of {path} is not captured: the next apply overwrites it"
            ));
        }
    }
    Ok(())
}

fn drop_ins(context: &Context, addon: &str, captured: &Captured) -> Result<Vec<DropInFile>, Error> {
    let desired = Desired::read(context, &[addon.to_owned()], Unnamed::All)?;
    if let Some(problem) = desired.problems.first() {
        return Err(Error::Refused(format!("{problem}; fix that first")));
    }
    let capture = overlay::capture(
        &captured.objects,
        &Vec::from_iter(desired.objects().cloned()),
    );
    let folder = model::drop_in_directory(addon);
    let stem = stem_after(&last_name_in(&context.settings, &folder));
    let documents: Vec<_> = capture.documents.iter().map(yaml::write).collect();
    let contents = [
        ("yaml", documents.join("---\n")),
        ("corefile", capture.fragment.unwrap_or_default()),
    ];
    let directory = context.settings.dir.join(&folder);
    let mut files = Vec::new();
    for (extension, content) in contents {
        if !content.is_empty() {
            let path = directory.join(format!("{stem}.{extension}"));
            files.push(DropInFile { path, content });
        }
    }
    Ok(files)
}

/// The name that sorts last among the drop-ins in `folder`, in any of the directories.
fn last_name_in(settings: &Settings, folder: &str) -> String {
    let roots = settings.roots();
    let entries = roots
        .filter_map(|root| root.join(folder).read_dir().ok())
        .flatten()
        .flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().to_string());
    names
        .filter(|name| model::is_input(name))
        .max()
        .unwrap_or_default()
}

/// A name that sorts after `last`, whatever its extension, so that the new drop-in applies last.
fn stem_after(last: &str) -> String {
    let numbered = (90..100).map(|number| format!("{number}-captured"));
    let lettered = (1..1000).map(|number| format!("zz-captured-{number:03}"));
    numbered
        .chain(lettered)
        .find(|stem| stem.as_str() > last)
        .unwrap_or_else(|| format!("{last}-captured"))
}

impl DropInFile {
    fn write(&self, mode: u32) -> Result<(), Error> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        durable::create(&self.path, self.content.as_bytes(), mode).map_err(|error| {
            match error.kind() {
                ErrorKind::PermissionDenied => protocol::Error::Permission {
                    path: folder.display().to_string(),
                }
                .into(),
                _ => Error::Refused(format!(
                    "cannot write {}: {error}; --stdout prints it",
                    self.path.display()
                )),
            }
        })
    }
}

impl Report {
    /// A single file is printed as it is. Several are each printed under their name.
    fn contents(&self) -> String {
        let titled = |file: &DropInFile| {
            format!(
                "# {}\n{}",
                print::visible(&file.path.to_string_lossy()),
                file.content
            )
        };
        match self.files.as_slice() {
            [file] => file.content.clone(),
            files => files.iter().map(titled).collect::<Vec<_>>().join("\n"),
        }
    }

    fn text(&self, addon: &str, daemon_runs: bool) -> Text {
        let mut text = Text::default();
        for file in &self.files {
            text.gap();
            text.line(
                0,
                &[(GOOD, "Wrote "), (PLAIN, &file.path.to_string_lossy())],
            );
            text.block(2, PLAIN, &file.content);
        }
        if self.files.is_empty() {
            text.line(0, &[(PLAIN, &format!("{addon} has no edits to capture."))]);
        } else if !daemon_runs {
            text.gap();
            text.line(
                0,
                &[(
                    PLAIN,
                    &format!(
                        "Run `{}` to apply the drop-in.",
                        print::command_line("apply", &[addon])
                    ),
                )],
            );
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_drop_in_sorts_last() {
        for (last, stem) in [
            ("", "90-captured"),
            ("10-limits.yaml", "90-captured"),
            ("90-captured.corefile", "91-captured"),
            ("limits.yaml", "zz-captured-001"),
            ("zz-captured-001.yaml", "zz-captured-002"),
            ("zzz.yaml", "zzz.yaml-captured"),
        ] {
            assert_eq!(stem_after(last), stem);
        }
    }
}
