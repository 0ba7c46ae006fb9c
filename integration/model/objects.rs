//! The model's objects: a few fields that hold numbers, and where those are in a real object.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

use crate::support::fixtures::{config_map, deployment};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    ConfigMap,
    Deployment,
    RoleBinding,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id {
    pub(super) kind: Kind,
    letter: char,
}

/// These come, go and move between the files of the first node.
pub(super) const IN_FILES: [Id; 7] = [
    Id::new(Kind::ConfigMap, 'a'),
    Id::new(Kind::ConfigMap, 'b'),
    Id::new(Kind::ConfigMap, 'c'),
    Id::new(Kind::Deployment, 'd'),
    Id::new(Kind::Deployment, 'e'),
    Id::new(Kind::RoleBinding, 'f'),
    Id::new(Kind::RoleBinding, 'g'),
];

/// These stay in the file that both nodes have.
pub(super) const SHARED: [Id; 2] = [
    Id::new(Kind::ConfigMap, 's'),
    Id::new(Kind::Deployment, 't'),
];

pub(super) const BUNDLED: [Id; 3] = [
    Id::new(Kind::ConfigMap, 'x'),
    Id::new(Kind::Deployment, 'y'),
    Id::new(Kind::RoleBinding, 'z'),
];

pub(super) fn all_objects() -> Vec<Id> {
    [IN_FILES.as_slice(), &SHARED, &BUNDLED].concat()
}

pub(super) const FINALIZER: &str = "example.com/clean-up";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Field {
    Label(u8),
    Key(u8),
    /// One of the distant lines of a text value.
    Line(u8),
    Replicas,
    Image,
    Env(u8),
    /// The role of a binding, which cannot change in place.
    Role,
}

/// Except for replicas, the walk uses each number once, so a value tells who wrote it.
pub(super) type Fields = BTreeMap<Field, u32>;

const CONTAINER: &str = "/spec/template/spec/containers/0";

impl Id {
    const fn new(kind: Kind, letter: char) -> Self {
        Self { kind, letter }
    }

    pub(super) fn name(self) -> String {
        format!("object-{}", self.letter)
    }

    /// `KIND/NAME`, as kubectl takes it.
    pub(super) fn reference(self) -> String {
        format!("{:?}/{}", self.kind, self.name())
    }

    pub(super) fn url(self) -> String {
        let (api, plural) = match self.kind {
            Kind::ConfigMap => ("api/v1", "configmaps"),
            Kind::Deployment => ("apis/apps/v1", "deployments"),
            Kind::RoleBinding => ("apis/rbac.authorization.k8s.io/v1", "rolebindings"),
        };
        format!("/{api}/namespaces/default/{plural}/{}", self.name())
    }

    pub(super) fn fields(self) -> &'static [Field] {
        use Field::*;
        match self.kind {
            Kind::ConfigMap => &[Label(0), Key(0), Key(1), Line(0), Line(1), Line(2)],
            Kind::Deployment => &[Label(0), Replicas, Image, Env(0), Env(1)],
            Kind::RoleBinding => &[Label(0), Label(1), Role],
        }
    }

    pub(super) fn manifest(self, fields: &Fields) -> Value {
        let blank = match self.kind {
            Kind::ConfigMap => {
                let paragraph =
                    |n| format!("[part {n}]\nbefore {n}\nline-{n} = \nafter {n}\nend {n}\n");
                config_map(
                    &self.name(),
                    json!({"text": (0..3).map(paragraph).collect::<String>()}),
                )
            }
            Kind::Deployment => deployment(&self.name(), ""),
            Kind::RoleBinding => json!({
                "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": self.name()},
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role"},
            }),
        };
        filled(blank, fields)
    }

    pub(super) fn drop_in(self, fields: &Fields) -> Value {
        let kind = format!("{:?}", self.kind);
        let mut blank = json!({"kind": kind, "metadata": {"name": self.name()}});
        if self.kind == Kind::Deployment {
            blank["spec"]["template"]["spec"]["containers"] = json!([{"name": self.name()}]);
        }
        filled(blank, fields)
    }

    pub(super) fn read(self, object: &Value) -> Fields {
        self.fields()
            .iter()
            .filter_map(|field| Some((*field, field.read(object)?)))
            .collect()
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reference())
    }
}

