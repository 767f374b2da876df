//! This module turns a panic into an error. Only the panic's place in the source is shown, since its message could
//! quote a secret.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use anyhow::{Result, anyhow};

thread_local! {
    /// The place in the source of this thread's last panic.
    static PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Runs `work`, and returns an error if it panics. It replaces the panic hook of the whole process.
pub fn as_errors<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::set_hook(Box::new(|panic| PLACE.set(panic.location().map(ToString::to_string))));
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow!("helm nochange has a bug at {}", PLACE.take().unwrap_or_default())))
}
