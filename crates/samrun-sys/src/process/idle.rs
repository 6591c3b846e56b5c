//! Tells a command that hangs from one that works in silence.

use std::fmt;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

/// How long a command may go without printing and without any other sign of work.
pub struct IdleLimit {
    limit: Duration,
    last_active: Instant,
    /// When the command last did something other than print, if it ever did.
    last_work: Box<dyn FnMut() -> Option<std::time::Instant> + Send>,
}

impl IdleLimit {
    /// `last_work` is asked only when the command has printed nothing for the whole limit.
    pub fn new(
        limit: Duration,
        last_work: impl FnMut() -> Option<std::time::Instant> + Send + 'static,
    ) -> Self {
        Self {
            limit,
            last_active: Instant::now(),
            last_work: Box::new(last_work),
        }
    }

    pub(super) fn restart(&mut self) {
        self.last_active = Instant::now();
    }

    /// Resolves, to the limit, once the command has been idle for that long.
    pub(super) async fn reached(idle: Option<&mut Self>) -> Duration {
        let Some(idle) = idle else {
            return std::future::pending().await;
        };

        loop {
            sleep_until(idle.last_active + idle.limit).await;
            match (idle.last_work)().map(Instant::from_std) {
                Some(worked) if worked > idle.last_active => idle.last_active = worked,
                _ => return idle.limit,
            }
        }
    }
}

impl fmt::Debug for IdleLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "IdleLimit({:?})", self.limit)
    }
}
