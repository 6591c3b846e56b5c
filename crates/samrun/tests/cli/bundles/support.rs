//! A pipeline that fails in one repository, and a colleague who has nothing but its bundle.

use crate::common::{Ran, Sandbox};
use serde_json::Value;

pub const BUNDLE: &str = "../failure.tar.gz";
const PIPELINE: &str = "../pipeline.toml";

/// A pipeline's own keys, then one phase of these tasks. Each call of a task is listed in `~/calls`.
pub fn pipeline(keys: &str, tasks: &[(&str, &str)]) -> String {
    format!(
        "retry.backoff = '1ms'\n{keys}\n{}",
        phase("work", "", tasks)
    )
}

pub fn phase(id: &str, keys: &str, tasks: &[(&str, &str)]) -> String {
    let mut text = format!("[[phase]]\nid = '{id}'\n{keys}\n");
    for (task, script) in tasks {
        text += &format!(
            "[[phase.task]]\nid = '{task}'\nrun = '''\necho {task} >> \"$HOME/calls\"\n{script}\n'''\n"
        );
    }
    text
}

/// The task and the code of each attempt that a command reported.
pub fn attempts(ran: &Ran) -> Vec<(Value, Value)> {
    let attempts = ran.events("attempt").into_iter();
    attempts
        .map(|attempt| (attempt["task"].clone(), attempt["code"].clone()))
        .collect()
}

impl Sandbox {
    /// Applies a pipeline that must end so, and writes its bundle. Returns the `apply`, in JSON.
    #[track_caller]
    pub fn fail_and_bundle(&self, pipeline: &str, outcome: &str) -> Ran {
        let applied = self.write(PIPELINE, pipeline).json(&["apply", PIPELINE]);
        assert_eq!(applied.summary()["outcome"], outcome, "{applied:#?}");

        self.run(&["phase", "bundle", "--out", BUNDLE]).exits(0);
        applied
    }

    /// An empty folder on another machine, with a copy of this one's bundle.
    pub fn colleague(&self) -> Self {
        let other = Self::new();
        other.write(BUNDLE, std::fs::read(self.dir.join(BUNDLE)).unwrap());
        other
    }

    /// Fails, bundles, and requires that a colleague's replay ends just as the `apply` did.
    #[track_caller]
    pub fn fail_and_replay(&self, pipeline: &str, outcome: &str) -> Ran {
        let applied = self.fail_and_bundle(pipeline, outcome);
        let colleague = self.colleague();

        let played = colleague.json(&["replay", BUNDLE]).exits(applied.status);
        assert_eq!(played.summary()["outcome"], outcome);
        let codes = attempts(&played);
        assert!(!codes.is_empty() && attempts(&applied).ends_with(&codes));
        assert!(!colleague.outside("home/calls").exists());
        played
    }

    /// Unpacks the bundle into `$OUTSIDE/unpacked`, and lists its files.
    pub fn unpack(&self) -> String {
        self.sh(&format!(
            "mkdir ../unpacked; tar -xzf {BUNDLE} -C ../unpacked; cd ../unpacked; find . ! -type d | cut -c3- | sort"
        ))
    }
}
