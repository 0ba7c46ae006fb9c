//! Whether manifestd renders a chart, or passes its `HelmChart` to the cluster's controller.

/// The annotation that stops the Helm controller of k3s and rke2.
pub(crate) const UNMANAGED: &str = "helmcharts.helm.cattle.io/unmanaged";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Renderer {
    Manifestd,
    Controller,
}

/// What decides who renders one chart, strongest first.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Circumstances<'a> {
    /// The value of `manifestd.io/helm`.
    pub(crate) annotation: Option<&'a str>,
    /// Who has rendered it on this cluster so far.
    pub(crate) so_far: Option<Renderer>,
    /// This is k3s or rke2, the cluster serves `HelmChart`, or a file declares its CRD.
    pub(crate) has_controller: bool,
}

pub(crate) fn renderer(circumstances: Circumstances<'_>) -> Renderer {
    match (circumstances.annotation, circumstances.so_far) {
        (Some("render"), _) => Renderer::Manifestd,
        (Some("controller"), _) => Renderer::Controller,
        (_, Some(renderer)) => renderer,
        (_, None) if circumstances.has_controller => Renderer::Controller,
        (_, None) => Renderer::Manifestd,
    }
}

#[cfg(test)]
mod tests {
    use super::Renderer::{Controller, Manifestd};
    use super::*;

    #[test]
    fn only_the_annotation_makes_a_chart_change_hands() {
        for (annotation, so_far, has_controller, expected) in [
            (None, None, false, Manifestd),
            (None, None, true, Controller),
            (None, Some(Manifestd), true, Manifestd),
            (None, Some(Controller), false, Controller),
            (Some("render"), Some(Controller), true, Manifestd),
            (Some("controller"), Some(Manifestd), false, Controller),
        ] {
            let circumstances = Circumstances {
                annotation,
                so_far,
                has_controller,
            };
            assert_eq!(renderer(circumstances), expected, "{circumstances:?}");
        }
    }
}
