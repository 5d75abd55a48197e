//! The characters that Word keeps as a place in a symbol font.

use crate::xml::Element;

/// The font Symbol from 0x20, and from 0xA0.
const SYMBOL_LOW: &str =
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼";
const SYMBOL_HIGH: &str = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑";

/// One that is not known is U+FFFD, so that a reader sees that something stood there.
pub(super) fn symbol(sym: &Element) -> char {
    let code = sym.attribute("char").and_then(|code| u32::from_str_radix(code, 16).ok()).unwrap_or(0);
    let font = sym.attribute("font").unwrap_or_default().to_ascii_lowercase();
    // Word usually moves the place into the private use area.
    let place = (if code >> 8 == 0xF0 { code & 0xFF } else { code }) as usize;
    let known = match (font.as_str(), place) {
        ("symbol", 0x20..=0x7E) => SYMBOL_LOW.chars().nth(place - 0x20),
        ("symbol", 0xA0..=0xFF) => SYMBOL_HIGH.chars().nth(place - 0xA0),
        ("wingdings", 0x4A) => Some('☺'),
        ("wingdings", 0x4C) => Some('☹'),
        ("wingdings", 0x6F | 0xA8) => Some('☐'),
        ("wingdings", 0xA7) => Some('▪'),
        ("wingdings", 0xDF) => Some('←'),
        ("wingdings", 0xE0) => Some('→'),
        ("wingdings", 0xFB) => Some('✗'),
        ("wingdings", 0xFC) => Some('✓'),
        ("wingdings", 0xFD) => Some('☒'),
        ("wingdings", 0xFE) => Some('☑'),
        _ if font.contains("dings") || (0xE000..=0xF8FF).contains(&code) => None,
        _ => char::from_u32(code).filter(|it| !it.is_control()),
    };
    known.unwrap_or(char::REPLACEMENT_CHARACTER)
}
