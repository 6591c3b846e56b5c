//! Builds a document from the headings and code that a format's reader finds, in their order.
//!
//! All that does not depend on the format is decided here, so every format is read alike.

use std::collections::{HashMap, HashSet};
use std::ops::{Range, RangeInclusive};

use crate::limits::{MAX_COMMANDS, TOO_MANY_COMMANDS};
use crate::prose::github_slug;
use crate::{
    Document, FlawKind, Format, Section, Shown, Snippet, alias, block, join, numbered, render,
    stray,
};

/// The tags of a block that shows what the block before it prints.
const OUTPUT_TAGS: [&str; 3] = ["output", "console-output", "stdout"];
/// Below that of any heading.
const TAG_LEVEL: u8 = 7;

/// Code is only noted while a reader runs, and is parsed in the end. By then the reader has freed
/// its own tree, so the two are never in memory together.
#[derive(Default)]
pub(crate) struct Outline {
    sections: Vec<Section>,
    /// The indexes of the sections that tags began.
    tags: Vec<usize>,
    found: Vec<Found>,
    /// Each slug given out, with how often it has been repeated.
    slugs: HashMap<String, usize>,
    /// The last thing found is a block, and nothing has come after it.
    after_block: bool,
    /// The lines of comments and front matter.
    hidden: Vec<Range<usize>>,
}

/// Code as a reader found it.
struct Found {
    code: Box<str>,
    line: usize,
    /// How many headings are above it.
    headings: usize,
    form: Form,
}

/// How a piece of code stands in the document.
enum Form {
    Span { in_sentence: bool },
    Block(Box<BlockForm>),
}

/// What a block's surroundings say of it, for telling commands from their output.
struct BlockForm {
    /// Its language, in lower case.
    tag: String,
    /// It comes straight after another block.
    follows_block: bool,
    in_html: bool,
}

impl Outline {
    /// Starts a section. While its slug is taken, `repeat` is asked for the first, second, …
    /// repeat of it.
    pub fn heading(&mut self, mut section: Section, repeat: impl Fn(&str, usize) -> String) {
        claim(&mut self.slugs, &mut section.slug, repeat);
        self.sections.push(section);
        self.after_block = false;
    }

    /// Starts the section of a tag such as `<step name="undo">`.
    pub fn tag(&mut self, tag: &str, name: Option<&str>, line: usize) {
        let title = name.map_or(tag.to_owned(), |name| format!("{tag} {name}"));
        self.tags.push(self.sections.len());
        self.sections.push(Section {
            slug: github_slug(&title),
            anchors: name.into_iter().map(str::to_owned).collect(),
            title,
            level: TAG_LEVEL,
            line,
        });
        self.after_block = false;
    }

    /// Tags get their slugs last, so that no heading loses the one that links to it use.
    fn number_tags(&mut self) {
        for &at in &self.tags {
            let slug = &mut self.sections[at].slug;
            claim(&mut self.slugs, slug, |slug, repeat| {
                format!("{slug}-{repeat}")
            });
        }
    }

    pub fn has_slug(&self, slug: &str) -> bool {
        self.slugs.contains_key(slug)
    }

    /// Adds a code block. `tag` is its language, and `start` the line at which its code starts.
    pub fn block(&mut self, tag: &str, code: &str, start: usize) {
        self.add_block(tag, code, start, false);
    }

    /// Adds the text of a `<pre>`, its entities decoded.
    pub fn html_block(&mut self, tag: &str, code: &str, start: usize) {
        self.add_block(tag, code, start, true);
    }

    /// Adds a code span. `in_sentence` says whether there is other text around it.
    pub fn span(&mut self, code: &str, line: usize, in_sentence: bool) {
        self.after_block = false;
        if code.contains("git") {
            self.add(code, line, Form::Span { in_sentence });
        }
    }

    /// Notes text, or the start of a list item, which parts a block from the next.
    pub fn prose(&mut self) {
        self.after_block = false;
    }

    /// Notes lines that a reader of the page never sees.
    pub fn hide(&mut self, lines: Range<usize>) {
        self.hidden.push(lines);
    }

    fn add_block(&mut self, tag: &str, code: &str, start: usize, in_html: bool) {
        if code.contains("git") {
            let lines = numbered(code, start);
            if block::is_diagram(&tag.to_lowercase(), &lines) {
                self.hide(start..start + lines.len());
                return self.prose();
            }
        }

        let form = BlockForm {
            tag: tag.to_lowercase(),
            follows_block: std::mem::replace(&mut self.after_block, true),
            in_html,
        };
        self.add(code, start, Form::Block(Box::new(form)));
    }

