//! The probes of CoreDNS's pods, which its Corefile must answer.

/// A plugin that a pod's probe calls, and the port on which it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Probe {
    /// `health` or `ready`.
    pub(crate) plugin: &'static str,
    pub(crate) port: u16,
}

impl Probe {
    /// Where the plugin listens when it is given no address.
    pub(super) fn default_port(self) -> u16 {
        if self.plugin == "ready" { 8181 } else { 8080 }
    }
}
