//! manifestd's requests, as the API server's audit log has them.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Request {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub(crate) verb: String,
    /// The plural, such as `configmaps`; empty for discovery.
    pub(crate) resource: String,
    pub(crate) name: String,
    pub(crate) uri: String,
}

impl Request {
    /// A dry run does not count as a write.
    pub(crate) fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch") && !self.uri.contains("dryRun=All")
    }
}

/// The log from the moment when this was made.
pub(crate) struct Audit {
    log: PathBuf,
    start: u64,
}

impl Audit {
    pub(super) fn from_now(log: PathBuf) -> Self {
        Self {
            start: log.metadata().unwrap().len(),
            log,
        }
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        let mut file = File::open(&self.log).unwrap();
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(self.start)).unwrap();
        file.read_to_end(&mut bytes).unwrap();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        // The first and the last line may be partial.
        let events = bytes
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice::<Value>(line).ok());
        events
            .filter(|event| text(&event["userAgent"]).starts_with("manifestd"))
            .map(|event| Request {
                verb: text(&event["verb"]),
                resource: text(&event["objectRef"]["resource"]),
                name: text(&event["objectRef"]["name"]),
                uri: text(&event["requestURI"]),
            })
            .collect()
    }

    pub(crate) fn writes(&self) -> Vec<Request> {
        self.requests()
            .into_iter()
            .filter(Request::is_write)
            .collect()
    }

    /// The writes, without manifestd's own bookkeeping: `Addon` records, their CRD and Events.
    pub(crate) fn object_writes(&self) -> Vec<Request> {
        let bookkeeping =
            |write: &Request| write.resource == "events" || write.uri.contains("manifestd.io");
        self.writes()
            .into_iter()
            .filter(|write| !bookkeeping(write))
            .collect()
    }

    #[track_caller]
    pub(crate) fn assert_no_writes(&self) {
        let writes = self.writes();
        assert!(writes.is_empty(), "manifestd wrote: {writes:#?}");
    }
}
