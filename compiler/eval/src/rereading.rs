//! Counts what a search for all matches of a regex reads more than once.
//!
//! One search is linear, but it may read far past its match before it knows that no better one comes, and the next
//! reads that again: `.*b|a` is quadratic on `aaa…`. The `regex` crate does not say how far it read, so this follows
//! the same automaton.

use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::primitives::StateID;
use regex_automata::util::syntax;

/// So many searches are linear even if each reads the whole text.
const FREE_MATCHES: usize = 64;
/// Any search looks a little past its match.
const FREE_BYTES: usize = 16;
/// For each byte up to there.
const FREE_STATES: usize = 256;

pub struct Rereading<'a> {
    pattern: &'a str,
    ignores_case: bool,
    text: &'a [u8],
    matches: usize,
    from: usize,
    nfa: Option<NFA>,
    /// For each state, the last round that reached it. A round is one byte of one search.
    seen: Vec<u64>,
    round: u64,
    /// The states to follow, the most preferred last, and those for the next byte.
    pending: Vec<StateID>,
    next: Vec<StateID>,
}

impl<'a> Rereading<'a> {
    pub fn new(pattern: &'a str, ignores_case: bool, text: &'a str) -> Rereading<'a> {
        let (matches, from, nfa, seen, round, pending, next) = Default::default();
        Rereading { pattern, ignores_case, text: text.as_bytes(), matches, from, nfa, seen, round, pending, next }
    }

    /// Takes the end of each match in turn, and tells `pay` the work as it goes, in states visited.
    pub fn after_match<E>(&mut self, end: usize, pay: &mut dyn FnMut(usize) -> Result<(), E>) -> Result<(), E> {
        let mut from = std::mem::replace(&mut self.from, end);
        self.matches += 1;
        if self.matches == FREE_MATCHES {
            let syntax = syntax::Config::new().case_insensitive(self.ignores_case);
            self.nfa = NFA::compiler().syntax(syntax).build(self.pattern).ok();
            self.seen = vec![0; self.nfa.as_ref().map_or(0, |nfa| nfa.states().len())];
            pay(self.seen.len())?;
        }
        let Some(nfa) = self.nfa.clone() else { return Ok(()) };
        // An empty match that touches the last one, or splits a character, is skipped by another search.
        while let Some(found) = self.search(&nfa, from, end, pay)?.filter(|found| *found < end) {
            from = found + 1;
        }
        Ok(())
    }

    /// Where the first match ends.
    fn search<E>(
        &mut self,
        nfa: &NFA,
        from: usize,
        end: usize,
        pay: &mut dyn FnMut(usize) -> Result<(), E>,
    ) -> Result<Option<usize>, E> {
        let Rereading { text, seen, round, pending, next, .. } = self;
        let (mut at, mut found) = (from, None);
        pending.push(nfa.start_unanchored());
        while !pending.is_empty() {
            *round += 1;
            let (byte, mut visited) = (text.get(at).copied(), 0_usize);
            while let Some(id) = pending.pop() {
                if std::mem::replace(&mut seen[id.as_usize()], *round) == *round {
                    continue;
                }
                visited += 1;
                match nfa.state(id) {
                    State::ByteRange { trans } if byte.is_some_and(|byte| trans.matches_byte(byte)) => {
                        next.push(trans.next)
                    }
                    State::Sparse(ranges) => next.extend(byte.and_then(|byte| ranges.matches_byte(byte))),
                    State::Dense(table) => next.extend(byte.and_then(|byte| table.matches_byte(byte))),
                    State::Look { look, next } if nfa.look_matcher().matches(*look, text, at) => pending.push(*next),
                    State::Union { alternates } => pending.extend(alternates.iter().rev()),
                    State::BinaryUnion { alt1, alt2 } => pending.extend([*alt2, *alt1]),
                    State::Capture { next, .. } => pending.push(*next),
                    State::Match { .. } => {
                        found = Some(at);
                        pending.clear();
                    }
                    State::ByteRange { .. } | State::Look { .. } | State::Fail => {}
                }
            }
            pay(if at > end + FREE_BYTES { visited } else { visited.saturating_sub(FREE_STATES) })?;
            std::mem::swap(pending, next);
            pending.reverse();
            at += 1;
        }
        Ok(found)
    }
}
