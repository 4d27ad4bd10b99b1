//! The text of `--explain`.

use std::cell::RefCell;

/// What comes after this many bytes is left out, so that the text too has a bound.
const MAX_BYTES: usize = 32 << 20;

/// The default keeps nothing.
#[derive(Default)]
pub struct Explanation(Option<RefCell<String>>);

impl Explanation {
    pub fn new(is_wanted: bool) -> Self {
        Self(is_wanted.then(RefCell::default))
    }

    pub fn note(&self, line: impl FnOnce() -> String) {
        let Some(text) = self.0.as_ref().filter(|text| text.borrow().len() < MAX_BYTES) else {
            return;
        };
        let (line, mut text) = (line(), text.borrow_mut());
        text.push_str(line.trim_end());
        text.push('\n');
        if text.len() >= MAX_BYTES {
            text.push_str("the rest is left out\n");
        }
    }

    pub fn into_text(self) -> String {
        self.0.map(RefCell::into_inner).unwrap_or_default()
    }
}
