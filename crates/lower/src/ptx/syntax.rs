//! Splits the text of an `asm` statement into PTX instructions.

use kp_ir::Type;

pub struct Statement<'t> {
    /// The predicate register, and whether it must be true.
    pub guard: Option<(&'t str, bool)>,
    /// The opcode and its modifiers: `ld`, `global`, `v2`, `f32`.
    pub words: Vec<&'t str>,
    pub operands: Vec<&'t str>,
}

impl Statement<'_> {
    pub fn has(&self, modifier: &str) -> bool {
        self.words[1..].iter().any(|word| word.split("::").next() == Some(modifier))
    }
}

/// Without comments.
pub fn clean(text: &str) -> String {
    let lines = text.lines().map(|line| line.split("//").next().unwrap_or_default());
    let text = lines.collect::<Vec<_>>().join(" ");
    let mut parts = text.split("/*");
    let first = parts.next().into_iter();
    first.chain(parts.map(|part| part.split_once("*/").map_or("", |(_, rest)| rest))).collect()
}

/// Whether a scope declares a register that one around it has too. Registers are known by name alone.
pub fn shadows_a_register(text: &str) -> bool {
    let mut scopes: Vec<Vec<&str>> = vec![Vec::new()];
    for piece in text.split_inclusive([';', '{', '}']) {
        if let Some(declaration) = piece.trim_start().strip_prefix(".reg") {
            let words = declaration.split([' ', '\t', ',', ';']);
            for name in words.filter(|word| !word.is_empty() && !word.starts_with('.')) {
                if scopes.iter().flatten().any(|&outer| outer == name) {
                    return true;
                }
                scopes.last_mut().into_iter().for_each(|scope| scope.push(name));
            }
        } else if piece.ends_with('{') {
            scopes.push(Vec::new());
        } else if piece.ends_with('}') && scopes.len() > 1 {
            scopes.pop();
        }
    }
    false
}

/// Scopes and declarations are left out. A label stays part of the opcode, which makes it unknown.
pub fn statements(text: &str) -> impl Iterator<Item = Statement<'_>> {
    let is_frame = |next: char| next.is_whitespace() || matches!(next, '{' | '}');
    let texts = text.split(';').map(move |text| text.trim_start_matches(is_frame).trim_end());
    texts.filter(|text| !text.is_empty() && !text.starts_with(".reg")).map(statement)
}

fn statement(mut text: &str) -> Statement<'_> {
    fn first_word(text: &str) -> (&str, &str) {
        let end = text.find(|next: char| next.is_whitespace() || "{[$".contains(next));
        text.split_at(end.unwrap_or(text.len()))
    }
    let mut guard = None;
    if let Some((register, rest)) =
        text.strip_prefix('@').and_then(|all| all.split_once(char::is_whitespace))
    {
        guard = Some((register.trim_start_matches('!'), !register.starts_with('!')));
        text = rest.trim_start();
    }
    let (opcode, rest) = first_word(text);
    let mut depth = 0;
    let operands = rest.split(|next| {
        depth += i32::from(matches!(next, '{' | '[')) - i32::from(matches!(next, '}' | ']'));
        next == ',' && depth == 0
    });
    let operands = operands.map(str::trim).filter(|operand| !operand.is_empty()).collect();
    Statement { guard, words: opcode.split('.').collect(), operands }
}

/// The registers of `{a, b}` or `a|b`, or the one that the operand is.
pub fn elements(operand: &str) -> impl Iterator<Item = &str> {
    operand.trim_matches(['{', '}']).split([',', '|']).map(str::trim)
}

/// The type of a float that is given by its bits.
pub fn float_type(text: &str) -> Option<Type> {
    match text.get(..2)? {
        "0f" | "0F" => Some(Type::F32),
        "0d" | "0D" => Some(Type::F64),
        _ => None,
    }
}

/// An integer, or a float given by its bits.
pub fn number(text: &str) -> Option<u64> {
    if let Some(positive) = text.strip_prefix('-') {
        return number(positive.trim_start_matches('-').trim()).map(u64::wrapping_neg);
    }
    let text = text.trim_end_matches('U');
    match text.split_at_checked(2) {
        Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", digits)) => {
            u64::from_str_radix(digits, 16).ok()
        }
        Some((start, _)) if start.starts_with('0') => u64::from_str_radix(text, 8).ok(),
        _ => text.parse().ok(),
    }
}
