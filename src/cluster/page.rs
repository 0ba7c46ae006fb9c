//! One page of a list, read as it arrives, so that no more than one of its objects is held at a time.

use serde_json::Value;

/// The depth of the objects in `{"items": [{…}]}`.
const ITEM: usize = 3;

#[derive(Default)]
pub(super) struct Page {
    /// The page with `0` in place of each object.
    frame: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Page {
    /// Calls `found` with each object that `bytes` complete.
    pub(super) fn take_in(
        &mut self,
        bytes: &[u8],
        found: &mut dyn FnMut(Value),
    ) -> Result<(), serde_json::Error> {
        for &byte in bytes {
            let before = self.depth;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' | b'[' if !self.in_string => self.depth += 1,
                b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            let is_in_item = !self.item.is_empty()
                || (before < ITEM && self.depth == ITEM && self.is_in_items());
            if is_in_item {
                &mut self.item
            } else {
                &mut self.frame
            }
            .push(byte);
            if is_in_item && before == ITEM && self.depth < ITEM {
                found(serde_json::from_slice(&self.item)?);
                self.item.clear();
                self.frame.push(b'0');
            }
        }
        Ok(())
    }

    /// An error unless the page was whole.
    pub(super) fn metadata(self) -> Result<Value, serde_json::Error> {
        Ok(serde_json::from_slice::<Value>(&self.frame)?
            .get_mut("metadata")
            .map(Value::take)
            .unwrap_or_default())
    }

    /// What is inside `metadata` follows a colon.
    fn is_in_items(&self) -> bool {
        matches!(self.frame.trim_ascii_end().last(), Some(b'[' | b','))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_page_reads_the_same_wherever_it_is_cut() {
        let items = [
            json!({"a": "}]\\", "b": [{"c": "\"{"}]}),
            json!({}),
            json!({"items": [{"é": null}]}),
        ];
        let metadata = json!({"continue": "[{", "nested": {"list": [1, {}]}});
        let list = json!({"kind": "List", "items": items, "metadata": metadata});
        for text in [list.to_string(), format!("{list:#}")] {
            for size in 1..text.len() {
                let (mut page, mut found) = (Page::default(), Vec::new());
                text.as_bytes()
                    .chunks(size)
                    .for_each(|part| page.take_in(part, &mut |it| found.push(it)).unwrap());
                assert_eq!(
                    (found.as_slice(), page.metadata().unwrap()),
                    (&items[..], metadata.clone())
                );
            }
        }
    }

    #[test]
    fn a_page_that_ends_early_is_an_error() {
        let text = br#"{"metadata":{},"items":[{"a":1},{"b":2}]}"#;
        for end in 0..text.len() {
            let mut page = Page::default();
            page.take_in(&text[..end], &mut drop).unwrap();
            assert!(page.metadata().is_err(), "{end}");
        }
    }
}
