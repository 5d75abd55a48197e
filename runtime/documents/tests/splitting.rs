//! Passages, with a tokenizer whose counts can be worked out by hand.

use flow_documents::{Document, Section, Splitter};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::read;

/// A word is a token for each 6 of its characters.
fn count(text: &str) -> usize {
    text.split_whitespace().map(|word| word.chars().count().div_ceil(6)).sum()
}

fn split(markdown: &str, tokens: usize, overlap: usize) -> Vec<String> {
    let passages = Splitter { tokens, overlap, count: &count }.split(&read("a.md", markdown.as_bytes()).unwrap());
    passages.into_iter().map(|passage| passage.text).collect()
}

#[test]
fn a_passage_keeps_to_one_section_and_begins_with_its_headings() {
    assert_eq!(split("# A\n\none\n\ntwo\n\n## B\n\nthree\n\n# C", 50, 5), ["A\n\none\n\ntwo", "A > B\n\nthree", "C"]);
}

#[test]
fn a_cut_falls_between_paragraphs_then_rows_then_sentences_then_words() {
    assert_eq!(split("A b c d e f.\n\nG h. I j k l.", 10, 0), ["A b c d e f.", "G h. I j k l."]);
    assert_eq!(split("- A b c d e\n- G h. I j k l", 10, 0), ["- A b c d e", "- G h. I j k l"]);
    assert_eq!(split("A b c d e f. G h\ni j k l.", 10, 0), ["A b c d e f.", "G h\ni j k l."]);
    assert_eq!(split("aa bb cc dd ee ff", 4, 0), ["aa bb cc", "dd ee ff"]);
    assert_eq!(split("今日は晴れです。明日は雨でしょう。", 2, 0), ["今日は晴れです。", "明日は雨でしょう。"]);
}

#[test]
fn the_overlap_is_whole_sentences_where_they_fit() {
    let passages = split("A a a. B b b. C c c. D d d. E e e.", 10, 4);
    assert_eq!(passages, ["A a a. B b b. C c c.", "C c c. D d d. E e e."]);
    assert_eq!(split("aa bb cc dd ee ff", 4, 1), ["aa bb cc", "cc dd ee ff"]);
    assert_eq!(split("| a b c d e\n| f g h i j", 10, 4), ["| a b c d e", "| f g h i j"]);
}

#[test]
fn headings_that_would_crowd_out_the_text_are_given_once() {
    assert_eq!(split("# a b c d e f\n\ng h i j k l", 8, 0), ["a b c d e f", "g h i j k l"]);
}

#[test]
fn any_text_is_kept_whole_and_in_order_within_the_limits() {
    let mut random = StdRng::seed_from_u64(6);
    for _ in 0..300 {
        // Every character is distinct, so a passage's place in the text can be told.
        let mut letters = ('\u{4e00}'..).map(String::from);
        let mut block = |random: &mut StdRng| {
            let word = |_| {
                let longest = if random.random_ratio(1, 30) { 400 } else { 8 };
                let word: String = letters.by_ref().take(random.random_range(1..longest)).collect();
                word + [" ", " ", " ", ". ", "\n", "\n| ", "。", &" ".repeat(300)][random.random_range(0..8)]
            };
            (0..40).map(word).collect::<String>().trim_end().to_owned()
        };
        let blocks: Vec<String> = (0..random.random_range(1..5)).map(|_| block(&mut random)).collect();
        let section = Section { headings: vec!["H".into()], page: Some(2), blocks };
        let tokens = random.random_range(8..100);
        let splitter = Splitter { tokens, overlap: random.random_range(0..=tokens / 2), count: &count };
        let letters_of = |text: &str| text.chars().filter(|letter| *letter >= '\u{4e00}').collect::<String>();
        let (whole, mut seen) = (letters_of(&section.blocks.concat()), String::new());
        for passage in splitter.split(&Document { sections: vec![section], unread_pages: Vec::new() }) {
            assert!(count(&passage.text) <= tokens && passage.text.starts_with("H\n\n"), "{passage:?}");
            assert_eq!((passage.heading.as_deref(), passage.page), (Some("H"), Some(2)));
            let last = seen.chars().last().unwrap_or('\0');
            let new = passage.text.find(|letter| letter > last && letter >= '\u{4e00}').unwrap_or(passage.text.len());
            let repeated = passage.text[..new].rfind(|letter| letter >= '\u{4e00}').map_or(3, |at| at + 3);
            assert!(count(&passage.text[3..repeated]) <= splitter.overlap, "{passage:?}");
            seen += &letters_of(&passage.text[new..]);
        }
        assert_eq!(seen, whole);
    }
}
