//! What one file may cost to read. `docs/limits.md` states these figures.

/// How many collections may be inside one another.
pub(crate) const DEPTH: usize = 100;
/// How many keys, scalars and collections one document may have.
pub(super) const VALUES: usize = 1_000_000;
/// What the anchors and aliases of one file may copy.
const COPIED_BYTES: usize = 16 << 20;
/// What a copied value counts for, besides its text.
const BYTES_PER_VALUE: usize = 16;

/// Each respelling has its document parsed again. This bounds that work for one file.
const BYTES_READ_AGAIN: usize = 32 << 20;

/// How much a value holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    pub(super) values: usize,
    pub(super) text: usize,
    pub(super) depth: usize,
}

impl Size {
    pub(super) fn add_child(&mut self, child: Self) {
        self.values += child.values;
        self.text += child.text;
        self.depth = self.depth.max(child.depth + 1);
    }
}

/// What one file has used up.
#[derive(Clone, Debug, Default)]
pub(super) struct Budget {
    read_again: usize,
    values: usize,
    copied: usize,
    exceeded: bool,
}

impl Budget {
    pub(super) fn start_document(&mut self) {
        self.values = 0;
    }

    /// Whether a limit was passed, after which nothing more of the file is read.
    pub(super) fn exceeded(&self) -> bool {
        self.exceeded
    }

    /// Whether a document of this length may be parsed once more.
    pub(super) fn read_again(&mut self, bytes: usize) -> bool {
        self.read_again += bytes;
        self.read_again <= BYTES_READ_AGAIN
    }

    pub(super) fn count(&mut self, values: usize) -> Result<(), String> {
        self.values += values;
        self.require(self.values <= VALUES, || {
            format!("this document is past the limit of {VALUES} values; split it into several with `---`")
        })
    }

    pub(super) fn copy(&mut self, size: Size) -> Result<(), String> {
        self.copied += size.text + size.values * BYTES_PER_VALUE;
        self.require(self.copied <= COPIED_BYTES, || {
            format!(
                "aliases expand past the limit of {} MiB a file; use fewer, or split the file",
                COPIED_BYTES >> 20
            )
        })?;
        self.count(size.values)
    }

    pub(super) fn nest(&mut self, depth: usize) -> Result<(), String> {
        self.require(depth <= DEPTH, too_deep)
    }

    fn require(&mut self, within: bool, refusal: impl FnOnce() -> String) -> Result<(), String> {
        self.exceeded |= !within;
        if within { Ok(()) } else { Err(refusal()) }
    }
}

pub(crate) fn too_deep() -> String {
    format!("this is nested past the limit of {DEPTH} levels; flatten it, or hold it in a string")
}
