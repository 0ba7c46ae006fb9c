//! `manifestd pack`

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::context::{Context, Error, Exit, Outcome};
use super::print::{self, GOOD, PLAIN, Text, count};
use crate::model::names;
use crate::release::{self, ReleaseVersion};
use crate::source;

const EXAMPLES: &str = "\
Examples:
  manifestd pack manifests site.release --version 42
  manifestd pack manifests site-1.4.0.release --name site --version 1.4.0";

/// Pack a directory into one release file, which a node checks before it changes anything
///
/// This runs `check` first and pulls remote charts. It needs no cluster, root, settings or sops key.
/// The same files always give the same release file.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The directory of manifests to pack
    #[arg(value_name = "DIRECTORY")]
    directory: PathBuf,
    /// The file to write, whose name ends in .release
    file: PathBuf,
    /// The version of the release, such as 42, 2026.12.1 or 1.4.0-rc.1
    #[arg(long)]
    version: ReleaseVersion,
    /// The name of the release [default: the file's name without .release]
    #[arg(long, value_parser = release::parse_name)]
    name: Option<Arc<str>>,
}

impl Args {
    pub(super) fn execute(self, context: &Context) -> Outcome {
        let name = self.name()?;
        let file = self.file.display();
        if !self.directory.is_dir() {
            return Err(Error::Refused(format!(
                "{} is not a directory",
                self.directory.display()
            )));
        }
        let packed = match source::pack(&self.directory, &name, &self.version, &context.settings) {
            Ok(packed) => packed,
            Err(problems) => {
                for problem in &problems {
                    print::error(&problem.to_string());
                }
                print::error(&format!("{file} was not written"));
                return Ok(Exit::Attention);
            }
        };
        std::fs::write(&self.file, &packed.bytes)
            .map_err(|error| Error::Refused(format!("cannot write {file}: {error}")))?;
        if self.name.is_none() && name.ends_with(&format!("-{}", self.version)) {
            print::warning(&format!(
                "the release is named {name}, so a site will not take it for another version of the same release; \
                 add --name"
            ));
        }
        for warning in &packed.warnings {
            print::warning(warning);
        }
        let (id, files) = (&packed.index.id, packed.index.files.len());
        let report =
            json!({"name": id.name, "version": id.version, "digest": id.digest, "files": files});
        context.print(&report, || {
            let mut text = Text::default();
            text.line(
                0,
                &[(
                    GOOD,
                    &format!(
                        "Packed {} into {file} as the release {id}.",
                        count(files, "file")
                    ),
                )],
            );
            text.line(0, &[(PLAIN, &format!("Its digest is {}.", id.digest))]);
            text
        })?;
        Ok(Exit::Fine)
    }

    fn name(&self) -> Result<Arc<str>, Error> {
        let file_name = self.file.file_name().unwrap_or_default().to_string_lossy();
        let Some(stem) = names::release_stem(&file_name) else {
            return Err(Error::Refused(format!(
                "a site would not use {file_name:?}; give it a name that ends in .release"
            )));
        };
        match &self.name {
            Some(name) => Ok(Arc::clone(name)),
            None => release::parse_name(stem).map_err(|rule| {
                Error::Refused(format!("{rule}; rename {file_name}, or add --name"))
            }),
        }
    }
}
