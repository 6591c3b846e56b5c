//! Ready-made `classify` rules, kept as data under `presets/`.

use crate::config::{Classify, Retry};
use crate::scenario::Scenario;
use crate::text::suggest;
use crate::value::At;
use crate::{Error, Result};
use serde::Deserialize;
use std::sync::LazyLock;

/// What `presets` and `--preset` may name.
pub const NAMES: [&str; 1] = ["network"];

/// Rules, and those of their codes that are worth a retry.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Preset {
    retry: Retry,
    classify: Vec<At<Classify>>,
}

fn find(name: &str) -> Option<&'static Preset> {
    static NETWORK: LazyLock<Preset> = LazyLock::new(|| {
        toml::from_str(include_str!("../presets/network.toml")).expect("a test reads each preset")
    });

    match name {
        "network" => Some(&NETWORK),
        _ => None,
    }
}

pub fn check_name(name: &str) -> Result<()> {
    if NAMES.contains(&name) {
        return Ok(());
    }
    Err(Error::input(format!("there is no preset `{name}`")).hint(suggest(name, NAMES)))
}

/// Adds what the scenario's presets hold, after what it has of its own.
pub(crate) fn join(scenario: &mut Scenario) {
    let named = |name: &&str| scenario.presets.iter().any(|given| given.value == *name);
    let presets: Vec<_> = NAMES.into_iter().filter(named).filter_map(find).collect();

    for preset in presets {
        scenario.classify.extend_from_slice(&preset.classify);
        for code in preset.retry.on.iter().flatten() {
            scenario.retry.allow(code);
        }
    }
}
