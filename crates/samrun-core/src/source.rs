//! A TOML file being read: every complaint about it names the file and the line.

use crate::text::{NESTING_LIMIT, line_at, suggest};
use crate::{Error, Result};
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue, Deserializer};

#[derive(Clone, Debug, Default)]
pub struct Source {
    /// The path to show, from the root.
    pub file: String,
    pub text: String,
}

impl Source {
    pub fn line(&self, offset: usize) -> usize {
        line_at(self.text.as_bytes(), offset)
    }

    /// Bad input at a byte offset of this file.
    pub fn error(&self, offset: usize, message: impl Into<String>) -> Error {
        Error::input(message).at(&self.file, self.line(offset))
    }

    /// Shows an error about a file that this one names at the line that names it, unless it has a line.
    pub fn blame(&self, offset: usize) -> impl Fn(Error) -> Error {
        move |error| match error.line {
            Some(_) => error,
            None => Error {
                hint: error.hint.clone(),
                ..self.error(offset, error.to_string())
            },
        }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let table = DeTable::parse(&self.text).map_err(|error| self.syntax_error(&error))?;
        if let Some(offset) = table
            .get_ref()
            .values()
            .find_map(|value| too_deep(value, 1))
        {
            return Err(self.nesting_error(offset));
        }
        T::deserialize(Deserializer::from(table)).map_err(|error| self.shape_error(&error))
    }

    fn nesting_error(&self, offset: usize) -> Error {
        self.error(
            offset,
            format!("nested deeper than the limit of {NESTING_LIMIT} levels"),
        )
    }

    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        let offset = error.span().map_or(0, |span| span.start);
        if error.message().contains("recurs") {
            return self.nesting_error(offset);
        }

        // Pasted from a web page or a chat, these look just like the characters that TOML wants.
        let line = self.text.lines().nth(self.line(offset) - 1);
        if let Some(name) = line.unwrap_or_default().chars().find_map(lookalike) {
            let message = format!("not valid TOML: {}; the line has {name}", error.message());
            return self
                .error(offset, message)
                .hint("type the line again with plain spaces and quotes");
        }

        self.error(offset, format!("not valid TOML: {}", error.message()))
            .hint("put text in quotes, and a script between ''' and '''")
    }

    /// Rewords serde's messages, which speak of fields and variants, and adds a suggestion.
    fn shape_error(&self, error: &toml::de::Error) -> Error {
        let offset = error.span().map_or(0, |span| span.start);
        let message = error.message();

        let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
        if let [name, known @ ..] = &quoted[..] {
            for (prefix, noun) in [("unknown field", "key"), ("unknown variant", "value")] {
                if message.starts_with(prefix) {
                    let error = self.error(offset, format!("unknown {noun} `{name}`"));
                    return error.hint(suggest(name, known.iter().copied()));
                }
            }
            if message.starts_with("missing field") {
                let error = self.error(offset, format!("the key `{name}` is missing"));
                return error.hint(format!("add `{name} = …` here"));
            }
        }

        let Some((found, expected)) = message.rsplit_once(", expected ") else {
            return self.error(offset, message);
        };
        let expected = match expected {
            "a sequence" => "a list, as in [\"…\"], or tables under a [[double]] heading",
            "a string" => "text in quotes",
            "u32" | "u8" | "usize" => "a whole number, without quotes",
            "a boolean" => "true or false, without quotes",
            other if other == "a map" || other.starts_with("struct ") => "a table of keys",
            other => other,
        };

        let line = self
            .text
            .lines()
            .nth(self.line(offset) - 1)
            .unwrap_or_default();
        let key = line
            .split_once('=')
            .map(|(key, _)| format!("`{}`: ", key.trim()));
        let found = found
            .replace("sequence", "list")
            .replace("type: map", "type: table");
        self.error(offset, key.unwrap_or_default() + &found)
            .hint(format!("expected {expected}"))
    }
}

/// Names a character that is easily taken for a plain space or quote, or cannot be seen.
fn lookalike(character: char) -> Option<String> {
    let name = match character {
        '\u{a0}' | '\u{202f}' => "a no-break space",
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => "an invisible character",
        '‘' | '’' | '“' | '”' => "a typographic quote",
        _ if character.is_whitespace() && !character.is_ascii() => "a special space",
        _ => return None,
    };
    Some(format!("{name} (U+{:04X})", u32::from(character)))
}

fn too_deep(value: &toml::Spanned<DeValue>, depth: usize) -> Option<usize> {
    match value.get_ref() {
        DeValue::Array(_) | DeValue::Table(_) if depth > NESTING_LIMIT => Some(value.span().start),
        DeValue::Array(items) => items.iter().find_map(|item| too_deep(item, depth + 1)),
        DeValue::Table(table) => table.values().find_map(|item| too_deep(item, depth + 1)),
        _ => None,
    }
}
