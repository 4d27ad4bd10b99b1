//! Random kernels, about half of them correct.
//!
//! A kernel is a sequence of phases with barriers between them. In each phase, an array is either
//! only read, at any index, or accessed by each thread at an index of its own. Then, in most of the
//! kernels, a few choices are made with no such discipline.

use std::fmt::Write;

use fastrand::Rng;
use kp_ir::Language;

/// The arrays that threads write: one in local memory, then two in global memory.
const ARRAYS: [&str; 3] = ["s", "a", "b"];
const LOCAL_LENGTH: usize = 32;

/// The values of the arguments `n` and `m` that the oracle tries. Unless a kernel leaves `m`
/// unconstrained, its preconditions allow no others.
pub const N_VALUES: [i32; 5] = [-1, 0, 1, 2, 4];
pub const M_VALUES: [u32; 4] = [0, 1, 2, 3];
pub const WILD_M_VALUES: [u32; 4] = [0x4000_0000, 0x8000_0000, 0xffff_fffe, 0xffff_ffff];

pub struct Kernel {
    pub source: String,
    /// The oracle's values are all that it can depend on: it reads no input and bounds `m`.
    pub is_finite: bool,
}

struct Writer {
    rng: Rng,
    language: Language,
    text: String,
    /// One choice in so many breaks the discipline.
    recklessness: Option<u8>,
    is_finite: bool,
    /// The variables in scope, and whether each is the same for a whole group.
    variables: Vec<(String, bool)>,
    /// For each array that this phase writes, the index that a thread owns.
    owned: [Option<String>; 3],
    names: usize,
}

pub fn kernel(name: &str, language: Language, seed: u64) -> Kernel {
    let mut rng = Rng::with_seed(seed);
    let (recklessness, bounds_m) = ((rng.u8(..4) > 0).then(|| rng.u8(2..7)), rng.u8(..6) > 0);
    let variables =
        [("t", false), ("g", false), ("b0", true), ("size", true), ("n", true), ("m", true)];
    let variables = variables.map(|(name, is_uniform)| (name.to_owned(), is_uniform)).into();
    let text = String::new();
    let mut writer = Writer {
        rng,
        language,
        text,
        recklessness,
        is_finite: bounds_m,
        variables,
        owned: [None, None, None],
        names: 0,
    };
    writer.phases(2);
    let (qualifier, global, local, ids) = match language {
        Language::OpenCl => (
            "kernel",
            "global ",
            "local",
            ["get_local_id(0)", "get_group_id(0)", "get_local_size(0)", "get_num_groups(0)"],
        ),
        Language::Cuda | Language::Hip => (
            "__global__",
            "",
            "__shared__",
            ["threadIdx.x", "blockIdx.x", "blockDim.x", "gridDim.x"],
        ),
    };
    let ([t, b0, size, groups], body) = (ids, &writer.text);
    let int = if writer.rng.bool() { "int" } else { "unsigned" };
    let bound = if bounds_m { " & (m <= 3)" } else { "" };
    let source = format!(
        "{qualifier} void {name}({global}int *a, {global}short *b, {global}const int *in, {global}unsigned *count, int n, unsigned m) {{
__requires((n >= -1) & (n <= 4) & (n != 3){bound});
{local} int s[{LOCAL_LENGTH}];
{int} t = {t}, b0 = {b0}, size = {size}, all = size * {groups}, g = b0 * size + t;
unsigned v = 0;
{body}}}\n"
    );
    Kernel { source, is_finite: writer.is_finite }
}

impl Writer {
    fn line(&mut self, line: &str) {
        let _ = writeln!(self.text, "{line}");
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn slips(&mut self) -> bool {
        self.recklessness.is_some_and(|odds| self.rng.u8(..odds) == 0)
    }

    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("x{}", self.names)
    }

