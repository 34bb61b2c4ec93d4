//! `simloop serve`.
