//! The commit graph of a failed unit, on each side of its rollback.

use super::Session;
use samrun_core::event::{Commit, History};

const SHOWN: &str = "--max-count=12";

impl Session<'_> {
    pub(super) fn history(&self) -> Option<History> {
        let now = self.head();
        let then = self
            .heads
            .iter()
            .rfind(|head| Some(*head) != now.as_ref())
            .or(self.heads.last())?;
        // The branches have moved since, so the earlier graph names only HEAD.
        let mut before = self.commits(&[then]);
        for commit in &mut before {
            commit.refs = Vec::from_iter((commit.id == *then).then(|| "HEAD".to_owned()));
        }
        Some(History {
            before,
            after: self.commits(&["--ignore-missing", "HEAD", "--branches", "--tags"]),
        })
    }

    fn commits(&self, tips: &[&str]) -> Vec<Commit> {
        let args = [
            &[
                "log",
                "--topo-order",
                SHOWN,
                "--format=%H%x00%P%x00%D%x00%s",
            ],
            tips,
            &["--"],
        ]
        .concat();
        let listed = self
            .runner
            .shell
            .git()
            .call(&self.top, &args)
            .text()
            .unwrap_or_default();
        let listed = self.runner.log.secrets.mask_text(&listed);
        let commits = listed.lines().filter_map(|line| {
            let [id, parents, refs, subject] = line.split('\0').collect::<Vec<_>>()[..] else {
                return None;
            };
            let refs = refs
                .split(", ")
                .flat_map(|name| name.split(" -> "))
                .filter(|name| !name.is_empty());
            let parents = parents.split_whitespace().map(str::to_owned).collect();
            Some(Commit {
                id: id.into(),
                parents,
                subject: subject.into(),
                refs: refs.map(str::to_owned).collect(),
            })
        });
        commits.collect()
    }
}
