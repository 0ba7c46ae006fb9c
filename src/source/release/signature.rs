//! Checks a release against its minisign signature.

use minisign_verify::{Error, PublicKey, Signature};

/// `name` is that of the signature's file. The error says why the release is not trusted.
pub(super) fn verify(
    release: &[u8],
    name: &str,
    signature: &[u8],
    keys: &[String],
) -> Result<(), String> {
    let (text, ..) = encoding_rs::UTF_8.decode(signature);
    let Ok(signature) = Signature::decode(text.trim_start()) else {
        return Err(format!(
            "its signature {name} is cut short, or is not from minisign; copy it again"
        ));
    };
    let mut is_key_trusted = false;
    for key in keys
        .iter()
        .filter_map(|key| PublicKey::from_base64(key).ok())
    {
        match key.verify(release, &signature, true) {
            Ok(()) => return Ok(()),
            Err(Error::UnexpectedKeyId) => {}
            Err(_) => is_key_trusted = true,
        }
    }
    Err(if is_key_trusted {
        format!(
            "it does not match its signature {name}; one of the two is cut short, damaged or of another version, so copy both again"
        )
    } else {
        format!(
            "its signature {name} is from a key that is not in the setting releases.trustedKeys"
        )
    })
}
