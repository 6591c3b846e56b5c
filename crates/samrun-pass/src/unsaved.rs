//! Why samrun cannot vouch for a pass.

use std::path::Path;

/// The file by which an `exec` tells the one around it, beside `$SAMRUN_ERROR_FILE`.
const MARKER: &str = "saved-no-pass";
/// Where the environment was cleared, a look at this path tells an observer the same.
pub(crate) const MARKER_PATH: &str = "/samrun-saved-no-pass";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unsaved {
    /// The user asked for `--fresh`.
    Fresh,
    /// Another program is observing this samrun, and sees all that the command does.
    Nested,
    Unobservable(String),
    Server(String),
    LeftBehind(String),
    InnerExec,
    /// Something else changed an input while the command ran.
    Disturbed(String),
    /// An unobserved command changed these files.
    Changed(String),
    Input,
    /// A clause that says why.
    Other(String),
}

impl Unsaved {
    /// The reason, and what would change it. `spell` turns an option's name into a flag or a key.
    pub fn explain(&self, spell: impl Fn(&str) -> String) -> String {
        let (fresh, unobserved) = ("--fresh", spell("unobserved"));
        match self {
            Self::Fresh => format!("it ran with {fresh}"),
            Self::Nested => format!(
                "another program is observing this samrun; {unobserved} would resume it by the files that git does not ignore"
            ),
            Self::Unobservable(why) => format!(
                "it could not be observed, since {why}; {unobserved} would resume it by the files that git does not ignore"
            ),
            Self::Server(address) => format!(
                "it talked to {address}, which it did not start; if its pass may stand whatever the answers, add {}",
                spell("unaffected-by-network")
            ),
            Self::LeftBehind(names) => {
                format!("it left {names} running; if that is its purpose, add {fresh}")
            }
            Self::InnerExec => {
                format!("a `samrun exec` inside it saved none; if that is meant, add {fresh}")
            }
            Self::Disturbed(path) => format!(
                "something else changed {path} while it ran; if that cannot matter, name it with {}",
                spell("unaffected-by")
            ),
            Self::Changed(paths) => format!(
                "files changed while it ran: {paths}; if it writes them, ignore them in git or name them with {}",
                spell("outputs")
            ),
            Self::Input => "it read standard input that samrun could not read first; \
                            give it a file, or `< /dev/null` if it needs none"
                .to_owned(),
            Self::Other(why) => format!("{why}; to run it each time, add {fresh}"),
        }
    }
}

/// Keeps an `exec` around this one from saving a pass, which would skip this command too.
pub fn tell_outer_exec() {
    let _ = Path::new(MARKER_PATH).symlink_metadata();
    if let Some(file) = std::env::var_os("SAMRUN_ERROR_FILE") {
        // The outer one may have ended, and taken its folder along.
        let _ = std::fs::write(Path::new(&file).with_file_name(MARKER), "");
    }
}

/// Whether an inner `exec` has told this folder's owner so, since this was last asked.
pub(crate) fn take_marker(private: &Path) -> bool {
    std::fs::remove_file(private.join(MARKER)).is_ok()
}
