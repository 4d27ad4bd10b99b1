//! Values as Python writes them.

use std::fmt::Display;

/// "(4, 8)", or "(4,)".
pub fn python_tuple(items: impl IntoIterator<Item = impl Display>) -> String {
    let items = Vec::from_iter(items.into_iter().map(|it| it.to_string()));
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}
