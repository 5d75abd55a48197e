//! `.env` in the working directory. No message here shows a value, since any may be a key.

use std::fs::File;
use std::io::Read;
use std::path::Path;

// The library of the package `dotenv-ng`.
use dotenv::{EnvLoader, EnvMap, EnvSequence, Error};

use crate::exit::Stop;

const NAME: &str = ".env";
const MAX_BYTES: u64 = 1 << 20;

/// Sets each variable of the file that is not set yet, and says whether there was one.
pub fn load() -> Result<bool, Stop> {
    // Python's virtual environments are often folders of this name.
    if !Path::new(NAME).is_file() {
        return Ok(false);
    }
    let variables = read().and_then(|text| parse(&text));
    let mut variables = variables.map_err(|problem| Stop::Usage(format!("cannot read {NAME}: {problem}")))?;
    variables.retain(|name, _| std::env::var_os(name).is_none());
    for (name, value) in variables.iter() {
        // Libraries read their settings, such as a proxy or a bucket's key, from the environment alone.
        #[allow(unsafe_code, reason = "no other thread exists yet")]
        unsafe {
            std::env::set_var(name, value);
        }
    }
    Ok(!variables.is_empty())
}

fn read() -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(NAME).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? as u64 > MAX_BYTES {
        return Err("it is larger than 1 MiB".to_owned());
    }
    // What Windows PowerShell's `>` writes.
    if let Some(bytes) = bytes.strip_prefix(&[0xff, 0xfe]) {
        let units: Vec<u16> = bytes.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)).collect();
        return String::from_utf16(&units).map_err(|_| "it is not valid UTF-16; save it as UTF-8".to_owned());
    }
    String::from_utf8(bytes).map_err(|error| {
        let lines = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n');
        format!("line {} is not UTF-8; save the file as UTF-8", lines.count())
    })
}

fn parse(text: &str) -> Result<EnvMap, String> {
    // With substitution, the password `pa$word` would become `pa`.
    let loader = EnvLoader::with_reader(text.as_bytes()).sequence(EnvSequence::InputOnly).substitution(false);
    let variables = loader.load().map_err(|error| match error {
        Error::Parse(error, _) => format!("line {}: {}. Each line is NAME=value", error.line(), error.kind()),
        other => other.to_string(),
    })?;
    // `KEY=#abc` is a value to a shell, and a comment to the parser.
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        if let Some((left, rest)) = line.split_once("=#")
            && let [name] | ["export", name] = left.split_whitespace().collect::<Vec<_>>()[..]
            && rest.starts_with(|c: char| !c.is_whitespace())
            && variables.get(name).is_some_and(String::is_empty)
        {
            return Err(format!("line {number}: the value of {name} begins with `#`, so put it in quotes"));
        }
    }
    Ok(variables)
}
