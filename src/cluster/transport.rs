//! The HTTP client under kube. kube's own lets each connection keep a buffer of 400 KB, and refuses the client
//! certificates of MicroK8s.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::{HeaderValue, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::ConfigExt;
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::ExposeSecret;
use tower::{BoxError, Service, ServiceBuilder};

/// This includes the TLS handshake.
const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
/// The buffer must hold the headers of any response. Bodies pass through it in parts.
const READ_BUFFER: usize = 64 << 10;

/// Blocks while the kubeconfig's credential plugin runs.
pub(super) fn client(mut config: Config) -> Result<kube::Client, BoxError> {
    let tls = match config.rustls_client_config() {
        // rustls has no error variant for a certificate of version 1.
        Err(error) if error.to_string().contains("UnsupportedCertVersion") => {
            with_old_certificate(&mut config)?
        }
        tls => tls?,
    };
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    match &config.proxy_url {
        None => client_over(secured(tcp, &tls, &config)?, &config),
        Some(proxy) => {
            let tunnel = tunnel(proxy, secured(tcp, &tls, &config)?)?;
            client_over(secured(tunnel, &tls, &config)?, &config)
        }
    }
}

fn client_over<C>(connector: HttpsConnector<C>, config: &Config) -> Result<kube::Client, BoxError>
where
    C: Service<
            Uri,
            Response: Connection + Read + Write + Send + Unpin,
            Future: Send,
            Error: Into<BoxError>,
        >,
    C: Clone + Send + Sync + 'static,
{
    let mut connector = TimeoutConnector::new(connector);
    connector.set_connect_timeout(Some(CONNECT_DEADLINE));
    let mut http = Client::builder(TokioExecutor::new());
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(
            http.pool_timer(TokioTimer::new())
                .http1_max_buf_size(READ_BUFFER)
                .build(connector),
        );
    Ok(kube::Client::new(service, &config.default_namespace))
}

/// Adds TLS where the URL asks for it.
fn secured<C>(
    connector: C,
    tls: &ClientConfig,
    config: &Config,
) -> Result<HttpsConnector<C>, BoxError> {
    let mut https = HttpsConnectorBuilder::new()
        .with_tls_config(tls.clone())
        .https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    Ok(https.enable_http1().wrap_connector(connector))
}

fn tunnel<C>(proxy: &Uri, connector: C) -> Result<Tunnel<C>, BoxError> {
    if !matches!(proxy.scheme_str(), Some("http" | "https")) {
        return Err("the URL of its proxy must start with http:// or https://".into());
    }
    let tunnel = Tunnel::new(proxy.clone(), connector);
    let Some((user, _)) = proxy
        .authority()
        .and_then(|authority| authority.as_str().split_once('@'))
    else {
        return Ok(tunnel);
    };
    let credentials = BASE64_STANDARD.encode(percent_decode_str(user).collect::<Vec<_>>());
    Ok(tunnel.with_auth(HeaderValue::try_from(format!("Basic {credentials}"))?))
}

/// rustls parses our certificate only to compare it with our key, and cannot parse X.509 version 1.
/// This leaves the comparison to the server, which is verified as always.
fn with_old_certificate(config: &mut Config) -> Result<ClientConfig, BoxError> {
    let user = &mut config.auth_info;
    let certificates = pem(
        user.client_certificate_data.take().as_deref(),
        user.client_certificate.take(),
    )?;
    let key = pem(
        user.client_key_data
            .take()
            .as_ref()
            .map(ExposeSecret::expose_secret),
        user.client_key.take(),
    )?;

    let mut tls = config.rustls_client_config()?;
    let chain = CertificateDer::pem_slice_iter(&certificates).collect::<Result<_, _>>()?;
    let key = tls
        .crypto_provider()
        .key_provider
        .load_private_key(PrivateKeyDer::from_pem_slice(&key)?)?;
    tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));
    Ok(tls)
}

fn pem(data: Option<&str>, file: Option<String>) -> Result<Vec<u8>, BoxError> {
    Ok(match data {
        Some(data) => BASE64_STANDARD.decode(data)?,
        None => std::fs::read(
            file.ok_or("its client certificate is X.509 version 1; issue one of version 3")?,
        )?,
    })
}
