//! GSD's `PLAN.md`. Its tags look like XML but hold bare `&&` and `<`, so it is cut as text.

use crate::document::Document;
use crate::model::{Plan, Status, Task, commit_type};
use crate::order::numbers;
use crate::progress::{COMPLETED, Progress};
use crate::{file_name, list, yaml};
use samrun_core::Result;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const ENDING: &str = "PLAN.md";

/// One `PLAN.md`. Its tasks run in order.
struct File {
    document: Document,
    /// As in `01-02`.
    id: String,
    /// Each with its offset.
    depends_on: Vec<(String, usize)>,
    tasks: Vec<Task>,
}

pub(crate) fn has_plan_name(path: &Path) -> bool {
    file_name(path).ends_with(ENDING)
}

pub(crate) fn is_plan(document: &Document) -> bool {
    regex!(r"(?m)^(?:<objective>|<tasks>|<feature>|<task\s+type=)").is_match(&document.text)
}

pub(crate) fn read_file(document: Document, plan: &mut Plan) -> Result<()> {
    link(vec![File::read(document)?], plan)
}

pub(crate) fn read_folder(entries: &[PathBuf], plan: &mut Plan) -> Result<()> {
    let paths = entries.iter().filter(|path| has_plan_name(path));
    let files = paths.map(|path| File::read(Document::read(path)?));
    link(files.collect::<Result<_>>()?, plan)
}

/// Has each file's first task wait for the files that it depends on.
fn link(files: Vec<File>, plan: &mut Plan) -> Result<()> {
    for file in &files {
        let mut tasks = file.tasks.clone();
        for (name, offset) in &file.depends_on {
            let wanted = file.numbers_of(name);
            if let Some(other) = files.iter().find(|other| numbers(&other.id) == wanted) {
                let last = other.tasks.last().map(|task| task.id.clone());
                tasks[0].after.extend(last);
                continue;
            }

            let error = |what: &str| {
                let message = format!("`{}` depends on `{name}`, which {what}", file.id);
                file.document.error(*offset, message)
            };
            let elsewhere = plans_elsewhere(&file.document.path, &wanted);
            let is_of_this_phase = wanted.len() > 1 && wanted.first() == numbers(&file.id).first();
            if elsewhere.is_empty() {
                let unknown = error("is no plan here").hint("correct `depends_on`");
                if is_of_this_phase && plan.path.is_dir() {
                    return Err(unknown);
                }
                if !tasks[0].is_finished() {
                    plan.not_ready = Some(unknown);
                }
            } else if !tasks[0].is_finished() && !elsewhere.iter().all(|it| summary_of(it).exists())
            {
                plan.not_ready = Some(error("has no summary yet").hint("apply that one first"));
            }
        }

        plan.tasks.extend(tasks);
        let path = &file.document.path;
        plan.files.extend([path.clone(), summary_of(path)]);
    }
    Ok(())
}

/// The plans beside this one and in the other phases' folders that have these numbers, or are of
/// the phase that has them.
fn plans_elsewhere(own: &Path, wanted: &[u64]) -> Vec<PathBuf> {
    let folder = own.with_file_name("");
    let mut folders = list(&folder.join("..")).unwrap_or_default();
    folders.push(folder);

    let paths = folders.iter().flat_map(|it| list(it).unwrap_or_default());
    let is_wanted = |path: &PathBuf| {
        let found = numbers(&id_of(path));
        let phase = found.split_last().map(|(_, phase)| phase);
        has_plan_name(path) && !wanted.is_empty() && (found == wanted || phase == Some(wanted))
    };
    paths.filter(is_wanted).collect()
}

fn id_of(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    stem.strip_suffix("-PLAN").unwrap_or(&stem).to_owned()
}

fn summary_of(path: &Path) -> PathBuf {
    match file_name(path).as_str() {
        ENDING => path.with_file_name("SUMMARY.md"),
        _ => path.with_file_name(format!("{}-SUMMARY.md", id_of(path))),
    }
}

