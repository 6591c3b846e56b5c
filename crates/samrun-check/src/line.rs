//! The simple commands of a block, sorted into git, plain file commands and the rest.

use crate::grammar::{self, listed};
use crate::guard;
use crate::words::{self, Holes, has_hole};
use samrun_doc::{Command, SimpleCommand, Snippet, SnippetKind};

/// How the hole is written that `xargs` or `find` fills.
pub(crate) const FED: &str = "{}";

/// A git command as the document gives it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Invocation {
    /// The words after `git`.
    pub words: Vec<String>,
    pub holes: Holes,
    pub env: Vec<(String, String)>,
    pub input: Input,
    /// The document does not claim that it is complete.
    pub is_fragment: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    #[default]
    None,
    /// A pipe or a file, for which something of the right type can stand in.
    Stream,
    Text(String),
}

/// Where `>` or `>>` sends a command's output.
#[derive(Clone, Debug)]
pub(crate) struct Redirect {
    pub path: String,
    pub appends: bool,
}

#[derive(Debug)]
pub(crate) enum Program {
    /// With its index among the snippet's commands.
    Git(usize, Invocation),
    File {
        words: Vec<String>,
        input: Option<String>,
    },
    Cd(String),
    /// It changes nothing that git could see, as an assignment or a pager.
    Harmless,
    /// It is not run, and what it would do is not known.
    Other,
}

#[derive(Debug)]
pub(crate) struct Line {
    pub program: Program,
    pub output: Option<Redirect>,
    /// As it is written.
    pub simple: SimpleCommand,
    /// `program` and `output` are all of it: no wrapper, variable or other redirection is left out.
    pub is_as_printed: bool,
}

impl Line {
    /// The files that it makes, or may make.
    pub fn made_paths(&self) -> impl Iterator<Item = &str> {
        let words = &self.simple.words[..];
        let named = match words.first().map(String::as_str) {
            Some("touch" | "mkdir") => &words[1..],
            Some("cp" | "mv") => &words[words.len() - 1..],
            _ => &[],
        };
        named
            .iter()
            .chain(self.output.as_ref().map(|to| &to.path))
            .map(String::as_str)
    }
}

pub(crate) fn placeholders(snippet: &Snippet) -> Vec<&str> {
    let mut placeholders: Vec<_> = snippet
        .placeholders
        .iter()
        .map(|found| &*found.text)
        .collect();
    placeholders.sort_unstable();
    placeholders.dedup();
    placeholders
}

pub(crate) fn lines(snippet: &Snippet) -> Vec<Line> {
    let placeholders = placeholders(snippet);
    let commands = snippet.simple_commands();
    commands
        .iter()
        .map(|simple| line(snippet, simple, &placeholders))
        .collect()
}

fn line(snippet: &Snippet, simple: &SimpleCommand, placeholders: &[&str]) -> Line {
    let output = target(simple, &[">", "1>", ">>", ">|", "&>"]).map(|(operator, path)| Redirect {
        path: literal(path, placeholders).unwrap_or_else(|| "output.txt".into()),
        appends: operator == ">>",
    });

    let is_followed = |(operator, target): &(String, String)| {
        operator.starts_with("<<")
            || operator.ends_with('&')
            || target == "/dev/null"
            || output.as_ref().is_some_and(|output| output.path == *target)
    };
    let mut is_as_printed = simple.redirections.iter().all(is_followed)
        && simple.assignments.iter().all(|assignment| {
            guard::passes_variable(assignment) && !assignment.contains(['$', '`'])
        })
        && !simple
            .heredoc
            .as_ref()
            .is_some_and(|body| body.contains(['$', '`']));

    let program = match simple.git {
        Some(index) => {
            let command = &snippet.commands[index];
            is_as_printed &= simple.words.first().is_some_and(|word| word == "git");
            invocation(snippet, command, simple, placeholders).map(|git| Program::Git(index, git))
        }
        None => plain(simple, placeholders),
    };

    Line {
        program: program.unwrap_or(Program::Other),
        output: output.filter(|output| output.path != "/dev/null"),
        simple: simple.clone(),
        is_as_printed,
    }
}

fn target<'a>(simple: &'a SimpleCommand, operators: &[&str]) -> Option<(&'a str, &'a str)> {
    let (operator, target) = simple
        .redirections
        .iter()
        .rfind(|(operator, _)| operators.contains(&operator.as_str()))?;
    Some((operator, target))
}

/// The value of a word that has no hole.
fn literal(written: &str, placeholders: &[&str]) -> Option<String> {
    let word = Holes::default().read(written, placeholders)?;
    (!has_hole(&word)).then_some(word)
}

