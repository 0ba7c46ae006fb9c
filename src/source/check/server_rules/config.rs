//! ConfigMaps and Secrets. A Secret's `stringData` is already folded into its `data`.

use base64::Engine as _;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use super::node::Node;
use super::syntax::Syntax;
use crate::source::fault::Findings;

const DATA_BYTES: usize = 1 << 20;

pub(super) fn config_map(root: &Node<'_>, findings: &mut Findings) {
    root.check_fields(
        "apiVersion kind metadata data binaryData immutable",
        findings,
    );
    root.get("immutable").check_type("boolean", findings);
    let data = root.get("data");
    let binary_data = root.get("binaryData");
    data.check_keys(Syntax::DataKey, findings);
    let mut size = check_encoded(&binary_data, "put it under `data`", findings);
    for (key, entry) in data.entries() {
        size += entry.text().map_or(0, str::len);
        if !binary_data.value[key].is_null() {
            findings.add(entry.fault("is in binaryData too; keep one of them"));
        }
    }
    check_size(&data, size, findings);
}

pub(super) fn secret(root: &Node<'_>, findings: &mut Findings) {
    root.check_fields(
        "apiVersion kind metadata data stringData type immutable",
        findings,
    );
    root.get("immutable").check_type("boolean", findings);
    let data = root.get("data");
    let size = check_encoded(&data, "put it under `stringData`", findings);
    check_size(&data, size, findings);

    let (required, is_json): (&[&str], bool) = match root.get("type").text() {
        Some("kubernetes.io/tls") => (&["tls.crt", "tls.key"], false),
        Some("kubernetes.io/ssh-auth") => (&["ssh-privatekey"], false),
        Some("kubernetes.io/dockerconfigjson") => (&[".dockerconfigjson"], true),
        Some("kubernetes.io/dockercfg") => (&[".dockercfg"], true),
        _ => return,
    };
    for key in required {
        let entry = data.get(key);
        if data.is_empty() {
            // Charts declare such a Secret for a controller to fill, which works once it exists.
            findings.warn(entry.fault("is missing, so this can only update a Secret that has it"));
        } else if data.value.get(key).is_none() {
            findings.add(entry.fault("is missing, and a Secret of this type needs it"));
        } else if is_json
            && let Some(bytes) = entry.value.as_str().and_then(decode)
            && serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_err()
        {
            findings.add(entry.fault("must be JSON, as `docker login` writes it"));
        }
    }
}

/// Returns the size of the decoded values.
fn check_encoded(data: &Node<'_>, alternative: &str, findings: &mut Findings) -> usize {
    data.check_keys(Syntax::DataKey, findings);
    let mut size = 0;
    for (_, entry) in data.entries() {
        match decode(entry.text().unwrap_or_default()) {
            Some(bytes) => size += bytes.len(),
            None => {
                findings.add(entry.fault(&format!("is not base64; encode it, or {alternative}")))
            }
        }
    }
    size
}

/// Like the server, this passes over line breaks and the spare bits of the last character.
fn decode(text: &str) -> Option<Vec<u8>> {
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    GeneralPurpose::new(&STANDARD, lenient)
        .decode(text.replace(['\r', '\n'], ""))
        .ok()
}

fn check_size(data: &Node<'_>, size: usize, findings: &mut Findings) {
    if size > DATA_BYTES {
        findings.add(data.fault("is past the limit of 1 MiB an object; split it"));
    }
}
