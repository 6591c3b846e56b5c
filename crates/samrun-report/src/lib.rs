//! Internal to samrun: JUnit and HTML reports, made from a run's events without any I/O.

mod html;
mod junit;
mod run;
mod text;

pub use html::{check_html, html};
pub use junit::junit;
pub use text::{ChangedLine, changed_lines, plain_output};
