//! The TLS link to a coordinator.
//!
//! Invariant: no call, and so no secret, is sent before the other end has proved that it holds the
//! key that the token pins. Names and dates in its certificate play no part, so a coordinator can
//! move to another machine, and clocks can be wrong.

use std::sync::Arc;
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};

use crate::{CallError, KeyPin};

/// How a failed pin shows in the chain of errors, which passes through `io::Error` as text.
pub(crate) const WRONG_KEY: &str = "its key is not the one that the token pins";

/// Together these find a dead link within 12 seconds, well inside the default lease.
const PING_AFTER: Duration = Duration::from_secs(4);
const PATIENCE: Duration = Duration::from_secs(8);

/// The cryptography that both ends use.
pub fn cryptography() -> crypto::CryptoProvider {
    #[allow(deprecated, reason = "ring lacks post-quantum keys, but builds in seconds anywhere")]
    crypto::ring::default_provider()
}

/// A channel that connects on first use, and again after each break.
pub(crate) fn channel(address: &str, pin: KeyPin) -> Result<Channel, CallError> {
    let not_an_address = || CallError::Mistake(format!("`{address}` is not HOST:PORT"));
    let endpoint =
        Endpoint::from_shared(format!("https://{address}")).map_err(|_| not_an_address())?;
    if endpoint.uri().port().is_none() || endpoint.uri().path() != "/" {
        return Err(not_an_address());
    }
    let algorithms = cryptography().signature_verification_algorithms;
    let tls = ClientTlsConfig::new().domain_name("swarmtune").timeout(PATIENCE);
    Ok(endpoint
        .tls_config_with_verifier(tls, Arc::new(Pinned { pin, algorithms }))
        .map_err(|error| CallError::Failed(format!("cannot set up TLS: {error}")))?
        .connect_timeout(PATIENCE)
        .http2_keep_alive_interval(PING_AFTER)
        .keep_alive_timeout(PATIENCE)
        .connect_lazy())
}

#[derive(Debug)]
struct Pinned {
    pin: KeyPin,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _chain: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if KeyPin::of(certificate)? == self.pin {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(rustls::Error::General(WRONG_KEY.into()))
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
