//! Parts a terminal transcript into what was typed and what was printed.

use crate::{Line, Newlines, Shown, is_blank, join, prompt, shell};

/// What bash and zsh print before `> ` while they wait for the rest of a command.
const SECONDARY_PROMPTS: [&str; 7] = ["", "quote", "dquote", "heredoc", "for", "then", "pipe"];

/// A block with prompts.
pub(crate) struct Transcript<'a, 'l> {
    /// The lines before the first prompt.
    pub preamble: &'l [Line<'a>],
    /// Without their prompts.
    pub typed: Vec<Line<'a>>,
    pub shown: Vec<Shown>,
}

impl<'a, 'l> Transcript<'a, 'l> {
    /// `is_session` says whether the block's tag promises a terminal rather than a script.
    pub fn read(lines: &'l [Line<'a>], is_session: bool) -> Option<Self> {
        let prompts = Prompts::of(lines, is_session)?;
        let (preamble, mut rest) = lines.split_at(prompts.lines_before_next(lines));
        let mut transcript = Self {
            preamble,
            typed: Vec::new(),
            shown: Vec::new(),
        };

        while !rest.is_empty() {
            let indent = indent_of(rest[0].1);
            let command = prompts.command(rest);
            rest = &rest[command.len()..];
            let printed;
            (printed, rest) = rest.split_at(prompts.lines_before_next(rest));

            transcript.shown.extend(shown(&command, printed, indent));
            transcript.typed.extend(command);
        }
        Some(transcript)
    }
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// The output among the lines between a command and the next prompt. `indent` is the prompt's.
fn shown(command: &[Line], mut printed: &[Line], indent: &str) -> Option<Shown> {
    let (first, typed) = *command.first()?;
    let (last, _) = *command.last()?;

    // Git Bash prints its folder on a line of its own, above the prompt.
    if printed
        .last()
        .is_some_and(|(_, text)| text.contains(" MINGW"))
    {
        printed = &printed[..printed.len() - 1];
    }
    let prints_file = ["cat ", "head ", "tail "]
        .iter()
        .any(|program| typed.starts_with(program));
    let is_remark = |(_, text): &Line| text.trim_start().starts_with("# ");
    let is_old_status = printed
        .first()
        .is_some_and(|(_, text)| text.starts_with("# On branch"));
    if !prints_file
        && !is_old_status
        && printed
            .iter()
            .all(|line| is_remark(line) || is_blank(line.1))
    {
        return None;
    }

    // A remark that is set off by a blank line introduces the next command.
    let remarks = printed
        .iter()
        .rev()
        .take_while(|line| is_remark(line))
        .count();
    let before_remarks = &printed[..printed.len() - remarks];
    if before_remarks
        .last()
        .is_some_and(|(_, text)| is_blank(text))
    {
        printed = before_remarks;
    }

    let length = printed.iter().rposition(|(_, text)| !is_blank(text))? + 1;
    let start = printed[0].0;
    let texts = printed[..length]
        .iter()
        .map(|(_, text)| text.strip_prefix(indent).unwrap_or(text));
    Some(Shown {
        commands: first..=last,
        lines: start..start + length,
        text: texts.flat_map(|text| [text, "\n"]).collect(),
        in_html: false,
    })
}

/// How a block marks what is typed.
#[derive(Clone, Copy)]
enum Prompts {
    Usual,
    /// One of `prompt::DOUBTFUL_SIGNS`.
    Sign(&'static str),
}

impl Prompts {
    fn of(lines: &[Line], is_session: bool) -> Option<Self> {
        if Self::Usual.start_commands(lines) {
            return Some(Self::Usual);
        }

        // A script has its git commands bare, and `$git` may be its variable.
        let is_script =
            |(_, text): &Line| text.trim_start().starts_with("git") || text.contains("git=");
        if lines.iter().any(is_script) {
            return None;
        }
        let signs = prompt::DOUBTFUL_SIGNS.into_iter();
        let mut possible = signs
            .filter(|&sign| is_session || sign != "# ")
            .map(Self::Sign);
        possible.find(|prompts| {
            let mut typed = lines.iter().filter_map(|(_, text)| prompts.strip(text));
            typed.any(prompt::starts_with_verb) && prompts.is_first_line_prompted(lines)
        })
    }

    fn is_first_line_prompted(self, lines: &[Line]) -> bool {
        let mut texts = lines.iter().map(|(_, text)| text.trim_start());
        let first = texts
            .find(|text| self.strip(text).is_some() || !is_blank(text) && !text.starts_with('#'));
        first.is_some_and(|text| self.strip(text).is_some())
    }

    /// Whether there are prompts, rather than lines like them inside a heredoc or a quote.
    fn start_commands(self, lines: &[Line]) -> bool {
        if self.lines_before_next(lines) == lines.len() {
            return false;
        }

        let text = join(lines);
        let script = shell::lex(&text, 0..text.len());
        let newlines = Newlines::of(&text);
        let items = script.top_level().iter();
        let mut starts: Vec<_> = items.map(|item| newlines.index(item.span.start)).collect();
        starts.dedup();

        let mut first_lines = starts.iter().filter_map(|&index| lines.get(index));
        script.error.is_some() || first_lines.any(|(_, text)| self.strip(text).is_some())
    }

    fn strip(self, line: &str) -> Option<&str> {
        match self {
            Self::Usual => prompt::strip(line),
            Self::Sign(sign) => line.trim_start().strip_prefix(sign),
        }
    }

    fn lines_before_next(self, lines: &[Line]) -> usize {
        let unprompted = lines
            .iter()
            .take_while(|(_, text)| self.strip(text).is_none());
        unprompted.count()
    }

    /// The prompted first line and as many more as bash would ask for.
    fn command<'a>(self, lines: &[Line<'a>]) -> Vec<Line<'a>> {
        // Doubling keeps a long command linear.
        let mut count = 1;
        loop {
            let mut command = self.without_prompts(&lines[..count.min(lines.len())]);
            let text = join(&command);
            if let Some(length) = shell::first_command(&text) {
                command.truncate(text[..length].matches('\n').count());
                return command;
            }

            if count >= lines.len() {
                // It never ends, which is reported. The commands after it must still be found.
                let unprompted =
                    |&(number, text): &Line<'a>| (number, self.strip(text).unwrap_or(text));
                return lines.iter().map(unprompted).collect();
            }
            count *= 2;
        }
    }

    /// The lines of one command as bash received them.
    fn without_prompts<'a>(self, lines: &[Line<'a>]) -> Vec<Line<'a>> {
        let (number, first) = lines[0];
        let indent = indent_of(first);
        let unindented = |text: &'a str| text.strip_prefix(indent).unwrap_or(text);
        let has_secondary = lines
            .get(1)
            .is_some_and(|(_, text)| after_secondary(unindented(text)).is_some());
        // A heredoc's body may hold anything. Elsewhere a later `$ ` is a prompt too.
        let has_heredoc = first.contains("<<");

        let mut command = vec![(number, self.strip(first).unwrap_or(first))];
        for &(number, text) in &lines[1..] {
            let text = unindented(text);
            let typed = match after_secondary(text) {
                Some(typed) if has_secondary => typed,
                _ if has_heredoc => text,
                _ => self.strip(text).unwrap_or(text),
            };
            command.push((number, typed));
        }
        command
    }
}

fn after_secondary(line: &str) -> Option<&str> {
    let (name, rest) = line.split_once('>')?;
    if !SECONDARY_PROMPTS.contains(&name) {
        return None;
    }
    if rest.is_empty() {
        Some(rest)
    } else {
        rest.strip_prefix(' ')
    }
}
