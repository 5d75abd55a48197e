//! Text with places where a line may end, and the printer that chooses among them.

const WIDTH: usize = 120;
pub(super) const INDENT: &str = "  ";

pub(super) enum Doc<'t> {
    /// An empty one on a line of its own is a blank line, with no indent.
    Text(&'t str),
    /// Takes no part in deciding what fits.
    Comment(&'t str),
    /// One space, unless a line ends here.
    Space,
    /// Ends the line. Several in a row end it once.
    Line,
    BlankLine,
    /// `flat` if the enclosing group is on one line, and else a line break and then `broken`.
    Soft {
        flat: &'static str,
        broken: &'static str,
    },
    Indent(Vec<Doc<'t>>),
    /// On one line if that fits. It holds no [`Doc::Line`].
    Group(Vec<Doc<'t>>),
}

impl Doc<'_> {
    pub const fn soft(flat: &'static str) -> Self {
        Doc::Soft { flat, broken: "" }
    }
}

/// What is left to print of one list of docs.
#[derive(Clone, Copy)]
struct Frame<'d> {
    docs: &'d [Doc<'d>],
    depth: usize,
    flat: bool,
}

/// Holds white space back until text follows, so that no line ends in it.
struct Page {
    text: String,
    newline: &'static str,
    column: usize,
    owed_lines: usize,
    owed_depth: usize,
    owes_space: bool,
}

impl Page {
    fn end_line(&mut self, count: usize, depth: usize) {
        self.owed_lines = self.owed_lines.max(count);
        self.owed_depth = depth;
    }

    fn next_column(&self) -> usize {
        if self.owed_lines > 0 { self.owed_depth * INDENT.len() } else { self.column + usize::from(self.owes_space) }
    }

    fn write(&mut self, text: &str) {
        self.column = self.next_column();
        if self.text.is_empty() {
            self.column = 0;
        } else if self.owed_lines > 0 {
            self.text.extend(std::iter::repeat_n(self.newline, self.owed_lines));
            self.text.extend(std::iter::repeat_n(INDENT, if text.is_empty() { 0 } else { self.owed_depth }));
        } else if self.owes_space {
            self.text.push(' ');
        }
        (self.owed_lines, self.owes_space) = (0, false);
        self.text.push_str(text);
        self.column = match text.rsplit_once('\n') {
            Some((_, last)) => last.chars().count(),
            None => self.column + text.chars().count(),
        };
    }
}

pub(super) fn print(docs: &[Doc], newline: &'static str) -> String {
    let mut page = Page { text: String::new(), newline, column: 0, owed_lines: 0, owed_depth: 0, owes_space: false };
    let mut stack = vec![Frame { docs, depth: 0, flat: false }];
    while let Some(Frame { docs, depth, flat }) = stack.pop() {
        let Some((doc, docs)) = docs.split_first() else { continue };
        stack.push(Frame { docs, depth, flat });
        match doc {
            Doc::Text(text) | Doc::Comment(text) => page.write(text),
            Doc::Space => page.owes_space = true,
            Doc::Line => page.end_line(1, depth),
            Doc::BlankLine => page.end_line(2, depth),
            Doc::Soft { flat: "", .. } if flat => {}
            Doc::Soft { flat: text, .. } if flat => page.write(text),
            Doc::Soft { broken, .. } => {
                page.end_line(1, depth);
                if !broken.is_empty() {
                    page.write(broken);
                }
            }
            Doc::Indent(docs) => stack.push(Frame { docs, depth: depth + 1, flat }),
            Doc::Group(docs) => {
                let flat = flat || fits(docs, &stack, page.next_column());
                stack.push(Frame { docs, depth, flat });
            }
        }
    }
    if !page.text.is_empty() {
        page.text.push_str(newline);
    }
    page.text
}

/// Whether `group` fits on this line, with what must follow it there.
fn fits(group: &[Doc], rest: &[Frame], mut column: usize) -> bool {
    let mut parts = [(group, true)].into_iter().chain(rest.iter().rev().map(|frame| (frame.docs, frame.flat)));
    parts.find_map(|(docs, flat)| measure(docs, flat, &mut column)).unwrap_or(true)
}

/// Whether the line fits, once it has ended or overflowed.
fn measure(docs: &[Doc], flat: bool, column: &mut usize) -> Option<bool> {
    docs.iter().find_map(|doc| {
        let text = match doc {
            Doc::Text(text) => text,
            Doc::Soft { flat: text, .. } if flat => text,
            Doc::Space => {
                *column += 1;
                return None;
            }
            Doc::Indent(docs) | Doc::Group(docs) => return measure(docs, flat, column),
            Doc::Comment(_) | Doc::Line | Doc::BlankLine | Doc::Soft { .. } => return Some(true),
        };
        *column += text.chars().take(WIDTH + 1).take_while(|&c| c != '\n').count();
        (*column > WIDTH || text.contains('\n')).then_some(*column <= WIDTH)
    })
}
