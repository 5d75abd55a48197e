//! The HTML that a document or a slide is written as.

use flow_markup::escape_html;

use crate::FILE_LIMIT;
use crate::archive::Fault;

/// Word and PowerPoint both have this many.
pub(super) const LEVELS: usize = 9;

/// An item of a list.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub level: usize,
    /// `None` for a bullet.
    pub number: Option<u32>,
}

pub(super) struct Cell {
    pub html: String,
    pub columns: u32,
}

#[derive(Default)]
pub(super) struct Page {
    html: String,
    /// The last item of each list that is open, from the outermost.
    lists: Vec<Item>,
}

impl Page {
    /// A file can refer to one long text many times, so each piece is counted as it is written.
    pub fn push(&mut self, html: &str) -> Result<(), Fault> {
        if self.html.len() + html.len() > FILE_LIMIT {
            return Err(Fault::TooLarge);
        }
        self.html.push_str(html);
        Ok(())
    }

    pub fn text(&mut self, text: &str) -> Result<(), Fault> {
        self.push(&escape_html(text))
    }

    pub fn link(&mut self, url: Option<&str>, html: &str) -> Result<(), Fault> {
        match url {
            Some(url) => self.push(&format!("<a href=\"{}\">{html}</a>", escape_html(url))),
            None => self.push(html),
        }
    }

    pub fn block(&mut self, tag: &str, html: &str) -> Result<(), Fault> {
        // An empty paragraph does not end a list.
        if html.trim().is_empty() {
            return Ok(());
        }
        self.close_lists(0)?;
        self.push(&format!("<{tag}>{html}</{tag}>"))
    }

    pub fn item(&mut self, item: Item, html: &str) -> Result<(), Fault> {
        if html.trim().is_empty() {
            return Ok(());
        }
        self.close_lists(self.lists.iter().take_while(|open| open.level <= item.level).count())?;
        if let Some(last) = self.lists.last().copied().filter(|last| last.level == item.level) {
            if last.number.map(|number| number.saturating_add(1)) == item.number {
                self.lists.pop();
                self.lists.push(item);
                return self.push(&format!("</li><li>{html}"));
            }
            self.close_lists(self.lists.len() - 1)?;
        }
        self.lists.push(item);
        match item.number {
            Some(number) => self.push(&format!("<ol start=\"{number}\"><li>{html}")),
            None => self.push(&format!("<ul><li>{html}")),
        }
    }

    /// The first row is the header, since Markdown has no table without one.
    pub fn table(&mut self, rows: &mut dyn Iterator<Item = Result<Vec<Cell>, Fault>>) -> Result<(), Fault> {
        self.close_lists(0)?;
        self.push("<table>")?;
        for (index, row) in rows.enumerate() {
            let tag = if index == 0 { "th" } else { "td" };
            self.push("<tr>")?;
            for Cell { html, columns } in row? {
                let span = if columns > 1 { format!(" colspan=\"{columns}\"") } else { String::new() };
                self.push(&format!("<{tag}{span}>{html}</{tag}>"))?;
            }
            self.push("</tr>")?;
        }
        self.push("</table>")
    }

    pub fn close_lists(&mut self, kept: usize) -> Result<(), Fault> {
        for open in self.lists.split_off(kept).into_iter().rev() {
            self.push(if open.number.is_some() { "</li></ol>" } else { "</li></ul>" })?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<String, Fault> {
        self.close_lists(0).map(|()| self.html)
    }
}
