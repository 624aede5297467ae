//! Tokens. One string proves the caller to the coordinator, and the coordinator to the caller.
//!
//! Invariant: no secret is printed by `Debug`, or quoted in an error.

use std::fmt;
use std::str::FromStr;

use rustls::pki_types::CertificateDer;
use rustls::server::ParsedCertificate;

/// What a token lets its holder do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Train trials.
    Worker,
    /// Also submit, inspect and steer.
    Admin,
}

impl Role {
    fn prefix(self) -> &'static str {
        match self {
            Role::Worker => "swt-worker-",
            Role::Admin => "swt-admin-",
        }
    }
}

/// The part of a token that proves the caller.
#[derive(Clone, Copy)]
pub struct Secret(pub [u8; 16]);

impl Secret {
    /// The secret that [`Secret::reveal`] wrote as `text`.
    pub fn parse(text: &str) -> Option<Secret> {
        hex::FromHex::from_hex(text).ok().map(Secret)
    }

    /// The secret as text.
    pub fn reveal(self) -> String {
        hex::encode(self.0)
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Secret) -> bool {
        // BLAKE3 hashes compare in constant time.
        blake3::hash(&self.0) == blake3::hash(&other.0)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(hidden)")
    }
}

/// The part of a token that proves the coordinator: a hash of its public key. It outlasts a
/// certificate that is renewed with the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyPin([u8; 16]);

impl KeyPin {
    /// The pin of `certificate`'s key.
    pub fn of(certificate: &CertificateDer<'_>) -> Result<KeyPin, rustls::Error> {
        let key = ParsedCertificate::try_from(certificate)?.subject_public_key_info();
        let mut pin = [0; 16];
        blake3::Hasher::new().update(&key).finalize_xof().fill(&mut pin);
        Ok(KeyPin(pin))
    }
}

/// All that a caller needs, apart from an address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Token {
    /// Shown in the text, so that people can tell the two tokens apart.
    pub role: Role,
    /// Proves the caller.
    pub secret: Secret,
    /// Proves the coordinator.
    pub pin: KeyPin,
}

impl Token {
    /// The token as text.
    pub fn reveal(&self) -> String {
        format!("{}{}-{}", self.role.prefix(), self.secret.reveal(), hex::encode(self.pin.0))
    }
}

/// Text that is no token.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the token is not whole; copy it again from `swarmtune token`")]
pub struct MalformedToken;

impl FromStr for Token {
    type Err = MalformedToken;

    fn from_str(text: &str) -> Result<Token, MalformedToken> {
        let with_role = |role: Role| {
            let (secret, pin) = text.trim().strip_prefix(role.prefix())?.split_once('-')?;
            let pin = KeyPin(hex::FromHex::from_hex(pin).ok()?);
            Some(Token { role, secret: Secret::parse(secret)?, pin })
        };
        with_role(Role::Worker).or_else(|| with_role(Role::Admin)).ok_or(MalformedToken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: Token =
        Token { role: Role::Admin, secret: Secret([0xab; 16]), pin: KeyPin([1; 16]) };

    #[test]
    fn a_token_reads_back_only_when_whole() {
        let text = TOKEN.reveal();
        assert_eq!(format!(" {text}\r\n").parse::<Token>().unwrap(), TOKEN);
        assert!((0..text.len()).all(|cut| text[..cut].parse::<Token>().is_err()));
    }

    #[test]
    fn debug_output_hides_the_secret() {
        let shown = format!("{TOKEN:?} {TOKEN:x?}");
        assert!(!shown.contains("ab") && !shown.contains("171"), "{shown}");
    }
}
