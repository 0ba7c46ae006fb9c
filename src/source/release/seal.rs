//! The length and the hash of a whole release file, which its gzip header carries as a comment.
//!
//! gzip's own checksum covers neither the header nor the spare bits of the stream, and is known only at the end.

use std::ops::Range;

/// The comment follows the ten fixed bytes of the header. It has ten digits, a space and 64 hex digits.
const COMMENT: Range<usize> = 10..85;
const FLAGS: usize = 3;
const HAS_COMMENT: u8 = 0x10;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Broken {
    #[error("it is cut short: it has {actual} of its {expected} bytes; copy it again")]
    Cut { actual: usize, expected: usize },
    #[error("it is cut short; copy it again")]
    CutInHeader,
    #[error("it is damaged: its bytes do not match its checksum; copy it again")]
    Changed,
}

/// The comment that keeps the place until [`seal`] fills it in.
pub(super) fn placeholder() -> String {
    " ".repeat(COMMENT.len())
}

pub(super) fn seal(file: &mut [u8]) {
    let comment = comment_for(file);
    file[COMMENT].copy_from_slice(comment.as_bytes());
}

/// A file that another program has compressed anew has no seal. The hashes in its index still hold.
pub(super) fn verify(file: &[u8]) -> Result<(), Broken> {
    let flags = file.get(FLAGS).ok_or(Broken::CutInHeader)?;
    if flags & HAS_COMMENT == 0 {
        return Ok(());
    }
    let comment = file.get(COMMENT).ok_or(Broken::CutInHeader)?;
    if comment == comment_for(file).as_bytes() {
        return Ok(());
    }
    let comment = String::from_utf8_lossy(comment);
    let length = comment
        .split(' ')
        .next()
        .and_then(|digits| digits.parse().ok());
    match length {
        Some(expected) if file.len() < expected => Err(Broken::Cut {
            actual: file.len(),
            expected,
        }),
        _ => Err(Broken::Changed),
    }
}

fn comment_for(file: &[u8]) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&file[..COMMENT.start]);
    hasher.update(&file[COMMENT.end..]);
    format!("{:010} {}", file.len(), hasher.finalize())
}
