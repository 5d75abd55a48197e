//! Where a text holds a value.

use crate::declared::*;

/// A text in lower case, with plain quotes and dashes, and one space for each run of white space.
#[derive(Default)]
pub(crate) struct Folded {
    pub text: String,
    /// For each byte, the position of the character that it came from.
    origins: Vec<usize>,
}

impl Folded {
    pub fn of(text: &str) -> Folded {
        let mut folded = Folded::default();
        for (position, character) in text.chars().enumerate() {
            match character {
                space if space.is_whitespace() && folded.text.ends_with(' ') => {}
                space if space.is_whitespace() => folded.text.push(' '),
                '‘' | '’' => folded.text.push('\''),
                '“' | '”' => folded.text.push('"'),
                '‐' | '‑' | '–' | '—' | '−' => folded.text.push('-'),
                other => folded.text.extend(other.to_lowercase()),
            }
            folded.origins.resize(folded.text.len(), position);
        }
        folded
    }
}

pub(crate) async fn find_mentions(_: &Cx, args: args::FindMentions<'_>) -> Res<results::FindMentions> {
    let (characters, folded) = (Vec::from_iter(args.text.chars()), Folded::of(args.text));
    let (mut mentions, mut missing) = (Vec::new(), Vec::new());
    for value in args.values.iter().collect::<IndexSet<_>>() {
        let wanted = Folded::of(value.trim()).text;
        let places = folded.text.match_indices(&wanted).filter(|_| !wanted.is_empty());
        let places = places.map(|(at, found)| (folded.origins[at], folded.origins[at + found.len() - 1] + 1));
        let places = places.filter(|(start, end)| is_edge(&characters, *start) && is_edge(&characters, *end));
        let mut places =
            Vec::from_iter(places.map(|(start, end)| (String::from_iter(&characters[start..end]), start, end)));
        // Where the text has both `US` and `us`, the letter case tells which is meant.
        let has_its_case = |written: &str| written.split_whitespace().eq(value.split_whitespace());
        if places.iter().any(|(written, ..)| has_its_case(written)) {
            places.retain(|(written, ..)| has_its_case(written));
        }
        missing.extend(places.is_empty().then(|| value.into()));
        let mention = |(written, start, end): (String, usize, usize)| results::TextMention {
            value: written.into(),
            start: args.start + start as i64,
            end: args.start + end as i64,
        };
        mentions.push((value.into(), places.into_iter().map(mention).collect()));
    }
    Ok(results::FindMentions { mentions, missing })
}

/// Whether a position is outside any word and any number: `Ann` is not in `Anna`, nor `100` in `1,100.50`.
fn is_edge(text: &[char], at: usize) -> bool {
    // From Thai on, scripts join their words or their particles.
    let is_letter = |c: &char| c.is_alphabetic() && (*c < '\u{e00}' || ('\u{1e00}'..'\u{2000}').contains(c));
    let is_inside_number = |run: &[char]| matches!(run, [a, '.' | ',', b] if a.is_ascii_digit() && b.is_ascii_digit());
    let around = |before: usize, length: usize| text.get(at.checked_sub(before)?..at + length - before);
    let pair = around(1, 2).is_some_and(|pair| pair.iter().all(is_letter) || pair.iter().all(char::is_ascii_digit));
    !pair && !around(1, 3).is_some_and(is_inside_number) && !around(2, 3).is_some_and(is_inside_number)
}
