//! Why a replica's link has failed, and how long it rests before the next attempt.

use std::io;
use std::time::Duration;

const FIRST_REST: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(1);
/// The first full sync that is of no use is repeated at once, the next after this time, and
/// then the time doubles.
const FIRST_BACK_OFF: Duration = Duration::from_secs(2);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// A link that has been up for this long starts over with the shortest back-off.
const HEALTHY_AFTER: Duration = Duration::from_secs(300);
/// How long sentinels get to promote this replica, before it copies a primary that has restarted.
const SENTINELS_TURN: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Link(io::Error),
    /// What the primary has sent cannot be used. Only a full sync, which is costly, mends that.
    #[error("{0}")]
    Data(String),
    #[error("the primary may have restarted with less data, so the full sync waits for Sentinel")]
    Delayed,
}

impl Failure {
    pub fn answer(question: &str, line: &str) -> Self {
        let line: String = line.chars().take(200).collect();
        io::Error::other(format!("the primary answers {question} with: {line}")).into()
    }
}

/// A reader can only fail with an I/O error, and so may have wrapped a failure in one.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Link)
    }
}

/// The rests so far.
#[derive(Default)]
pub struct Rests {
    after_link: Duration,
    /// The next one after a failure of the data.
    after_data: Duration,
    /// How long the last full sync took.
    pub sync_time: Duration,
}

impl Rests {
    /// The rest after a failure, when the link had been up for `uptime`.
    pub fn after(&mut self, failure: &Failure, uptime: Duration) -> Duration {
        if uptime >= HEALTHY_AFTER {
            self.after_data = Duration::ZERO;
        }
        match failure {
            Failure::Delayed => SENTINELS_TURN,
            Failure::Link(_) => {
                self.after_link = match uptime > FIRST_REST {
                    true => Duration::ZERO,
                    false => (self.after_link * 2).clamp(FIRST_REST, LONGEST_REST),
                };
                self.after_link
            }
            Failure::Data(_) => {
                let rest = self.after_data;
                self.after_data = (rest * 2).clamp(FIRST_BACK_OFF, LONGEST_BACK_OFF);
                // However large the data, the primary spends at most half its time on this replica.
                if rest.is_zero() { rest } else { rest.max(self.sync_time) }
            }
        }
    }
}

#[test]
fn full_syncs_back_off_until_the_link_has_long_been_well() {
    let mut rests = Rests::default();
    let (data, link) = (Failure::Data(String::new()), Failure::answer("PING", "-LOADING"));
    let second = Duration::from_secs(1);
    let seconds = [(); 8].map(|()| rests.after(&data, second).as_secs());
    assert_eq!(seconds, [0, 2, 4, 8, 16, 32, 60, 60]);
    assert_eq!(rests.after(&link, second), Duration::ZERO);
    rests.sync_time = 100 * second;
    assert_eq!(rests.after(&data, second), 100 * second);
    assert_eq!(rests.after(&data, HEALTHY_AFTER), Duration::ZERO);
}
