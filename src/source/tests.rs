//! Scans of small directories.
