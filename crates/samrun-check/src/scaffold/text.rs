//! The scaffold's files, as TOML with comments for whoever fills them in.

use super::{FIXTURE, Scenario};
use crate::sample::{self, Need};
use samrun_core::text::{one_line, printable};
use samrun_doc::{Command, Section};
use samrun_unit::load::Doc;

/// A TOML string.
pub(crate) fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

pub(crate) fn table<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Option<String> {
    let table: toml::Table = pairs
        .map(|(key, value)| (key.into(), value.into()))
        .collect();
    (!table.is_empty()).then(|| toml::Value::Table(table).to_string())
}

pub(crate) fn comment(text: &str) -> String {
    format!("# {}\n", printable(&one_line(text)))
}

pub(super) fn remark(command: &Command) -> String {
    format!("line {}: {}", command.line, command.text)
}

pub(crate) fn config<'a>(docs: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = docs.map(quoted).collect();
    format!(
        "# A full `samrun run` ends by proving these.\n\
         docs = [{}]\n\n\
         # Where the system can, it keeps commands from writing outside their workspace.\n\
         confine = \"if-possible\"\n",
        names.join(", ")
    )
}

pub(super) fn scenario(
    doc: &Doc,
    heading: Option<&Section>,
    scenario: &Scenario,
    left_out: &[String],
) -> String {
    let title = heading.map_or(&doc.name, |heading| &heading.title);
    let mut text = format!("description = {}\nfixture = \"{FIXTURE}\"\n", quoted(title));
    // The root may be older than the scaffold, and then keeps its own samrun.toml.
    text += "confine = \"if-possible\"\n";

    let needs = scenario.needs();
    let urls = needs.iter().filter_map(|need| match need {
        Need::Url(url) => Some((url.as_str(), sample::ORIGIN)),
        _ => None,
    });
    if let Some(remotes) = table(urls) {
        text += &format!("remotes = {remotes}\n");
    }

    let setup = scenario.setup();
    if !setup.is_empty() {
        text += &format!("setup = {}\n", quoted(&setup));
    }

    let target = format!(
        "{}#{}",
        doc.name,
        heading.map_or("", |heading| &heading.slug)
    );
    for step in &scenario.steps {
        text.push('\n');
        text.extend(step.remarks.iter().map(|remark| comment(remark)));
        text += &format!("[[step]]\ndoc = {}\n", quoted(&target));

        let vars = step
            .vars
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        let keys = [
            ("block", step.block.map(|number| number.to_string())),
            ("only", step.only.as_deref().map(quoted)),
            ("vars", table(vars)),
            ("stdin", step.stdin.as_deref().map(quoted)),
            ("editor", step.editor.map(quoted)),
        ];
        for (key, value) in keys {
            text.extend(value.map(|value| format!("{key} = {value}\n")));
        }
    }

    if !left_out.is_empty() {
        text += "\n# No scenario runs these commands of the section yet:\n";
        text.extend(left_out.iter().map(|line| comment(line)));
    }
    text + "\n# The steps run, and prove nothing until you say what must be true afterwards:\n\
            # [expect]\n\
            # check = \"git diff --quiet HEAD\"\n"
}
