//! A fault in the input, as people are told of it.

use std::fmt;

use super::manifest::Origin;

/// A fault with its place, its cause and its remedy. It never quotes a Secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Problem {
    pub(crate) file: String,
    pub(crate) line: Option<u32>,
    /// The object at fault, such as `Deployment default/web`.
    pub(crate) object: Option<String>,
    /// The cause, and then what to do about it.
    pub(crate) message: String,
    /// The same input may well work in a moment.
    #[serde(skip)]
    pub(crate) is_passing: bool,
}

impl Problem {
    /// A fault of a whole file or directory.
    pub(crate) fn of_file(file: &str, message: impl Into<String>) -> Self {
        Self {
            file: file.into(),
            message: message.into(),
            ..Self::default()
        }
    }

    /// A fault of the document at `origin`.
    pub(crate) fn at(origin: &Origin, message: impl Into<String>) -> Self {
        Self {
            line: Some(origin.line).filter(|line| *line > 0),
            ..Self::of_file(&origin.file, message)
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if let Some(object) = &self.object {
            write!(f, ": {object}")?;
        }
        write!(f, ": {}", self.message)
    }
}

/// A fault in a text whose file the reader does not know. Never quotes a Secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub(crate) struct TextError {
    pub(crate) line: u32,
    /// The cause, and then what to do about it.
    pub(crate) message: String,
}

impl TextError {
    pub(crate) fn new(line: u32, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
        }
    }
}
