//! Prints how many seconds it takes just to parse a file, which is the floor of `flow check`.

use std::hint::black_box;
use std::time::Instant;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let Some(path) = std::env::args().find(|argument| argument.ends_with(".flow")) else {
        return eprintln!("Usage: cargo bench --bench parse -- FILE.flow");
    };
    let text = std::fs::read_to_string(path).unwrap();
    let once = |_| {
        let start = Instant::now();
        let parse = black_box(flow_grammar::parse(text.as_str()));
        assert!(parse.errors.is_empty());
        start.elapsed()
    };
    let mut times: Vec<_> = (0..9).map(once).collect();
    times.sort();
    println!("{}", times[times.len() / 2].as_secs_f64());
}
