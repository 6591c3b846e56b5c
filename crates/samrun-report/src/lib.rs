//! Internal to samrun: JUnit, HTML and Markdown reports, made from a run's events without any I/O.

mod html;
mod junit;
mod run;
mod step_summary;
mod text;

pub use html::{check_html, html};
pub use junit::junit;
pub use step_summary::step_summary;
pub use text::{ChangedLine, changed_lines, plain_output};
