//! Puts earlier values in the place of those that a run has made up.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::field::Field;
use super::salted;
use super::text::{self, Replacements};
use crate::chart::document::Document;
use crate::object::{Hash, ObjectId};

/// The objects of a chart that have generated values.
pub(crate) struct Generated {
    objects: Vec<Sampled>,
}

/// One object, as two runs with the same input gave it.
struct Sampled {
    document: Document,
    samples: [Value; 2],
    fields: Vec<Field>,
}

/// Where the values come from that are to stay.
#[derive(Default)]
pub(crate) struct Earlier<'a> {
    pub(crate) stored: &'a [Document],
    pub(crate) live: BTreeMap<ObjectId, Value>,
    /// The objects that have been applied to this cluster.
    pub(crate) installed: BTreeSet<ObjectId>,
    /// The objects that are to get new values.
    pub(crate) regenerated: BTreeSet<ObjectId>,
    /// The cluster has got its objects from this very chart and these values.
    pub(crate) is_input_applied: bool,
    /// See [`salted::passwords_in`].
    pub(crate) passwords: Vec<String>,
}

/// Each message ends with a remedy, to which the caller may add another.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum CannotKeep {
    #[error(
        "the generated values of {0} are neither in the cluster nor in this node's store; restore it, set them in the values"
    )]
    Lost(ObjectId),
    #[error(
        "the new {0} has a certificate that the chart's earlier CA has not signed; set the certificates in the values"
    )]
    Unsigned(ObjectId),
}

