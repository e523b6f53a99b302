//! The settings of what Redis has as modules.

use super::Setting;
use super::format::{Format, Parsed, invalid, parse_number};

/// By a module's file: the names of its arguments on a `loadmodule` line, and their settings.
const ARGUMENTS: &[(&str, &[(&str, &str)])] = &[(
    "redisbloom",
    &[
        ("ERROR_RATE", "bf-error-rate"),
        ("INITIAL_SIZE", "bf-initial-size"),
        ("CF_MAX_EXPANSIONS", "cf-max-expansions"),
    ],
)];

/// The setting that an argument on a module's `loadmodule` line stands for.
pub fn setting_for(module: &str, argument: &[u8]) -> Option<&'static Setting> {
    let (_, arguments) = ARGUMENTS.iter().find(|(file, _)| *file == module)?;
    let (_, name) = arguments.iter().find(|it| argument.eq_ignore_ascii_case(it.0.as_bytes()))?;
    Setting::find(name.as_bytes())
}

/// A Bloom filter's error rate above this counts as this.
pub const MAX_ERROR_RATE: f64 = 0.25;

pub(super) struct ErrorRate;

impl Format<f64> for ErrorRate {
    fn parse(&self, text: &[u8], value: &mut f64) -> Parsed<()> {
        let rate = parse_number::<f64>(text).filter(|&rate| rate > 0.0 && rate < 1.0);
        let problem = "Value for `bf-error-rate` must be in the range (0.000000, 1.000000)";
        *value = rate.ok_or(invalid(problem))?.min(MAX_ERROR_RATE);
        Ok(())
    }

    fn print(&self, value: &f64) -> Vec<u8> {
        value.to_string().into()
    }

    fn describe(&self) -> String {
        "above 0, below 1".into()
    }
}