impl File {
    fn read(document: Document) -> Result<Self> {
        let id = id_of(&document.path);
        let elements = task_elements(&document)?;
        let summary = summary_of(&document.path);
        let word = |name| -> Result<String> {
            let value = field(&document, name)?;
            let text = value.as_ref().and_then(yaml::Node::text);
            Ok(text.unwrap_or_default().to_owned())
        };
        let is_finished = summary.exists() || word("status")? == "superseded";
        let wave = word("wave")?.parse().unwrap_or(1);

        let (shared, closing) = context(&document, &elements);
        let shared: Arc<str> = shared.into();
        let mut tasks: Vec<Task> = Vec::new();
        for (index, element) in elements.iter().enumerate() {
            tasks.push(Task {
                id: format!("{id}.{}", index + 1),
                file: document.path.clone(),
                line: document.line_at(element.start),
                status: match is_finished {
                    true => Status::Finished,
                    false => Status::Open,
                },
                after: Vec::from_iter(tasks.last().map(|last| last.id.clone())),
                priority: Some(wave),
                context: shared.clone(),
                ..task(&document.text[element.clone()], &id)
            });
        }

        let done: String = tasks.iter().map(|it| format!("- {}\n", it.title)).collect();
        let last = tasks.last_mut().expect("there is an element");
        last.context = format!("{shared}\n\n{closing}").into();
        last.add_steps(child(&shared, "verification").unwrap_or_default());
        last.progress = Progress::Summary {
            path: summary,
            text: format!(
                "---\nphase: {}\nplan: {}\ncompleted: {COMPLETED}\n---\n\n# Plan {id}: Summary\n\n## Tasks\n\n{done}",
                word("phase")?,
                word("plan")?
            ),
        };

        let mut depends_on = Vec::new();
        if let Some(names) = field(&document, "depends_on")? {
            for name in names.items() {
                let written = name.text().unwrap_or(&document.text[name.range.clone()]);
                if !written.eq_ignore_ascii_case("none") {
                    depends_on.push((written.to_owned(), name.range.start));
                }
            }
        }
        Ok(Self {
            document,
            id,
            depends_on,
            tasks,
        })
    }

    /// The numbers of the plan that a dependency names. A bare `01` is of the same phase.
    fn numbers_of(&self, name: &str) -> Vec<u64> {
        let mut own = numbers(&self.id);
        match name.parse() {
            Ok(plan) if own.pop().is_some_and(|own| own != plan) => [own, vec![plan]].concat(),
            _ => numbers(name),
        }
    }
}

/// One key of the frontmatter. GSD's own reader is lenient, so the others are often not YAML.
fn field(document: &Document, name: &str) -> Result<Option<yaml::Node>> {
    let Some((inside, _)) = document.frontmatter() else {
        return Ok(None);
    };
    let entries = regex!(r"(?m)^([\w-]+):.*(?:\n(?:[ \t\]#-].*)?$)*");
    let mut entries = entries.captures_iter(&document.text[inside.clone()]);
    let Some(entry) = entries.find(|entry| entry[1].replace('-', "_") == name) else {
        return Ok(None);
    };

    let found = entry.get(0).expect("it matched").range();
    let parsed = yaml::parse(
        document,
        inside.start + found.start..inside.start + found.end,
    )?;
    Ok(parsed.entries().first().map(|entry| entry.value.clone()))
}

