//! Why a cluster does not take an object.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Rejection {
    /// The server's own words. They may quote values, and so a Secret's.
    Refused {
        code: u16,
        message: String,
    },
    /// `served` has the API versions, such as `policy/v1`, that do serve this group and kind.
    KindNotServed {
        served: Vec<String>,
    },
    NoNamespace(String),
    /// The object exists, and `field` cannot change in place.
    Immutable {
        field: String,
    },
}
