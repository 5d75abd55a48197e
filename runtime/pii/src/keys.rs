//! Finds wallet addresses, and the keys and tokens that have a form of their own.

use sha2::{Digest, Sha256};

use crate::detect::{follows_word, stands_alone};
use crate::{Detection, Evidence, Kind};

const BASE58: &str = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
const BECH32: &str = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";

patterns! {
    WALLET = "(?:[13]|bc1|BC1|0x)[0-9A-Za-z]{25,}";
    KEY = r"(?x)
        (?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza|hf_|npm_)[0-9A-Za-z_-]{20,}
        | (?:AKIA|ASIA)[0-9A-Z]{16}
        | eyJ[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_-]*
        | -----BEGIN[\ A-Z]*PRIVATE\ KEY-----[0-9A-Za-z+/=\\\ \t\r\n]+(?:-----END[\ A-Z]*PRIVATE\ KEY-----)?";
}

pub(crate) fn find(text: &str, found: &mut Vec<Detection>) {
    for word in WALLET.find_iter(text).filter(|word| stands_alone(text, &word.range())) {
        let evidence = judge_wallet(word.as_str());
        found.extend(evidence.map(|evidence| Detection { kind: Kind::Crypto, span: word.range(), evidence }));
    }
    // A name such as `sk-learn-model-selection-guide` has no capital and no digit.
    let is_random = |key: &str| key.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
    let keys = KEY.find_iter(text).filter(|key| !follows_word(text, key.start()) && is_random(key.as_str()));
    found.extend(keys.map(|key| Detection { kind: Kind::ApiKey, span: key.range(), evidence: Evidence::Sure }));
}

fn judge_wallet(word: &str) -> Option<Evidence> {
    let is_sound = match (word.strip_prefix("0x"), word.len()) {
        (Some(hex), _) => {
            return (hex.len() == 40 && hex.bytes().all(|b| b.is_ascii_hexdigit())).then_some(Evidence::Form);
        }
        (_, ..=90) if word.starts_with(['b', 'B']) => passes_bech32(&word[3..].to_ascii_lowercase())?,
        (_, ..=35) => passes_base58(word)?,
        _ => false,
    };
    is_sound.then_some(Evidence::Sure)
}

/// A Bitcoin address is 21 bytes and the start of their double SHA-256.
fn passes_base58(word: &str) -> Option<bool> {
    let mut bytes = [0u8; 25];
    for c in word.chars() {
        let mut carry = BASE58.find(c)?;
        for byte in bytes.iter_mut().rev() {
            carry += usize::from(*byte) * 58;
            (*byte, carry) = (carry as u8, carry >> 8);
        }
    }
    Some(Sha256::digest(Sha256::digest(&bytes[..21]))[..4] == bytes[21..])
}

/// The checksum of BIP 173 or BIP 350, over what follows `bc1`.
fn passes_bech32(data: &str) -> Option<bool> {
    const GENERATOR: [usize; 5] = [0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3];
    const EXPANDED_BC: [usize; 5] = [3, 3, 0, 2, 3];
    let mut sum = 1;
    for value in EXPANDED_BC.map(Some).into_iter().chain(data.chars().map(|c| BECH32.find(c))) {
        let top = sum >> 25;
        let feedback = (0..5).filter(|bit| top >> bit & 1 == 1).fold(0, |all, bit| all ^ GENERATOR[bit]);
        sum = (sum & 0x1ff_ffff) << 5 ^ value? ^ feedback;
    }
    Some(sum == 1 || sum == 0x2bc8_30a3)
}
