//! Rings of stages: warp 0 fills them, the other warps drain them, and `mbarrier`s stand between.

use super::writer::Writer;

/// The most tiles are more than any that the prover runs.
pub const TILE_COUNTS: [u32; 8] = [0, 1, 2, 3, 5, 8, 29, 62];

fn ptx(text: &str, barrier: &str, value: &str) -> String {
    format!(
        "asm volatile(\"{text}\" :: \"r\"((unsigned)__cvta_generic_to_shared(&{barrier})), \
         \"r\"((int)({value})) : \"memory\");"
    )
}

impl Writer {
    fn wait(&mut self, barrier: &str, lap: &str) -> String {
        let wrong = [format!("{lap} + 1"), "0".into(), "i".into()];
        let parity = self.or_slip(lap.to_owned(), &wrong);
        let text =
            "{ .reg .pred p; L%=: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra L%=; }";
        let wait = ptx(text, barrier, &format!("({parity}) & 1"));
        let rare = self.pick(&["i != 1", "i != 21", "i % 7 != 6", "i + 1 < tiles", "i != 50"]);
        let wrong = [String::new(), format!("if ({rare}) {wait}")];
        self.or_slip(wait, &wrong)
    }

    /// By each lane, or by lane 0 for its warp.
    fn arrive(&mut self, barrier: &str, is_elected: bool) -> String {
        let arrive = ptx("mbarrier.arrive.shared.b64 _, [%0];", barrier, "0");
        let meet = self.or_slip("__syncwarp();", &[""]);
        if is_elected { format!("{meet} if (lane == 0) {arrive}") } else { arrive }
    }

    pub fn ring(&mut self) {
        let (stages, consumers) = (self.rng.u32(1..5), self.size / 32 - 1);
        let [is_bulk, is_elected, counts_laps] = [(); 3].map(|()| self.rng.bool());
        let each = if is_elected { 1 } else { 32 };
        let fillers = if is_bulk { 1 } else { each };
        let drainers = self.or_slip(each * consumers, &[each * consumers + 1, 1]);
        let init = |barrier, count: u32| {
            ptx("mbarrier.init.shared.b64 [%0], %1;", barrier, &count.to_string())
        };
        let start = self.or_slip("__syncthreads();", &["__syncwarp();"]);
        self.line(&format!(
            "__shared__ unsigned long full[{stages}], empty[{stages}];
int lane = t % 32, tiles = m % 256;
if (t < {stages}) {{ {} {} }}
{start}",
            init("full[t]", fillers),
            init("empty[t]", drainers)
        ));
        let opening = match counts_laps {
            true => format!(
                "for (int i = 0, at = 0, lap = 0; i < tiles; i++, at++) {{
if (at == {stages}) at = 0, lap ^= 1;"
            ),
            false => format!(
                "for (int i = 0; i < tiles; i++) {{\nint at = i % {stages}, lap = i / {stages};"
            ),
        };
        let room = match self.rng.bool() {
            true => self.wait("empty[at]", "lap + 1"),
            false => format!("if (i >= {stages}) {{ {} }}", self.wait("empty[at]", "lap + 1")),
        };
        let producer = match is_bulk {
            true => format!("if (lane == 0) {opening}\n{room}\n{}\n}}", self.bulk_copy()),
            false => {
                let (write, full) = ("s[at * 32 + lane] = i;", self.arrive("full[at]", is_elected));
                let fill = self.or_slip(format!("{write} {full}"), &[format!("{full} {write}")]);
                format!("{opening}\n{room}\n{fill}\n}}")
            }
        };
        let next = format!("(at + 1) % {stages}");
        let read = format!("v += s[{} * 32 + 31 - lane];", self.or_slip("at", &[&next]));
        let (data, free) = (self.wait("full[at]", "lap"), self.arrive("empty[at]", is_elected));
        let drain = self.or_slip(format!("{read} {free}"), &[format!("{free} {read}")]);
        self.line(&format!("if (t < 32) {{\n{producer}\n}} else {opening}\n{data}\n{drain}\n}}"));
    }

    fn bulk_copy(&mut self) -> String {
        let bytes = self.or_slip("128", &["64", "256"]);
        let expect = ptx("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "full[at]", bytes);
        format!(
            "{expect}
asm volatile(\"cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];\" \
:: \"r\"((unsigned)__cvta_generic_to_shared(s + at * 32)), \"l\"(in + i * 32), \
\"r\"((unsigned)__cvta_generic_to_shared(full + at)) : \"memory\");"
        )
    }
}
