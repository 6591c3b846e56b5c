//! Mistakes that keep a command from working as printed: what a word processor or a web page did
//! to its spaces, dashes and quotes, and a missing `git`.
//!
//! Real mistakes are rare, so where text has another reading it is no flaw.

use crate::{Flaw, FlawKind, git, placeholder};

/// Verbs that name no other program.
const DISTINCT_VERBS: &str = "bisect cat-file checkout cherry-pick filter-branch for-each-ref \
    format-patch ls-files ls-remote ls-tree rebase reflog rev-list rev-parse shortlog \
    sparse-checkout stash submodule symbolic-ref update-index update-ref worktree";
/// Verbs that may be a program, a word of another shell or a word of git's output. Each counts only
/// with one of the arguments beside it, or with one of `GIT_WORDS`.
const COMMON_VERBS: [(&str, &str); 16] = [
    ("add", ". -A -p --all --patch"),
    ("branch", "-a -d -D -m -r -vv --merged --delete"),
    ("clean", "-fd -df -fdx -xfd"),
    ("clone", "--bare --mirror --depth --recursive"),
    ("commit", "-m -am -a --amend"),
    ("config", "--global user.name user.email"),
    ("fetch", "--all --prune --tags"),
    ("log", "--oneline --graph"),
    ("merge", "--abort --no-ff --squash --ff-only"),
    ("pull", "--rebase"),
    ("push", "-u --force --force-with-lease --tags"),
    ("remote", "-v set-url"),
    ("reset", "--hard --soft --mixed"),
    ("restore", "--staged"),
    ("revert", "--no-commit"),
    ("tag", "-a"),
];
const GIT_WORDS: [&str; 3] = ["origin", "upstream", "HEAD"];
const MISSPELT_GIT: [&str; 6] = ["Git", "GIT", "gti", "igt", "gitt", "giit"];
const PROSE_WORDS: &str = "a also an and are as be but by can does for has if in into is it of on \
    or should that the then this to was when which will with would you your";

/// Whether words that start like a command go on like a sentence.
pub(crate) fn reads_as_prose(text: &str) -> bool {
    let code = text
        .split(['"', '\'', '“', '‘', '<', '[', '{', '#'])
        .next()
        .unwrap_or(text);
    let is_prose = |word: &str| {
        let stem = word.trim_end_matches(['.', ',', ':', '?', '!']);
        let is_punctuated = stem.len() + 1 == word.len() && stem.ends_with(char::is_alphabetic);
        is_punctuated || PROSE_WORDS.split(' ').any(|known| known == word)
    };
    code.split_whitespace().any(is_prose)
}

/// The flaw of a command that starts with a git verb, or with a misspelt `git`.
pub(crate) fn missing_git(command: &str) -> Option<Flaw> {
    let (first, rest) = command.split_once(' ')?;
    let mut arguments = rest.split_whitespace();

    let (message, fixed) = if MISSPELT_GIT.contains(&first) && git::is_verb(arguments.next()?) {
        (format!("`{first}` should be `git`"), format!("git {rest}"))
    } else if is_meant_for_git(first, arguments) {
        (
            format!("`git` is missing before `{first}`"),
            format!("git {command}"),
        )
    } else {
        return None;
    };
    if reads_as_prose(command) || rest.starts_with('=') {
        return None;
    }
    Some(Flaw {
        kind: FlawKind::MissingGit,
        message,
        fixed,
    })
}

fn is_meant_for_git<'a>(verb: &str, mut arguments: impl Iterator<Item = &'a str>) -> bool {
    if DISTINCT_VERBS.split(' ').any(|known| known == verb) {
        return true;
    }
    let Some((_, telling)) = COMMON_VERBS.iter().find(|(known, _)| *known == verb) else {
        return false;
    };

    arguments.any(|argument| {
        let stem = argument.split(['~', '^', '/']).next().unwrap_or(argument);
        GIT_WORDS.contains(&stem) || telling.split(' ').any(|known| known == argument)
    })
}

/// The first typographic space, dash or quote that stands where the shell needs a plain one. Inside
/// quotes and placeholders they are text.
pub(crate) fn typographic(command: &str) -> Option<Flaw> {
    if command.is_ascii() {
        return None;
    }

    let mut fixer = Fixer {
        rest: command,
        fixed: String::new(),
        first: None,
    };
    while let Some(ch) = fixer.rest.chars().next() {
        fixer.step(ch);
    }

    let (kind, ch) = fixer.first?;
    Some(Flaw {
        kind,
        message: describe(kind, ch),
        fixed: fixer.fixed.trim().to_owned(),
    })
}

fn describe(kind: FlawKind, ch: char) -> String {
    let (name, meant) = match (kind, ch) {
        (FlawKind::Space, '\u{a0}' | '\u{202f}') => ("a no-break space", "a plain space"),
        (FlawKind::Space, _) if is_invisible(ch) => ("an invisible character", "nothing"),
        (FlawKind::Space, _) => ("a typographic space", "a plain space"),
        (FlawKind::Dash, _) => ("a typographic dash", "hyphens"),
        _ => ("a typographic quote", "a straight one"),
    };
    let code = u32::from(ch);
    format!("it has {name} (U+{code:04X}) where there should be {meant}")
}

