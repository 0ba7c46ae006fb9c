//! Warns of settings that ask for what the catalogue does not have.

use crate::model::Input;
use crate::reconcile::pass::Pass;

pub(super) fn warn_of_unknown(pass: &mut Pass<'_>) {
    let (settings, inputs) = (pass.tools.settings, pass.tools.inputs);
    let is_unreadable = |input: &Input| matches!(input, Input::Unknown(unknown) if unknown.bundled);
    if inputs.catalogue_problem.is_some() || inputs.addons.values().any(is_unreadable) {
        return;
    }
    let bundles = || {
        inputs.addons.values().filter_map(|input| match input {
            Input::Bundle { bundle, .. } => Some(bundle),
            _ => None,
        })
    };
    for name in settings
        .enable
        .iter()
        .filter(|name| !bundles().any(|bundle| bundle.name == **name))
    {
        pass.warn(format!(
            "the setting `enable` names {name:?}, which is no bundled addon; remove it"
        ));
    }
    for name in settings
        .disable
        .iter()
        .filter(|name| matches!(inputs.addons.get(*name), Some(Input::File(_))))
    {
        pass.warn(format!(
            "the setting `disable` names {name:?}, but is only for bundled addons; remove the file, or create {name}.skip"
        ));
    }
    for name in settings
        .images
        .keys()
        .filter(|name| !bundles().any(|it| it.image_names().contains(name.as_str())))
    {
        pass.warn(format!("the setting `images` names {name:?}, which no bundled addon uses; see `manifestd images`"));
    }
}
