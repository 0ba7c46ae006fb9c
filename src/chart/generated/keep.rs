//! Puts earlier values in the place of those that a run has made up.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::field::Field;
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
}

/// An installed object whose generated values are neither stored nor live.
#[derive(Debug, PartialEq)]
pub(crate) struct Lost(pub(crate) ObjectId);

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

    pub(crate) fn keep(
        &self,
        documents: &mut Vec<Document>,
        earlier: &Earlier<'_>,
    ) -> Result<(), Lost> {
        let mut replacements = Replacements::default();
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
            let kept = sampled.with_earlier_values(fresh, &before, &mut replacements);
            objects.push((sampled, before, kept));
        }

        // A new field may repeat a value that the chart has had all along.
        for (sampled, before, object) in &mut objects {
            if !before.is_regenerated {
                sampled.replace_repeats(object, &replacements);
            }
        }

        let changed_data: Vec<&Value> = objects
            .iter()
            .filter(|(sampled, before, object)| {
                sampled.document.holds_data() && before.has_other_data(object)
            })
            .map(|(_, _, object)| &object["data"])
            .collect();
        let change = (!changed_data.is_empty()).then(|| Hash::of_json(&changed_data));

        for (sampled, _, mut object) in objects {
            if let Some(change) = change {
                sampled.renew_checksums(&mut object, change);
            }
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

/// What there is of one object from before this run.
struct Before<'a> {
    stored: Option<Value>,
    live: Option<&'a Value>,
    is_regenerated: bool,
}

impl<'a> Before<'a> {
    fn of(document: &Document, earlier: &'a Earlier<'_>) -> Result<Self, Lost> {
        let id = document.id.as_ref();
        let before = Self {
            stored: document.twin_in(earlier.stored).map(Document::value),
            live: id.and_then(|id| earlier.live.get(id)),
            is_regenerated: id.is_some_and(|id| earlier.regenerated.contains(id)),
        };
        let is_gone = before.stored.is_none() && before.live.is_none() && !before.is_regenerated;
        match id.filter(|id| earlier.installed.contains(*id)) {
            Some(id) if is_gone && document.holds_data() && !document.is_hook => {
                Err(Lost(id.clone()))
            }
            _ => Ok(before),
        }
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

    /// Whether the data of `object` differ from both the stored and the live ones.
    fn has_other_data(&self, object: &Value) -> bool {
        let known: Vec<&Value> = self.stored.iter().chain(self.live).collect();
        !known.is_empty() && known.iter().all(|known| known["data"] != object["data"])
    }
}

fn is_marked(live: &Value) -> bool {
    live["metadata"]["annotations"]["manifestd.io/owner"].is_string()
}

impl Sampled {
    fn with_earlier_values(
        &self,
        mut object: Value,
        before: &Before<'_>,
        replacements: &mut Replacements,
    ) -> Value {
        for field in &self.fields {
            // With `lookup` the fresh value is the live one, so a new one comes from a sample.
            let earlier = if before.is_regenerated && !field.is_checksum() {
                field.get(&self.samples[0])
            } else {
                before.value(field)
            };
            if let Some(earlier) = earlier {
                let kept = self.keep_text(field, &object, earlier, replacements);
                field.replace(&mut object, kept.unwrap_or_else(|| earlier.clone()));
            }
        }
        object
    }

    /// `None` if the value is not text, and so can only be kept whole.
    fn keep_text(
        &self,
        field: &Field,
        object: &Value,
        earlier: &Value,
        replacements: &mut Replacements,
    ) -> Option<Value> {
        let encoding = self.encoding(field);
        let fresh = field.get(object)?;
        let one = encoding.read(field.get(&self.samples[0])?)?;
        let other = encoding.read(field.get(&self.samples[1])?)?;
        let kept = text::keep(
            [&one, &other],
            &encoding.read(fresh)?,
            &encoding.read(earlier)?,
            replacements,
        );
        let kept = encoding.write(kept);
        // A webhook's `caBundle` repeats a certificate of a Secret in base64.
        replacements.add(fresh.as_str()?, &kept);
        Some(kept.into())
    }

    fn replace_repeats(&self, object: &mut Value, replacements: &Replacements) {
        for field in &self.fields {
            let encoding = self.encoding(field);
            if let Some(text) = field.get(object).and_then(|value| encoding.read(value)) {
                field.replace(object, encoding.write(replacements.apply(&text)).into());
            }
        }
    }

    /// A checksum over generated values differs on each run, so it is kept like one. It must still
    /// change with the data, and to the same value on every node.
    fn renew_checksums(&self, object: &mut Value, change: Hash) {
        for field in self.fields.iter().filter(|field| field.is_checksum()) {
            let renewed = Hash::of_json(&(field.get(object), change));
            field.replace(object, renewed.to_string().into());
        }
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