/// Where each `<task>` stands or, in a plan that has none, each `<feature>`.
fn task_elements(document: &Document) -> Result<Vec<Range<usize>>> {
    let tasks =
        regex!(r"(?m)(?:^|>)[ \t]*(<task(?:\s[^>]*)?>)|(</task>)[ \t]*$|(</task>)\s*</?task");
    let features = regex!(r"(?m)^[ \t]*(<feature(?:\s[^>]*)?>)|(</feature>)[ \t]*$");

    for tags in [tasks, features] {
        let mut elements = Vec::new();
        let mut open = None;
        let mut from = 0;
        while let Some(found) = tags.captures_at(&document.text, from) {
            let tag = found.iter().skip(1).flatten().next().expect("one matched");
            match (open.take(), tag.as_str().starts_with("</")) {
                (None, false) => open = Some(tag.start()),
                (Some(start), true) => elements.push(start..tag.end()),
                (Some(start), false) => return Err(document.error(start, "this tag is not closed")),
                (None, true) => return Err(document.error(tag.start(), "this tag closes nothing")),
            }
            // The next tag may follow this one's `>`.
            from = tag.end() - 1;
        }

        if let Some(start) = open {
            return Err(document.error(start, "this tag is not closed"));
        }
        if !elements.is_empty() {
            return Ok(elements);
        }
    }
    let error = document.error(0, "the plan has no task");
    Err(error.hint("put each in a `<task>` within `<tasks>`"))
}

/// The text around the tasks, and apart from it the `<output>`, which is the last task's job.
fn context(document: &Document, elements: &[Range<usize>]) -> (String, String) {
    let mut text = String::new();
    let mut from = 0;
    for element in elements {
        text += &document.text[from..element.start];
        from = element.end;
    }
    text += &document.text[from..];

    // The execution context names GSD's own workflow, which would run and commit every task.
    let left_out = regex!(
        r"(?ms)^<execution_context>.*?</execution_context>|^<tasks>\s*</tasks>|^<output>.*?</output>"
    );
    let output = regex!(r"(?ms)^<output>.*?</output>").find(&text);
    let output = output.map_or("", |found| found.as_str()).to_owned();
    (left_out.replace_all(&text, "").trim().to_owned(), output)
}

/// The text inside the first element of this name.
fn child<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{name}>"))?;
    Some(rest.split_once(&format!("</{name}>"))?.0)
}

fn task(element: &str, plan_id: &str) -> Task {
    let kind = regex!(r#"^<task[^>]*\stype\s*=\s*["'](checkpoint[^"']*)"#).captures(element);
    let name = child(element, "name").unwrap_or_default();
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
    let title = regex!(r"(?i)^task\s+[\w.-]+\s*[:—–]\s*").replace(&name, "");
    let title = match (&*title, &kind) {
        ("", Some(kind)) => kind[1].to_owned(),
        ("", None) => "Untitled task".to_owned(),
        _ => title.into_owned(),
    };

    let mut task = Task {
        message: format!("{}({plan_id}): {title}", commit_type(&title)),
        text: element.to_owned(),
        title,
        ..Task::default()
    };
    if let Some(kind) = kind {
        task.is_checkpoint = true;
        task.approval = Some(format!("it is a `{}`", &kind[1]));
        task.message = format!("chore({plan_id}): {}", task.title);
        return task;
    }

    let automated = regex!(r"(?s)<automated>(.*?)</automated>");
    let verify = child(element, "verify").unwrap_or_default();
    for found in automated.captures_iter(verify) {
        add_automated(&mut task, found[1].trim());
    }
    task.add_steps(automated.replace_all(verify, "").trim());
    task
}

fn add_automated(task: &mut Task, written: &str) {
    let wrapped = regex!(r"(?s)^(?:<!\[CDATA\[(.*)\]\]>|```\w*\n(.*)```|`([^`]*)`)$");
    let command = wrapped.replace(written, "$1$2$3");
    let command = command
        .replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&quot;", "\"")
        .replace("&apos;", "'")
        .replace("&amp;", "&");

    // GSD's words for a test that does not exist yet.
    if command.trim().is_empty() || regex!(r"^(?:MISSING|N/A)\b").is_match(&command) {
        task.unverified += 1;
    } else {
        task.add_command(&command);
    }
}
