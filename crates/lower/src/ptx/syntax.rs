//! Splits the text of an `asm` statement into PTX instructions.

use kp_ir::Type;

pub struct Statement<'t> {
    /// Those that stand before it.
    pub labels: Vec<&'t str>,
    /// The predicate register, and whether it must be true.
    pub guard: Option<(&'t str, bool)>,
    /// The opcode and its modifiers: `ld`, `global`, `v2`, `f32`.
    pub words: Vec<&'t str>,
    pub operands: Vec<&'t str>,
}

impl<'t> Statement<'t> {
    /// The registers that it may write.
    pub fn written(&self) -> Vec<&'t str> {
        let writes = !matches!(self.words[0], "bra" | "wgmma");
        let first = self.operands.first().filter(|first| writes && !first.starts_with('['));
        first.into_iter().flat_map(|first| elements(first)).collect()
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.words[1..].iter().any(|word| word.split("::").next() == Some(modifier))
    }
}

/// Without comments.
pub fn clean(text: &str) -> String {
    let lines = text.lines().map(|line| line.split("//").next().unwrap_or_default());
    // `%=` makes a label unique among copies of the statement, and `$$` is a dollar sign.
    let text = lines.collect::<Vec<_>>().join(" ").replace("${:uid}", "").replace("$$", "_");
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

/// Scopes and declarations are left out. Labels with nothing after them get an empty opcode.
pub fn statements(text: &str) -> impl Iterator<Item = Statement<'_>> {
    text.split(';').map(statement).filter(|it| !it.labels.is_empty() || !it.words[0].is_empty())
}

/// The label that the text starts with, and the rest.
fn label(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_once(':')?;
    let is_name = name.trim_end().chars().all(|it| it.is_ascii_alphanumeric() || "_%".contains(it));
    (is_name && !rest.starts_with(':')).then_some((name.trim_end(), rest))
}

fn statement(mut text: &str) -> Statement<'_> {
    let is_frame = |next: char| next.is_whitespace() || matches!(next, '{' | '}');
    let mut labels = Vec::new();
    text = text.trim_start_matches(is_frame).trim_end();
    while let Some((name, rest)) = label(text) {
        labels.push(name);
        text = rest.trim_start_matches(is_frame);
    }
    if text.starts_with(".reg") {
        text = "";
    }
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
    Statement { labels, guard, words: opcode.split('.').collect(), operands }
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
