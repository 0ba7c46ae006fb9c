//! A loopback proxy in front of the real API server, which mistreats the requests that a rule picks.
//!
//! It speaks plain HTTP to manifestd, and carries one request a connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use nix::sys::socket::{setsockopt, sockopt::Linger};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use crate::support::{Cluster, Node, TOKEN, eventually, pki};

pub(super) struct Request {
    method: String,
    pub(super) uri: String,
    headers: String,
    body: Vec<u8>,
}

impl Request {
    pub(super) fn is_write(&self) -> bool {
        self.method != "GET" && !self.uri.contains("dryRun=All")
    }

    pub(super) fn is_watch(&self) -> bool {
        self.uri.contains("watch=true") || self.uri.contains("watch=1")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Treatment {
    Pass,
    /// Passes it on after this long.
    Delay(Duration),
    /// Answers with this status, and for 429 with `Retry-After: 1`.
    Refuse(u16),
    Reset,
    /// The server gets the request; the client gets a reset.
    LoseReply,
    /// No answer, on a connection that stays open.
    Hang,
    /// A watch whose only event is 410 Gone.
    Expire,
}

type Rule = Box<dyn FnMut(&Request) -> Treatment + Send>;

struct OpenWatch {
    uri: String,
    client: TcpStream,
    silenced: Arc<AtomicBool>,
}

struct Shared {
    rule: Mutex<Rule>,
    server_port: u16,
    tls: Arc<ClientConfig>,
    watches: Mutex<Vec<OpenWatch>>,
    writes_in_flight: AtomicUsize,
    closed: AtomicBool,
}

pub(super) struct Proxy {
    shared: Arc<Shared>,
    port: u16,
}

impl Proxy {
    /// Starts it, and points the node's kubeconfig at it.
    pub(super) fn before(node: &Node) -> Self {
        let mut roots = RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_file(&pki().ca).unwrap())
            .unwrap();
        #[expect(deprecated, reason = "ring is the only provider that kube builds in")]
        let tls =
            ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let shared = Arc::new(Shared {
            rule: Mutex::new(Box::new(|_| Treatment::Pass)),
            server_port: node.port(),
            tls: tls
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_root_certificates(roots)
                .with_no_client_auth()
                .into(),
            watches: Mutex::default(),
            writes_in_flight: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
        });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            shared: shared.clone(),
            port: listener.local_addr().unwrap().port(),
        };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if shared.closed.load(SeqCst) {
                    break;
                }
                let shared = shared.clone();
                thread::spawn(move || shared.serve(client));
            }
        });
        let path = node.path("kubeconfig");
        let url = format!("http://127.0.0.1:{}", proxy.port);
        node.put(&path, Cluster::kubeconfig_text(&url, TOKEN))
            .set("kubeconfig", path);
        proxy
    }

    /// Replaces the rule. It sees one request at a time, before the server does.
    pub(super) fn treat(&self, rule: impl FnMut(&Request) -> Treatment + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
    }

    /// Ends all mistreatment of new requests, and waits for the writes that are on their way.
    pub(super) fn heal(&self) {
        self.treat(|_| Treatment::Pass);
        eventually("no write is in flight", || {
            self.shared.writes_in_flight.load(SeqCst) == 0
        });
    }

    /// The open watches stay open, and carry nothing more. Gives their number.
    pub(super) fn silence_watches(&self) -> usize {
        let watches = self.shared.watches.lock().unwrap();
        for watch in watches.iter() {
            watch.silenced.store(true, SeqCst);
        }
        watches.len()
    }

    pub(super) fn cut_watches(&self) {
        for watch in self.shared.watches.lock().unwrap().drain(..) {
            let _ = watch.client.shutdown(Shutdown::Both);
        }
    }

    /// Sends 410 Gone as the next event of each open watch on this resource. The watch must have been silenced.
    pub(super) fn expire_watches(&self, resource: &str) {
        let event = format!("{}\n", expiry());
        for watch in self.shared.watches.lock().unwrap().iter_mut() {
            if watch.uri.contains(&format!("/{resource}?")) {
                let _ = write!(watch.client, "{:x}\r\n{event}\r\n", event.len());
            }
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.closed.store(true, SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl Shared {
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let request = read_request(&client)?;
        let writes = usize::from(request.is_write());
        self.writes_in_flight.fetch_add(writes, SeqCst);
        let treatment = self.rule.lock().unwrap()(&request);
        let forwarded = match treatment {
            Treatment::Pass => self.pass(&request, &mut client),
            Treatment::Delay(delay) => {
                thread::sleep(delay);
                self.pass(&request, &mut client)
            }
            Treatment::LoseReply => self
                .send(&request)
                .and_then(|mut server| server.read_exact(&mut [0])),
            _ => Ok(()),
        };
        self.writes_in_flight.fetch_sub(writes, SeqCst);
        match treatment {
            Treatment::Pass | Treatment::Delay(_) => forwarded,
            Treatment::Refuse(code) => answer(&mut client, code, &status(code)),
            Treatment::Expire => answer(&mut client, 200, &expiry()),
            Treatment::Hang => io::copy(&mut client, &mut io::sink()).map(drop),
            Treatment::Reset | Treatment::LoseReply => Ok(setsockopt(
                &client,
                Linger,
                &nix::libc::linger {
                    l_onoff: 1,
                    l_linger: 0,
                },
            )?),
        }
    }

    fn pass(&self, request: &Request, client: &mut TcpStream) -> io::Result<()> {
        let silenced = Arc::new(AtomicBool::new(false));
        let mut server = self.send(request)?;
        if request.is_watch() {
            self.watches.lock().unwrap().push(OpenWatch {
                uri: request.uri.clone(),
                client: client.try_clone()?,
                silenced: silenced.clone(),
            });
        }
        let mut buffer = [0; 16 * 1024];
        loop {
            let length = server.read(&mut buffer).unwrap_or(0);
            if silenced.load(SeqCst) {
                return io::copy(client, &mut io::sink()).map(drop);
            }
            if length == 0 {
                return client.shutdown(Shutdown::Write);
            }
            client.write_all(&buffer[..length])?;
        }
    }

    fn send(&self, request: &Request) -> io::Result<StreamOwned<ClientConnection, TcpStream>> {
        let socket = TcpStream::connect(("127.0.0.1", self.server_port))?;
        socket.set_nodelay(true)?;
        let tls = ClientConnection::new(self.tls.clone(), "127.0.0.1".try_into().unwrap()).unwrap();
        let mut server = StreamOwned::new(tls, socket);
        let Request {
            method,
            uri,
            headers,
            body,
        } = request;
        server.write_all(
            format!("{method} {uri} HTTP/1.1\r\nconnection: close\r\n{headers}\r\n").as_bytes(),
        )?;
        server.write_all(body)?;
        server.flush()?;
        Ok(server)
    }
}

fn status(code: u16) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": "injected fault", "code": code})
}

fn expiry() -> Value {
    json!({"type": "ERROR", "object": status(410)})
}

fn read_request(client: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(client);
    let mut first = String::new();
    let mut headers = String::new();
    let mut length = 0;
    reader.read_line(&mut first)?;
    let [method, uri, _] = first.split(' ').collect::<Vec<_>>()[..] else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    for line in reader.by_ref().lines() {
        let line = line?;
        let Some((name, value)) = line.split_once(": ") else {
            break;
        };
        if name.eq_ignore_ascii_case("content-length") {
            length = value.parse().unwrap();
        }
        headers += &format!("{line}\r\n");
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    Ok(Request {
        method: method.into(),
        uri: uri.into(),
        headers,
        body,
    })
}

fn answer(client: &mut TcpStream, code: u16, body: &Value) -> io::Result<()> {
    let body = format!("{body}\n");
    let retry = if code == 429 {
        "retry-after: 1\r\n"
    } else {
        ""
    };
    let head = format!(
        "content-type: application/json\r\ncontent-length: {}\r\nconnection: close",
        body.len()
    );
    client.write_all(format!("HTTP/1.1 {code} Injected\r\n{retry}{head}\r\n\r\n{body}").as_bytes())
}
