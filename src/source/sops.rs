//! Files encrypted by sops: [`Sops::decrypt`]. The clear text comes through a pipe.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::program::{self, Failure};
use crate::model::{Encoding, ObjectNames, Sealed, SealedFile, Text};
use crate::object::Problem;
use crate::yaml;

const DEADLINE: Duration = Duration::from_secs(10);
/// Starts every encrypted value.
const CIPHERTEXT: &str = "ENC[";
/// The first line of kustomize's output, which sops cannot decrypt even if its input was encrypted.
pub(super) const BUILT_BY_KUSTOMIZE: &str = "# Built by kustomize.\n";

/// Why a file cannot be checked with [`Decryption::Off`].
const NEEDS_KEY: &str =
    "its kinds or names are encrypted too, so its addon cannot be checked without the key";

const NOT_INSTALLED: &str = "it is encrypted, and sops is not on the PATH; install sops";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decryption {
    On,
    /// sops is not run, and each encrypted value stands for itself. The result is only fit for checking.
    Off,
}

#[derive(Clone, Copy)]
pub(crate) struct Sops<'a> {
    pub(super) age_key_file: Option<&'a Path>,
    pub(super) decryption: Decryption,
}

impl Sops<'_> {
    /// The clear text of a manifest or drop-in, or `None` if it is not encrypted.
    pub(super) fn decrypt_text(self, file: &Text) -> Result<Option<String>, Problem> {
        if file.path.is_none() && file.text.starts_with(BUILT_BY_KUSTOMIZE) {
            return Ok(None);
        }
        let Some(encoding) = manifest_encoding(&file.text) else {
            return Ok(None);
        };
        let clear = self.decrypt(&file.name, &file.text, encoding)?;
        Ok(Some(String::from_utf8_lossy(&clear).into_owned()))
    }

    pub(super) fn decrypt(
        self,
        name: &str,
        text: &str,
        encoding: Encoding,
    ) -> Result<Vec<u8>, Problem> {
        match self.decryption {
            Decryption::On => self.run(name, text, encoding),
            Decryption::Off => without_decrypting(name, text, encoding).map(String::into_bytes),
        }
    }

    fn run(self, name: &str, text: &str, encoding: Encoding) -> Result<Vec<u8>, Problem> {
        let Some(sops) = program::find("sops") else {
            return Err(Problem::of_file(name, NOT_INSTALLED));
        };
        let format = match encoding {
            Encoding::Yaml => "yaml",
            Encoding::Json => "json",
            Encoding::Dotenv => "dotenv",
            Encoding::Ini => "ini",
            Encoding::Binary => "binary",
        };
        let arguments = [
            "--decrypt",
            "--input-type",
            format,
            "--output-type",
            format,
            "/dev/stdin",
        ];
        let mut command = program::command(&sops, arguments);
        if let Some(key) = self.age_key_file {
            command.env(
                "SOPS_AGE_KEY_FILE",
                std::path::absolute(key).as_deref().unwrap_or(key),
            );
        }
        program::run(command, text, DEADLINE).map_err(|failure| Problem {
            is_passing: matches!(failure, Failure::Start(_) | Failure::Deadline(_)),
            ..Problem::of_file(name, self.explain(&failure))
        })
    }

    /// Encrypts a text for these age keys, in the binary format.
    pub(super) fn encrypt(
        name: &str,
        text: &str,
        recipients: &BTreeSet<String>,
    ) -> Result<String, Problem> {
        let sops = program::find("sops").ok_or_else(|| Problem::of_file(name, NOT_INSTALLED))?;
        let keys = format!(
            "--age={}",
            Vec::from_iter(recipients.iter().cloned()).join(",")
        );
        let arguments = [
            "--encrypt",
            &keys,
            "--input-type=binary",
            "--output-type=binary",
            "/dev/stdin",
        ];
        match program::run(program::command(&sops, arguments), text, DEADLINE) {
            Ok(output) => Ok(String::from_utf8_lossy(&output).into_owned()),
            Err(failure) => Err(Problem {
                is_passing: true,
                ..Problem::of_file(
                    name,
                    format!(
                        "its chart's objects cannot be encrypted for the store: sops {failure}"
                    ),
                )
            }),
        }
    }

    /// The words of sops are left out, since they may quote what it decrypted.
    fn explain(self, failure: &Failure) -> String {
        let Failure::Exit(stderr) = failure else {
            return format!("sops {failure}");
        };
        if stderr.contains("data key") {
            self.explain_key()
        } else if stderr.contains("MAC") || stderr.contains("Could not decrypt") {
            "it was changed after it was encrypted; restore it, and edit it with `sops edit`".into()
        } else {
            "sops cannot decrypt it; run `sops decrypt` on it to see why".into()
        }
    }

    fn explain_key(self) -> String {
        let Some(key) = self.age_key_file else {
            return "it is encrypted, and no key is set; set sops.ageKeyFile in the settings"
                .into();
        };
        match std::fs::File::open(key) {
            Ok(_) => format!(
                "the key in {} cannot decrypt it; add that key with `sops updatekeys`",
                key.display()
            ),
            Err(error) => format!("cannot read sops.ageKeyFile, {}: {error}", key.display()),
        }
    }
}

