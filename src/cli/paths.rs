//! `simloop paths`.
