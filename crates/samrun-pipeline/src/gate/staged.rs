//! Tells a gate command that was written for a pre-commit hook. In a checkout nothing is staged, so
//! such a command would pass without having seen the commit's changes.

/// Whether its text gives it away, which spares it a first run.
pub(super) fn is_named_in(script: &str) -> bool {
    ["--cached", "staged", "pre-commit"]
        .iter()
        .any(|word| script.contains(word))
}

/// Whether any git in a `GIT_TRACE` log compared the index with HEAD, behind however many scripts.
pub(super) fn was_asked_for(trace: &str) -> bool {
    trace.lines().any(|line| {
        let Some((_, call)) = line.split_once("trace: built-in: git ") else {
            return false;
        };
        let mut words = call.split(' ');
        let is_diff = matches!(words.next(), Some("diff" | "diff-index"));
        is_diff && words.any(|word| word == "--cached" || word == "--staged")
    })
}
