//! A client whose certificate is X.509 version 1, as MicroK8s issues them.
//!
//! rustls parses its own side's certificate only to compare it with the key, and refuses that version. This client
//! leaves the comparison to the server, which it verifies like any other. It uses no proxy.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::ExposeSecret;
use tower::{BoxError, ServiceBuilder};

pub(super) fn is_cause_of(error: &kube::Error) -> bool {
    // rustls has no variant for it.
    matches!(error, kube::Error::RustlsTls(cause) if cause.to_string().contains("UnsupportedCertVersion"))
}

pub(super) fn client(mut config: kube::Config) -> Result<kube::Client, BoxError> {
    let user = &mut config.auth_info;
    let certificates = pem(user.client_certificate_data.take().as_deref(), user.client_certificate.take())?;
    let key = pem(user.client_key_data.take().as_ref().map(ExposeSecret::expose_secret), user.client_key.take())?;

    let mut tls = config.rustls_client_config()?;
    let chain = CertificateDer::pem_slice_iter(&certificates).collect::<Result<_, _>>()?;
    let key = tls.crypto_provider().key_provider.load_private_key(PrivateKeyDer::from_pem_slice(&key)?)?;
    tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(config.connect_timeout);
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_only();
    if let Some(name) = config.tls_server_name.clone() {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let connector = https.enable_http1().wrap_connector(tcp);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(config.extra_headers_layer()?)
        .service(Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector));
    Ok(kube::Client::new(service, config.default_namespace))
}

fn pem(data: Option<&str>, file: Option<String>) -> Result<Vec<u8>, BoxError> {
    Ok(match data {
        Some(data) => BASE64_STANDARD.decode(data)?,
        None => std::fs::read(file.ok_or("its client certificate is X.509 version 1; issue one of version 3")?)?,
    })
}
