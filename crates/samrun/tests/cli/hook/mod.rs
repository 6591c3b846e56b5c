//! `samrun hook`, and the points that it makes.
