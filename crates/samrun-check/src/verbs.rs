//! What a verb is: git's own, an alias of the document's, an extension, or a slip of the pen.

use crate::grammar::{self, listed};
use crate::line::{Invocation, Line, Program};
use crate::spelling;
use std::collections::HashMap;

/// Verbs that are one slip from one of git's, and yet are meant: git's own in other releases,
/// well-known extensions, customary aliases, and words that follow "git" in prose.
const MEANT: &str = "backfill citool gui history refs replay repo subtree svn stage switch restore \
    annex bug clear cp count lfs lock mr pr scp sed stamp info fame flow root undo town crypt \
    a aa ac ap b br c ca cam ci cm co d df dif ds f l la lg ll lo lol ls m p pl ps r rb rs s sh st sw \
    amend branches remotes stashes tags unstage uncommit untrack unadd \
    and an as at be in is it my no of on or to";

/// The verbs of one git.
#[derive(Debug, Default)]
pub(crate) struct Verbs {
    /// All that it ships.
    pub installed: String,
    pub builtins: String,
}

impl Verbs {
    pub fn has(&self, verb: &str) -> bool {
        listed(&self.installed, verb)
    }

    /// A script among git's programs may be anybody's, so only those of the grammar are run.
    pub fn is_gits_own(&self, verb: &str) -> bool {
        self.has(verb) && (listed(&self.builtins, verb) || grammar::knows(verb))
    }

    /// The verbs that an unknown one may be a misspelling of, likeliest first.
    pub fn meant_by(&self, verb: &str) -> Vec<&str> {
        if listed(MEANT, verb) {
            return Vec::new();
        }

        // `git --version` aside, a verb has no dashes before it, and capitals are a slip too.
        let mut near = spelling::near(&verb.to_lowercase(), self.installed.split_whitespace());
        near.sort_by_key(|verb| !grammar::knows(verb));
        near
    }
}

/// The aliases that a document defines, wherever it does.
#[derive(Debug, Default)]
pub(crate) struct Aliases(HashMap<String, String>);

impl Aliases {
    pub fn define(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_lowercase(), value.to_owned());
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(&name.to_lowercase()).map(String::as_str)
    }

    /// Takes in each `git config alias.NAME VALUE`.
    pub fn learn(&mut self, lines: &[Line]) {
        for line in lines {
            if let Program::Git(_, invocation) = &line.program
                && invocation
                    .words
                    .first()
                    .is_some_and(|verb| verb == "config")
            {
                let words = as_text(invocation);
                for pair in words.windows(2) {
                    if let Some(name) = pair[0].strip_prefix("alias.") {
                        self.define(name, &pair[1]);
                    }
                }
            }
        }
    }
}

fn as_text(invocation: &Invocation) -> Vec<String> {
    let ch = |ch| match invocation.holes.get(ch) {
        Some(hole) if hole.is_placeholder => hole.name.clone(),
        Some(hole) => hole.written.clone(),
        None => ch.to_string(),
    };
    let words = invocation.words.iter();
    words.map(|word| word.chars().map(ch).collect()).collect()
}
