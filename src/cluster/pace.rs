//! How many requests may be under way, and how fast they may follow each other.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::helm::settings::Settings;

const MOST_AT_ONCE: usize = 8;
const DEFAULT_BURST: usize = 100;
/// What Helm's client uses when only the burst is set.
const DEFAULT_QPS: f64 = 5.0;

pub struct Pace {
    qps: Option<f64>,
    burst: usize,
    started: Instant,
    /// When the requests so far will have been paid for, in seconds from the start.
    paid_until: Cell<f64>,
}

impl Pace {
    pub fn from_settings(settings: &Settings) -> Self {
        let qps = settings.get("qps").and_then(|qps| qps.parse::<f64>().ok()).filter(|qps| *qps != 0.0);
        let burst = settings
            .get("burst-limit")
            .and_then(|burst| burst.parse().ok())
            .filter(|burst| *burst > 0)
            .unwrap_or(DEFAULT_BURST);
        Self::new(qps.or((burst != DEFAULT_BURST).then_some(DEFAULT_QPS)).filter(|qps| *qps > 0.0), burst)
    }

    fn new(qps: Option<f64>, burst: usize) -> Self {
        Self { qps, burst, started: Instant::now(), paid_until: Cell::new(0.0) }
    }

    pub fn at_once(&self) -> usize {
        MOST_AT_ONCE.min(self.burst)
    }

    /// Books one request, and returns how long it has to wait.
    pub fn book(&self) -> Duration {
        self.book_at(self.started.elapsed().as_secs_f64())
    }

    fn book_at(&self, now: f64) -> Duration {
        let Some(qps) = self.qps else { return Duration::ZERO };
        self.paid_until.set(self.paid_until.get().max(now) + 1.0 / qps);
        Duration::try_from_secs_f64(self.paid_until.get() - now - self.burst as f64 / qps).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::Pace;

    #[test]
    fn a_burst_is_free_and_the_rest_keeps_the_rate() {
        let pace = Pace::new(Some(2.0), 3);
        assert_eq!([0.0; 5].map(|now| pace.book_at(now).as_millis()), [0, 0, 0, 500, 1000]);
        assert_eq!([60.0; 4].map(|now| pace.book_at(now).as_millis()), [0, 0, 0, 500]);
        assert_eq!(pace.at_once(), 3);
    }
}
