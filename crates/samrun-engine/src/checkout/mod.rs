//! The user's own git work tree, as a place for units to run and as their identity.
