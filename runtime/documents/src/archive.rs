//! The zip archives that Office files are.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, Cursor, Read};

use zip::ZipArchive;

pub(crate) const UNPACKED_LIMIT: u64 = 256 << 20;
/// How an encrypted Office file and one in the old binary formats both begin.
pub(crate) const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

pub(crate) enum Fault {
    TooLarge,
    Damaged(String),
}

impl Fault {
    pub fn damaged(reason: impl Display) -> Fault {
        Fault::Damaged(reason.to_string())
    }
}

pub(crate) struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// Each part's index and size, by its name in lower case.
    parts: HashMap<String, (usize, u64)>,
    /// A part counts each time that it is read, since a file can refer to one many times.
    read: u64,
}

impl<'a> Archive<'a> {
    /// An archive states the size of each part, and is then held to it.
    pub fn open(bytes: &'a [u8]) -> Result<Archive<'a>, Fault> {
        let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(Fault::damaged)?;
        let (mut total, mut parts) = (0u64, HashMap::new());
        for index in 0..zip.len() {
            let part = zip.by_index(index).map_err(Fault::damaged)?;
            total = total.saturating_add(part.size());
            if total > UNPACKED_LIMIT {
                return Err(Fault::TooLarge);
            }
            let name = String::from_utf8_lossy(part.name_raw()).to_lowercase().replace('\\', "/");
            let known: &mut (usize, u64) = parts.entry(name).or_insert((index, 0));
            known.1 = known.1.max(part.size());
        }
        for index in 0..zip.len() {
            let part = zip.by_index(index).map_err(Fault::damaged)?;
            let stated = part.size();
            if io::copy(&mut part.take(stated + 1), &mut io::sink()).map_err(Fault::damaged)? > stated {
                return Err(Fault::damaged("a part is larger than it says"));
            }
        }
        Ok(Archive { zip, parts, read: 0 })
    }

    pub fn has(&self, name: &str) -> bool {
        self.parts.contains_key(&name.to_lowercase())
    }

    pub fn largest_ending_in(&self, ending: &str) -> u64 {
        self.parts.iter().filter(|(name, _)| name.ends_with(ending)).map(|(_, (_, size))| *size).max().unwrap_or(0)
    }

    /// A part in UTF-8, or in UTF-16 with a byte order mark.
    pub fn text(&mut self, name: &str) -> Result<String, Fault> {
        let missing = || Fault::damaged(format!("it has no {name}"));
        let (index, size) = *self.parts.get(&name.to_lowercase()).ok_or_else(missing)?;
        self.read += size;
        if self.read > UNPACKED_LIMIT {
            return Err(Fault::TooLarge);
        }
        let mut bytes = Vec::new();
        self.zip.by_index(index).map_err(Fault::damaged)?.read_to_end(&mut bytes).map_err(Fault::damaged)?;
        let text = match encoding_rs::Encoding::for_bom(&bytes) {
            Some(_) => crate::decode(&bytes, None).ok().map(String::from),
            None => String::from_utf8(bytes).ok(),
        };
        text.ok_or_else(|| Fault::damaged(format!("{name} is not text")))
    }
}
