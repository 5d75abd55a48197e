//! `sslmode` and `sslrootcert`, which mean what they do to libpq.

use std::sync::Arc;

use flow_protocol::FlowError;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::SslMode;

use crate::Res;

/// Where libpq would `prefer`, a URL with no `sslmode` is verified in full, unless the server `is_local`.
pub(super) fn settings(mode: Option<&str>, roots: Option<&str>, is_local: bool) -> Res<(SslMode, ClientConfig)> {
    let mode = mode.unwrap_or(if is_local && roots.is_none() { "disable" } else { "verify-full" });
    let ssl_mode = match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        other => return Err(FlowError::configuration(format!("{other:?} is not an `sslmode`."))),
    };
    let config = config(mode, roots.filter(|_| ssl_mode != SslMode::Disable));
    Ok((ssl_mode, config.map_err(|error| FlowError::configuration(format!("Cannot set up TLS: {error}.")))?))
}

fn config(mode: &str, roots: Option<&str>) -> Result<ClientConfig, Box<dyn std::error::Error>> {
    let provider = flow_os::crypto_provider();
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = match (mode, roots) {
        // Anyone can get a certificate from the system's authorities, so with those only the name proves anything.
        (_, Some("system")) | ("verify-ca" | "verify-full", None) => builder.with_platform_verifier()?,
        ("verify-full", Some(path)) => builder.with_root_certificates(read_roots(path)?),
        (_, roots) => {
            let roots = roots.map(read_roots).transpose()?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyName { roots, algorithms }))
        }
    };
    Ok(builder.with_no_client_auth())
}

fn read_roots(path: &str) -> Result<RootCertStore, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path).map_err(|error| format!("{path}: {error}"))? {
        roots.add(certificate?)?;
    }
    Ok(roots)
}

/// Takes a certificate for any host: one that `roots` vouch for, or with no `roots` any at all.
#[derive(Debug)]
struct AnyName {
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, self.algorithms.all)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
