//! Encrypts what must be saved of an addon whose input is encrypted.

use serde_json::Value;

use super::sops::{Sops, recipients};
use crate::model::{ChartBody, Sealed, Text};
use crate::object::Problem;

/// `object` as a binary file of sops, for the age keys of the addon's files and charts. This blocks.
pub(crate) fn seal(object: &Value, addon: &Sealed) -> Result<Value, Problem> {
    let mut addon = addon.clone();
    // A chart may have got its encrypted values from another addon's file.
    for body in addon
        .charts
        .iter()
        .flat_map(|charts| charts.bodies.values())
    {
        if let ChartBody::Encrypted(text) = body {
            addon.drop_ins.push(Text {
                name: addon.file.name.clone(),
                path: None,
                text: text.to_string(),
            });
        }
    }
    let name = &addon.file.name;
    let encrypted = Sops::encrypt(name, &object.to_string(), &recipients(&addon))?;
    serde_json::from_str(&encrypted).map_err(|_| Problem::of_file(name, "sops has printed no JSON"))
}