impl Generated {
    pub(crate) fn find(one: &[Document], other: &[Document]) -> Self {
        let mut objects = Vec::new();
        for document in one {
            if let Some(twin) = document.twin_in(other).filter(|twin| *twin != document) {
                let samples = [document.value(), twin.value()];
                objects.push(Sampled {
                    document: document.clone(),
                    fields: Field::differences(&samples[0], &samples[1]),
                    samples,
                });
            }
        }
        Self { objects }
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &ObjectId> {
        self.objects
            .iter()
            .filter_map(|object| object.document.id.as_ref())
    }

    /// `id`, and each object that shares a generated value with it, such as a certificate's CA.
    pub(crate) fn tied_to(&self, id: &ObjectId) -> BTreeSet<ObjectId> {
        let is_it = |object: &&Sampled| object.document.id.as_ref() == Some(id);
        let (mut tied, mut others): (Vec<&Sampled>, Vec<&Sampled>) =
            self.objects.iter().partition(is_it);
        while let Some(position) = others
            .iter()
            .position(|other| tied.iter().any(|object| object.shares_with(other)))
        {
            tied.push(others.swap_remove(position));
        }
        let ids = tied.iter().filter_map(|object| object.document.id.clone());
        ids.collect()
    }

    pub(crate) fn keep(
        &self,
        documents: &mut Vec<Document>,
        earlier: &Earlier<'_>,
    ) -> Result<(), CannotKeep> {
        let mut objects = Vec::new();
        for sampled in &self.objects {
            let before = Before::of(&sampled.document, earlier)?;
            let fresh = match sampled.document.twin_in(documents) {
                Some(document) => document.value(),
                // Some charts leave a Secret out once `lookup` finds it.
                None if before.is_ours() && sampled.document.holds_data() => {
                    sampled.samples[0].clone()
                }
                None => continue,
            };
            objects.push((sampled, before, fresh));
        }

        // A new field may repeat a value that the chart has had all along, so those are learnt first.
        let mut replacements = Replacements::default();
        for (sampled, before, fresh) in &objects {
            sampled.with_earlier_values(fresh, before, &[], &mut replacements);
        }
        for (sampled, before, object) in &mut objects {
            let kept =
                sampled.with_earlier_values(object, before, &earlier.passwords, &mut replacements);
            if let Some(id) = &sampled.document.id
                && before.is_new()
                && sampled.mixes_certificates(object, &kept)
            {
                return Err(CannotKeep::Unsigned(id.clone()));
            }
            *object = kept;
        }

        let with_data = objects
            .iter()
            .filter(|(sampled, ..)| sampled.document.holds_data());
        let data: Vec<(&Before<'_>, &Value)> = with_data
            .map(|(_, before, object)| (before, &object["data"]))
            .collect();
        let checksums = Checksums::for_data(&data, earlier);
        for (sampled, before, mut object) in objects {
            sampled.set_checksums(&mut object, &before, checksums);
            let kept = Document::new(&object);
            let is_same = |document: &&mut Document| {
                document.id == kept.id && document.is_hook == kept.is_hook
            };
            match documents.iter_mut().find(is_same) {
                Some(document) => *document = kept,
                None => documents.push(kept),
            }
        }
        Ok(())
    }
}

/// A checksum over generated values differs on each run, so it is kept like one. It must still
/// change with the data, and to the same value on every node.
#[derive(Clone, Copy)]
enum Checksums {
    /// The data are those in the cluster.
    Live,
    /// The data are those that were rendered last, which may not have been applied yet.
    Stored,
    /// With a hash of the data.
    Renewed(Hash),
}

impl Checksums {
    /// `data` are those of each Secret and ConfigMap that has generated values.
    fn for_data(data: &[(&Before<'_>, &Value)], earlier: &Earlier<'_>) -> Self {
        let has =
            |known: Option<&Value>, data: &Value| known.is_some_and(|known| known["data"] == *data);
        let not_live: Vec<_> = data
            .iter()
            .filter(|(before, data)| !before.is_new() && !has(before.live, data))
            .collect();
        // Without a stored output, an edit or a drop-in would be taken for a change.
        let is_only_edited =
            earlier.stored.is_empty() && earlier.is_input_applied && earlier.regenerated.is_empty();
        if not_live.is_empty() || is_only_edited {
            Self::Live
        } else if not_live
            .iter()
            .all(|(before, data)| has(before.stored.as_ref(), data))
        {
            Self::Stored
        } else {
            let data: Vec<&Value> = not_live.iter().map(|(_, data)| *data).collect();
            Self::Renewed(Hash::of_json(&data))
        }
    }
}

/// What there is of one object from before this run.
struct Before<'a> {
    stored: Option<Value>,
    live: Option<&'a Value>,
    is_regenerated: bool,
}

impl<'a> Before<'a> {
    fn of(document: &Document, earlier: &'a Earlier<'_>) -> Result<Self, CannotKeep> {
        let id = document.id.as_ref();
        let before = Self {
            stored: document.twin_in(earlier.stored).map(Document::value),
            live: id.and_then(|id| earlier.live.get(id)),
            is_regenerated: id.is_some_and(|id| earlier.regenerated.contains(id)),
        };
        let is_gone = before.is_new() && !before.is_regenerated;
        match id.filter(|id| earlier.installed.contains(*id)) {
            Some(id) if is_gone && document.holds_data() && !document.is_hook => {
                Err(CannotKeep::Lost(id.clone()))
            }
            _ => Ok(before),
        }
    }

    fn is_new(&self) -> bool {
        self.stored.is_none() && self.live.is_none()
    }

    fn is_ours(&self) -> bool {
        self.stored.is_some() || self.live.is_some_and(is_marked)
    }

    /// The live value counts, since another node may have set it. But a person's edit must stay an
    /// edit, so the stored value counts under one.
    fn value(&self, field: &Field) -> Option<&Value> {
        let stored = self.stored.as_ref().and_then(|stored| field.get(stored));
        let live = self.live.and_then(|live| field.get(live));
        if self
            .live
            .is_some_and(|live| is_marked(live) && field.is_edited(live))
        {
            stored.or(live)
        } else {
            live.or(stored)
        }
    }
}

fn is_marked(live: &Value) -> bool {
    live["metadata"]["annotations"]["manifestd.io/owner"].is_string()
}

impl Sampled {
    fn with_earlier_values(
        &self,
        fresh: &Value,
        before: &Before<'_>,
        passwords: &[String],
        replacements: &mut Replacements,
    ) -> Value {
        let mut object = fresh.clone();
        for field in &self.fields {
            // With `lookup` the fresh value is the live one, so a new one comes from a sample.
            let earlier = if before.is_regenerated && !field.is_checksum() {
                field.get(&self.samples[0])
            } else {
                before.value(field)
            };
            let kept = self.keep_text(field, fresh, earlier, passwords, replacements);
            if let Some(kept) = kept.or_else(|| earlier.cloned()) {
                field.replace(&mut object, kept);
            }
        }
        object
    }

    /// `None` if the value is not text, and so can only be kept whole.
    fn keep_text(
        &self,
        field: &Field,
        fresh: &Value,
        earlier: Option<&Value>,
        passwords: &[String],
        replacements: &mut Replacements,
    ) -> Option<Value> {
        let encoding = self.encoding(field);
        let one = self.text(field, &self.samples[0])?;
        let other = self.text(field, &self.samples[1])?;
        let fresh_text = self.text(field, fresh)?;
        let encoded = field.get(fresh)?.as_str()?;
        let Some(earlier) = earlier else {
            let kept = match replacements.get(encoded) {
                Some(kept) => kept.into(),
                None => encoding.write(text::keep([&one, &other], &fresh_text, "", replacements)),
            };
            return Some(kept.into());
        };
        let earlier = encoding.read(earlier)?;
        let kept = text::keep([&one, &other], &fresh_text, &earlier, replacements);
        let kept = encoding.write(salted::follow(kept, &fresh_text, &earlier, passwords));
        // A webhook's `caBundle` repeats a certificate of a Secret in base64.
        replacements.add(encoded, &kept);
        Some(kept.into())
    }

    /// Whether some of its certificates and keys are earlier ones, and others are fresh.
    fn mixes_certificates(&self, fresh: &Value, kept: &Value) -> bool {
        let is_pem = |field: &&Field| {
            self.text(field, fresh)
                .is_some_and(|text| text::is_pem(&text))
        };
        let (of_this_run, earlier): (Vec<&Field>, Vec<&Field>) = self
            .fields
            .iter()
            .filter(is_pem)
            .partition(|field| field.get(fresh) == field.get(kept));
        !of_this_run.is_empty() && !earlier.is_empty()
    }

    fn shares_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.sampled_texts(), other.sampled_texts());
        let repeats = |long: &[String], short: &[String]| {
            short
                .iter()
                .any(|short| long.iter().any(|long| long.contains(short)))
        };
        repeats(&ours, &theirs) || repeats(&theirs, &ours)
    }

    /// The generated values of the first sample, each as it is written and as it is read.
    fn sampled_texts(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for field in &self.fields {
            texts.extend(self.text(field, &self.samples[0]));
            texts.extend(
                field
                    .get(&self.samples[0])
                    .and_then(Value::as_str)
                    .map(Into::into),
            );
        }
        texts.retain(|text| text.len() >= text::SHORTEST_REPLACED);
        texts
    }

    fn set_checksums(&self, object: &mut Value, before: &Before<'_>, checksums: Checksums) {
        for field in self.fields.iter().filter(|field| field.is_checksum()) {
            let checksum = match checksums {
                Checksums::Live => None,
                Checksums::Stored => before
                    .stored
                    .as_ref()
                    .and_then(|stored| field.get(stored))
                    .cloned(),
                Checksums::Renewed(data) => {
                    Some(Hash::of_json(&(field.get(object), data)).to_string().into())
                }
            };
            if let Some(checksum) = checksum {
                field.replace(object, checksum);
            }
        }
    }

    fn text(&self, field: &Field, object: &Value) -> Option<String> {
        self.encoding(field).read(field.get(object)?)
    }

    fn encoding(&self, field: &Field) -> Encoding {
        if self.document.id.as_ref().is_some_and(ObjectId::is_secret) && field.is_under("data") {
            Encoding::Base64
        } else {
            Encoding::Plain
        }
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    Plain,
    Base64,
}

impl Encoding {
    fn read(self, value: &Value) -> Option<String> {
        let text = value.as_str()?;
        match self {
            Self::Plain => Some(text.into()),
            Self::Base64 => String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok(),
        }
    }

    fn write(self, text: String) -> String {
        match self {
            Self::Plain => text,
            Self::Base64 => BASE64_STANDARD.encode(text),
        }
    }
}
