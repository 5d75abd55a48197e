//! What a word is in each script, for a search by words.

/// A query's word of at least this length also matches the start of a longer one: `refund` finds `refunds`.
const PREFIX_CHARS: usize = 4;
/// The same for scripts whose words are short, and take their articles or cases as part of them.
const STEM_CHARS: usize = 3;
/// Korean particles and forms of "to be", each before any that it ends in.
const PARTICLES: &str = "에서는 에서도 에게는 으로는 입니다 입니까 이에요 에서 에게 한테 으로 부터 까지 처럼 보다 에는 에도 이랑 \
    예요 은 는 이 가 을 를 에 의 와 과 도 만 로 랑";
/// The particles that are taken off a word even if they leave one syllable. Too many nouns end as the others do.
const SURE_PARTICLES: &str = "에서는 에서도 입니다 에서 에게 으로 에는 은 는 을 를 에";

#[derive(Clone, Copy, PartialEq)]
enum Script {
    /// Chinese and Japanese, which put no spaces between words.
    Han,
    /// Thai, Lao, Burmese and Khmer, which put none either, and whose letters mean nothing alone.
    Unspaced,
    Hangul,
    /// Arabic and Hebrew, which attach articles and prepositions before a word.
    Semitic,
    /// From Devanagari to Sinhala.
    Indic,
    Other,
}

/// `None` for what lies between words.
fn script(character: char) -> Option<Script> {
    Some(match character {
        // With their marks of tone, which do not count as letters.
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{1049}' | '\u{1780}'..='\u{17d3}' => Script::Unspaced,
        _ if !character.is_alphanumeric() => return None,
        '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}' => Script::Han,
        '\u{ac00}'..='\u{d7a3}' => Script::Hangul,
        '\u{590}'..='\u{6ff}' => Script::Semitic,
        '\u{900}'..='\u{dff}' => Script::Indic,
        _ => Script::Other,
    })
}

/// The text's runs of one script. Each Chinese or Japanese character is one.
fn runs(mut text: &str) -> impl Iterator<Item = (Script, &str)> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches(|character| script(character).is_none());
        let own = script(text.chars().next()?)?;
        let end = text.char_indices().skip(1).find(|(_, next)| own == Script::Han || script(*next) != Some(own));
        let run;
        (run, text) = text.split_at(end.map_or(text.len(), |(at, _)| at));
        Some((own, run))
    })
}

/// What to look for. Each is a part of the query, and of any text that [`has`] it.
pub(super) fn terms(query: &str) -> impl Iterator<Item = &str> {
    runs(query).flat_map(|(script, run)| match script {
        Script::Unspaced => triples(run),
        Script::Hangul => vec![without_particle(run)],
        Script::Semitic => vec![run.strip_prefix("ال").filter(|stem| length(stem) >= STEM_CHARS).unwrap_or(run)],
        _ => vec![run],
    })
}

pub(super) fn has(text: &str, term: &str) -> bool {
    let any_word = |fits: &dyn Fn(&str) -> bool| runs(text).any(|(_, word)| fits(word));
    text.contains(term)
        && match (term.chars().next().and_then(script), length(term)) {
            (Some(Script::Han | Script::Unspaced), _)
            | (Some(Script::Hangul), 2..)
            | (Some(Script::Semitic), STEM_CHARS..) => true,
            (Some(Script::Hangul), _) => {
                any_word(&|word| word.strip_prefix(term).is_some_and(|rest| rest.is_empty() || is_particle(rest)))
            }
            (Some(Script::Indic), STEM_CHARS..) | (_, PREFIX_CHARS..) => any_word(&|word| word.starts_with(term)),
            _ => any_word(&|word| word == term),
        }
}

/// The first edition's words: each run of letters and digits, and each Chinese or Japanese character.
pub(super) fn plain_words(text: &str) -> impl Iterator<Item = &str> {
    let stands_alone = |c: char| matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
    let runs = text.split(|c: char| !c.is_alphanumeric());
    runs.flat_map(move |run| run.split(stands_alone).chain(run.matches(stands_alone))).filter(|word| !word.is_empty())
}

pub(super) fn has_plain_word(text: &str, word: &str) -> bool {
    let is_prefix = length(word) >= PREFIX_CHARS;
    text.contains(word) && plain_words(text).any(|own| if is_prefix { own.starts_with(word) } else { own == word })
}

/// One stands alone after a word of another script, as in `API는`.
pub(super) fn is_particle(word: &str) -> bool {
    PARTICLES.split(' ').any(|particle| particle == word)
}

fn without_particle(word: &str) -> &str {
    let stem = |particles: &str, least: usize| {
        particles.split(' ').find_map(|particle| word.strip_suffix(particle)).filter(|stem| length(stem) >= least)
    };
    stem(PARTICLES, 2).or(stem(SURE_PARTICLES, 1)).unwrap_or(word)
}

/// Each three characters in a row, which finds a word with no dictionary.
fn triples(run: &str) -> Vec<&str> {
    let bounds = Vec::from_iter(run.char_indices().map(|(at, _)| at).chain([run.len()]));
    bounds.windows(bounds.len().min(4)).map(|window| &run[window[0]..window[window.len() - 1]]).collect()
}

fn length(word: &str) -> usize {
    word.chars().count()
}
