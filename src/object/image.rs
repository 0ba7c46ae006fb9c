//! The name of a container image.

/// The parts of `registry.example/path/name:tag@digest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ImageName<'a> {
    /// Everything after the registry.
    pub(crate) rest: &'a str,
    pub(crate) repository: &'a str,
    pub(crate) tag: Option<&'a str>,
}

impl<'a> ImageName<'a> {
    pub(crate) fn parse(image: &'a str) -> Self {
        let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
        let rest = image
            .split_once('/')
            .filter(|(first, _)| is_host(first))
            .map_or(image, |(_, rest)| rest);
        let tagged = rest.split_once('@').map_or(rest, |(tagged, _)| tagged);
        let (repository, tag) = tagged
            .split_once(':')
            .map_or((tagged, None), |(repository, tag)| (repository, Some(tag)));
        Self {
            rest,
            repository,
            tag,
        }
    }

    /// The last part of the repository, which is the image's key in the setting `images`.
    pub(crate) fn name(self) -> &'a str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }
}
