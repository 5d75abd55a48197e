#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Candle's own workers spin while they wait for each other, which makes embedding several times slower on a busy
    // machine. Local models share out their work with rayon, and candle has no other switch.
    #[allow(unsafe_code, reason = "no other thread exists yet")]
    unsafe {
        std::env::set_var("CANDLE_NUM_THREADS", "1");
    }
    // Each call in flight has a socket, and the usual soft limit is 1,024.
    drop(rlimit::increase_nofile_limit(1 << 16));
    flow_cli::main()
}
