//! The link to the coordinator, which outlasts any one connection.
//!
//! Invariant: a call is repeated until it is answered. Before each new try the coordinator is
//! looked up again, so one that came back elsewhere, or with new tokens, is found.

use std::sync::Mutex;
use std::time::Duration;

use swarmtune_proto::{CallError, Client, Locator};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// The longest gap between heartbeats or tries, and so the time that a `cancel` takes.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// How long an address that has never answered is tried, before it is taken for a mistake. A join
/// file is waited for without end, since its coordinator may still be in a batch queue.
const FIRST_CONTACT: Duration = Duration::from_secs(30);

pub(crate) struct Link {
    locator: Locator,
    started: Instant,
    state: Mutex<State>,
    /// Ends every call's pause when one of them gets through.
    is_back: Notify,
}

struct State {
    client: Option<Client>,
    /// How many clients have been given up.
    turn: usize,
    has_answered: bool,
    is_down: bool,
    pace: Duration,
}

impl Link {
    pub fn new(locator: Locator) -> Link {
        let state = State {
            client: None,
            turn: 0,
            has_answered: false,
            is_down: false,
            pace: LONGEST_PAUSE,
        };
        Link { locator, started: Instant::now(), state: Mutex::new(state), is_back: Notify::new() }
    }

    /// The time between heartbeats. Two can go missing before a lease does.
    pub fn pace(&self) -> Duration {
        self.state.lock().unwrap().pace
    }

    pub fn set_lease(&self, lease: Duration) {
        self.state.lock().unwrap().pace = (lease / 4).clamp(FIRST_PAUSE, LONGEST_PAUSE);
    }

    pub fn has_answered(&self) -> bool {
        self.state.lock().unwrap().has_answered
    }

    /// Makes a call, as often as it takes.
    ///
    /// # Errors
    /// Only what waiting cannot mend.
    pub async fn call<T, F>(&self, call: impl Fn(Client) -> F) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, CallError>>,
    {
        let mut pause = FIRST_PAUSE;
        loop {
            let (turn, client) = self.client();
            let error = match client {
                Ok(client) => match call(client.clone()).await {
                    Ok(answer) => {
                        self.answered(&client);
                        return Ok(answer);
                    }
                    Err(error) => error,
                },
                Err(error) => error,
            };
            self.failed(turn, error)?;
            // The jitter keeps a thousand workers from coming back in step.
            let jitter = 0.5 + (crate::random_id() % 512) as f64 / 1024.0;
            timeout(pause.mul_f64(jitter), self.is_back.notified()).await.ok();
            pause = (pause * 2).min(self.pace());
        }
    }

    fn client(&self) -> (usize, Result<Client, CallError>) {
        let mut state = self.state.lock().unwrap();
        let client = state.client.clone().map_or_else(|| self.locator.client(state.turn), Ok);
        state.client = client.as_ref().ok().cloned();
        (state.turn, client)
    }

    fn answered(&self, client: &Client) {
        let mut state = self.state.lock().unwrap();
        if state.is_down || !state.has_answered {
            tracing::info!("connected to the coordinator at {}", client.address());
            self.is_back.notify_waiters();
        }
        (state.has_answered, state.is_down) = (true, false);
    }

    /// Gives up the `turn`th client, or returns `error` if another would fare no better.
    fn failed(&self, turn: usize, error: CallError) -> Result<(), CallError> {
        let mut state = self.state.lock().unwrap();
        let may_pass = match error {
            CallError::Unavailable(_) | CallError::Failed(_) => true,
            CallError::Denied(_) => self.locator.rereads_token(),
            CallError::Incompatible(_) | CallError::NotFound(_) | CallError::Mistake(_) => false,
        };
        let is_patient = state.has_answered || matches!(self.locator, Locator::File(_));
        if !may_pass || (!is_patient && self.started.elapsed() > FIRST_CONTACT) {
            return Err(error);
        }
        if state.turn == turn {
            if !state.is_down {
                tracing::warn!("{error}; trying again");
            }
            (state.client, state.turn, state.is_down) = (None, turn + 1, true);
        }
        Ok(())
    }
}
