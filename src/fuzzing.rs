//! What `fuzz/` calls. Each takes any bytes, and panics only if a rule that must always hold is broken.

use std::io::Write;
use std::path::{Component, Path};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::merge::Ledger;
use crate::object::{Hash, Manifest, ObjectId, Origin, Provenance};
use crate::overlay::{DropIn, Target};
use crate::source::release::archive;
use crate::{corefile, overlay, yaml};

/// Whatever is read is written so that it reads back the same, and is found within its file.
pub fn yaml(data: &[u8]) {
    let Ok(text) = yaml::decode(data) else { return };
    for document in yaml::documents(&text).flatten() {
        let keys = document
            .value
            .as_object()
            .into_iter()
            .flat_map(|map| map.keys().take(2));
        let path: Vec<_> = keys.cloned().map(yaml::Step::Key).collect();
        assert!(yaml::line_of(&text, document.line, &path) >= document.line);
        let written = yaml::write(&document.value);
        let again = yaml::read(written.as_bytes())
            .map(|all| all.into_iter().map(|document| document.value).collect());
        assert_eq!(again, Ok(vec![document.value]), "{written}");
    }
}

/// Takes three texts with `%%` lines between them. Parsing loses nothing, and what is made parses again.
pub fn corefile(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let mut parts = text.split("%%\n");
    let [base, ours, theirs] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let parses = |text: &str| corefile::merge(text, text, text, true).map(|merged| merged.text);
    let Ok(unchanged) = parses(base) else { return };
    assert_eq!(unchanged, base);
    if let Some(fragment) = corefile::fragment_between(base, ours) {
        assert_eq!(
            corefile::apply_fragment(base, &fragment).ok().as_deref(),
            Some(ours)
        );
    }
    let version = semver::Version::new(1, 12, 0);
    corefile::check(base, &Default::default(), &version);
    let made = [
        corefile::apply_fragment(base, ours),
        corefile::merge(base, ours, theirs, data.len() % 2 == 0).map(|merged| merged.text),
        corefile::migrate(base, &version, &[]),
    ];
    for (step, text) in made
        .iter()
        .enumerate()
        .filter_map(|(step, text)| Some((step, text.as_ref().ok()?)))
    {
        assert!(parses(text).is_ok(), "step {step} made {text:?}");
    }
}

/// Takes an object, then drop-ins. They leave an object or nothing, and an empty one changes nothing.
pub fn overlay(data: &[u8]) {
    let mut documents = yaml::read(data)
        .unwrap_or_default()
        .into_iter()
        .map(|document| document.value);
    let Some(value) = documents
        .next()
        .filter(|value| ObjectId::of(value).is_some())
    else {
        return;
    };
    let name = json!({"kind": value["kind"], "metadata": {"name": value["metadata"]["name"]}});
    let mut objects = vec![Target {
        value: value.clone(),
        origin: Origin::default(),
        provenance: Provenance::default(),
    }];
    if let Ok(empty) = DropIn::from_document(name, Origin::default())
        && overlay::apply(&mut objects, &[empty]).is_ok()
    {
        assert_eq!(objects.first().map(|object| &object.value), Some(&value));
    }
    let drop_ins: Vec<_> = documents
        .filter_map(|value| DropIn::from_document(value, Origin::default()).ok())
        .collect();
    if overlay::apply(&mut objects, &drop_ins).is_ok() {
        assert!(
            objects.into_iter().all(|target| Manifest::new(
                target.value,
                target.origin,
                target.provenance
            )
            .is_some())
        );
    }
}

/// An annotation that parses prints as one that parses to the same.
pub fn fields(data: &[u8]) {
    let Some(ledger) = Ledger::parse(&String::from_utf8_lossy(data)) else {
        return;
    };
    assert_eq!(Ledger::parse(&ledger.to_string()), Some(ledger));
}

/// Takes a release file, or the tar in one. No path leaves the archive, and what is accepted matches its index.
pub fn release(data: &[u8]) {
    read_release(data);
    read_release(&compressed(data));
}

fn read_release(bytes: &[u8]) {
    let mut files = archive::Files::new();
    let read = archive::each_file::<archive::Error>(bytes, |path, content| {
        let mut parts = Path::new(path).components();
        assert!(!path.is_empty() && parts.all(|part| matches!(part, Component::Normal(_))));
        files.insert(path.into(), content.into());
        Ok(())
    });
    let Ok(index) = archive::verify(bytes) else {
        return;
    };
    assert!(read.is_ok());
    assert_eq!(files.len(), index.files.len() + 1);
    for (path, hash) in &index.files {
        assert_eq!(Hash::of(&files[path]), *hash);
    }
}

/// Gives each header of `tar` its checksum and compresses the whole, since few mutations would pass either check.
fn compressed(tar: &[u8]) -> Vec<u8> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    for block in tar.chunks(512) {
        let mut block = block.to_vec();
        if block.len() == 512 && block[257..].starts_with(b"ustar") {
            let mut header = tar::Header::from_byte_slice(&block).clone();
            header.set_cksum();
            block = header.as_bytes().to_vec();
        }
        gzip.write_all(&block).expect("it writes to memory");
    }
    gzip.finish().expect("it writes to memory")
}
