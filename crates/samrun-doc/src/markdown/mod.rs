//! Walks the Markdown for headings, code blocks and code spans.

mod extensions;
mod html;
mod slug;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::{Document, Newlines, Section, Snippet, block};
use extensions::Fence;

/// Directives nested deeper than this are searched line by line.
const MAX_DEPTH: usize = 8;

pub(crate) fn read(markdown: &str) -> Document {
    let mut reader = Reader::default();
    let (front_matter, body) = extensions::split_front_matter(markdown);
    reader.markdown(body, 1 + front_matter.matches('\n').count(), 0);
    reader.document
}

#[derive(Default)]
struct Reader {
    document: Document,
    slugs: slug::Slugs,
    /// The current paragraph, heading, list item or cell: all its text, and its code spans.
    text: String,
    spans: Vec<(usize, String)>,
    has_prose: bool,
}

impl Reader {
    fn markdown(&mut self, source: &str, first_line: usize, depth: usize) {
        let source = extensions::flatten(source);
        let newlines = Newlines::of(&source);
        let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
        let mut events = Parser::new_ext(&source, options).into_offset_iter();
        let mut in_code_tag = false;
        while let Some((event, span)) = events.next() {
            let line = first_line + newlines.index(span.start);
            match event {
                Event::Text(text) => {
                    self.text.push_str(&text);
                    match self.spans.last_mut().filter(|_| in_code_tag) {
                        Some((_, code)) => code.push_str(&text),
                        None => self.has_prose |= text.contains(char::is_alphabetic),
                    }
                }
                Event::Code(code) => {
                    self.text.push_str(&code);
                    self.spans.push((line, code.into_string()));
                }
                Event::InlineHtml(tag) if tag.starts_with("<code") => {
                    in_code_tag = true;
                    self.spans.push((line, String::new()));
                }
                Event::InlineHtml(tag) if &*tag == "</code>" => in_code_tag = false,
                Event::InlineHtml(tag) => {
                    if let Some((_, code)) = self.spans.last_mut().filter(|_| in_code_tag) {
                        code.push_str(&html::text(&tag));
                    }
                }
                Event::SoftBreak | Event::HardBreak => {
                    self.text.push(' ');
                    if let Some((_, code)) = self.spans.last_mut().filter(|_| in_code_tag) {
                        code.push(' ');
                    }
                }
                Event::Start(tag @ (Tag::CodeBlock(_) | Tag::HtmlBlock)) => {
                    self.end_text();
                    let mut content = String::new();
                    while let Some((Event::Text(text) | Event::Html(text), _)) = events.next() {
                        content.push_str(&text);
                    }
                    match tag {
                        Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                            self.fence(&info, &content, line + 1, depth);
                        }
                        Tag::CodeBlock(_) => self.add(block::block("", &content, line)),
                        _ => self.add(html::snippets(&content, line)),
                    }
                }
                Event::End(TagEnd::Heading(level)) => {
                    // A heading inside a fence has no anchor on GitHub.
                    if depth == 0 {
                        self.heading(level as u8, line);
                    }
                    self.has_prose = true;
                    self.end_text();
                }
                Event::Start(tag) if !is_inline(tag.to_end()) => self.end_text(),
                Event::End(tag) if !is_inline(tag) => {
                    in_code_tag = false;
                    self.end_text();
                }
                _ => {}
            }
        }
    }

    fn heading(&mut self, level: u8, line: usize) {
        let title = self.text.trim().to_owned();
        let slug = self.slugs.next(&title);
        self.document.sections.push(Section {
            slug,
            title,
            level,
            line,
        });
    }

    fn fence(&mut self, info: &str, content: &str, line: usize, depth: usize) {
        match extensions::fence(info, content) {
            Fence::Markdown if depth < MAX_DEPTH => self.markdown(content, line, depth + 1),
            Fence::Markdown => self.add(block::block("markdown", content, line)),
            Fence::Code { language, code } => {
                let options = content[..content.len() - code.len()].matches('\n').count();
                self.add(block::block(&language, code, line + options));
            }
        }
    }

    fn end_text(&mut self) {
        let in_sentence = std::mem::take(&mut self.has_prose) || self.spans.len() > 1;
        for (line, code) in std::mem::take(&mut self.spans) {
            self.add(block::inline(&code, line, in_sentence));
        }
        self.text.clear();
    }

    fn add(&mut self, snippets: impl IntoIterator<Item = Snippet>) {
        let section = self.document.sections.len().checked_sub(1);
        let placed = snippets
            .into_iter()
            .map(|snippet| Snippet { section, ..snippet });
        self.document.snippets.extend(placed);
    }
}

fn is_inline(tag: TagEnd) -> bool {
    matches!(
        tag,
        TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image
    )
}