    fn add(&mut self, code: &str, line: usize, form: Form) {
        self.found.push(Found {
            code: code.into(),
            line,
            headings: self.sections.len(),
            form,
        });
    }

    /// Parses the code, and decides what takes the whole document to know.
    pub fn finish(mut self, text: &str, format: Format) -> Document {
        self.number_tags();
        let mut document = Document {
            format,
            sections: self.sections,
            ..Document::default()
        };

        let mut last_gave_snippet = false;
        let mut commands = 0;
        for found in self.found {
            let snippet = match &found.form {
                Form::Span { in_sentence } => block::inline(&found.code, found.line, *in_sentence),
                Form::Block(form) => read_block(&found, form, last_gave_snippet, &mut document),
            };
            last_gave_snippet = snippet.is_some();
            if let Some(mut snippet) = snippet {
                snippet.section = found.headings.checked_sub(1);
                commands += snippet.commands.len();
                document.snippets.push(snippet);
            }
            if commands > MAX_COMMANDS {
                return Document::unread(TOO_MANY_COMMANDS);
            }
        }
        document.snippets.shrink_to_fit();

        spare_own_functions(&mut document.snippets, text);
        mark_mentions(&mut document.snippets);
        for section in document
            .snippets
            .chunk_by_mut(|a, b| a.section == b.section)
        {
            render::share_names(section);
        }
        document.strays = stray::find(text, &document, &self.hidden);
        document
    }
}

/// Changes `slug` to the first of its repeats that is free, and marks that as taken.
fn claim(
    slugs: &mut HashMap<String, usize>,
    slug: &mut String,
    repeat: impl Fn(&str, usize) -> String,
) {
    let base = slug.clone();
    while slugs.contains_key(slug) {
        let repeats = slugs.entry(base.clone()).or_default();
        *repeats += 1;
        *slug = repeat(&base, *repeats);
    }
    slugs.insert(slug.clone(), 0);
}

/// Also gives the document the block's aliases, and the block before it its output.
fn read_block(
    found: &Found,
    form: &BlockForm,
    last_gave_snippet: bool,
    document: &mut Document,
) -> Option<Snippet> {
    let lines = numbered(&found.code, found.line);
    document.aliases.extend(alias::aliases(&lines));

    let is_output =
        form.follows_block && last_gave_snippet && OUTPUT_TAGS.contains(&form.tag.as_str());
    if is_output
        && let Some(previous) = document.snippets.last_mut()
        && let Some(commands) = lines_without_output(previous)
    {
        previous.shown.push(Shown {
            commands,
            lines: found.line..found.line + lines.len(),
            text: join(&lines),
            in_html: form.in_html,
        });
    }

    let mut snippet = block::block(&form.tag, &lines, found.line)?;
    for shown in &mut snippet.shown {
        shown.in_html = form.in_html;
    }
    Some(snippet)
}

/// The lines of a block's script that come after all the output that the block itself shows.
fn lines_without_output(snippet: &Snippet) -> Option<RangeInclusive<usize>> {
    if snippet.script.is_empty() {
        return None;
    }

    let shown_until = snippet.shown.last().map_or(0, |shown| shown.lines.end);
    let first = snippet.layout.lines().find(|&line| line >= shown_until)?;
    Some(first..=snippet.layout.lines().next_back()?)
}

/// `rebase main` has not lost its `git` in a document that defines `rebase`.
fn spare_own_functions(snippets: &mut [Snippet], text: &str) {
    let mut is_defined: HashMap<String, bool> = HashMap::new();
    let defines = |name: &str| {
        let forms = [
            format!("{name}()"),
            format!("{name} ()"),
            format!("function {name}"),
            format!("alias {name}="),
        ];
        forms.iter().any(|form| text.contains(form))
    };

    for snippet in snippets {
        snippet.commands.retain(|command| match &command.flaw {
            Some(flaw) if flaw.kind == FlawKind::MissingGit => {
                let name = command.text.split(' ').next().unwrap_or_default();
                !*is_defined
                    .entry(name.to_owned())
                    .or_insert_with(|| defines(name))
            }
            _ => true,
        });
    }
}

fn mark_mentions(snippets: &mut [Snippet]) {
    let commands = snippets.iter().flat_map(|snippet| &snippet.commands);
    let full = commands.filter(|command| !command.bare);
    let verbs: HashSet<String> = full.filter_map(|command| command.verb.clone()).collect();

    for command in snippets
        .iter_mut()
        .flat_map(|snippet| &mut snippet.commands)
    {
        let has_full_form = command
            .verb
            .as_ref()
            .is_some_and(|verb| verbs.contains(verb));
        command.mention = command.bare && has_full_form;
    }
}
