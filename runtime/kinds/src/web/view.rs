//! What a model is shown of a page. A conversation only grows, so a page that it has seen is told by its changes.

use rustc_hash::FxHashSet;

use crate::models::beginning;

/// A page up to this many bytes is always shown whole, which is easier to read than its changes.
const SMALL_PAGE: usize = 2000;

#[derive(Default)]
pub(super) struct View {
    max_chars: usize,
    last: Vec<String>,
}

impl View {
    pub fn new(max_chars: usize) -> View {
        View { max_chars, last: Vec::new() }
    }

    /// With a `part`, that part is shown whatever was shown before.
    pub fn show(&mut self, page: Vec<String>, part: Option<usize>) -> String {
        let text = page.join("\n");
        let changes = (part.is_none() && text.len() > SMALL_PAGE).then(|| changes(&self.last, &page));
        self.last = page;
        match changes.filter(|changes| changes.len() <= self.max_chars.min(text.len() / 2)) {
            Some(changes) => changes,
            None => self.part(&text, part.unwrap_or(1)),
        }
    }

    fn part(&self, mut rest: &str, number: usize) -> String {
        let mut parts = Vec::new();
        while !rest.is_empty() {
            let most = beginning(rest, self.max_chars);
            let line_end = most.rfind('\n').filter(|_| most.len() < rest.len());
            let (part, later) =
                rest.split_at(line_end.map_or(most.len().max(rest.ceil_char_boundary(1)), |end| end + 1));
            parts.push(part);
            rest = later;
        }
        match (parts.get(number.saturating_sub(1)), parts.len()) {
            (Some(whole), 1) => (*whole).to_owned(),
            (Some(part), count) => format!("{part}\n[Part {number} of {count}. `read` shows the others.]"),
            (None, count) => format!("The page has no part {number}. Its last is part {count}."),
        }
    }
}

fn changes(before: &[String], after: &[String]) -> String {
    if before == after {
        return "The page did not change.".to_owned();
    }
    let only_in = |these: &[String], others: &[String]| {
        let others: FxHashSet<&String> = others.iter().collect();
        these.iter().filter(|line| !others.contains(line)).map(|line| format!("\n{line}")).collect::<String>()
    };
    match (only_in(before, after), only_in(after, before)) {
        (gone, new) if gone.is_empty() && new.is_empty() => "Lines of the page moved. `read` shows it.".to_owned(),
        (gone, new) => format!("The page changed in part.\nThese lines are gone:{gone}\nThese lines are new:{new}"),
    }
}