/// `text` without the section that sops adds. This fails if even the identities of the objects are encrypted.
fn without_decrypting(name: &str, text: &str, encoding: Encoding) -> Result<String, Problem> {
    if !matches!(encoding, Encoding::Yaml | Encoding::Json) {
        return Ok(text.into());
    }
    let mut documents = Vec::new();
    for document in yaml::documents(text) {
        let mut value = match document {
            Ok(document) => document.value,
            Err(error) => {
                return Err(Problem {
                    line: Some(error.line),
                    ..Problem::of_file(name, error.message)
                });
            }
        };
        if let Some(fields) = value.as_object_mut() {
            fields.remove("sops");
        }
        let identity = [
            "/apiVersion",
            "/kind",
            "/metadata/name",
            "/metadata/namespace",
            "/target",
        ];
        if identity
            .iter()
            .filter_map(|pointer| value.pointer(pointer))
            .any(has_ciphertext)
        {
            return Err(Problem::of_file(name, NEEDS_KEY));
        }
        documents.push(value.to_string());
    }
    Ok(documents.join("\n---\n"))
}

/// The age keys that the encrypted ones among these files are for.
pub(super) fn recipients(sealed: &Sealed) -> BTreeSet<String> {
    let in_kustomization = sealed
        .kustomization
        .iter()
        .flat_map(|kustomization| kustomization.files.values());
    let in_kustomization = in_kustomization.filter_map(|file| match file {
        SealedFile::Encrypted { file, .. } => Some(file),
        SealedFile::Plain { .. } => None,
    });
    let mut recipients = BTreeSet::new();
    for file in sealed
        .drop_ins
        .iter()
        .chain([&sealed.file])
        .chain(in_kustomization)
    {
        if !file.text.contains(CIPHERTEXT) {
            continue;
        }
        // Every format of sops has each key right after this word.
        for after in file.text.split("recipient").skip(1) {
            let mut words = after.split(|c: char| !c.is_ascii_alphanumeric());
            let key = words
                .find(|word| !word.is_empty())
                .filter(|word| word.starts_with("age1"));
            recipients.extend(key.map(Into::into));
        }
    }
    recipients
}

/// Whether `problem` only says that decryption is off.
pub(super) fn is_for_want_of_key(problem: &Problem) -> bool {
    problem.message == NEEDS_KEY
}

pub(super) fn has_ciphertext(value: &Value) -> bool {
    match value {
        Value::String(text) => text.starts_with(CIPHERTEXT),
        Value::Array(items) => items.iter().any(has_ciphertext),
        Value::Object(fields) => fields.values().any(has_ciphertext),
        _ => false,
    }
}

/// How a manifest is encrypted, if it is.
pub(super) fn manifest_encoding(text: &str) -> Option<Encoding> {
    if !text.contains(CIPHERTEXT) {
        return None;
    }
    let first = yaml::documents(text).next()?.ok()?;
    if !first.value["sops"]["mac"].is_string() {
        None
    } else if text.trim_start().starts_with('{') {
        Some(Encoding::Json)
    } else {
        Some(Encoding::Yaml)
    }
}

/// How a file of any format is encrypted, if it is.
pub(super) fn data_encoding(name: &str, text: &str) -> Option<Encoding> {
    let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
    if has_line("sops_mac=ENC[") {
        return Some(Encoding::Dotenv);
    }
    if has_line("[sops]") && text.contains(CIPHERTEXT) {
        return Some(Encoding::Ini);
    }
    match manifest_encoding(text)? {
        // sops wraps a file whose extension it does not know in JSON, under the key `data`.
        Encoding::Json if !name.ends_with(".json") && is_wrapped(text) => Some(Encoding::Binary),
        encoding => Some(encoding),
    }
}

fn is_wrapped(text: &str) -> bool {
    let fields = serde_json::from_str::<serde_json::Map<String, Value>>(text).unwrap_or_default();
    fields.len() == 2 && fields.get("data").is_some_and(Value::is_string)
}

/// Unless it is told otherwise, sops encrypts the names of objects too.
pub(super) fn object_names(text: &str) -> ObjectNames {
    let is_hidden = |document: yaml::Document| has_ciphertext(&document.value["metadata"]["name"]);
    if manifest_encoding(text).is_some()
        && yaml::documents(text).map_while(Result::ok).any(is_hidden)
    {
        ObjectNames::Hidden
    } else {
        ObjectNames::Visible
    }
}
