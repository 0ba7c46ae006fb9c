//! Serves `GET /metrics`, also while the engine is busy.

use std::fmt;
use std::future::ready;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::metrics::{self, Reading};

const MAX_CONNECTIONS: usize = 16;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";
const SCRAPE_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct MetricsServer {
    reading: watch::Sender<Arc<Reading>>,
    address: Option<SocketAddr>,
    /// Holds at most one task, which ends when the set is dropped.
    listener: JoinSet<()>,
}

impl MetricsServer {
    pub(super) fn listen(&mut self, address: Option<SocketAddr>) {
        if address == self.address {
            return;
        }
        self.address = address;
        self.listener = JoinSet::new();
        if let Some(address) = address {
            self.listener
                .spawn(serve(address, self.reading.subscribe()));
        }
    }

    pub(super) fn publish(&self, reading: Reading) {
        self.reading.send_replace(Arc::new(reading));
    }
}

async fn serve(address: SocketAddr, reading: watch::Receiver<Arc<Reading>>) {
    let listener = bind(address).await;
    let mut scrapes = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = scrapes.join_next() => {}
            accepted = listener.accept(), if scrapes.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    scrapes.spawn(timeout(SCRAPE_DEADLINE, scrape(stream, reading.clone())));
                }
                Err(_) => sleep(RETRY).await,
            }
        }
    }
}

/// Keeps trying: at boot the address may not be up yet, and that must not hold up the addons.
async fn bind(address: SocketAddr) -> TcpListener {
    let mut warned = false;
    loop {
        match TcpListener::bind(address).await {
            Ok(listener) => {
                info!(
                    "serving metrics at http://{}/metrics",
                    listener.local_addr().unwrap_or(address)
                );
                return listener;
            }
            Err(error) if !warned => {
                warn!("cannot serve metrics on {address} yet: {error}; check metrics.listen")
            }
            Err(_) => {}
        }
        warned = true;
        sleep(RETRY).await;
    }
}

/// Answers one request and closes the connection, so that idle clients cannot use up [`MAX_CONNECTIONS`].
async fn scrape(stream: TcpStream, reading: watch::Receiver<Arc<Reading>>) -> hyper::Result<()> {
    let service = service_fn(move |request| ready(respond(&request, reading.borrow().clone())));
    http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .await
}

fn respond(
    request: &Request<Incoming>,
    reading: Arc<Reading>,
) -> Result<Response<String>, fmt::Error> {
    let mut response = Response::default();
    if request.method() == Method::GET && request.uri().path() == "/metrics" {
        *response.body_mut() = metrics::text(reading)?;
    } else {
        *response.status_mut() = StatusCode::NOT_FOUND;
        *response.body_mut() = "The metrics are at /metrics.\n".to_owned();
    }
    let format = HeaderValue::from_static(TEXT_FORMAT);
    response.headers_mut().insert(CONTENT_TYPE, format);
    Ok(response)
}
