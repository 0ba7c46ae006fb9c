//! Files encrypted by sops. The clear text goes through pipes only.

use std::time::Duration;

use super::program::{self, Failure};
use crate::model::{ObjectNames, Text};
use crate::object::Problem;
use crate::settings::Settings;
use crate::yaml;

const DEADLINE: Duration = Duration::from_secs(10);

pub(super) fn is_encrypted(text: &str) -> bool {
    let first = || yaml::documents(text).next().and_then(Result::ok);
    text.contains("ENC[")
        && first().is_some_and(|document| document.value["sops"]["mac"].is_string())
}

/// Unless it is told otherwise, sops encrypts the names of objects too.
pub(super) fn object_names(text: &str) -> ObjectNames {
    let is_hidden = |document: yaml::Document| {
        document.value["metadata"]["name"]
            .as_str()
            .is_some_and(|name| name.starts_with("ENC["))
    };
    if is_encrypted(text) && yaml::documents(text).map_while(Result::ok).any(is_hidden) {
        ObjectNames::Hidden
    } else {
        ObjectNames::Visible
    }
}

/// The clear text, or `None` if `file` is not encrypted.
pub(super) fn decrypt(file: &Text, settings: &Settings) -> Result<Option<String>, Problem> {
    if file.path.is_none() && file.text.starts_with(super::kustomize::OUTPUT_MARK)
        || !is_encrypted(&file.text)
    {
        return Ok(None);
    }
    let problem = |message: String| Problem::of_file(&file.name, message);
    let sops = program::find("sops").ok_or_else(|| {
        problem("it is encrypted, and sops is not on the PATH; install sops".into())
    })?;
    let format = if file.text.trim_start().starts_with('{') {
        "json"
    } else {
        "yaml"
    };
    let mut command = program::command(
        &sops,
        [
            "--decrypt",
            "--input-type",
            format,
            "--output-type",
            format,
            "/dev/stdin",
        ],
    );
    if let Some(key) = &settings.sops_age_key_file {
        command.env(
            "SOPS_AGE_KEY_FILE",
            std::path::absolute(key).as_ref().unwrap_or(key),
        );
    }
    program::run(command, &file.text, DEADLINE).map(Some).map_err(|failure| {
        let is_passing = matches!(failure, Failure::Start(_) | Failure::Deadline(_));
        // Its own words are left out, since they may quote what it decrypted.
        let message = match (failure, &settings.sops_age_key_file) {
            (Failure::Exit(said), None) if said.contains("data key") => {
                "it is encrypted, and no key is set; set sops.ageKeyFile in the settings".into()
            }
            (Failure::Exit(said), Some(key)) if said.contains("data key") => match std::fs::File::open(key) {
                Ok(_) => format!("the key in {} does not open it; add that key with `sops updatekeys`", key.display()),
                Err(error) => format!("cannot read sops.ageKeyFile, {}: {error}", key.display()),
            },
            (Failure::Exit(said), _) if said.contains("MAC") || said.contains("Could not decrypt") => {
                "it was changed after it was encrypted; restore it, and edit it with `sops edit`".into()
            }
            (Failure::Exit(_), _) => "sops cannot decrypt it; run `sops decrypt` on it to see why".into(),
            (other, _) => format!("sops {other}"),
        };
        Problem { is_passing, ..problem(message) }
    })
}
