//! A streamed reply is read the same however its bytes are split, in each of the three protocols.
#![no_main]

mod edit;

use std::collections::BTreeSet;

use flow_protocol::{Api, FinishReason, FlowError};
use flow_providers::{StreamReader, WireReply};
use libfuzzer_sys::fuzzer_mutate;
use rand::prelude::*;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let piece = 1 + bytes.iter().map(|byte| usize::from(*byte)).sum::<usize>() % 7;
    for api in [Api::Chat, Api::Responses, Api::Messages] {
        let (whole, split) = (read(api, bytes, usize::MAX), read(api, bytes, piece));
        assert_eq!(without_made_up_ids(&whole), without_made_up_ids(&split), "{api:?} in pieces of {piece}");
        match whole.1 {
            Ok(draft) => {
                let ids: BTreeSet<_> = draft.calls.iter().map(|call| &call.id).filter(|id| !id.is_empty()).collect();
                assert_eq!(ids.len(), draft.calls.len(), "an id is empty or repeated");
                assert!(draft.finish != FinishReason::ToolCalls || !draft.calls.is_empty());
            }
            Err(error) => assert!(!error.message.is_empty()),
        }
    }
});

// Half of the changes are made in the JSON of one event, which stays valid.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = StdRng::seed_from_u64(seed.into());
    let text = String::from_utf8_lossy(&data[..size]);
    if random.random()
        && let Some(event) = text.lines().filter_map(|line| line.strip_prefix("data:")).choose(&mut random)
        && let Ok(mut json) = serde_json::from_str(event)
    {
        edit::edit(&mut json, &mut random);
        let edited = text.replacen(event, &json.to_string(), 1);
        if edited.len() <= max_size {
            data[..edited.len()].copy_from_slice(edited.as_bytes());
            return edited.len();
        }
    }
    fuzzer_mutate(data, size, max_size)
});

/// The tokens that were passed on, and the reply.
type Read = (Vec<String>, Result<WireReply, FlowError>);

fn read(api: Api, bytes: &[u8], piece: usize) -> Read {
    let mut tokens = Vec::new();
    let on_text = &mut |token: &str| tokens.push(token.to_owned());
    let mut reader = StreamReader::new(api, &|_| {});
    let reply = bytes.chunks(piece).try_for_each(|bytes| reader.push(bytes, on_text));
    let reply = reply.and_then(|()| reader.finish(on_text));
    (tokens, reply)
}

/// A call with no usable id is given `call_` and 16 random digits.
fn without_made_up_ids(read: &Read) -> String {
    let is_random = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    let written = format!("{read:?}");
    written.split("call_").map(|rest| if rest.get(..16).is_some_and(is_random) { &rest[16..] } else { rest }).collect()
}
