//! Inline PTX.

use kp_ir::{Type, Values};

use crate::Unsupported;
use crate::builder::Builder;
use crate::llvm::Assembly;

pub fn expand(
    _builder: &mut Builder,
    assembly: Assembly,
    _arguments: &[Values],
    _results: &[Type],
) -> Result<Values, Unsupported> {
    Err(Unsupported(format!("the inline assembly `{}` ({})", assembly.text, assembly.constraints)))
}