pub(crate) fn is_invisible(ch: char) -> bool {
    matches!(
        ch,
        '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{2060}' | '\u{feff}'
    )
}

fn is_dash(ch: char) -> bool {
    matches!(ch, '\u{2010}'..='\u{2015}' | '\u{2212}')
}

/// The straight quote that a quote of any kind stands for.
fn straight(ch: char) -> Option<char> {
    match ch {
        '"' | '“' | '”' | '„' => Some('"'),
        '\'' | '‘' | '’' | '‚' => Some('\''),
        _ => None,
    }
}

/// Copies a command from left to right, putting plain characters for typographic ones.
struct Fixer<'a> {
    rest: &'a str,
    fixed: String,
    first: Option<(FlawKind, char)>,
}

impl Fixer<'_> {
    fn step(&mut self, ch: char) {
        if let Some(found) = placeholder::candidate(self.rest.as_bytes(), 0, false) {
            self.keep(found.span.end);
        } else if ch == '\\' {
            self.keep(self.rest.chars().take(2).map(char::len_utf8).sum());
        } else if let Some(quote) = straight(ch) {
            self.quoted(ch, quote);
        } else if is_invisible(ch) {
            self.replace(FlawKind::Space, ch, "");
        } else if ch.is_whitespace() && !ch.is_ascii() {
            self.replace(FlawKind::Space, ch, " ");
        } else if is_dash(ch)
            && let Some(hyphens) = self.hyphens_for(ch)
        {
            self.replace(FlawKind::Dash, ch, hyphens);
        } else {
            self.keep(ch.len_utf8());
        }
    }

    fn keep(&mut self, length: usize) {
        let (kept, rest) = self.rest.split_at(length);
        self.fixed.push_str(kept);
        self.rest = rest;
    }

    fn replace(&mut self, kind: FlawKind, ch: char, plain: &str) {
        self.first.get_or_insert((kind, ch));
        self.fixed.push_str(plain);
        self.rest = &self.rest[ch.len_utf8()..];
    }

    /// As much of the current word as has been copied, or of a long one its end.
    fn word_so_far(&self) -> &str {
        let tail = &self.fixed[self
            .fixed
            .ceil_char_boundary(self.fixed.len().saturating_sub(80))..];
        tail.rsplit(' ').next().unwrap_or_default()
    }

    /// Reads from an opening quote to its closing one.
    fn quoted(&mut self, opener: char, quote: char) {
        let word = self.word_so_far();
        let starts_value = word.is_empty() || word.ends_with(['=', ':']) || word.starts_with('-');
        if !opener.is_ascii() && !starts_value {
            // An apostrophe, as in `Ann’s.txt`.
            return self.keep(opener.len_utf8());
        }
        self.quote_mark(opener, quote);

        let plain_closer = if opener.is_ascii() {
            self.plain_closer(quote)
        } else {
            None
        };
        let closer = plain_closer.or_else(|| self.closer_of_any_kind(quote));
        self.keep(closer.unwrap_or(self.rest.len()));
        if let Some(ch) = self.rest.chars().next() {
            self.quote_mark(ch, quote);
        }
    }

    fn quote_mark(&mut self, ch: char, quote: char) {
        if ch == quote {
            self.keep(1);
        } else {
            self.replace(FlawKind::Quote, ch, &quote.to_string());
        }
    }

    /// The offset of the quote at which the shell would end the string.
    fn plain_closer(&self, quote: char) -> Option<usize> {
        let mut letters = self.rest.char_indices();
        while let Some((at, ch)) = letters.next() {
            if ch == quote {
                return Some(at);
            }
            if ch == '\\' && quote == '"' {
                letters.next();
            }
        }
        None
    }

    /// The offset of the quote at which the writer meant it to end.
    fn closer_of_any_kind(&self, quote: char) -> Option<usize> {
        let closes = |&(at, ch): &(usize, char)| {
            let after = &self.rest[at + ch.len_utf8()..];
            straight(ch) == Some(quote) && !after.starts_with(char::is_alphanumeric)
        };
        self.rest.char_indices().find(closes).map(|(at, _)| at)
    }

    /// What a dash was before it was typeset, unless it may be part of a name or of a remark.
    fn hyphens_for(&self, dash: char) -> Option<&'static str> {
        let word = self.word_so_far();
        if !word.is_empty() {
            let is_verb = self.fixed.strip_suffix(word) == Some("git ");
            return (is_verb || word.starts_with('-')).then_some("-");
        }

        let after = &self.rest[dash.len_utf8()..];
        let name = after.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
        if after.starts_with(|c| c == '-' || is_dash(c)) {
            Some("-")
        } else if name.is_empty() {
            // `git checkout – file` has lost its `--`; `git status – shows the state` is a remark.
            let takes_paths = ["git checkout ", "git restore ", "git reset "]
                .iter()
                .any(|start| self.fixed.starts_with(start));
            (takes_paths && after.split_whitespace().nth(1).is_none()).then_some("--")
        } else if name.len() > 2 && name.contains(['a', 'e', 'i', 'o', 'u'])
            || after.starts_with("no-")
        {
            Some("--")
        } else {
            Some("-")
        }
    }
}
