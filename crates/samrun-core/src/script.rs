//! Which commands of a script can make it fail under `bash -e`.
//!
//! A check that cannot fail is no evidence, and bash's exceptions to `-e` surprise most authors.
//! Only the plain forms are recognised: a script that this module cannot follow is taken to be able
//! to fail.

/// A command whose failure `bash -e` passes over.
#[derive(Debug, PartialEq, Eq)]
pub enum Ignored<'a> {
    /// `! cmd`, anywhere but at the end.
    Negation(&'a str),
    /// The `a` of `a && b`, anywhere but at the end.
    AndList(&'a str),
}

/// Pipelines joined by `&&` and `||`.
#[derive(Default)]
struct List<'a> {
    text: &'a str,
    /// The last pipeline.
    last: &'a str,
    /// The operator before the last pipeline.
    operator: Option<&'a str>,
}

/// Whether any command of the script can make it exit with a status other than 0.
pub fn can_fail(script: &str) -> bool {
    let lists = lists(script);
    let mut stops_on_error = true;

    for (index, list) in lists.iter().enumerate() {
        if list.text == "exit 0" {
            return false;
        }
        if list.text == "set +e" {
            stops_on_error = false;
            continue;
        }

        let is_last = index + 1 == lists.len();
        let status_counts = is_last || (stops_on_error && !list.is_negation());
        let leaves = list.text.contains("exit") && list.last != "exit 0";
        let sets_options = list.text.starts_with("set -");
        if sets_options {
            stops_on_error = true;
        } else if leaves || (status_counts && !list.always_succeeds(is_last)) {
            return true;
        }
    }
    false
}

/// The commands that look like assertions, but whose failure does not stop the script.
pub fn ignored(script: &str) -> Vec<Ignored<'_>> {
    let lists = lists(script);
    let mut found = Vec::new();

    for (index, list) in lists.iter().enumerate() {
        // The last command of a branch, a group or a function gives that its status.
        let closes = |next: &List| ["fi", "else", "elif", "esac"].contains(&next.program());
        let next = lists[index + 1..].iter().find(|next| !closes(next));
        let is_last = next.is_none_or(|next| next.text.starts_with(['}', ')']));
        let ends_branch = lists
            .get(index + 1)
            .is_some_and(|next| closes(next) && next.text != "fi");
        let status_is_read = next.is_some_and(|next| next.text.contains("$?"));
        if is_last || ends_branch || status_is_read {
            continue;
        }

        if list.is_negation() {
            found.push(Ignored::Negation(list.text));
        } else if list.operator == Some("&&") && list.is_two_tests() {
            found.push(Ignored::AndList(list.text));
        }
    }
    found
}

fn program(command: &str) -> &str {
    command.split_whitespace().next().unwrap_or_default()
}

impl List<'_> {
    fn program(&self) -> &str {
        program(self.text)
    }

    fn is_negation(&self) -> bool {
        self.operator.is_none() && self.program() == "!"
    }

    /// `test -e x && exit 1` and `test -e x && rm x` mean "if", and are right as they are.
    fn is_two_tests(&self) -> bool {
        let tests = ["test", "[", "[[", "grep", "cmp", "diff", "git", "!"];
        tests.contains(&self.program()) && tests.contains(&program(self.last))
    }

    fn always_succeeds(&self, is_last: bool) -> bool {
        let redirected = self.last.replace(">&2", "").contains(['|', '>', '<']);
        let harmless = ["true", ":", "echo", "printf"].contains(&program(self.last));
        let last_succeeds = (harmless && !redirected) || self.last == "exit 0";
        last_succeeds && !(is_last && self.operator == Some("&&"))
    }
}

/// Cuts a script at each `;` and line end outside quotes, brackets and comments. It stops at a
/// here-document, and gives the rest as one list.
fn lists(script: &str) -> Vec<List<'_>> {
    let mut lists = Vec::new();
    let (mut start, mut last_start) = (0, 0);
    let mut operator = None;
    let mut comment_start = None;
    let mut quote = None;
    let mut depth = 0_usize;

    let mut characters = script.char_indices().chain([(script.len(), '\n')]);
    while let Some((at, character)) = characters.next() {
        let rest = &script[at..];
        let at_end = rest.is_empty();
        match character {
            _ if comment_start.is_some() && character != '\n' => {}
            '\\' if quote != Some('\'') && rest.len() > 1 => drop(characters.next()),
            _ if quote == Some(character) => quote = None,
            _ if quote.is_some() && !at_end => {}
            '\'' | '"' | '`' => quote = Some(character),
            '#' if at == start || script[..at].ends_with([' ', '\t', '\n']) => {
                comment_start = Some(at);
            }
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '<' if rest.starts_with("<<") => {
                let text = script[start..].trim();
                lists.push(List {
                    text,
                    ..List::default()
                });
                break;
            }
            '&' | '|' if depth == 0 && (rest.starts_with("&&") || rest.starts_with("||")) => {
                operator = Some(&rest[..2]);
                last_start = at + 2;
                characters.next();
            }
            ';' | '\n' => {
                let end = comment_start.take().unwrap_or(at);
                let last = script[last_start..end].trim();
                let continues = last.ends_with('|') || (last.is_empty() && operator.is_some());
                if (depth > 0 || continues) && !at_end {
                    continue;
                }

                let text = script[start..end].trim();
                if !text.is_empty() {
                    lists.push(List {
                        text,
                        last,
                        operator: operator.take(),
                    });
                }
                (start, last_start) = (at + 1, at + 1);
            }
            _ => {}
        }
    }
    lists
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_that_cannot_fail() {
        for script in [
            "true",
            ": # later",
            "# nothing yet\n",
            "echo 'a; false'\nexit 0\nfalse",
            "echo \"$(git rev-parse x)\" >&2",
            "test -e x || true",
            "git diff --quiet ||\n  echo differs",
            "! test -e x\ntrue",
            "test -e x && echo yes\n:",
            "set +e; false; true",
            "set -u\nfalse || exit 0",
        ] {
            assert!(!can_fail(script), "{script}");
        }
    }

    #[test]
    fn scripts_that_can_fail() {
        for script in [
            "false",
            "true; test -e x; true",
            "! test -e x",
            "test -e x && echo yes",
            "echo a | grep b",
            "echo a >missing/file",
            "set +e; test -e x || exit 1; true",
            "if test -e x; then exit 1; fi; exit 0",
            "true || true && false",
            "echo 'é \\'; false",
            "cat <<E\ntrue\nE",
        ] {
            assert!(can_fail(script), "{script}");
        }
    }

    #[test]
    fn a_negation_or_an_and_list_is_ignored_except_at_the_end() {
        let script = "! test -e a # gone\ntest -e b && test -e c\ntest -e d && exit 1\n\
                      ! grep x f || exit 1\nf() {\n! test -e e\n}\n\
                      for x in a; do\n! test -e $x\ndone\nif true; then\n! test -e g\nfi";
        assert_eq!(
            ignored(script),
            [
                Ignored::Negation("! test -e a"),
                Ignored::AndList("test -e b && test -e c"),
                Ignored::Negation("! test -e $x"),
            ]
        );
    }
}
