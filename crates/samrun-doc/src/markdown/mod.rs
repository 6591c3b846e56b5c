//! Walks Markdown for headings, code blocks and code spans.

mod components;
mod extensions;
mod html;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::outline::Outline;
use crate::prose::github_slug;
use crate::{Newlines, Section, join};
use components::Embedded;
use extensions::Fence;

/// Directives nested deeper than this are searched line by line.
const MAX_DEPTH: usize = 8;

pub(crate) fn read(markdown: &str, outline: &mut Outline) {
    let (front_matter, body) = extensions::split_front_matter(markdown);
    let first_line = 1 + front_matter.matches('\n').count();
    outline.hide(1..first_line);
    Reader::new(outline, 0).read(body, first_line);
}

/// Reads a document, or the content of one directive in it.
struct Reader<'a> {
    outline: &'a mut Outline,
    /// How many directives are around it.
    depth: usize,
    run: TextRun,
}

/// What has been seen of the current paragraph, heading, list item or table cell.
#[derive(Default)]
struct TextRun {
    text: String,
    /// Each code span, with its line.
    spans: Vec<(usize, String)>,
    has_prose: bool,
    /// The last span is a `<code>` that is still open.
    in_code_tag: bool,
}

impl TextRun {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        if self.in_code_tag {
            self.push_code(text);
        } else {
            self.has_prose |= text.contains(char::is_alphabetic);
        }
    }

    fn push_code(&mut self, text: &str) {
        if let Some((_, code)) = self.spans.last_mut() {
            code.push_str(text);
        }
    }

    fn push_tag(&mut self, tag: &str, line: usize) {
        if tag.starts_with("<code") {
            self.in_code_tag = true;
            self.spans.push((line, String::new()));
        } else if tag == "</code>" {
            self.in_code_tag = false;
        } else if self.in_code_tag {
            self.push_code(&html::text(tag));
        }
    }
}

impl<'a> Reader<'a> {
    fn new(outline: &'a mut Outline, depth: usize) -> Self {
        Self {
            outline,
            depth,
            run: TextRun::default(),
        }
    }

    fn read(mut self, source: &str, first_line: usize) {
        let (source, embedded) = components::unwrap(source, first_line);
        let mut embedded = embedded.into_iter().peekable();
        let source = extensions::flatten(source);
        let newlines = Newlines::of(&source);
        let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
        let mut events = Parser::new_ext(&source, options).into_offset_iter();

        while let Some((event, span)) = events.next() {
            let line = first_line + newlines.index(span.start);
            if matches!(&event, Event::Start(tag) if !is_inline(tag.to_end())) {
                self.end_run();
                while let Some(block) = embedded.next_if(|block| block.line() < line) {
                    self.embedded(&block);
                }
            }

            match event {
                Event::InlineHtml(tag) if tag.starts_with("<!--") => {
                    self.outline
                        .hide(line + 1..line + 1 + tag.matches('\n').count());
                }
                Event::Text(text) => self.run.push(&text),
                Event::SoftBreak | Event::HardBreak => self.run.push(" "),
                Event::InlineHtml(tag) => self.run.push_tag(&tag, line),
                Event::Code(code) => {
                    self.run.text.push_str(&code);
                    self.run.spans.push((line, code.into_string()));
                }
                Event::Start(tag @ (Tag::CodeBlock(_) | Tag::HtmlBlock)) => {
                    let mut content = String::new();
                    while let Some((Event::Text(text) | Event::Html(text), _)) = events.next() {
                        content.push_str(&text);
                    }
                    self.verbatim(&tag, &content, line);
                }
                Event::Start(Tag::Item) => self.outline.prose(),
                Event::End(TagEnd::Heading(level)) => self.heading(level as u8, line),
                Event::End(tag) if !is_inline(tag) => self.end_run(),
                _ => {}
            }
        }

        for block in embedded {
            self.embedded(&block);
        }
    }

    fn embedded(&mut self, block: &Embedded) {
        match block {
            Embedded::Code { language, lines } => {
                self.outline.block(language, &join(lines), lines[0].0)
            }
            Embedded::Section { tag, name, line } => self.outline.tag(tag, *name, *line),
        }
    }

    fn heading(&mut self, level: u8, line: usize) {
        // A heading inside a fence has no anchor on GitHub.
        if self.depth == 0 {
            let title = self.run.text.trim();
            let section = Section {
                slug: github_slug(title),
                anchors: custom_id(title).into_iter().collect(),
                title: title.to_owned(),
                level,
                line,
            };
            self.outline
                .heading(section, |slug, repeat| format!("{slug}-{repeat}"));
        }

        self.run.has_prose = true;
        self.end_run();
    }

    /// Reads a code block or a block of raw HTML that starts on `line`.
    fn verbatim(&mut self, tag: &Tag, content: &str, line: usize) {
        match tag {
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => self.fence(info, content, line + 1),
            Tag::CodeBlock(CodeBlockKind::Indented) => self.outline.block("", content, line),
            _ => html::read(content, line, self.outline),
        }
    }

    fn fence(&mut self, info: &str, content: &str, line: usize) {
        match extensions::fence(info, content) {
            Fence::Markdown if self.depth < MAX_DEPTH => {
                Reader::new(self.outline, self.depth + 1).read(content, line);
            }
            Fence::Markdown => self.outline.block("markdown", content, line),
            Fence::Code { language, code } => {
                let options = content[..content.len() - code.len()].matches('\n').count();
                self.outline.block(&language, code, line + options);
            }
        }
    }

    fn end_run(&mut self) {
        let run = std::mem::take(&mut self.run);
        if run.has_prose {
            self.outline.prose();
        }

        let in_sentence = run.has_prose || run.spans.len() > 1;
        for (line, code) in run.spans {
            self.outline.span(&code, line, in_sentence);
        }
    }
}

fn is_inline(tag: TagEnd) -> bool {
    matches!(
        tag,
        TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image
    )
}

/// The anchor that Hugo, Jekyll, Docusaurus and Pandoc take from `# Title {#id}`.
fn custom_id(title: &str) -> Option<String> {
    let (_, attributes) = title.strip_suffix('}')?.rsplit_once("{#")?;
    attributes.split(' ').next().map(str::to_owned)
}
