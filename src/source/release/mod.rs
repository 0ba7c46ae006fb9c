//! Release files. A [`ReleaseStore`] verifies, keeps and unpacks them, and [`Mounted`] lets a scan read them.

pub(crate) mod archive;
mod find;
mod mount;
mod offers;
mod seal;
mod signature;
mod store;

pub(crate) use mount::Mounted;
pub(crate) use store::{ReleaseStore, write_file};
