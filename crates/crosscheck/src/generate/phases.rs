//! Kernels that synchronise by barriers of the whole group.
//!
//! A kernel is a sequence of phases with barriers between them. In each phase, an array is either
//! only read, at any index, or accessed by each thread at an index of its own.

use kp_ir::{Arch, Language, Target};

use super::writer::{ARRAYS, Writer};

impl Writer {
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
    pub fn phases(&mut self, depth: u32) {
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
        if self.rng.u8(..8) == 0
            && (Target::new(Arch::default_for(self.language)).memory_model().exit_is_arrival
                || self.slips())
        {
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
        let add = match self.language {
            Language::OpenCl => "atomic_add",
            Language::Cuda | Language::Hip => "atomicAdd",
        };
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
}
