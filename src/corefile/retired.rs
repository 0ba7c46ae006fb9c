//! Syntax that CoreDNS once took and now refuses.

use semver::Version;

use super::tree::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Retired {
    Proxy,
    Federation,
    /// `upstream` or `resyncperiod` in `kubernetes`.
    IdleOption,
    /// `transfer to` in a plugin that serves a zone.
    TransferOption,
}

impl Retired {
    /// Why `version` refuses the directive itself, if it does.
    pub(super) fn directive(directive: &Node, version: &Version) -> Option<Self> {
        let retired = match directive.name() {
            "proxy" => Self::Proxy,
            "federation" => Self::Federation,
            _ => return None,
        };
        (*version >= retired.since()).then_some(retired)
    }

    /// Why `version` refuses this option of the directive named `plugin`, if it does.
    pub(super) fn option(plugin: &str, option: &Node, version: &Version) -> Option<Self> {
        let retired = match (plugin, option.name(), option.args().next()) {
            ("kubernetes", "upstream" | "resyncperiod", _) => Self::IdleOption,
            ("kubernetes" | "file" | "auto", "transfer", Some("to")) => Self::TransferOption,
            _ => return None,
        };
        (*version >= retired.since()).then_some(retired)
    }

    fn since(self) -> Version {
        match self {
            Self::Proxy => Version::new(1, 5, 0),
            Self::Federation | Self::IdleOption => Version::new(1, 7, 0),
            Self::TransferOption => Version::new(1, 8, 0),
        }
    }

    /// Says what was retired, and what to write in its place.
    pub(super) fn explain(self, node: &Node) -> String {
        let remedy = match self {
            Self::Proxy => "write `forward` in its place",
            Self::Federation => "nothing replaces it, so remove it",
            Self::IdleOption => "remove this line",
            Self::TransferOption => "move it to a directive of its own, `transfer { to ADDRESS }`",
        };
        format!(
            "`{}` was retired in CoreDNS {}; {remedy}",
            node.name(),
            self.since()
        )
    }
}
