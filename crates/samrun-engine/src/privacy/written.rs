//! Picks the credentials out of an ignored file that the run itself wrote, as a CI step does with `.env`.
//!
//! Most such files are the run's output. Masking all their lines would hide the failure in its own log.

use samrun_sys::secrets::is_secret;
use std::path::Path;

/// A file is taken whole if one of these is a part of its name, between dots.
const NAME_PARTS: &str = "env envrc npmrc netrc pypirc pgpass pem key p12 tfvars id_rsa id_ed25519 \
    kubeconfig credentials secret secrets token password";
/// With one of these endings, it is compiled code or a report on it, such as `token.js`.
const OUTPUT_ENDINGS: &str = "js mjs cjs ts map html d o class pyc log";

pub(super) fn is_named_for_credentials(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_among = |list: &str, part: &str| list.split(' ').any(|it| it.eq_ignore_ascii_case(part));

    let ending = name.rsplit('.').next().unwrap_or_default();
    !is_among(OUTPUT_ENDINGS, ending) && name.split('.').any(|part| is_among(NAME_PARTS, part))
}

/// The values of lines such as `export API_KEY=value` and `"password": "value",`.
pub(super) fn assigned_secrets(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let (name, value) = line.split_once(['=', ':'])?;
        let name = name.split_whitespace().last()?.trim_matches(['"', '\'']);
        let value = value.trim().trim_matches(['"', '\'', ',', ';']);

        // With these, it is code or prose.
        let is_literal = !value.contains([' ', '(', '{']);
        (is_literal && is_secret(name, value.as_bytes())).then_some(value)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_output() {
        for name in [".env", "a/.env.ci", "deploy.pem", "credentials.json"] {
            assert!(is_named_for_credentials(name.as_ref()), "{name}");
        }
        for name in ["out.txt", "dist/token.js", "env/result.json"] {
            assert!(!is_named_for_credentials(name.as_ref()), "{name}");
        }

        let text = "export API_KEY=abc-4711\n \"password\": \"def-4711\",\ntoken = next(it)\nerror: E4711-x";
        let values = Vec::from_iter(assigned_secrets(text));
        assert_eq!(values, ["abc-4711", "def-4711"]);
    }
}
