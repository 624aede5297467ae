//! What a coordinator proves itself with, and what it accepts as proof from others.

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use swarmtune_proto::{KeyPin, Role, Secret, Token};

/// A certificate with its private key.
#[derive(Clone)]
pub struct Certificate {
    pub(crate) chain: String,
    pub(crate) key: String,
    pin: KeyPin,
}

impl Certificate {
    /// A certificate chain and its key, both as PEM.
    ///
    /// # Errors
    /// What is wrong with them, without quoting either.
    pub fn from_pem(chain: String, key: String) -> Result<Certificate, String> {
        let leaf = CertificateDer::from_pem_slice(chain.as_bytes())
            .map_err(|_| "the certificate is not a PEM certificate")?;
        let private = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| "the key is not an unencrypted PEM private key")?;
        let pin = KeyPin::of(&leaf).map_err(|error| error.to_string())?;
        rustls::sign::CertifiedKey::from_der(vec![leaf], private, &swarmtune_proto::cryptography())
            .map_err(|error| format!("the key and the certificate do not go together ({error})"))?;
        Ok(Certificate { chain, key, pin })
    }

    /// A self-signed certificate with a new key.
    pub(crate) fn generate() -> Certificate {
        let made = rcgen::generate_simple_self_signed(["swarmtune".to_owned()])
            .expect("the system has a source of randomness");
        Certificate::from_pem(made.cert.pem(), made.signing_key.serialize_pem())
            .expect("rcgen's certificates are valid")
    }
}

/// A secret that nobody has yet.
pub(crate) fn new_secret() -> Secret {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    Secret(bytes)
}

/// One cluster's certificate and secrets.
#[derive(Clone)]
pub(crate) struct Identity {
    pub certificate: Certificate,
    pub worker: Secret,
    pub admin: Secret,
    /// Where a coordinator last served.
    pub address: Option<String>,
}

impl Identity {
    pub fn token(&self, role: Role) -> Token {
        let secret = match role {
            Role::Worker => self.worker,
            Role::Admin => self.admin,
        };
        Token { role, secret, pin: self.certificate.pin }
    }

    /// What the holder of `secret` may do.
    pub fn role_of(&self, secret: Secret) -> Option<Role> {
        [Role::Admin, Role::Worker].into_iter().find(|&role| self.token(role).secret == secret)
    }
}
