//! Which variables hold a secret, though nobody has declared them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A shorter value turns up in ordinary output by chance.
pub const SHORTEST: usize = 6;

/// These mark a name where they end any of its words, as in `PGPASSWORD`.
const MARKS: &str = "TOKEN SECRET SECRETS PASSWORD PASSWD PASSPHRASE CREDENTIAL CREDENTIALS CREDS \
    APIKEY ACCESSKEY PRIVATEKEY SECRETKEY";
/// These mark a name as its last word.
const LAST_MARKS: &str = "KEY PASS PW PWD PAT AUTH AUTHORIZATION JWT COOKIE WEBHOOK DSN";
/// These mark a name before `KEY`, as in `API_KEY_PROD`.
const KINDS_OF_KEY: &str = "API ACCESS PRIVATE SIGNING SSH DEPLOY ENCRYPTION";
/// A name that ends so says something about a secret, and holds none.
const ABOUT: &str =
    "FILE PATH DIR NAME USER USERNAME TYPE MODE HELPER STORE PROVIDER BACKEND SOURCE";
/// With one of these before `KEY`, it is a key to look something up by, or one that anybody may have.
const OPEN_KEYS: &str = "PUBLIC CACHE SORT PRIMARY PARTITION PROJECT ISSUE";
/// These may follow a marked name, and say what form the secret has or where it is used.
const QUALIFIERS: &str = "BASE B PEM JSON PROD PRODUCTION STAGING DEV";
/// These endings mark a name, though neither of their words does.
const LAST_PAIRS: [&str; 3] = ["WEBHOOK_URL", "AUTH_CONFIG", "CONNECTION_STRING"];
const SETTINGS: &str = "enabled disabled default required optional always secret password";

pub fn is_secret(name: &str, value: &[u8]) -> bool {
    marks_a_secret(name) && could_be_secret(name, value.trim_ascii())
}

/// The secret in an argument such as `API_TOKEN=value`, which `env` and `make` take.
pub fn secret_assigned_by(argument: &[u8]) -> Option<&[u8]> {
    let equals = memchr::memchr(b'=', argument)?;
    let (name, value) = (
        str::from_utf8(&argument[..equals]).ok()?,
        &argument[equals + 1..],
    );
    let is_name = name
        .chars()
        .all(|ch| ch.is_ascii_alphanumeric() || ch == '_');
    // With a space, it is the start of a script.
    let is_value = !value.contains(&b' ') && !super::url::is_placeholder(value);
    (is_name && is_value && is_secret(name, value)).then_some(value)
}

pub fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|item| item.eq_ignore_ascii_case(word))
}

pub fn marks_a_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let name = name.trim_end_matches(|ch: char| !ch.is_ascii_alphabetic());
    let mut words: Vec<_> = name.split(|ch: char| !ch.is_ascii_alphabetic()).collect();
    while words.last().is_some_and(|word| is_among(QUALIFIERS, word)) {
        words.pop();
    }
    let last = words.last().copied().unwrap_or_default();

    let has_key = |kinds| {
        let mut pairs = words.windows(2);
        pairs.any(|pair| pair[1] == "KEY" && is_among(kinds, pair[0]))
    };
    let is_marked = |word: &&str| MARKS.split(' ').any(|mark| word.ends_with(mark));

    if is_among(ABOUT, last) || name == "GIT_CONFIG_KEY" || name == "PWD" {
        return false;
    }
    words.iter().any(is_marked)
        || has_key(KINDS_OF_KEY)
        || LAST_PAIRS.iter().any(|end| words.join("_").ends_with(end))
        || (is_among(LAST_MARKS, last) && !has_key(OPEN_KEYS))
}

/// Masking a setting, a count, a path or the `postgres` of `POSTGRES_PASSWORD` would only wreck output.
pub fn could_be_secret(name: &str, value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(value);
    let is_count = value.len() < 8 && value.iter().all(u8::is_ascii_digit);
    let is_in_name = name.split('_').any(|word| word.eq_ignore_ascii_case(&text));

    value.len() >= SHORTEST
        && !is_count
        && !is_in_name
        && !is_among(SETTINGS, &text)
        && !is_path(Path::new(OsStr::from_bytes(value)))
}

/// Base64 can start with a slash too, so the first folder has to exist.
fn is_path(value: &Path) -> bool {
    if value.is_absolute() {
        return value
            .iter()
            .take(2)
            .collect::<std::path::PathBuf>()
            .exists();
    }
    [".", "..", "~"]
        .iter()
        .any(|start| value.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_marks_a_secret_or_does_not() {
        let marked = "GITHUB_TOKEN PGPASSWORD AWS_SECRET_ACCESS_KEY STRIPE_KEY API_KEY_PROD DB_PASS \
            MYSQL_PWD npm_config__authToken CARGO_REGISTRIES_X_TOKEN TOKEN2 SECRET_KEY_BASE GH_PAT \
            SLACK_WEBHOOK_URL DOCKER_AUTH_CONFIG AZURE_CONNECTION_STRING ADMIN_PW GPG_KEY_BASE64 \
            APP_PRIVATEKEY DB_PASS_PROD DEPLOY_CREDS";
        for name in marked.split(' ') {
            assert!(marks_a_secret(name), "{name}");
        }

        let plain = "PATH PWD OLDPWD GIT_AUTHOR_NAME SSH_AUTH_SOCK GIT_ASKPASS MAX_TOKENS CACHE_KEY \
            TOKENIZERS_PARALLELISM GIT_CONFIG_KEY_0 TOKEN_FILE SSH_PUBLIC_KEY KEYBOARD SECRET_NAME _";
        for name in plain.split(' ') {
            assert!(!marks_a_secret(name), "{name}");
        }
    }

    #[test]
    fn a_setting_or_a_path_is_no_secret() {
        let is_secret = |value: &str| is_secret("POSTGRES_PASSWORD", value.as_bytes());
        for value in "true 1 false Disabled 100000 postgres /etc/none ./key.pem ~/.key".split(' ') {
            assert!(!is_secret(value), "{value}");
        }
        for value in ["hunter2", "/k7MDENG/bPxRfiCY", "81736450192"] {
            assert!(is_secret(value), "{value}");
        }
    }
}
