//! The pre-commit gate's rules: one changed file in, findings out. No I/O.
//!
//! The defaults refuse only what breaks the tools that load an artifact, because working skills,
//! agents and plugins routinely stray from their specifications.

mod conflict;
mod fields;
mod frontmatter;
mod specification;
mod yaml;

use crate::durable::size;
use globset::{GlobBuilder, GlobMatcher};
use samrun_core::text::{self, DOCUMENT_LIMIT};
use samrun_core::{Error, Result};
use serde::Serialize;
use std::fmt;

/// Files whose whole job is to exist.
const MARKER_FILES: [&str; 16] = [
    ".gitkeep",
    ".keep",
    ".keepme",
    ".hgkeep",
    ".empty",
    ".placeholder",
    ".gitignore",
    ".npmignore",
    ".nojekyll",
    ".nomedia",
    ".watchmanconfig",
    "__init__.py",
    "__init__.pyi",
    "py.typed",
    "COLCON_IGNORE",
    "CATKIN_IGNORE",
];

#[derive(Clone, Debug, Default)]
pub struct Rules {
    strict: bool,
    extra: Vec<(GlobMatcher, Vec<String>)>,
}

/// One file as it will be committed.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// From the repository's top, with slashes.
    pub path: &'a str,
    pub new: &'a [u8],
    /// What the file held before, if it was there.
    pub old: Option<&'a [u8]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub path: String,
    pub line: usize,
    pub rule: String,
    pub severity: Severity,
    pub message: String,
    pub fix: String,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            path,
            line,
            rule,
            severity,
            message,
            ..
        } = self;
        write!(
            f,
            "{}:{line}: {severity}: {message} ({rule})",
            text::one_line(path)
        )
    }
}

impl Rules {
    /// `strict` adds the Agent Skills specification's limits; `extra` pairs globs with the fields
    /// that their files must have. A glob without a slash matches at any depth.
    pub fn new(strict: bool, extra: &[(String, Vec<String>)]) -> Result<Rules> {
        let compile = |(glob, required): &(String, Vec<String>)| {
            let anchored = if glob.contains('/') {
                glob.trim_start_matches("./")
                    .trim_start_matches('/')
                    .to_owned()
            } else {
                format!("**/{glob}")
            };
            match GlobBuilder::new(&anchored).literal_separator(true).build() {
                Ok(glob) => Ok((glob.compile_matcher(), required.clone())),
                Err(error) => Err(Error::input(format!(
                    "bad glob `{glob}` in a gate rule: {}",
                    error.kind()
                ))),
            }
        };
        Ok(Rules {
            strict,
            extra: extra.iter().map(compile).collect::<Result<_>>()?,
        })
    }

    /// Judges one file. `exists` says whether a path from the repository's top is there.
    pub fn check(&self, change: &Change, exists: &dyn Fn(&str) -> bool) -> Vec<Finding> {
        let mut report = Report {
            path: change.path,
            findings: Vec::new(),
        };
        self.check_into(&mut report, change, exists);
        report.findings.sort_by_key(|finding| finding.line);
        report.findings
    }

    fn check_into(&self, report: &mut Report, change: &Change, exists: &dyn Fn(&str) -> bool) {
        let name = change.path.rsplit('/').next().unwrap_or_default();
        let role = Role::of(change.path, name, exists);
        if role.is_markdown() && change.new.len() as u64 > DOCUMENT_LIMIT {
            let message = format!("the document is over the limit of {}", size(DOCUMENT_LIMIT));
            return report.error(1, "limit", message, "split the document");
        }
        let Some((new, undecodable)) = as_text(change.new) else {
            return;
        };
        if new.trim().is_empty() {
            if !MARKER_FILES.contains(&name) {
                let fix = "write its content or remove it; `.gitkeep` keeps an empty folder";
                report.error(1, "empty", "the file is empty or blank", fix);
            }
            return;
        }
        if let Some(error) = undecodable
            && matches!(role, Role::Skill | Role::Agent | Role::Manifest)
        {
            let line = error.line.unwrap_or(1);
            report.add(
                Severity::Warning,
                line,
                "encoding",
                error.message,
                "save it as UTF-8",
            );
        }
        let old = || change.old.and_then(as_text).map(|(old, _)| old);
        conflict::check(report, &new, &old);
        let matching = self
            .extra
            .iter()
            .filter(|(glob, _)| glob.is_match(change.path));
        let required: Vec<&str> = matching
            .flat_map(|(_, all)| all)
            .map(String::as_str)
            .collect();
        fields::check(
            report,
            &fields::Demands {
                role,
                required,
                strict: self.strict,
            },
            &new,
            &old,
        );
    }
}

/// The text, with the reason if some of it had to be guessed. Nothing for a binary file.
fn as_text(bytes: &[u8]) -> Option<(String, Option<Error>)> {
    match text::decode(bytes) {
        Ok(text) => (!text.contains('\0')).then_some((text, None)),
        Err(_) if bytes.contains(&0) => None,
        Err(error) => {
            let guessed = text::decode(String::from_utf8_lossy(bytes).as_bytes()).ok()?;
            Some((guessed, Some(error)))
        }
    }
}

/// What a file is for, as its path tells.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Skill,
    Agent,
    Markdown,
    Manifest,
    Json,
    Yaml,
    Other,
}

impl Role {
    fn of(path: &str, name: &str, exists: &dyn Fn(&str) -> bool) -> Self {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        match (name, extension.to_ascii_lowercase().as_str()) {
            ("SKILL.md", _) => Self::Skill,
            ("plugin.json", _) => Self::Manifest,
            (_, "md") if is_agent(path, exists) => Self::Agent,
            (_, "md" | "markdown" | "mdx" | "mdc") => Self::Markdown,
            (_, "json") => Self::Json,
            (_, "yaml" | "yml") => Self::Yaml,
            _ => Self::Other,
        }
    }

    fn is_markdown(self) -> bool {
        matches!(self, Self::Skill | Self::Agent | Self::Markdown)
    }
}

fn is_agent(path: &str, exists: &dyn Fn(&str) -> bool) -> bool {
    let owners = path.match_indices("agents/").map(|(at, _)| &path[..at]);
    owners
        .filter(|owner| owner.is_empty() || owner.ends_with('/'))
        .any(|owner| {
            owner.rsplit('/').nth(1) == Some(".claude")
                || exists(&format!("{owner}.claude-plugin/plugin.json"))
                || exists(&format!("{owner}plugin.json"))
        })
}

/// The findings of one file.
struct Report<'a> {
    path: &'a str,
    findings: Vec<Finding>,
}

impl Report<'_> {
    fn error(&mut self, line: usize, rule: &str, message: impl AsRef<str>, fix: impl AsRef<str>) {
        self.add(Severity::Error, line, rule, message, fix);
    }

    fn add(
        &mut self,
        severity: Severity,
        line: usize,
        rule: &str,
        message: impl AsRef<str>,
        fix: impl AsRef<str>,
    ) {
        self.findings.push(Finding {
            path: self.path.to_owned(),
            line,
            rule: rule.to_owned(),
            severity,
            message: text::one_line(message.as_ref()),
            fix: text::one_line(fix.as_ref()),
        });
    }
}
