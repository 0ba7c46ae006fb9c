//! The objects that Helm has stored with one revision of a release.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use crate::object::{Manifest, ObjectId, Origin, Provenance};
use crate::yaml;

/// A Secret holds 1 MiB, which gzip could expand to a thousand times that.
const LARGEST_REVISION: u64 = 64 * 1024 * 1024;

/// The messages quote nothing, because a release holds passwords.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error("it does not hold a release as Helm stores it")]
    Encoding,
    #[error("the release is larger than 64 MiB")]
    TooLarge,
    #[error("its manifest is not valid YAML")]
    Yaml,
}

#[derive(Deserialize)]
struct Revision {
    #[serde(default)]
    manifest: String,
}

/// The objects as Helm has sent them. `storage` is the Secret or ConfigMap `id`.
pub(crate) fn helm_manifests(id: &ObjectId, storage: &Value) -> Result<Vec<Manifest>, Error> {
    let revision = decode(id, storage)?;
    let documents = yaml::read(revision.manifest.as_bytes()).map_err(|_| Error::Yaml)?;
    let mut manifests = Vec::new();
    for document in documents {
        let objects = match document.value["items"].as_array() {
            Some(items) if ObjectId::of(&document.value).is_none() => items.clone(),
            _ => vec![document.value],
        };
        manifests.extend(
            objects
                .into_iter()
                .filter_map(|object| as_sent(object, id.namespace())),
        );
    }
    Ok(manifests)
}

fn decode(id: &ObjectId, storage: &Value) -> Result<Revision, Error> {
    let from_base64 = |text: &[u8]| BASE64_STANDARD.decode(text).map_err(|_| Error::Encoding);
    let text = storage["data"]["release"].as_str().ok_or(Error::Encoding)?;
    let mut compressed = from_base64(text.as_bytes())?;
    if id.is_secret() {
        compressed = from_base64(&compressed)?;
    }

    let mut json = Vec::new();
    GzDecoder::new(compressed.as_slice())
        .take(LARGEST_REVISION + 1)
        .read_to_end(&mut json)
        .map_err(|_| Error::Encoding)?;
    if json.len() as u64 > LARGEST_REVISION {
        return Err(Error::TooLarge);
    }
    serde_json::from_slice(&json).map_err(|_| Error::Encoding)
}

/// Helm adds the namespace and a label of its own after it has stored the manifest.
fn as_sent(mut object: Value, namespace: &str) -> Option<Manifest> {
    let has_namespace = !ObjectId::of(&object)?.namespace().is_empty();
    let metadata = &mut object["metadata"];
    if !has_namespace {
        metadata["namespace"] = namespace.into();
    }
    let mut labels = metadata["labels"].as_object().cloned().unwrap_or_default();
    labels.insert("app.kubernetes.io/managed-by".into(), "Helm".into());
    metadata["labels"] = labels.into();
    Manifest::new(object, Origin::default(), Provenance::default())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;
    use serde_json::json;

    use super::*;

    fn read(content: &[u8]) -> Result<Vec<String>, Error> {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(content).unwrap();
        let text = BASE64_STANDARD.encode(BASE64_STANDARD.encode(gzip.finish().unwrap()));
        let id = ObjectId::new("", "Secret", "shop", "sh.helm.release.v1.web.v1");
        let manifests = helm_manifests(&id, &json!({"data": {"release": text}}))?;
        Ok(manifests.iter().map(|one| one.id.to_string()).collect())
    }

    fn with_manifest(manifest: &str) -> Result<Vec<String>, Error> {
        read(json!({"manifest": manifest}).to_string().as_bytes())
    }

    #[test]
    fn objects_get_the_namespace_of_the_release_and_lists_are_opened() {
        let manifest = "
---
# Source: web/templates/empty.yaml
---
{apiVersion: v1, kind: Service, metadata: {name: a, labels: null}}
---
apiVersion: v1
kind: List
items: [{apiVersion: v1, kind: Service, metadata: {name: b, namespace: other}}, 7]
";
        assert_eq!(
            with_manifest(manifest).unwrap(),
            ["Service shop/a", "Service other/b"]
        );
    }

    #[test]
    fn what_is_no_release_is_refused() {
        assert_eq!(read(b"password"), Err(Error::Encoding));
        assert_eq!(with_manifest("a: [password"), Err(Error::Yaml));
        let spaces = vec![b' '; LARGEST_REVISION as usize + 1];
        assert_eq!(read(&spaces), Err(Error::TooLarge));
    }
}
