//! Chooses the part of a reply that is its answer, and reads that as a type.

use std::sync::Arc;

use flow_ir::{FileRef, Program, Type, Value};
use serde_json::Value as Json;

use crate::Problems;
use crate::extract::{Candidate, split};
use crate::fit::key_for;
use crate::lenient::parse_in;

/// The keys under which a model wraps a lone string, number or constant.
const ANSWER_KEYS: [&str; 4] = ["value", "answer", "result", "response"];

pub struct Reader<'a> {
    pub program: &'a Program,
    /// The only files that the model may name. Of two with one name, the later counts.
    pub files: &'a [Arc<FileRef>],
}

impl Reader<'_> {
    /// Reads a whole reply. The caller must not pass one that the token limit cut off: `12` may have been `125`.
    pub fn read(&self, reply: &str, ty: &Type) -> Result<Value, Problems> {
        if let Ok(json) = parse_in(self.program.edition, reply) {
            return self.fit_whole(reply, &json, ty);
        }
        let (answer, candidates) = split(self.program.edition, reply.trim_start_matches('\u{feff}'));
        let answer = unfenced(answer);
        if answer.is_empty() {
            return Err(Problems::whole("the reply has no answer"));
        }
        match parse_in(self.program.edition, answer) {
            Ok(json) => return self.fit_whole(answer, &json, ty),
            Err(error) if error.is_about_backslashes() => return Err(Problems::whole(error.to_string())),
            Err(_) => {}
        }
        match self.program.resolve(self.program.resolve(ty).required()) {
            Type::String => Ok(Value::string(answer)),
            _ if candidates.is_empty() => self.read_lines(answer, ty),
            Type::Record(_) | Type::List(_) | Type::Map(_) | Type::Json => self.read_candidates(candidates, ty),
            _ => self.read_candidates(candidates, ty).or_else(|problems| self.read_lines(answer, ty).or(Err(problems))),
        }
    }

    /// `json` is all of `text`. Where a string is wanted, a reply such as `1.50` is that text.
    fn fit_whole(&self, text: &str, json: &Json, ty: &Type) -> Result<Value, Problems> {
        match self.fit_answer(json, ty) {
            Err(problems) if json.is_number() || json.is_boolean() => {
                self.fit(&text.trim().into(), ty).or(Err(problems))
            }
            fitted => fitted,
        }
    }

    /// As `fit`, but the answer may be wrapped in an object with one key.
    fn fit_answer(&self, json: &Json, ty: &Type) -> Result<Value, Problems> {
        self.fit(json, ty).or_else(|problems| match json.as_object().map(Vec::from_iter).as_deref() {
            Some([(key, inner)]) if !self.resembles(json, ty) => match inner {
                Json::Array(_) | Json::Object(_) if self.resembles(inner, ty) => self.fit(inner, ty),
                _ if ANSWER_KEYS.contains(&key.as_str()) => self.fit(inner, ty).or(Err(problems)),
                _ => Err(problems),
            },
            _ => Err(problems),
        })
    }

    /// Whether `json` looks like an attempt at `ty`, right or wrong.
    fn resembles(&self, json: &Json, ty: &Type) -> bool {
        match (self.program.resolve(ty), json) {
            (Type::Record(fields), Json::Object(object)) => {
                fields.iter().any(|field| key_for(object, field, fields).is_some())
            }
            (ty @ (Type::Optional(_) | Type::Union(_)), _) => ty.parts().any(|case| self.resembles(json, case)),
            (Type::List(_), Json::Array(_)) | (Type::Map(_), Json::Object(_)) | (Type::Json, _) => true,
            _ => false,
        }
    }

    /// Sets aside what is plainly not the answer. All that remains must fit and agree: choosing would be guessing.
    fn read_candidates(&self, mut candidates: Vec<Candidate>, ty: &Type) -> Result<Value, Problems> {
        let wants_record = matches!(self.program.resolve(ty), Type::Record(_));
        prefer(&mut candidates, |candidate| match &candidate.json {
            Ok(json) => self.resembles(json, ty),
            Err(_) => candidate.opener == '{' || !wants_record,
        });
        prefer(&mut candidates, |candidate| {
            candidate.stands_alone || candidate.json.as_ref().is_err_and(|error| error.is_cut_off())
        });
        let values = candidates.iter().map(|candidate| match &candidate.json {
            Ok(json) => self.fit_answer(json, ty),
            Err(error) => Err(Problems::whole(error.to_string())),
        });
        only(values.collect::<Result<Vec<_>, _>>()?.into_iter(), ty)
    }

    /// Looks for a lone value on a line of its own, or after a label such as `Answer:`. One inside a sentence is
    /// not taken, since the sentence may deny it.
    fn read_lines(&self, answer: &str, ty: &Type) -> Result<Value, Problems> {
        let read = |text: &str| {
            let text = text.trim_matches(|c: char| c.is_whitespace() || "*`".contains(c));
            let text = text.trim_end_matches(['.', '!', '*', '`']);
            match parse_in(self.program.edition, text) {
                Ok(json) => self.fit(&json, ty).ok(),
                Err(_) if *self.program.resolve(ty).required() == Type::Json => None,
                Err(_) => self.fit(&Json::from(text), ty).ok(),
            }
        };
        if !matches!(self.program.resolve(ty), Type::Json | Type::Optional(_))
            && let Ok(value) = self.fit(&Json::from(answer), ty)
        {
            return Ok(value);
        }
        let values = answer.lines().filter_map(|line| read(line).or_else(|| read(line.split_once(": ")?.1)));
        only(values, ty)
    }
}

/// Keeps those that pass `test`, if any does.
fn prefer(candidates: &mut Vec<Candidate>, test: impl Fn(&Candidate) -> bool) {
    if candidates.iter().any(&test) {
        candidates.retain(test);
    }
}

fn only(mut values: impl Iterator<Item = Value>, ty: &Type) -> Result<Value, Problems> {
    match values.next() {
        None => Err(Problems::whole(format!("expected JSON for {ty}, found only prose"))),
        Some(first) if values.all(|other| other == first) => Ok(first),
        Some(_) => Err(Problems::whole("the reply has several different answers; give exactly one")),
    }
}

/// The inside of a code fence that is the whole text, or else the text.
fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let inside = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let inside = inside.filter(|inside| !inside.contains("\n```"));
    inside.map_or(text, |inside| inside.split_once('\n').map_or(inside, |(_, code)| code).trim())
}
