//! An admission webhook on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::pki;

/// Starts a webhook, and gives its `clientConfig`. `respond` makes the response to each request of
/// a review. If it makes none, the connection is closed without an answer.
pub(crate) fn serve_admission(
    respond: impl Fn(&Value) -> Option<Value> + Clone + Send + 'static,
) -> Value {
    let certificate = CertificateDer::from_pem_file(&pki().certificate).unwrap();
    let key = PrivateKeyDer::from_pem_file(&pki().key).unwrap();
    #[expect(deprecated, reason = "ring is the only provider that kube builds in")]
    let builder =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let builder = builder.with_no_client_auth();
    let tls = Arc::new(builder.with_single_cert(vec![certificate], key).unwrap());

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
            let respond = respond.clone();
            thread::spawn(move || answer(stream, respond));
        }
    });
    json!({"url": url, "caBundle": pki().ca_base64()})
}

fn answer(stream: impl Read + Write, respond: impl Fn(&Value) -> Option<Value>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut length = 0;
    for line in stream.by_ref().lines() {
        let line = line?;
        if line.is_empty() {
            break;
        }
        if let Some(number) = line.strip_prefix("Content-Length: ") {
            length = number.parse().unwrap();
        }
    }
    let mut review: Value = serde_json::from_reader(stream.by_ref().take(length))?;
    let request = review["request"].take();
    let Some(response) = respond(&request) else {
        return Ok(());
    };
    review["response"] = response;
    review["response"]["uid"] = request["uid"].clone();

    let body = review.to_string();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
    let stream = stream.get_mut();
    write!(
        stream,
        "{head}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )?;
    stream.flush()
}
