//! What the directories may hold. `docs/limits.md` states these figures; `yaml` has those of one document.

pub(super) const FILE_BYTES: usize = 32 << 20;
/// Files and directories, of all the top directories together.
pub(super) const ENTRIES: usize = 50_000;
pub(super) const OBJECTS_IN_A_FILE: usize = 20_000;
pub(super) const FILES_IN_A_CHART: usize = 10_000;
/// A chart's archives together, which is also Helm's own limit.
pub(super) const UNPACKED_CHART_BYTES: u64 = 100 << 20;
pub(super) const OBJECTS: usize = 100_000;
pub(super) const RELEASE_FILES: usize = 10_000;
pub(super) const RELEASE_UNPACKED_BYTES: usize = 256 << 20;
pub(super) const RELEASE_PATH_BYTES: usize = 1024;
pub(super) const RELEASE_INDEX_BYTES: usize = 4 << 20;
/// What a release may have between two of its files: tar's headers, long names and padding.
pub(super) const RELEASE_HEADER_BYTES: usize = 64 << 10;
/// After this many, the rest of a file is not read.
pub(super) const PROBLEMS_IN_A_FILE: usize = 50;
