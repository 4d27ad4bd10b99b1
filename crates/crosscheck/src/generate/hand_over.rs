//! Groups that hand data to each other through a lock, a chain of flags, or the last ticket.

use super::writer::Writer;

impl Writer {
    fn fence(&mut self) -> &'static str {
        self.or_slip("__threadfence();", &["", "__threadfence_block();"])
    }

    fn meeting(&mut self) -> &'static str {
        self.or_slip("__syncthreads();", &["", "__syncwarp();"])
    }

    /// Waits until the flag is `value`, and acquires.
    fn await_flag(&mut self, value: &str) -> String {
        if self.rng.bool() {
            return format!("while (atomicAdd(&flag, 0) != {value}); {}", self.fence());
        }
        let how = self.or_slip("acquire.gpu", &["relaxed.gpu", "acquire.cta"]);
        format!(
            "do asm volatile(\"ld.{how}.u32 %0, [%1];\" : \"=r\"(v) : \"l\"(&flag) : \"memory\"); \
             while (v != {value}); v = 0;"
        )
    }

    fn set_flag(&mut self, value: &str) -> String {
        if self.rng.bool() {
            return format!("{} atomicExch(&flag, {value});", self.fence());
        }
        let how = self.or_slip("release.gpu", &["relaxed.gpu", "release.cta"]);
        format!(
            "asm volatile(\"st.{how}.u32 [%0], %1;\" :: \"l\"(&flag), \"r\"({value}) : \"memory\");"
        )
    }

    pub fn hand_over(&mut self) {
        // A run has one order of the groups, and a witness may need another.
        self.is_finite = false;
        self.line("static __device__ unsigned flag;");
        let [first, second] = [(); 2].map(|()| self.meeting());
        let (enter, leave) = match self.rng.u8(..3) {
            0 => (format!("while (atomicCAS(&flag, 0, 1)); {}", self.fence()), self.set_flag("0")),
            1 => {
                let turn = self.or_slip("b0", &["b0 / 2", "b0 * 2"]);
                (self.await_flag(turn), self.set_flag("b0 + 1"))
            }
            _ => {
                let [release, acquire] = [(); 2].map(|()| self.fence());
                let last = self.or_slip("gridDim.x - 1", &["0", "gridDim.x / 2"]);
                return self.line(&format!(
                    "a[g] = t; {first}
if (t == 0) {{ {release} s[0] = atomicAdd(&flag, 1) == {last}; {acquire} }}
{second}
if (s[0]) for (int i = size - 1 - t; i < all; i += size) v += a[i];"
                ));
            }
        };
        self.line(&format!(
            "if (t == 0) {{ {enter} }}\n{first}\na[size - 1 - t] += b0;\n{second}\nif (t == 0) {{ {leave} }}"
        ));
    }
}
