//! The API server, and the only user of kube. [`Cluster::connect`] is the way in.
//!
//! Objects go in and out as raw JSON: typed or dynamic objects would drop misspelt fields silently.

mod connect;
mod discovery;
mod error;
mod feed;
mod objects;
mod page;
mod records;
mod replace;
mod schemas;
mod transport;

use std::time::Duration;

use bytes::Bytes;
use http::{Method, header};
use http_body_util::BodyExt;
use kube::client::Body;

pub(crate) use discovery::{Discovery, Resource, Serving};
pub(crate) use error::Error;
pub(crate) use feed::{Feed, Query, Signal, version_of};
pub(crate) use objects::Run;
pub(crate) use records::Event;
pub(crate) use schemas::Schemas;

/// Longer than the 30 seconds that the server gives a webhook.
const DEADLINE: Duration = Duration::from_secs(40);
const JSON: &str = "application/json";

#[derive(Clone)]
pub(crate) struct Cluster {
    client: kube::Client,
}

struct Request<'a> {
    method: Method,
    url: String,
    accept: &'a str,
    body: Option<(&'a str, Bytes)>,
}

impl Request<'_> {
    fn get(url: String) -> Self {
        Self {
            method: Method::GET,
            url,
            accept: JSON,
            body: None,
        }
    }
}

impl Cluster {
    async fn send(&self, request: Request<'_>) -> Result<Bytes, Error> {
        let mut bytes = Vec::new();
        let keep = |part: &[u8]| {
            bytes.extend_from_slice(part);
            Ok(())
        };
        self.stream(request, keep).await?;
        Ok(bytes.into())
    }

    /// Calls `take_in` with each part of the answer.
    async fn stream(
        &self,
        request: Request<'_>,
        mut take_in: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let exchange = async {
            let mut body = self.open(request).await?;
            while let Some(frame) = body.frame().await {
                take_in(
                    &frame
                        .map_err(|error| Error::transport(&error))?
                        .into_data()
                        .unwrap_or_default(),
                )?;
            }
            Ok(())
        };
        tokio::time::timeout(DEADLINE, exchange)
            .await
            .unwrap_or(Err(Error::Timeout))
    }

    async fn fetch<T: serde::de::DeserializeOwned>(
        &self,
        request: Request<'_>,
    ) -> Result<T, Error> {
        serde_json::from_slice(&self.send(request).await?).map_err(Error::from)
    }

    /// The body of a successful answer, still to be read.
    async fn open(&self, request: Request<'_>) -> Result<Body, Error> {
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
        let response = self
            .client
            .send(request.map_err(|error| Error::transport(&error))?)
            .await;
        let (head, body) = response
            .map_err(|error| Error::transport(&error))?
            .into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let retry_after = head
            .headers
            .get(header::RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let text = body.collect_bytes().await.unwrap_or_default();
        Err(Error::refused(
            head.status.as_u16(),
            &text,
            retry_after.map(Duration::from_secs),
        ))
    }
}

/// A name or selector as one part of a URL.
fn escape(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}
