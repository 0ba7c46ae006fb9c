//! Finds the line of a field, for messages. Lines are not kept while reading, because only faults need them.

use granit_parser::Event;
use serde_json::Value;

use super::text::{events, split_document};

/// One step from a value to a child.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
}

/// An open collection, and the child that the parser is in.
enum Place {
    List { next: usize },
    Map { key: Option<String> },
}

/// The line of `path` in the value that starts on line `start` of `text`, or of as much of the path as is there.
/// That value may be an item of a list.
pub(crate) fn line_of(text: &str, start: u32, path: &[Step]) -> u32 {
    let skipped: usize = text
        .split_inclusive('\n')
        .take(start.saturating_sub(1) as usize)
        .map(str::len)
        .sum();
    let (document, _) = split_document(text.split_at(skipped).1);
    // A list item is read as a document of its own, with a space in place of its dash.
    let document = match document.trim_start_matches(' ').strip_prefix("- ") {
        Some(item) => " ".repeat(document.len() - item.len()) + item,
        None => document.to_owned(),
    };
    let mut nodes = Nodes::default();
    let mut steps_found = 0;
    let mut line = 1;
    for (event, span) in events(&document).map_while(Result::ok) {
        if nodes.advance(&event) && nodes.path.len() > steps_found && path.starts_with(&nodes.path)
        {
            steps_found = nodes.path.len();
            line = span.start.line();
        }
        if steps_found == path.len() || nodes.finished {
            break;
        }
    }
    start + line as u32 - 1
}

/// The line of each of the `items` of `value`, whose `text` has `above` lines above it.
pub(super) fn item_lines(value: &Value, text: &str, above: u32) -> Vec<u32> {
    if !value["items"].is_array() {
        return Vec::new();
    }
    let mut nodes = Nodes::default();
    let mut lines = Vec::new();
    for (event, span) in events(text).map_while(Result::ok) {
        if nodes.advance(&event)
            && matches!(&*nodes.path, [Step::Key(key), Step::Index(_)] if key == "items")
        {
            lines.push(above + span.start.line() as u32);
        }
    }
    lines
}

/// Follows the parser's events with the path of the node that they are at.
#[derive(Default)]
struct Nodes {
    open: Vec<Place>,
    path: Vec<Step>,
    finished: bool,
}

impl Nodes {
    /// Whether `event` is the key or the list item that `path` now names.
    fn advance(&mut self, event: &Event<'_>) -> bool {
        if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
            self.open.pop();
            self.finished = self.open.is_empty();
        }
        if !event.is_node() {
            return false;
        }
        let step = match self.open.last_mut() {
            Some(Place::List { next }) => {
                let index = *next;
                *next += 1;
                Some(Step::Index(index))
            }
            Some(Place::Map { key }) if key.is_none() => {
                *key = Some(
                    event
                        .scalar()
                        .map(|(text, _)| text.to_owned())
                        .unwrap_or_default(),
                );
                key.clone().map(Step::Key)
            }
            // This node is the value of the key before it.
            Some(Place::Map { key }) => {
                *key = None;
                None
            }
            None => None,
        };
        let named = step.is_some();
        if let Some(step) = step {
            self.path.truncate(self.open.len() - 1);
            self.path.push(step);
        }
        match event {
            Event::SequenceStart(..) => self.open.push(Place::List { next: 0 }),
            Event::MappingStart(..) => self.open.push(Place::Map { key: None }),
            _ => {}
        }
        named
    }
}