fn invocation(
    snippet: &Snippet,
    command: &Command,
    simple: &SimpleCommand,
    placeholders: &[&str],
) -> Option<Invocation> {
    let mut holes = Holes::default();
    let mut words = command.words[1..]
        .iter()
        .flat_map(|word| words::expand_braces(word))
        .map(|word| holes.read(&word, placeholders))
        .collect::<Option<Vec<_>>>()?;

    let wrappers = simple.words.iter().take_while(|word| *word != "git");
    let wrappers: Vec<_> = wrappers.map(|word| samrun_doc::unquote(word)).collect();
    let is_fed = wrappers
        .iter()
        .any(|word| word == "xargs" || word == "find");
    if is_fed {
        feed(&mut words, &mut holes, &wrappers)?;
    }

    let here_string = target(simple, &["<<<"]).and_then(|(_, text)| literal(text, placeholders));
    let input = match simple.heredoc.clone().or(here_string) {
        Some(text) => Input::Text(text),
        None if simple.piped && !is_fed || target(simple, &["<", "<<<"]).is_some() => Input::Stream,
        None => Input::None,
    };

    let env = simple.assignments.iter().filter_map(|assignment| {
        let assignment = literal(assignment, placeholders)?;
        let (name, value) = assignment.split_once('=')?;
        guard::passes_variable(name).then(|| (name.to_owned(), value.to_owned()))
    });

    // A table or a heading may name a verb, or a verb and its subcommand, and no more.
    let is_name = (snippet.kind == SnippetKind::Inline || is_legend(snippet, command))
        && words.len() <= 2
        && words
            .iter()
            .all(|word| !word.starts_with('-') && !has_hole(word));
    Some(Invocation {
        words,
        holes,
        env: env.collect(),
        input,
        is_fragment: snippet.in_sentence || is_name,
    })
}

/// Whether a block names verbs, as a legend does, and does not give commands to paste.
fn is_legend(snippet: &Snippet, command: &Command) -> bool {
    let is_bare = |command: &Command| {
        let is_subcommand = |word: &String| grammar::is_subcommand(word);
        command.words.len() == 2 || command.words.len() == 3 && is_subcommand(&command.words[2])
    };
    let bare = snippet
        .commands
        .iter()
        .filter(|command| is_bare(command))
        .count();
    let is_explained = snippet.script.lines().any(|line| {
        line.trim()
            .strip_prefix(&command.text)
            .is_some_and(|rest| rest.trim_start().starts_with('#'))
    });
    is_bare(command) && bare > 1 && (is_explained || bare == snippet.commands.len())
}

/// Puts a hole where `xargs` or `find` would put an argument.
fn feed(words: &mut Vec<String>, holes: &mut Holes, wrappers: &[String]) -> Option<()> {
    let hole = holes.computed(FED, "")?.to_string();
    let declared =
        wrappers
            .iter()
            .enumerate()
            .find_map(|(at, word)| match word.strip_prefix("-I")? {
                "" => wrappers.get(at + 1).map(String::as_str),
                attached => Some(attached),
            });
    let mark = declared.unwrap_or("{}");

    if words.iter().any(|word| word.contains(mark)) {
        for word in words {
            *word = word.replace(mark, &hole);
        }
    } else {
        words.push(hole);
    }
    Some(())
}

fn plain(simple: &SimpleCommand, placeholders: &[&str]) -> Option<Program> {
    let Some(name) = simple.words.first() else {
        return Some(Program::Harmless);
    };
    let only_shows = listed(
        "echo printf ls pwd cat head tail less more grep wc tree set export",
        name,
    ) || simple.piped && listed("sed awk gawk sort uniq cut tr column", name);
    let is_kept = simple
        .redirections
        .iter()
        .any(|(operator, _)| operator.contains('>'));

    let words = simple.words.iter().map(|word| literal(word, placeholders));
    match words
        .collect::<Option<_>>()
        .and_then(|words| file_command(simple, words))
    {
        None if only_shows && !is_kept => Some(Program::Harmless),
        program => program,
    }
}

/// `words` are the values of the command's words. `None` if it may not be run.
pub(crate) fn file_command(simple: &SimpleCommand, words: Vec<String>) -> Option<Program> {
    // Without a shell, a glob would stay as it is.
    let is_glob = |word: &String| !word.starts_with(['"', '\'']) && word.contains(['*', '?', '{']);
    let mut texts = words.iter().chain(&simple.heredoc);
    // By way of a git directory, a plain name could reach git's configuration.
    let is_off_limits = |text: &String| guard::is_off_limits(text) || text.ends_with(".git");
    if simple.words.iter().any(is_glob) || texts.any(is_off_limits) {
        return None;
    }

    match &words[..] {
        [cd, path] if cd == "cd" => Some(Program::Cd(path.clone())),
        [name, ..] if listed(guard::FILE_COMMANDS, name) => Some(Program::File {
            input: simple.heredoc.clone(),
            words,
        }),
        _ => None,
    }
}
