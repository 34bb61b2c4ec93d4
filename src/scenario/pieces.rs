//! Finds the entries of a TOML text's lists, so that each can be parsed by itself.
//!
//! The parser takes some fifty times the memory of the text that it is given. Parsing the entries
//! one by one, and then the text with them blanked out, keeps that to the size of one entry.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

/// An inline table in a list, or a `[[key]]` with the tables under it that follow it.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub span: Range<usize>,
    /// Where its `{` or its header ends.
    body_start: usize,
}

impl Piece {
    pub fn is_inline(&self, text: &str) -> bool {
        text[self.span.start..].starts_with('{')
    }

    /// Its table, if it is valid by itself. The spans in that count from the piece's start.
    pub fn parse<'t>(&self, text: &'t str) -> Option<Spanned<DeValue<'t>>> {
        let own = &text[self.span.clone()];
        if self.is_inline(text) {
            return DeValue::parse(own).ok();
        }
        match DeTable::parse(own).ok()?.into_inner().into_iter().next()?.1.into_inner() {
            DeValue::Array(entries) => entries.into_iter().next(),
            _ => None,
        }
    }
}

/// The pieces of `text`, in order. If it is not valid TOML, some may be none that parse.
pub(super) fn find(text: &str) -> Vec<Piece> {
    use TokenKind::*;
    let mut tokens = Source::new(text).lex().filter(|token| token.kind() != Whitespace).peekable();
    let (mut pieces, mut depth, mut previous) = (Vec::new(), 0_usize, Newline);
    // The `[[key]]` that is open, with its key, and the inline table that is, with its depth.
    let mut entry: Option<(Piece, &str)> = None;
    let mut inline: Option<(usize, usize)> = None;
    while let Some(token) = tokens.next() {
        let (start, mut end) = (token.span().start(), token.span().end());
        match token.kind() {
            LeftSquareBracket if depth == 0 && previous == Newline => {
                while let Some(next) =
                    tokens.next_if(|next| !matches!(next.kind(), Newline | Comment | Eof))
                {
                    end = next.span().end();
                }
                let path = text[start..end].trim_matches(['[', ']', ' ', '\t']);
                let is_under = |key| {
                    path.strip_prefix(key)
                        .is_some_and(|rest: &str| rest.trim_start().starts_with('.'))
                };
                if let Some((piece, _)) = entry.take_if(|(_, key)| !is_under(*key)) {
                    pieces.push(Piece { span: piece.span.start..start, ..piece });
                }
                if text[start..].starts_with("[[") && !path.contains('.') {
                    entry = Some((Piece { span: start..text.len(), body_start: end }, path));
                }
            }
            LeftSquareBracket | LeftCurlyBracket => {
                let is_entry = token.kind() == LeftCurlyBracket && previous != Equals;
                if is_entry && entry.is_none() && inline.is_none() {
                    inline = Some((start, depth));
                }
                depth += 1;
            }
            RightSquareBracket | RightCurlyBracket => {
                depth = depth.saturating_sub(1);
                if let Some((start, _)) = inline.take_if(|(_, outside)| *outside == depth) {
                    pieces.push(Piece { span: start..end, body_start: start + 1 });
                }
            }
            _ => {}
        }
        previous = token.kind();
    }
    pieces.extend(entry.map(|(piece, _)| piece));
    pieces
}

/// `text` with each of `pieces` left as an empty table. Every other byte keeps its place.
pub(super) fn blank_out(text: &str, pieces: &[Piece]) -> String {
    let mut blanked = String::with_capacity(text.len());
    for piece in pieces.iter().filter(|piece| piece.body_start < piece.span.end) {
        blanked += &text[blanked.len()..piece.body_start];
        blanked.extend(std::iter::repeat_n(' ', piece.span.end - piece.body_start - 1));
        blanked.push(if piece.is_inline(text) { '}' } else { '\n' });
    }
    blanked += &text[blanked.len()..];
    blanked
}
