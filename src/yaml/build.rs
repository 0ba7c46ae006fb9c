//! Builds one document's value from the parser's events: tags, anchors, merge keys and limits.

use std::collections::HashMap;

use granit_parser::{Event, ScalarStyle, Tag};
use serde_json::{Map, Value};

use super::limits::{Budget, Size};
use super::scalar::Scalar;

#[derive(Clone)]
enum Node {
    Scalar(Scalar),
    /// The merge key, `<<`.
    Merge,
    Collection(Value),
}

impl Node {
    fn into_value(self) -> Result<Value, String> {
        match self {
            Self::Scalar(scalar) => scalar.into_value(),
            Self::Merge => Ok("<<".into()),
            Self::Collection(value) => Ok(value),
        }
    }
}

enum Key {
    Named(String),
    Merge,
}

enum Children {
    List(Vec<Value>),
    /// The entries so far, and the key that waits for its value.
    Map(Map<String, Value>, Option<Key>),
}

/// A collection whose end has not come yet.
struct Open {
    children: Children,
    anchor: usize,
    size: Size,
}

pub(super) struct Builder<'a> {
    budget: &'a mut Budget,
    open: Vec<Open>,
    anchors: HashMap<usize, (Node, Size)>,
    root: Value,
    /// How often `kind` and `metadata` have each been set at the top.
    kinds: usize,
    metadata: usize,
}

impl<'a> Builder<'a> {
    pub(super) fn new(budget: &'a mut Budget) -> Self {
        budget.start_document();
        Self {
            budget,
            open: Vec::new(),
            anchors: HashMap::new(),
            root: Value::Null,
            kinds: 0,
            metadata: 0,
        }
    }

    pub(super) fn finish(self) -> Value {
        self.root
    }

    pub(super) fn take(&mut self, event: Event<'_>) -> Result<(), String> {
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.budget.count(1)?;
                let size = Size {
                    values: 1,
                    text: text.len(),
                    depth: 0,
                };
                self.complete(scalar(&text, style, tag.as_deref())?, anchor, size)
            }
            Event::Alias(anchor) => {
                let (node, size) = self
                    .anchors
                    .get(&anchor)
                    .ok_or("an alias is inside its own anchor; move it out")?;
                self.budget.copy(*size)?;
                self.budget.nest(self.open.len() + size.depth)?;
                let node = if let Node::Merge = node {
                    Node::Scalar(Scalar::plain("<<"))
                } else {
                    node.clone()
                };
                self.complete(node, 0, *size)
            }
            Event::SequenceStart(_, anchor, _) => self.start(Children::List(Vec::new()), anchor),
            Event::MappingStart(_, anchor, _) => {
                self.start(Children::Map(Map::new(), None), anchor)
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open {
                    children,
                    anchor,
                    size,
                }) = self.open.pop()
                else {
                    return Ok(());
                };
                let value = match children {
                    Children::List(items) => items.into(),
                    Children::Map(entries, _) => entries.into(),
                };
                self.complete(Node::Collection(value), anchor, size)
            }
            _ => Ok(()),
        }
    }

    fn start(&mut self, children: Children, anchor: usize) -> Result<(), String> {
        self.open.push(Open {
            children,
            anchor,
            size: Size {
                values: 1,
                text: 0,
                depth: 1,
            },
        });
        self.budget.count(1)?;
        self.budget.nest(self.open.len())
    }

    /// Hands a finished node to the collection that it is in. The parser gives the anchor 0 to a
    /// node that has none.
    fn complete(&mut self, node: Node, anchor: usize, size: Size) -> Result<(), String> {
        if anchor != 0 {
            self.budget.copy(size)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        self.refuse_second_object(&node)?;
        let Some(parent) = self.open.last_mut() else {
            self.root = node.into_value()?;
            return Ok(());
        };
        parent.size.add_child(size);
        match &mut parent.children {
            Children::List(items) => items.push(node.into_value()?),
            Children::Map(entries, waiting) => match waiting.take() {
                None => *waiting = Some(key(node)?),
                Some(Key::Named(name)) => {
                    entries.insert(name, node.into_value()?);
                }
                Some(Key::Merge) => merge(entries, node.into_value()?)?,
            },
        }
        Ok(())
    }

    /// The last of two equal keys wins, so a forgotten separator would drop an object, and have it pruned.
    fn refuse_second_object(&mut self, node: &Node) -> Result<(), String> {
        if let [top] = self.open.as_slice()
            && let Children::Map(_, None) = top.children
            && let Node::Scalar(Scalar::Text(key)) = node
        {
            self.kinds += usize::from(key == "kind");
            self.metadata += usize::from(key == "metadata");
        }
        if self.kinds > 1 && self.metadata > 1 {
            return Err(
                "this is in a second object, which would replace the first; put a `---` line between them".into()
            );
        }
        Ok(())
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Node, String> {
    let standard = tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
    let plain = tag.is_none() && style == ScalarStyle::Plain;
    Ok(match standard.as_deref() {
        Some("merge") if text == "<<" => Node::Merge,
        None if plain && text == "<<" => Node::Merge,
        Some(standard) => Node::Scalar(Scalar::tagged(standard, text)?),
        None if plain => Node::Scalar(Scalar::plain(text)),
        None => Node::Scalar(Scalar::Text(text.into())),
    })
}

fn key(node: Node) -> Result<Key, String> {
    match node {
        Node::Scalar(scalar) => scalar.into_key().map(Key::Named),
        Node::Merge => Ok(Key::Merge),
        Node::Collection(_) => {
            Err("a list or map is used as a key; if it is text, put it in quotes".into())
        }
    }
}

/// Unlike the YAML specification, kubectl lets `<<` override the keys above it. Of several maps, the first wins.
fn merge(entries: &mut Map<String, Value>, merged: Value) -> Result<(), String> {
    let maps = if let Value::Array(maps) = merged {
        maps
    } else {
        vec![merged]
    };
    for map in maps.into_iter().rev() {
        let Value::Object(map) = map else {
            return Err("`<<` merges a map or a list of maps, as in `<<: *base`".into());
        };
        entries.extend(map);
    }
    Ok(())
}
