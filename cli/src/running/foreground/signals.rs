//! Ctrl-C and the other requests to stop.

use flow_protocol::FlowError;

pub const INTERRUPT: u8 = 2;

/// From when it is made, these signals no longer kill the process.
pub struct Signals {
    #[cfg(unix)]
    streams: [tokio::signal::unix::Signal; 2],
    #[cfg(windows)]
    stream: tokio::signal::windows::CtrlC,
}

fn cannot_listen(error: std::io::Error) -> FlowError {
    FlowError::internal(format!("cannot listen for signals: {error}"))
}

#[cfg(unix)]
impl Signals {
    const TERMINATE: u8 = 15;

    pub fn listen() -> Result<Signals, FlowError> {
        let listen = |number: u8| tokio::signal::unix::signal(i32::from(number).into()).map_err(cannot_listen);
        Ok(Signals { streams: [listen(INTERRUPT)?, listen(Signals::TERMINATE)?] })
    }

    /// Gives the signal's number.
    pub async fn next(&mut self) -> u8 {
        let [interrupt, terminate] = &mut self.streams;
        tokio::select! {
            _ = interrupt.recv() => INTERRUPT,
            _ = terminate.recv() => Signals::TERMINATE,
        }
    }
}

#[cfg(windows)]
impl Signals {
    pub fn listen() -> Result<Signals, FlowError> {
        Ok(Signals { stream: tokio::signal::windows::ctrl_c().map_err(cannot_listen)? })
    }

    pub async fn next(&mut self) -> u8 {
        self.stream.recv().await;
        INTERRUPT
    }
}
