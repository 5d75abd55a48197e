//! Finds IP addresses, MAC addresses and URLs.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use crate::detect::{cue_before, follows_word, stands_alone};
use crate::{Detection, Evidence, Kind};

patterns! {
    DOTTED = r"[0-9]+(?:\.[0-9]+){3,}";
    HEX_GROUPS = r"(?x)
        [0-9A-Fa-f]*(?::[0-9A-Fa-f]*){2,}(?:(?:\.[0-9]+){3})?
        | [0-9A-Fa-f]{2}(?:-[0-9A-Fa-f]{2}){5,}
        | [0-9A-Fa-f]{4}(?:\.[0-9A-Fa-f]{4}){2,}";
    VERSION_CUE = r#"(?i-u)(?:version|\b(?:ver|v|release|build|firmware|section|clause|chapter))[ .:="']*$|==$"#;
    URL = r#"(?i-u:https?://|ftp://|\bwww\.)[^\s<>"`\\]+"#;
}

pub(crate) fn addresses(text: &str, found: &mut Vec<Detection>) {
    found.extend(DOTTED.find_iter(text).filter_map(|dotted| ipv4(text, dotted.range())));
    found.extend(HEX_GROUPS.find_iter(text).filter_map(|groups| ipv6_or_mac(text, groups.range())));
}

fn ipv4(text: &str, mut span: Range<usize>) -> Option<Detection> {
    let mut parts: Vec<_> = text[span.clone()].splitn(6, '.').collect();
    // Packet captures put the port after one more dot.
    if let [.., port] = parts[..]
        && parts.len() == 5
        && port.parse::<u16>().is_ok_and(|port| port > 255)
    {
        span.end -= port.len() + 1;
        parts.pop();
    }
    // Some devices pad each part to three digits. `06.12.34.56` is no address.
    let octet = |part: &&str| part.parse::<u8>().ok().filter(|_| part.len() != 2 || !part.starts_with('0'));
    let octets: Vec<u8> = parts.iter().filter(|part| part.len() <= 3).map(octet).collect::<Option<_>>()?;
    let address = Ipv4Addr::from(<[u8; 4]>::try_from(octets).ok().filter(|_| parts.len() == 4)?);
    let is_nobodys = address.is_loopback() || matches!(address.octets()[0], 0 | 255);
    let evidence = Evidence::Form.provided(!is_nobodys && !VERSION_CUE.is_match(cue_before(text, span.start)));
    stands_alone(text, &span).then_some(Detection { kind: Kind::Ip, span, evidence })
}

fn ipv6_or_mac(text: &str, mut span: Range<usize>) -> Option<Detection> {
    // As in `source:fe80::1`, the match may begin in a label, and end in the colon of a sentence.
    let written = &text[span.clone()];
    if follows_word(text, span.start) || written.starts_with(':') && !written.starts_with("::") {
        span.start += written.find(':')? + 1;
    }
    if text[span.clone()].ends_with(':') && !text[span.clone()].ends_with("::") {
        span.end -= 1;
    }
    let written = &text[span.clone()];
    let (kind, evidence) = match written.parse::<Ipv6Addr>() {
        // `1::2` and `Face::add` are code.
        Ok(address) if written.len() > 20 || written.contains('.') || is_unicast(address) => (Kind::Ip, Evidence::Sure),
        Ok(_) => return None,
        Err(_) => (Kind::Mac, judge_mac(written)?),
    };
    stands_alone(text, &span).then_some(Detection { kind, span, evidence })
}

fn is_unicast(address: Ipv6Addr) -> bool {
    address.is_unique_local() || address.is_unicast_link_local() || (0x2001..0x4000).contains(&address.segments()[0])
}

fn judge_mac(written: &str) -> Option<Evidence> {
    let groups = |separator, width, count| written.split(separator).map(str::len).eq(std::iter::repeat_n(width, count));
    // With hyphens or dots, digits alone may be a time or another number.
    let has_letter = written.contains(|c: char| c.is_ascii_alphabetic());
    let evidence = match (groups(':', 2, 6), groups('-', 2, 6), groups('.', 4, 3), has_letter) {
        (true, ..) | (_, true, _, true) | (_, _, true, true) => Evidence::Sure,
        (_, true, _, false) => Evidence::Form,
        _ => return None,
    };
    let is_all = |digit| written.chars().all(|c| !c.is_alphanumeric() || c.eq_ignore_ascii_case(&digit));
    Some(evidence.provided(!is_all('0') && !is_all('f')))
}

pub(crate) fn urls(text: &str, found: &mut Vec<Detection>) {
    for url in URL.find_iter(text) {
        let is_in_a_domain = text[..url.start()].ends_with(['@', '.']) && !url.as_str().contains("://");
        let has_bracket = url.as_str().contains('(');
        let closes = |c| matches!(c, '.' | ',' | ';' | ':' | '!' | '?' | '\'' | ']' | '}') || c == ')' && !has_bracket;
        let kept = url.as_str().trim_end_matches(closes);
        if !is_in_a_domain && kept.len() > "https://".len() {
            found.push(Detection {
                kind: Kind::Url,
                span: url.start()..url.start() + kept.len(),
                evidence: Evidence::Sure,
            });
        }
    }
}
