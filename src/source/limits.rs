//! What the directories may hold. `docs/limits.md` states these figures; `yaml` has those of one document.

pub(super) const FILE_BYTES: usize = 32 << 20;
/// Files and directories, of all the top directories together.
pub(super) const ENTRIES: usize = 50_000;
pub(super) const OBJECTS_IN_A_FILE: usize = 20_000;
pub(super) const FILES_IN_A_CHART: usize = 10_000;
/// A chart's archives together, which is also Helm's own limit.
pub(super) const UNPACKED_CHART_BYTES: u64 = 100 << 20;
pub(super) const OBJECTS: usize = 100_000;
/// After this many, the rest of a file is not read.
pub(super) const PROBLEMS_IN_A_FILE: usize = 50;
