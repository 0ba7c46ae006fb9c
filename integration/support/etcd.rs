//! A throw-away etcd, and putting its keys back as they once were.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use base64::prelude::*;
use serde_json::{Value, json};

use super::api::Api;
use super::process::{Process, free_port, tool, words};
use super::wait::eventually;

/// Keys and values, both in base64 as etcd's JSON gateway has them.
pub(super) type Keys = BTreeMap<String, String>;

pub(super) struct Etcd {
    api: Api,
    _process: Process,
}

impl Etcd {
    pub(super) fn start(data: &Path, port: u16) -> Self {
        let url = format!("http://127.0.0.1:{port}");
        let peer = format!("http://127.0.0.1:{}", free_port());
        let flags = format!(
            "--listen-client-urls {url} --advertise-client-urls {url} --listen-peer-urls {peer} \
             --unsafe-no-fsync --max-txn-ops 10000"
        );
        let mut process = Process::start(
            Command::new(tool("etcd"))
                .arg("--data-dir")
                .arg(data)
                .args(words(&flags)),
        );
        let api = Api::new(&url);
        eventually("etcd answers", || {
            assert!(process.is_running(), "etcd has ended:\n{}", process.log());
            api.get("/health").0 == 200
        });
        Self {
            api,
            _process: process,
        }
    }

    /// Everything that the API server has stored, but for the lease that it keeps renewing.
    pub(super) fn keys(&self) -> Keys {
        self.range(json!({}))
    }

    /// `resource` is a plural, such as `configmaps`.
    pub(super) fn has_any(&self, resource: &str) -> bool {
        let prefix = format!("/registry/{resource}/");
        let names = self.range(json!({"keys_only": true}));
        names.keys().any(|key| {
            BASE64_STANDARD
                .decode(key)
                .unwrap()
                .starts_with(prefix.as_bytes())
        })
    }

    fn range(&self, mut request: Value) -> Keys {
        request["key"] = BASE64_STANDARD.encode("/registry/").into();
        request["range_end"] = BASE64_STANDARD.encode("/registry0").into();
        let reply = self.call("/v3/kv/range", &request);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let pairs = reply["kvs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|pair| (text(&pair["key"]), text(&pair["value"])));
        let own_lease = b"/registry/leases/kube-system/apiserver-";
        pairs
            .filter(|(key, _)| !BASE64_STANDARD.decode(key).unwrap().starts_with(own_lease))
            .collect()
    }

    /// Makes the keys equal `wanted`. The API server follows through its watches.
    pub(super) fn reset_to(&self, wanted: &Keys) {
        // A reply may have only 4 MiB, so the values are read once the test's own objects are gone.
        let names = self.range(json!({"keys_only": true}));
        let unwanted = names.keys().filter(|key| !wanted.contains_key(*key));
        self.transact(
            unwanted
                .map(|key| json!({"requestDeleteRange": {"key": key}}))
                .collect(),
        );
        let present = self.keys();
        let changed = wanted
            .iter()
            .filter(|(key, value)| present.get(*key) != Some(value));
        self.transact(
            changed
                .map(|(key, value)| json!({"requestPut": {"key": key, "value": value}}))
                .collect(),
        );
    }

    fn transact(&self, operations: Vec<Value>) {
        for batch in operations.chunks(1000) {
            self.call("/v3/kv/txn", &json!({"success": batch}));
        }
    }

    pub(super) fn put(&self, key: &str, value: &Value) {
        let key = BASE64_STANDARD.encode(key);
        let value = BASE64_STANDARD.encode(value.to_string());
        self.call("/v3/kv/put", &json!({"key": key, "value": value}));
    }

    fn call(&self, path: &str, body: &Value) -> Value {
        let (status, reply) =
            self.api
                .send("POST", path, ("content-type", "application/json"), body);
        assert_eq!(status, 200, "etcd {path}: {reply}");
        reply
    }
}
