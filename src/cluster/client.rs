//! Sending one request to the API server.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;

use super::error::Error;

/// Longer than the 30 seconds that the server gives a webhook.
pub(super) const DEADLINE: Duration = Duration::from_secs(40);
pub(super) const JSON: &str = "application/json";

#[derive(Clone)]
pub(crate) struct Cluster {
    pub(super) client: kube::Client,
    pub(super) kubeconfig: Arc<Path>,
}

pub(super) struct Request<'a> {
    pub(super) method: Method,
    pub(super) url: String,
    pub(super) accept: &'a str,
    /// The content type and the content.
    pub(super) body: Option<(&'a str, Bytes)>,
}

impl Request<'_> {
    pub(super) fn get(url: String) -> Self {
        Self {
            method: Method::GET,
            url,
            accept: JSON,
            body: None,
        }
    }
}

impl Cluster {
    /// The file that this client was made from.
    pub(crate) fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Returns the whole body of a successful response.
    pub(super) async fn send(&self, request: Request<'_>) -> Result<Bytes, Error> {
        let exchange = async {
            let mut body = self.open(request).await?;
            // `collect` would hold all the frames and their joined copy at once.
            let mut bytes = Vec::new();
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|error| Error::transport(&error))?;
                bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
            }
            Ok(bytes.into())
        };
        tokio::time::timeout(DEADLINE, exchange)
            .await
            .unwrap_or(Err(Error::Timeout))
    }

    pub(super) async fn fetch<T: DeserializeOwned>(
        &self,
        request: Request<'_>,
    ) -> Result<T, Error> {
        Ok(serde_json::from_slice(&self.send(request).await?)?)
    }

    /// Returns the body of a successful response before it has been read.
    pub(super) async fn open(&self, request: Request<'_>) -> Result<Body, Error> {
        let builder = http::Request::builder()
            .method(request.method)
            .uri(request.url)
            .header(header::ACCEPT, request.accept);
        let request = match request.body {
            Some((content_type, body)) => builder
                .header(header::CONTENT_TYPE, content_type)
                .body(body.into()),
            None => builder.body(Body::empty()),
        };
        let request = request.map_err(|error| Error::transport(&error))?;
        let response = self.client.send(request).await;
        let (head, body) = response
            .map_err(|error| Error::transport(&error))?
            .into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let retry_after = head
            .headers
            .get(header::RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok())
            .map(Duration::from_secs);
        let text = body.collect_bytes().await.unwrap_or_default();
        Err(Error::refused(head.status.as_u16(), &text, retry_after))
    }
}

/// Escapes a name or a selector, so that it is one part of a URL.
pub(super) fn escape(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}
