//! Serves `GET /metrics`, also while the engine is busy.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::metrics::{self, Reading};

const MAX_CONNECTIONS: usize = 16;
const MAX_REQUEST_BYTES: u64 = 16 << 10;
const SCRAPE_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct MetricsServer {
    reading: watch::Sender<Arc<Reading>>,
    address: Option<SocketAddr>,
    /// Ends its task when it is dropped.
    listener: JoinSet<()>,
}

impl MetricsServer {
    pub(super) fn listen(&mut self, address: Option<SocketAddr>) {
        if address != self.address {
            self.address = address;
            self.listener = address
                .map(|address| serve(address, self.reading.subscribe()))
                .into_iter()
                .collect();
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
                Ok((stream, _)) => drop(scrapes.spawn(timeout(SCRAPE_DEADLINE, scrape(stream, reading.clone())))),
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

async fn scrape(mut stream: TcpStream, reading: watch::Receiver<Arc<Reading>>) -> io::Result<()> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    // Closing with headers unread would reset the connection under the answer.
    while lines
        .next_line()
        .await?
        .is_some_and(|header| !header.is_empty())
    {}

    let (status, body) = if request.split([' ', '?']).take(2).eq(["GET", "/metrics"]) {
        (
            "200 OK",
            metrics::text(reading.borrow().clone()).map_err(io::Error::other)?,
        )
    } else {
        ("404 Not Found", "The metrics are at /metrics.\n".to_owned())
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    stream.write_all((head + &body).as_bytes()).await
}
