//! A point's files, for a bundle.
