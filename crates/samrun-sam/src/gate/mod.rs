//! The pre-commit gate's rules: one changed file in, findings out. The caller opens the files.
//!
//! The defaults refuse only what breaks the tools that load an artifact, because working skills,
//! agents and plugins routinely stray from their specifications.

mod conflict;
mod content;
mod fields;
mod frontmatter;
mod specification;
mod yaml;

use content::Content;
use samrun_core::Result;
use samrun_core::text::{self, DOCUMENT_LIMIT};
use samrun_core::validate::{PathSet, path_set};
use samrun_sys::durable::size;
use serde::Serialize;
use std::cell::OnceCell;
use std::fmt;
use std::io::{self, Read};

/// Files whose whole job is to exist, or that git's own commands leave empty.
const MARKER_FILES: [&str; 18] = [
    ".gitkeep",
    ".keep",
    ".keepme",
    ".hgkeep",
    ".empty",
    ".placeholder",
    ".gitignore",
    ".gitattributes",
    ".gitmodules",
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

/// The built-in rules, with the user's additions and exceptions.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    strict: bool,
    /// Globs, each with the fields that its files must have.
    extra: Vec<(PathSet, Vec<String>)>,
    ignored: PathSet,
}

/// Opens what a file held before the change; `None` if it was not there.
pub type OpenOld<'a> = &'a dyn Fn() -> io::Result<Option<Box<dyn Read + 'a>>>;

/// One file as it will be committed.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// From the repository's top, with slashes.
    pub path: &'a str,
    pub new: &'a [u8],
    /// What the file held before, if it was there.
    pub old: Option<&'a [u8]>,
}

/// Only an error stops a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// A broken rule, where it is broken, and how to fix it.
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
    /// that their files must have.
    pub fn new(strict: bool, extra: &[(String, Vec<String>)]) -> Result<Rules> {
        let mut rules = Rules {
            strict,
            ..Rules::default()
        };
        for (glob, required) in extra {
            rules.extra.push((path_set([glob])?, required.clone()));
        }
        Ok(rules)
    }

    /// The same rules, passing over these files.
    pub fn ignoring(self, ignored: PathSet) -> Self {
        Self { ignored, ..self }
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.ignored.is_match(path)
    }

    /// Judges one file. `exists` says whether a path from the repository's top is there.
    pub fn check(&self, change: &Change, exists: &dyn Fn(&str) -> bool) -> Vec<Finding> {
        let old = || Ok(change.old.map(|old| Box::new(old) as Box<dyn Read>));
        self.check_stream(change.path, change.new, &old, exists)
            .expect("reading from memory cannot fail")
    }

    /// The same for a file of any size, in flat memory. Few verdicts need the old version.
    pub fn check_stream(
        &self,
        path: &str,
        new: impl Read,
        open_old: OpenOld,
        exists: &dyn Fn(&str) -> bool,
    ) -> io::Result<Vec<Finding>> {
        if self.ignores(path) {
            return Ok(Vec::new());
        }
        let new = Content::read(new)?;

        let old = OnceCell::new();
        let read_old = || open_old()?.map(Content::read).transpose();
        let old_content = || old.get_or_init(read_old).as_ref().ok()?.as_ref();
        let mut report = Report {
            path,
            findings: Vec::new(),
        };
        self.check_into(&mut report, &new, &old_content, exists);

        // The rules took an old version that could not be read for an absent one.
        old.into_inner().transpose()?;

        report.findings.sort_by_key(|finding| finding.line);
        Ok(report.findings)
    }

    fn check_into<'a>(
        &self,
        report: &mut Report,
        new: &Content,
        old: &dyn Fn() -> Option<&'a Content>,
        exists: &dyn Fn(&str) -> bool,
    ) {
        let path = report.path;
        let name = path.rsplit('/').next().unwrap_or_default();
        let role = Role::of(path, name, exists);
        if role.is_markdown() && new.is_over_limit {
            let message = format!("the document is over the limit of {}", size(DOCUMENT_LIMIT));
            return report.error(1, "limit", message, "split the document");
        }

        let Some(text) = &new.text else {
            return;
        };
        if text.trim().is_empty() && !new.is_over_limit {
            if !MARKER_FILES.contains(&name) {
                let fix = "write its content or remove it; `.gitkeep` keeps an empty folder";
                report.error(1, "empty", "the file is empty or blank", fix);
            }
            return;
        }

        if let Some(error) = &new.undecodable
            && matches!(role, Role::Skill | Role::Agent | Role::Manifest)
        {
            let line = error.line.unwrap_or(1);
            let fix = "save it as UTF-8";
            report.add(Severity::Warning, line, "encoding", &error.message, fix);
        }
        if !new.conflicts.is_empty() {
            let inherited = old().map_or(&[][..], |old| &old.conflicts);
            conflict::check(report, &new.conflicts, inherited);
        }

        let mut required = Vec::new();
        for (glob, names) in &self.extra {
            if glob.is_match(path) {
                required.extend(names.iter().map(String::as_str));
            }
        }
        let demands = fields::Demands {
            role,
            required,
            strict: self.strict,
        };
        fields::check(report, &demands, text, &|| old()?.text.clone());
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

/// Whether the file is under the `agents/` of `.claude` or of a plugin.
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
