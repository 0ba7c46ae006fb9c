//! A blocking JSON client, which reads an object at a hundredth of kubectl's cost.

use std::time::Duration;

use base64::prelude::*;
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::pki::pki;
use super::wait::DEADLINE;

/// The bearer token of the user `admin`, who may do everything.
pub(crate) const TOKEN: &str = "admin-token";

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

    /// Starts a request whose answer has a JSON value on each line, as a watch's does.
    pub(super) fn open(&self, path: &str) -> Option<Lines<'_>> {
        let request = http::Request::get(path).body(Vec::new().into()).unwrap();
        let response = self.runtime.block_on(self.client.send(request)).ok()?;
        response.status().is_success().then(|| Lines {
            runtime: &self.runtime,
            body: response.into_body(),
            buffer: Vec::new(),
        })
    }
}

pub(super) struct Lines<'a> {
    runtime: &'a Runtime,
    body: kube::client::Body,
    buffer: Vec<u8>,
}

pub(super) enum Received {
    Line(Value),
    Nothing,
    End,
}

impl Lines<'_> {
    pub(super) fn receive(&mut self, patience: Duration) -> Received {
        loop {
            if let Some(end) = self.buffer.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = self.buffer.drain(..=end).collect();
                return Received::Line(serde_json::from_slice(&line).unwrap());
            }
            let frame = async { tokio::time::timeout(patience, self.body.frame()).await };
            match self.runtime.block_on(frame) {
                Ok(Some(Ok(frame))) => self
                    .buffer
                    .extend_from_slice(&frame.into_data().unwrap_or_default()),
                Ok(_) => return Received::End,
                Err(_) => return Received::Nothing,
            }
        }
    }
}
