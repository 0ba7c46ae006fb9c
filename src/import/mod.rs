//! The `import` module.
