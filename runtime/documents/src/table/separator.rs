//! Works out which character separates the cells of a text.

/// Of equally good ones the last wins, since a comma is the likeliest to be a part of a cell.
const CANDIDATES: [u8; 4] = *b",|;\t";
const SAMPLED_LINES: usize = 200;
/// For a table of one column. No text holds it.
const NONE: u8 = 0;

/// The one that divides the longest run of lines: a title, a decimal comma or a list in a cell is not in the header.
pub(super) fn detect(text: &str) -> u8 {
    let lines = counts(text);
    let divided = Vec::from_iter(lines.iter().filter(|counts| counts.iter().any(|count| *count > 0)));
    let merit = |candidate: &usize| {
        let counts = Vec::from_iter(divided.iter().map(|counts| counts[*candidate]));
        let run = counts.split(|count| *count == 0).map(<[_]>::len).max();
        let lines_with = |count: &usize| (counts.iter().filter(|other| *other == count).count(), *count);
        (run, counts.iter().filter(|count| **count > 0).map(lines_with).max())
    };
    let best = (0..CANDIDATES.len()).max_by_key(merit).unwrap_or_default();
    let has = Vec::from_iter(lines.iter().map(|counts| counts[best] > 0));
    if CANDIDATES[best] == b',' && is_list_under_a_header(text, &has) {
        return NONE;
    }
    let is_usual = has.iter().filter(|has| **has).count() * 2 >= has.len();
    if is_usual || has.starts_with(&[true]) || has.ends_with(&[true, true]) { CANDIDATES[best] } else { NONE }
}

/// `amount` above `1,5`, or `name` above `Li, Bo`: as a title and a header, those would lose the first row.
fn is_list_under_a_header(text: &str, has_comma: &[bool]) -> bool {
    let second = text.trim_start().lines().nth(1).unwrap_or_default();
    let is_one_value = |(left, right): (&str, &str)| {
        !right.contains(',')
            && (right.starts_with(' ')
                || left.ends_with(|c: char| c.is_ascii_digit()) && right.starts_with(|c: char| c.is_ascii_digit()))
    };
    let others_fit = text.lines().take(SAMPLED_LINES).filter_map(|line| line.split_once(',')).all(is_one_value);
    has_comma.starts_with(&[false, true]) && second.contains(',') && others_fit
}

/// How often each candidate stands outside quotes, in each of the first lines that are not blank.
fn counts(text: &str) -> Vec<[usize; 4]> {
    let (mut lines, mut line) = (Vec::new(), [0; 4]);
    let (mut quoted, mut may_open, mut blank) = (false, true, true);
    for byte in text.bytes().chain([b'\n']) {
        match byte {
            // After a closing quote, another is an escaped one.
            b'"' if quoted || may_open => (quoted, may_open, blank) = (!quoted, true, false),
            _ if quoted => {}
            b' ' => {}
            b'\n' => {
                lines.extend((!blank).then_some(line));
                (line, may_open, blank) = ([0; 4], true, true);
                if lines.len() == SAMPLED_LINES {
                    break;
                }
            }
            _ => match CANDIDATES.iter().position(|candidate| *candidate == byte) {
                Some(candidate) => {
                    (line[candidate], may_open, blank) = (line[candidate] + 1, true, blank && byte == b'\t')
                }
                None => (may_open, blank) = (false, false),
            },
        }
    }
    lines
}
