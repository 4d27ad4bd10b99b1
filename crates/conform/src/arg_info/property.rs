//! The five things that `clGetKernelArgInfo` tells, and whether an answer is the right one.

use kp_driver::opencl::{Answer, Query};

use super::declaration::{self as codes, Declaration};
use crate::failure::Problem;

pub(super) const SPECIFICATION: &str = "OpenCL API specification, clGetKernelArgInfo";

/// Room for any answer.
const PLENTY: usize = 1024;

pub(super) struct Property {
    pub kind: &'static str,
    pub name: &'static str,
    pub parameter: u32,
    /// The rule, in short.
    clause: &'static str,
    /// Each right answer.
    expected: fn(&Declaration) -> Vec<Vec<u8>>,
    show: fn(&[u8]) -> String,
}

pub(super) const PROPERTIES: [Property; 5] = [
    Property {
        kind: "address-qualifier",
        name: "CL_KERNEL_ARG_ADDRESS_QUALIFIER",
        parameter: 0x1196,
        clause: "the address space declared, or else private; images lie in global memory",
        expected: |declaration| declaration.address.iter().map(|&code| enumerant(code)).collect(),
        show: show_enumerant,
    },
    Property {
        kind: "access-qualifier",
        name: "CL_KERNEL_ARG_ACCESS_QUALIFIER",
        parameter: 0x1197,
        clause: "for an image or pipe the access declared, by default read_only; else NONE",
        expected: |declaration| vec![enumerant(declaration.access)],
        show: show_enumerant,
    },
    Property {
        kind: "type-name",
        name: "CL_KERNEL_ARG_TYPE_NAME",
        parameter: 0x1198,
        clause: "the type as declared, without white space or qualifiers, \
            and with uchar, ushort, uint or ulong for an unsigned scalar",
        expected: |declaration| declaration.type_names.iter().map(|name| string(name)).collect(),
        show: show_string,
    },
    Property {
        kind: "type-qualifier",
        name: "CL_KERNEL_ARG_TYPE_QUALIFIER",
        parameter: 0x1199,
        clause: "CONST and VOLATILE describe what a pointer points to, CONST also goes with \
            constant memory, RESTRICT describes the pointer, and an argument passed by value has NONE",
        expected: |declaration| vec![declaration.qualifiers.to_ne_bytes().to_vec()],
        show: show_qualifiers,
    },
    Property {
        kind: "argument-name",
        name: "CL_KERNEL_ARG_NAME",
        parameter: 0x119a,
        clause: "the name declared",
        expected: |declaration| vec![string(&declaration.name)],
        show: show_string,
    },
];

impl Property {
    pub fn query(&self, index: u32) -> Query {
        Query { index, parameter: self.parameter, capacity: Some(PLENTY), asks_size: true }
    }

    /// The ways in which programs ask: with room to spare, for the size alone, and for the value
    /// alone in a buffer that just holds it.
    pub fn queries(&self, index: u32, declaration: &Declaration) -> [Query; 3] {
        let roomy = self.query(index);
        let exact = (self.expected)(declaration).iter().map(Vec::len).max();
        [
            roomy,
            Query { capacity: None, ..roomy },
            Query { capacity: exact, asks_size: false, ..roomy },
        ]
    }

    /// A query whose buffer is too small for every right answer.
    pub fn short_query(&self, index: u32, declaration: &Declaration) -> Query {
        let short = (self.expected)(declaration).iter().map(|right| right.len() - 1).min();
        Query { capacity: short, ..self.query(index) }
    }

    /// The first thing that is wrong with the answers to [`Self::queries`].
    pub fn judge(
        &self,
        declaration: &Declaration,
        queries: &[Query],
        answers: &[Answer],
    ) -> Result<(), Problem> {
        let problem = |kind, what: String| {
            Problem::new(kind, format!("{} of `{}` {what}", self.name, declaration.text()))
        };
        let mut right = (self.expected)(declaration);
        for (query, answer) in queries.iter().zip(answers) {
            if !answer.status.is_success() {
                let refused = problem("error-code", format!("is refused with {}", answer.status));
                return Err(refused.note(format!("{SPECIFICATION}: a valid query succeeds")));
            }
            if query.capacity.is_some() {
                let Some(given) = right.iter().find(|right| answer.bytes.starts_with(right)) else {
                    let (given, right) = ((self.show)(&answer.bytes), (self.show)(&right[0]));
                    let wrong = problem(self.kind, format!("is {given}, but must be {right}"));
                    return Err(
                        wrong.note(format!("{SPECIFICATION}, {}: {}", self.name, self.clause))
                    );
                };
                // A driver may choose among the right answers, but only once.
                right = vec![given.clone()];
            }
            overrun(query, answer)?;
            if query.asks_size && answer.size != Some(right[0].len()) {
                let given = answer.size.map_or("no size".into(), |size| format!("size {size}"));
                let wrong =
                    problem("returned-size", format!("has {given}, not {}", right[0].len()));
                return Err(wrong.note(format!(
                    "{SPECIFICATION}, param_value_size_ret: the bytes in the value, \
                    with a string's final NUL"
                )));
            }
        }
        Ok(())
    }
}

/// Whether the driver kept within the buffer.
pub(super) fn overrun(query: &Query, answer: &Answer) -> Result<(), Problem> {
    let capacity = query.capacity.unwrap_or(0);
    if answer.bytes[capacity..].iter().all(|&byte| byte == Answer::UNTOUCHED) {
        return Ok(());
    }
    let message = format!("the driver wrote past a buffer of {capacity} bytes");
    Err(Problem::new("overrun", message)
        .note(format!("{SPECIFICATION}, param_value_size: the size of the caller's memory")))
}

fn enumerant(code: u64) -> Vec<u8> {
    (code as u32).to_ne_bytes().to_vec()
}

fn string(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

fn show_enumerant(bytes: &[u8]) -> String {
    let code = bytes.first_chunk().map_or(0, |bytes| u32::from_ne_bytes(*bytes));
    let name = match u64::from(code) {
        codes::GLOBAL => "GLOBAL",
        codes::LOCAL => "LOCAL",
        codes::CONSTANT => "CONSTANT",
        codes::PRIVATE => "PRIVATE",
        codes::READ_ONLY => "READ_ONLY",
        codes::WRITE_ONLY => "WRITE_ONLY",
        codes::READ_WRITE => "READ_WRITE",
        codes::NO_ACCESS => "NONE",
        _ => return format!("{code:#x}"),
    };
    name.to_owned()
}

fn show_qualifiers(bytes: &[u8]) -> String {
    let flags = [
        (codes::CONST, "CONST"),
        (codes::RESTRICT, "RESTRICT"),
        (codes::VOLATILE, "VOLATILE"),
        (codes::PIPE, "PIPE"),
    ];
    match bytes.first_chunk().map_or(0, |bytes| u64::from_ne_bytes(*bytes)) {
        0 => "NONE".into(),
        bits if bits >= 2 * codes::PIPE => format!("{bits:#x}"),
        bits => {
            let set = flags.iter().filter(|(flag, _)| bits & flag != 0);
            set.map(|(_, name)| *name).collect::<Vec<_>>().join(" | ")
        }
    }
}

fn show_string(bytes: &[u8]) -> String {
    let end = bytes.iter().position(|&byte| byte == 0 || byte == Answer::UNTOUCHED);
    let text = String::from_utf8_lossy(&bytes[..end.unwrap_or(bytes.len())]);
    let is_terminated = end.is_some_and(|end| bytes[end] == 0);
    format!("{text:?}{}", if is_terminated { "" } else { " with no final NUL" })
}
