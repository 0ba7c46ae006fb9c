//! What rendering depends on besides an addon's own files.

use super::sops::{Decryption, Sops};
use crate::settings::Settings;

#[derive(Clone, Copy)]
pub(super) struct Options<'a> {
    pub(super) settings: &'a Settings,
    pub(super) decryption: Decryption,
}

impl<'a> Options<'a> {
    pub(super) fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            decryption: Decryption::On,
        }
    }

    pub(super) fn sops(self) -> Sops<'a> {
        Sops {
            age_key_file: self.settings.sops_age_key_file.as_deref(),
            decryption: self.decryption,
        }
    }
}
