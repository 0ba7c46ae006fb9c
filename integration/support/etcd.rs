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
        let range = json!({"key": BASE64_STANDARD.encode("/registry/"), "range_end": BASE64_STANDARD.encode("/registry0")});
        let reply = self.call("/v3/kv/range", &range);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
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
        let present = self.keys();
        let mut operations = Vec::new();
        for key in present.keys() {
            if !wanted.contains_key(key) {
                operations.push(json!({"requestDeleteRange": {"key": key}}));
            }
        }
        for (key, value) in wanted {
            if present.get(key) != Some(value) {
                operations.push(json!({"requestPut": {"key": key, "value": value}}));
            }
        }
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
