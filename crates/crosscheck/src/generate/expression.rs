//! Integer expressions and conditions over the variables in scope.

use super::writer::{ARRAYS, Writer};

impl Writer {
    pub fn value(&mut self, depth: u32, is_uniform: bool) -> String {
        if depth == 0 || self.rng.u8(..4) == 0 {
            let usable: Vec<&String> = self
                .variables
                .iter()
                .filter(|each| each.1 || !is_uniform)
                .map(|each| &each.0)
                .collect();
            return match self.rng.u8(..3) {
                0 => self.rng.i32(0..6).to_string(),
                1 => usable[usable.len() - 1].clone(),
                _ => usable[self.rng.usize(..usable.len())].clone(),
            };
        }
        let a = self.value(depth - 1, is_uniform);
        match self.rng.u8(..14) {
            0..5 => format!(
                "({a} {} {})",
                self.pick(&["+", "+", "-", "*", "&", "|", "^"]),
                self.value(depth - 1, is_uniform)
            ),
            5 | 6 => {
                format!("({a} {} {})", self.pick(&["/", "%", ">>", "<<", "&"]), self.rng.u8(1..5))
            }
            7 => format!(
                "({a} {} (({} & 3) + 1))",
                self.pick(&["/", "%", ">>", "<<"]),
                self.value(depth - 1, is_uniform)
            ),
            8 => format!(
                "(({}){a})",
                self.pick(&[
                    "unsigned char",
                    "signed char",
                    "short",
                    "unsigned",
                    "int",
                    "long",
                    "unsigned long"
                ])
            ),
            9 => format!(
                "((unsigned){a} * {})",
                self.pick(&["0x40000000u", "0x80000001u", "0xffffffffu", "64u", "128u"])
            ),
            10 => format!(
                "({} ? {a} : {})",
                self.condition(is_uniform),
                self.value(depth - 1, is_uniform)
            ),
            11 => format!(
                "{}((int){a}, (int){})",
                self.pick(&["min", "max"]),
                self.value(depth - 1, is_uniform)
            ),
            12 => {
                self.is_finite = false;
                format!("(in[{a} & 3] {})", self.pick(&["& 3", "% 3", "& 1", ">> 30"]))
            }
            _ => self.read(&a).unwrap_or(a),
        }
    }

    /// Reads an array that nobody writes in this phase.
    fn read(&mut self, index: &str) -> Option<String> {
        let array = self.rng.usize(..2);
        self.is_finite = false;
        ((array == 0 && self.owned[0].is_none()) || self.slips())
            .then(|| format!("({}[{index} & 7] & 7)", ARRAYS[array]))
    }

    pub fn condition(&mut self, is_uniform: bool) -> String {
        let test = format!(
            "{} {} {}",
            self.value(1, is_uniform),
            self.pick(&["<", "<=", "==", "!=", ">"]),
            self.value(1, is_uniform)
        );
        if self.rng.u8(..5) > 0 {
            format!("({test})")
        } else {
            format!("({test} {} {})", self.pick(&["&&", "||"]), self.condition(is_uniform))
        }
    }

    /// An index that differs for each value of `id`, which is below `count`.
    pub fn injection(&mut self, id: &str, count: &str) -> String {
        match self.rng.u8(..9) {
            0 => format!("({count} - 1 - {id})"),
            1 => format!("({id} ^ {})", self.rng.u8(1..4)),
            2 => format!("(({id} + {}) % {count})", self.rng.u8(1..4)),
            3 => format!("(2 * {id} + ({} & 1))", self.value(2, false)),
            4 => format!("({id} + {count} * ({} & 1))", self.value(2, false)),
            5 => format!("({id} / 2 + {id} % 2 * {count})"),
            6 => format!("({id} + (n & 3))"),
            _ => id.to_owned(),
        }
    }
}
