//! Signed assertions, for a service account and for a client with a private key.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use serde_json::{Value as Json, json};

/// Allows for a clock that is ahead of the server's.
const BACKDATED_SECONDS: u64 = 10;
const LIFETIME_SECONDS: u64 = 300;

pub(super) fn base64url(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

/// Adds the times to `claims`. `None` unless `pem` is an unencrypted RSA or P-256 key.
pub(super) fn sign(pem: &str, key_id: Option<&str>, mut claims: Json) -> Option<String> {
    // A key in a variable often has its line breaks escaped.
    let pem = pem.replace("\\n", "\n");
    let der = STANDARD.decode(pem.split("-----").nth(2)?.split_whitespace().collect::<String>()).ok()?;
    let issued = (super::now_ms() / 1000).saturating_sub(BACKDATED_SECONDS);
    claims["iat"] = json!(issued);
    claims["exp"] = json!(issued + LIFETIME_SECONDS);
    let message = |algorithm: &str| {
        let mut header = json!({ "alg": algorithm, "typ": "JWT" });
        if let Some(id) = key_id {
            header["kid"] = json!(id);
        }
        format!("{}.{}", base64url(header.to_string()), base64url(claims.to_string()))
    };
    let random = SystemRandom::new();
    if let Ok(key) = RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der)) {
        let (message, mut signature) = (message("RS256"), vec![0; key.public().modulus_len()]);
        key.sign(&RSA_PKCS1_SHA256, &random, message.as_bytes(), &mut signature).ok()?;
        return Some(format!("{message}.{}", base64url(signature)));
    }
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &der, &random).ok()?;
    let message = message("ES256");
    Some(format!("{message}.{}", base64url(key.sign(&random, message.as_bytes()).ok()?)))
}
