//! CUDA kernels that are a row of idioms, with `__syncthreads` between them.
//!
//! Each idiom is correct by itself unless it slips. It may use all of `s`, and all of `own`, which is
//! its group's part of a global buffer. `v` holds data, and never decides an address or a branch.

use super::Construct;
use super::writer::Writer;

/// Elements in `s` and in `own`.
pub const LENGTH: u32 = 1024;

impl Writer {
    pub fn idioms(&mut self, main: Construct) {
        self.line(&format!(
            "int lane = t % 32, w = t / 32, *own = a + (long)b0 * {LENGTH};\nv = t;"
        ));
        self.variables.extend(["lane", "w"].map(|name| (name.to_owned(), false)));
        // No expression reads an array, unless it slips.
        self.owned[0] = Some(String::new());
        let others = [Construct::Shuffle, Construct::Vote, Construct::Syncwarp, Construct::CpAsync];
        let second = [None, None, Some(main), Some(self.pick(&others))];
        let mut row = Vec::from_iter([Some(main), self.pick(&second)].into_iter().flatten());
        self.rng.shuffle(&mut row);
        for construct in row {
            let opening = match self.rng.u8(..6) {
                0 => self.counted_loop().0,
                1 => {
                    let is_uniform = self.or_slip(true, &[false]);
                    format!("if {} {{", self.condition(is_uniform))
                }
                _ => "{".to_owned(),
            };
            self.line(&opening);
            match construct {
                Construct::Barrier | Construct::Pipeline | Construct::HandOver => {}
                Construct::Shuffle => self.shuffle(),
                Construct::Vote => self.vote(),
                Construct::Syncwarp => self.syncwarp(),
                Construct::CpAsync => self.cp_async(),
                Construct::NamedBarrier => self.named_barrier(),
            }
            let end = self.or_slip("__syncthreads();", &["", "__syncwarp();"]);
            self.line(&format!("{end}\n}}"));
            if self.rng.u8(..4) == 0 && self.slips() {
                let condition = self.condition(false);
                self.line(&format!("if {condition} return;"));
            }
        }
    }

    /// The opening of a loop that the whole group runs alike, and its variable, which starts at 0.
    pub fn counted_loop(&mut self) -> (String, String) {
        let i = self.fresh();
        let limit = match self.rng.bool() {
            true => self.rng.u8(1..4).to_string(),
            false => format!("(int)({} & 3)", self.value(0, true)),
        };
        (format!("for (int {i} = 0; {i} < {limit}; {i}++) {{"), i)
    }

    pub fn array(&mut self) -> &'static str {
        self.pick(&["s", "s", "own"])
    }

    /// Another thread among the `width` that start at a multiple of `width`, or at a slip any other.
    pub fn partner(&mut self, width: u32) -> String {
        let distance = self.rng.u32(1..width);
        let near = [
            format!("(t ^ {})", 1 << self.rng.u32(..width.trailing_zeros())),
            format!("(t / {width} * {width} + (t + {distance}) % {width})"),
            format!("(t - t % {width} + {})", distance - 1),
        ];
        let far = [format!("(t ^ {width})"), format!("(t + {distance})"), "(size - 1 - t)".into()];
        let near = self.pick(&near);
        self.or_slip(near, &far)
    }
}
