//! Tells the angle brackets of templates from comparisons and shifts, as far as tokens can.

use rustc_hash::FxHashSet;

use super::words::{is_built_in_type, is_qualifier, is_tag_word};
use super::{Class, Token};

/// A list that is longer than this is taken for something else, which bounds the search.
const MAX_TOKENS: usize = 400;

/// Gives those brackets the class `Angle`, and splits each `>>` that closes two lists.
pub fn mark<'s>(tokens: Vec<Token<'s>>) -> Vec<Token<'s>> {
    let (mut marked, mut known) = (Vec::<Token>::new(), FxHashSet::default());
    // The depth of other brackets at each open list.
    let (mut open, mut depth) = (Vec::new(), 0usize);
    for (index, &token) in tokens.iter().enumerate() {
        let angle = |text| Token { class: Class::Angle, text };
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            "<" if opens_list(&tokens, index, &mut known) => {
                open.push(depth);
                marked.push(angle(token.text));
                continue;
            }
            ">" | ">>" | ">>>" if open.last() == Some(&depth) => {
                for at in 0..token.text.len() {
                    open.pop();
                    marked.push(angle(&token.text[at..=at]));
                }
                continue;
            }
            _ => {}
        }
        open.retain(|&at| at <= depth && token.text != ";");
        marked.push(token);
    }
    marked
}

/// `known` has the names of the templates and of their type parameters so far.
fn opens_list<'s>(tokens: &[Token<'s>], at: usize, known: &mut FxHashSet<&'s str>) -> bool {
    let word = |index: usize| tokens.get(index).map_or("", |token| token.text);
    let is_named = tokens
        .get(at.wrapping_sub(1))
        .is_some_and(|it| it.class == Class::Word && it.text != "operator");
    let Some(end) = is_named.then(|| end_of_list(tokens, at)).flatten() else { return false };
    let (name, first, after) = (word(at - 1), word(at + 1), word(end + 1));
    if name == "template" {
        known.extend(declared_name(&tokens[end + 1..]));
        let is_type_parameter = |&index: &usize| matches!(word(index - 1), "typename" | "class");
        known.extend((at + 1..end).filter(is_type_parameter).map(word));
        return true;
    }
    let is_type_word = is_built_in_type(first) || is_qualifier(first) || is_tag_word(first);
    let starts_with_type = (is_type_word || known.contains(first)) && word(at + 2) != "(";
    let is_marked = match word(at.wrapping_sub(2)) {
        "template" => true,
        "::" => !after.starts_with(|c: char| c.is_ascii_digit()),
        _ => name.ends_with("_cast"),
    };
    known.contains(name)
        || starts_with_type
        || is_marked
        || word(at + 2) == "<"
        || matches!(after, "::" | "<<<")
}

/// The token that closes the list which may open at `start`.
fn end_of_list(tokens: &[Token], start: usize) -> Option<usize> {
    let (mut lists, mut depth) = (0usize, 0usize);
    for (index, token) in tokens.iter().enumerate().skip(start).take(MAX_TOKENS) {
        match token.text {
            ";" => return None,
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.checked_sub(1)?,
            "<" if depth == 0 => lists += 1,
            ">" | ">>" | ">>>" if depth == 0 && lists <= token.text.len() => return Some(index),
            ">" | ">>" | ">>>" if depth == 0 => lists -= token.text.len(),
            _ => {}
        }
    }
    None
}

/// The name of the class, function, alias or variable whose declaration starts with these tokens.
fn declared_name<'s>(tokens: &[Token<'s>]) -> Option<&'s str> {
    let (mut depth, mut name) = (0usize, None);
    for token in tokens.iter().take(MAX_TOKENS) {
        match token.text {
            "(" if depth == 0 && name.is_some_and(|name| !is_qualifier(name)) => break,
            "{" | ";" | "=" | ":" if depth == 0 => break,
            "(" | "<" => depth += 1,
            ")" | ">" | ">>" => depth = depth.saturating_sub(token.text.len()),
            word if depth == 0 && token.class == Class::Word && word != "final" => {
                name = Some(word)
            }
            _ => {}
        }
    }
    name
}
