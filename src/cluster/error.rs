//! What can go wrong with a request, and what each answer means for trying again.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

/// The server's ways of saying that a field cannot change in place.
const IMMUTABLE: [&str; 8] = [
    "is immutable",
    "may not change once set",
    "cannot change roleRef",
    "are forbidden",
    "may not be changed in an update",
    "pod updates may not",
    "can only be modified in tandem",
    "is not mutable",
];

/// What makes a 500 final: an unknown field or a wrong type, and an object too large for etcd or for its client.
const FINAL: [&str; 3] = [
    "failed to create typed patch object",
    "request is too large",
    "message larger than max",
];

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    #[error("there is no kubeconfig at {}", .0.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", "))]
    NoKubeconfig(Vec<PathBuf>),
    #[error("no permission to read {}", .0.display())]
    Permission(PathBuf),
    #[error("the kubeconfig {} cannot be used: {cause}", path.display())]
    Kubeconfig { path: PathBuf, cause: String },
    #[error("{0}")]
    Transport(String),
    #[error("the API server did not answer in time")]
    Timeout,
    /// `message` may quote values of the object.
    #[error("{message}")]
    Refused {
        code: u16,
        message: String,
        details: Value,
        retry_after: Option<Duration>,
    },
}

/// One of the reasons that the server lists for a refusal.
struct Cause<'a> {
    field: &'a str,
    message: &'a str,
}

impl Error {
    /// Keeps only the innermost cause, because the outer ones say no more than that a request failed.
    pub(super) fn transport(error: &(dyn std::error::Error + 'static)) -> Self {
        let cause = std::iter::successors(Some(error), |error| error.source()).last();
        Self::Transport(cause.unwrap_or(error).to_string())
    }

    pub(super) fn refused(code: u16, body: &[u8], retry_after: Option<Duration>) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let plain = || {
            format!(
                "{code} {}",
                String::from_utf8_lossy(body)
                    .trim()
                    .chars()
                    .take(200)
                    .collect::<String>()
            )
        };
        let message = status["message"].as_str().map_or_else(plain, str::to_owned);
        Self::Refused {
            code,
            message,
            details: status["details"].clone(),
            retry_after,
        }
    }

    /// Converts the `Status` object with which the server ends a watch.
    pub(super) fn from_status(status: &Value) -> Self {
        let code = u16::deserialize(&status["code"]).unwrap_or(500);
        Self::refused(code, status.to_string().as_bytes(), None)
    }

    pub(crate) fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether the object has changed or been replaced since we read it.
    pub(crate) fn is_conflict(&self) -> bool {
        self.code() == Some(409) || self.causes().any(|cause| cause.field == "metadata.uid")
    }

    /// Whether the same request may well work in a moment.
    pub(crate) fn is_passing(&self) -> bool {
        match self {
            Self::Refused {
                code: 500, message, ..
            } => !FINAL.iter().any(|words| message.contains(words)),
            Self::Refused { code, .. } => matches!(code, 401 | 408 | 429 | 502..),
            _ => true,
        }
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// Whether the object's namespace does not exist.
    pub(crate) fn lacks_namespace(&self) -> bool {
        matches!(self, Self::Refused { code: 404, details, .. } if details["kind"] == "namespaces")
    }

    /// The server does not know the URL, and so does not serve the kind.
    pub(crate) fn is_unknown_resource(&self) -> bool {
        matches!(self, Self::Refused { code: 404, details, .. } if details["name"].is_null())
    }

    /// The server could not reach a webhook.
    pub(crate) fn is_from_webhook(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains("failed calling webhook"))
    }

    pub(crate) fn is_namespace_terminating(&self) -> bool {
        self.code() == Some(403)
            && self
                .causes()
                .any(|cause| cause.message.contains("is being terminated"))
    }

    /// The first field that cannot change. An admission policy may use the same words, but names no field.
    pub(crate) fn immutable_field(&self) -> Option<String> {
        if self.code() != Some(422) {
            return None;
        }
        let says_immutable = |message: &str| IMMUTABLE.iter().any(|words| message.contains(words));
        self.causes()
            .find(|cause| !cause.field.is_empty() && says_immutable(cause.message))
            .map(|cause| cause.field.into())
    }

    fn causes(&self) -> impl Iterator<Item = Cause<'_>> {
        let causes = match self {
            Self::Refused { details, .. } => details["causes"].as_array(),
            _ => None,
        };
        causes.into_iter().flatten().map(|cause| Cause {
            field: cause["field"].as_str().unwrap_or_default(),
            message: cause["message"].as_str().unwrap_or_default(),
        })
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Transport(format!(
            "the API server's answer cannot be read ({:?} error at byte {})",
            error.classify(),
            error.column()
        ))
    }
}