    fn value(&mut self, depth: u32, is_uniform: bool) -> String {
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

    fn condition(&mut self, is_uniform: bool) -> String {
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
    fn injection(&mut self, id: &str, count: &str) -> String {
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

    fn index(&mut self, array: usize) -> String {
        match self.owned[array].clone() {
            Some(own) if !self.slips() => own,
            Some(own) if self.rng.bool() => {
                format!("{own} {} {}", self.pick(&["+", "/ 2 +", "^"]), self.value(1, false))
            }
            _ if self.slips() => self.value(2, false),
            _ => format!("{} & 7", self.value(2, false)),
        }
    }

    fn barrier(&mut self) {
        let language = self.language;
        let call = match language {
            _ if self.slips() => "",
            Language::OpenCl if self.slips() => {
                self.pick(&["barrier(CLK_LOCAL_MEM_FENCE);", "barrier(CLK_GLOBAL_MEM_FENCE);"])
            }
            Language::OpenCl => "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
            Language::Cuda | Language::Hip => "__syncthreads();",
        };
        self.line(call);
    }

    /// Code that a whole group runs, and that ends in a barrier.
    fn phases(&mut self, depth: u32) {
        let scope = self.variables.len();
        for _ in 0..self.rng.u8(1..3) {
            let is_uniform = !self.slips();
            match self.rng.u8(..if depth == 0 { 1 } else { 6 }) {
                0..3 => self.phase(),
                3 => self.branch(is_uniform, |writer| writer.phases(depth - 1)),
                _ => self.repeat(is_uniform, |writer| writer.phases(depth - 1)),
            }
        }
        self.variables.truncate(scope);
    }

    fn phase(&mut self) {
        self.owned = [Some(String::new()), None, None];
        let writes_local = self.rng.u8(..3) > 0;
        let (local, own_group) = (self.injection("t", "size"), self.injection("t", "size"));
        let own_launch = if self.slips() { self.injection("g", "all") } else { "g".into() };
        self.owned = [
            writes_local.then_some(local),
            Some(format!("(b0 * 32 + {own_group})")),
            Some(own_launch),
        ];
        self.statements(2);
        if self.rng.u8(..8) == 0 && (self.language != Language::OpenCl || self.slips()) {
            let condition = self.condition(false);
            self.line(&format!("if {condition} return;"));
        }
        self.barrier();
        self.owned = [Some(String::new()), None, None];
    }

    fn statements(&mut self, depth: u32) {
        let scope = self.variables.len();
        for _ in 0..self.rng.u8(1..4) {
            let array = self.rng.usize(..4) % 3;
            let (name, index, is_uniform) =
                (ARRAYS[array], self.index(array), self.rng.u8(..3) == 0);
            let line = match self.rng.u8(..if depth == 0 { 9 } else { 13 }) {
                0..3 if self.owned[array].is_some() => {
                    format!("{name}[{index}] = {};", self.value(1, is_uniform))
                }
                3 if self.owned[array].is_some() => format!("{name}[{index}] ^= v;"),
                0..6 => format!("v += {name}[{index}];"),
                6 | 7 => {
                    let (ty, variable, value) = (
                        self.pick(&["int", "unsigned", "unsigned char"]),
                        self.fresh(),
                        self.value(2, is_uniform),
                    );
                    self.variables.push((variable.clone(), is_uniform));
                    format!("{ty} {variable} = {value};")
                }
                8 => self.rarity(),
                9 | 10 => {
                    self.branch(false, |writer| writer.statements(depth - 1));
                    continue;
                }
                _ => {
                    self.repeat(false, |writer| writer.statements(depth - 1));
                    continue;
                }
            };
            self.line(&line);
        }
        self.variables.truncate(scope);
    }

    fn rarity(&mut self) -> String {
        let (x, slips) = (self.fresh(), self.slips());
        let add = if self.language == Language::OpenCl { "atomic_add" } else { "atomicAdd" };
        match self.rng.u8(..4) {
            0 => {
                self.is_finite = false;
                let step = if slips { self.pick(&["0u", "0x80000000u", "m"]) } else { "1u" };
                format!("b[4096L + {add}(count, {step})] = t;")
            }
            1 => {
                let stride =
                    if slips { self.pick(&["size", "all - 1 + (all == 1)", "2"]) } else { "all" };
                format!("for (int {x} = g; {x} < 5 * n; {x} += {stride}) a[{x} - 100] = t;")
            }
            2 => {
                let (at, limit) = (self.value(1, false), if slips { 7 } else { 3 });
                format!(
                    "int {x}[4] = {{(int)t, 1, n, 3}}; {x}[{at} & {limit}] = 2; __assert({x}[{}] != 0);",
                    self.rng.u8(u8::from(!slips)..2)
                )
            }
            _ if slips => format!("__assert({});", self.condition(false)),
            _ => format!("__assert(({} & 3) <= 3);", self.value(2, false)),
        }
    }

    fn branch(&mut self, is_uniform: bool, mut body: impl FnMut(&mut Self)) {
        let condition = self.condition(is_uniform);
        self.line(&format!("if {condition} {{"));
        body(self);
        if self.rng.u8(..3) == 0 {
            self.line("} else {");
            body(self);
        }
        self.line("}");
    }

    /// A loop that ends within a few dozen iterations, and may carry a second variable.
    fn repeat(&mut self, is_uniform: bool, mut body: impl FnMut(&mut Self)) {
        let (scope, i, carried) = (self.variables.len(), self.fresh(), self.fresh());
        let [start, limit] =
            [3, 7].map(|mask| format!("(int)({} & {mask})", self.value(1, is_uniform)));
        let (ty, carried_type) = (
            self.pick(&["int", "unsigned", "unsigned char", "long"]),
            self.pick(&["int", "unsigned", "signed char"]),
        );
        let header = match self.rng.u8(..8) {
            0 => format!(
                "{ty} {i} = 1; {i} <= {limit}; {i} {}",
                self.pick(&["*= 2", "<<= 1", "*= 3"])
            ),
            1 => format!(
                "{ty} {i} = {limit}; {i} > 0; {i} {}",
                self.pick(&["/= 2", ">>= 1", "-= 1"])
            ),
            2 => format!(
                "{ty} {i} = {start}; {i} < {limit}; {i} += {}",
                self.pick(&["size", "2", "1 + (m & 1)"])
            ),
            3 => format!("unsigned char {i} = 250 + {start}; {i} != 2; {i}++"),
            4 => format!("int {i} = 0; {i} < n; {i}++"),
            5 => format!("{ty} {i} = 0; {i} < {}; {i}++", self.rng.u8(..4)),
            _ => format!("{ty} {i} = {start}; {i} < {limit}; {i}++"),
        };
        let first = self.value(1, is_uniform);
        self.line(&format!("{carried_type} {carried} = {first};\nfor ({header}) {{"));
        self.variables.extend([(carried.clone(), is_uniform), (i, is_uniform)]);
        body(self);
        let update = match self.rng.u8(..8) {
            0 => {
                format!("if {} {};", self.condition(is_uniform), self.pick(&["break", "continue"]))
            }
            1 => format!("{carried} = 1 - {carried};"),
            2 => format!(
                "if {} {carried} += {};",
                self.condition(is_uniform),
                self.pick(&["2", "size", "-1"])
            ),
            3 => format!("{carried} = {};", self.value(2, is_uniform)),
            4 => format!("{carried} {};", self.pick(&["*= 2", ">>= 1", "/= 2", "^= 1"])),
            _ => format!("{carried} += {};", self.value(1, is_uniform)),
        };
        self.line(&format!("{update}\n}}"));
        self.variables.truncate(scope + 1);
    }
}
