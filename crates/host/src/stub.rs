//! Clang gives each kernel a host function that launches it, and whose address stands for the kernel.

/// What comes before the kernel's name in that of its stub.
const STUB: &str = "__device_stub__";

/// The symbol of the kernel that `function` launches, if it is a stub.
pub fn kernel_symbol(function: &str) -> Option<String> {
    let (before, after) = function.split_once(STUB)?;
    if before.is_empty() {
        return Some(after.to_owned());
    }
    // A mangled name follows its length, and a namespace before that may end in a digit itself.
    let digits = before.len() - before.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    (2..=digits.min(3)).rev().find_map(|count| {
        let (scope, length) = before.split_at(before.len() - count);
        let length = length.parse::<usize>().ok()?.checked_sub(STUB.len())?;
        (length < after.len()).then(|| format!("{scope}{length}{after}"))
    })
}

#[cfg(test)]
mod tests {
    use super::kernel_symbol;

    #[test]
    fn a_stub_names_its_kernel() {
        for (stub, kernel) in [
            ("__device_stub__plain", "plain"),
            ("_ZL16__device_stub__kPfi", "_ZL1kPfi"),
            ("_ZN2v219__device_stub__fillEPi", "_ZN2v24fillEPi"),
            ("_ZN12_GLOBAL__N_119__device_stub__fillEPi", "_ZN12_GLOBAL__N_14fillEPi"),
        ] {
            assert_eq!(kernel_symbol(stub).as_deref(), Some(kernel));
        }
        assert_eq!(kernel_symbol("_Z4fillPi"), None);
    }
}