fn filled(mut object: Value, fields: &Fields) -> Value {
    for (field, number) in fields {
        field.write(&mut object, Some(*number));
    }
    object
}

impl Field {
    pub(super) fn is_optional(self) -> bool {
        matches!(self, Self::Label(_) | Self::Key(_) | Self::Env(_))
    }

    pub(super) fn is_line(self) -> bool {
        matches!(self, Self::Line(_))
    }

    /// How the number is spelt in this field.
    pub(super) fn value(self, number: u32) -> Value {
        if self == Self::Replicas {
            number.into()
        } else {
            format!("v{number}x").into()
        }
    }

    pub(super) fn write(self, object: &mut Value, number: Option<u32>) {
        let value = number.map(|number| self.value(number));
        let entry = |map: &mut Value, key: String| json_patch::merge(map, &json!({key: value}));
        match self {
            Self::Label(n) => entry(&mut object["metadata"]["labels"], format!("label-{n}")),
            Self::Key(n) => entry(&mut object["data"], format!("key-{n}")),
            Self::Replicas => entry(&mut object["spec"], "replicas".into()),
            Self::Image => entry(object.pointer_mut(CONTAINER).unwrap(), "image".into()),
            Self::Role => entry(&mut object["roleRef"], "name".into()),
            Self::Line(n) => write_line(&mut object["data"]["text"], n, &value.unwrap()),
            Self::Env(n) => write_variable(object.pointer_mut(CONTAINER).unwrap(), n, value),
        }
    }

    fn read(self, object: &Value) -> Option<u32> {
        let text = match self {
            Self::Label(n) => object["metadata"]["labels"][format!("label-{n}")].as_str(),
            Self::Key(n) => object["data"][format!("key-{n}")].as_str(),
            Self::Replicas => return object["spec"]["replicas"].as_u64()?.try_into().ok(),
            Self::Image => object.pointer(CONTAINER)?["image"].as_str(),
            Self::Role => object["roleRef"]["name"].as_str(),
            Self::Line(n) => {
                let start = format!("line-{n} = ");
                let text = object["data"]["text"].as_str()?;
                assert_eq!(
                    text.lines().count(),
                    15,
                    "a merge has added or lost lines:\n{text}"
                );
                text.lines().find_map(|line| line.strip_prefix(&start))
            }
            Self::Env(n) => {
                let mut items = object.pointer(CONTAINER)?["env"].as_array()?.iter();
                items.find(|item| item["name"] == format!("VAR_{n}"))?["value"].as_str()
            }
        };
        Some(text?.trim_matches(['v', 'x']).parse().unwrap())
    }
}

fn write_line(text: &mut Value, n: u8, value: &Value) {
    let start = format!("line-{n} = ");
    let mut written = String::new();
    for line in text.as_str().unwrap().lines() {
        if line.starts_with(&start) {
            written.push_str(&start);
            written.push_str(value.as_str().unwrap());
        } else {
            written.push_str(line);
        }
        written.push('\n');
    }
    *text = written.into();
}

/// A variable keeps its place in `env`, and a new one goes last.
fn write_variable(container: &mut Value, n: u8, value: Option<Value>) {
    let name = format!("VAR_{n}");
    let mut env = container["env"].as_array().cloned().unwrap_or_default();
    let position = env.iter().position(|variable| variable["name"] == name);
    match (position, value) {
        (Some(index), Some(value)) => env[index]["value"] = value,
        (None, Some(value)) => env.push(json!({"name": name, "value": value})),
        (_, None) => env.retain(|variable| variable["name"] != name),
    }
    container["env"] = env.into();
}
