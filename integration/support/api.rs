//! A blocking JSON client, which reads an object at a hundredth of kubectl's cost.

use base64::prelude::*;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::wait::DEADLINE;
use super::{TOKEN, pki};

pub(super) struct Api {
    client: kube::Client,
    runtime: Runtime,
}

impl Api {
    pub(super) fn new(url: &str) -> Self {
        let pem = std::fs::read_to_string(&pki().ca).unwrap();
        let base64: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
        let mut config = kube::Config::new(url.parse().unwrap());
        config.root_cert = Some(vec![BASE64_STANDARD.decode(base64).unwrap()]);
        config.default_retry = false;
        if url.starts_with("https") {
            config.auth_info.token = Some(TOKEN.into());
        }
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let client = runtime.block_on(async { kube::Client::try_from(config).unwrap() });
        Self { client, runtime }
    }

    /// The status and the body, which is a string if it is no JSON. The status is 0 if there was no answer.
    pub(super) fn send(
        &self,
        method: &str,
        path: &str,
        header: (&str, &str),
        body: &Value,
    ) -> (u16, Value) {
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("user-agent", "tests");
        let request = request
            .header(header.0, header.1)
            .body(body.into())
            .unwrap();
        let exchange = async {
            // Lets idle connections notice that their server has gone.
            tokio::task::yield_now().await;
            let response = self.client.send(request).await?;
            Ok::<_, kube::Error>((
                response.status().as_u16(),
                response.into_body().collect_bytes().await?,
            ))
        };
        match self
            .runtime
            .block_on(async { tokio::time::timeout(DEADLINE, exchange).await })
        {
            Ok(Ok((status, bytes))) => (
                status,
                serde_json::from_slice(&bytes)
                    .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()),
            ),
            Ok(Err(error)) => (0, error.to_string().into()),
            Err(elapsed) => (0, elapsed.to_string().into()),
        }
    }

    pub(super) fn get(&self, path: &str) -> (u16, Value) {
        self.send("GET", path, ("accept", "application/json"), &Value::Null)
    }
}
