//! This module limits how many requests may be under way at once, and how fast they may follow each other.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use crate::settings::Settings;

const MOST_AT_ONCE: usize = 8;
const DEFAULT_BURST: NonZeroU32 = NonZeroU32::new(100).unwrap();
/// The requests per second that Helm's client allows when only the burst is set.
const DEFAULT_QPS: f64 = 5.0;

/// The limits on requests to the API server.
pub struct Pace {
    /// The limit on the rate, or `None` if there is none.
    limiter: Option<DefaultDirectRateLimiter>,
    /// How many requests may be under way at the same time.
    pub at_once: usize,
}

impl Pace {
    /// Returns the limits that follow from Helm's `--qps` and `--burst-limit`.
    pub fn from_settings(settings: &Settings) -> Self {
        let burst = settings.get("burst-limit").and_then(|burst| burst.parse().ok()).unwrap_or(DEFAULT_BURST);
        let limiter = quota(settings.get("qps").and_then(|qps| qps.parse().ok()), burst).map(RateLimiter::direct);
        Self { limiter, at_once: MOST_AT_ONCE.min(burst.get() as usize) }
    }

    /// Waits until the rate limit allows one more request.
    pub async fn wait_for_turn(&self) {
        if let Some(limiter) = &self.limiter {
            limiter.until_ready().await;
        }
    }
}

/// Returns the rate limit, or `None` if neither a rate nor another burst than the default is set. As in Helm, a
/// negative rate also means no limit.
fn quota(qps: Option<f64>, burst: NonZeroU32) -> Option<Quota> {
    let qps = qps.filter(|qps| *qps != 0.0).or((burst != DEFAULT_BURST).then_some(DEFAULT_QPS))?;
    Some(Quota::with_period(Duration::try_from_secs_f64(1.0 / qps).ok()?)?.allow_burst(burst))
}

#[cfg(test)]
mod tests {
    use super::*;
    use governor::clock::{Clock, FakeRelativeClock};

    #[test]
    fn a_burst_is_free_and_the_rest_keeps_the_rate() {
        let clock = FakeRelativeClock::default();
        let limiter = RateLimiter::direct_with_clock(quota(Some(2.0), 3.try_into().unwrap()).unwrap(), clock.clone());
        let wait = |()| limiter.check().map_or_else(|later| later.wait_time_from(clock.now()).as_millis(), |()| 0);
        assert_eq!([(); 4].map(wait), [0, 0, 0, 500]);
        clock.advance(Duration::from_secs(60));
        assert_eq!([(); 4].map(wait), [0, 0, 0, 500]);
    }

    #[test]
    fn there_is_no_limit_unless_one_is_asked_for() {
        assert_eq!([None, Some(0.0), Some(-1.0)].map(|qps| quota(qps, DEFAULT_BURST)), [None; 3]);
        assert_eq!(quota(None, NonZeroU32::MIN).unwrap().replenish_interval(), Duration::from_millis(200));
    }
}
