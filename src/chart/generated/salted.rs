//! Hashes of the operator's own passwords. `htpasswd` and `bcrypt` use a new salt on each run, so
//! such a hash looks generated. It must still change when the password does.

use serde_json::Value;

const PREFIX: &str = "$2a$";
const HASH_LENGTH: usize = 60;
/// Trying one password on one hash takes a tenth of a second.
const MOST_PASSWORDS: usize = 32;
const TELLING_WORDS: [&str; 5] = ["pass", "pw", "secret", "token", "auth"];

/// The texts among these values that may be passwords, the likeliest first.
pub(crate) fn passwords_in(values: &Value) -> Vec<String> {
    let mut texts = Vec::new();
    collect("", values, &mut texts);
    texts.sort_by_key(|(path, _)| !TELLING_WORDS.iter().any(|word| path.contains(word)));
    let texts = texts.into_iter().map(|(_, text)| text);
    texts.take(MOST_PASSWORDS).collect()
}

fn collect(path: &str, value: &Value, texts: &mut Vec<(String, String)>) {
    match value {
        Value::Object(fields) => {
            for (key, child) in fields {
                collect(&format!("{path}.{}", key.to_lowercase()), child, texts);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect(path, item, texts)),
        Value::String(text) => texts.push((path.into(), text.clone())),
        Value::Number(number) => texts.push((path.into(), number.to_string())),
        Value::Null | Value::Bool(_) => {}
    }
}

/// `kept`, except that each hash of one of the `passwords` in `fresh` is a hash of that password.
/// It is the one from `earlier` if that fits.
pub(super) fn follow(kept: String, fresh: &str, earlier: &str, passwords: &[String]) -> String {
    let fits = |password: &str, hash: &str| bcrypt::verify(password, hash).unwrap_or(false);
    let mut result = kept.clone();
    for (fresh_hash, kept_hash) in hashes(fresh).zip(hashes(&kept)) {
        let Some(password) = passwords.iter().find(|password| fits(password, fresh_hash)) else {
            continue;
        };
        let wanted = hashes(earlier).find(|hash| fits(password, hash));
        result = result.replacen(kept_hash, wanted.unwrap_or(fresh_hash), 1);
    }
    result
}

fn hashes(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.match_indices(PREFIX).map(|(start, _)| start);
    starts.filter_map(|start| text.get(start..start + HASH_LENGTH))
}
