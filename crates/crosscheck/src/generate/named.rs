//! Idioms of PTX's named barriers, at which some of a group's warps meet.

use super::writer::Writer;

impl Writer {
    /// `bar.sync`, or `bar.arrive` if it does not wait.
    fn bar(&mut self, waits: bool, name: &str, threads: u32) -> String {
        let right = (waits, name, threads);
        let wrong = [
            (!waits, name, threads),
            (waits, "7", threads),
            (waits, name, threads + 32),
            (waits, name, 32),
        ];
        let (waits, name, threads) = self.or_slip(right, &wrong);
        let (opcode, verb) =
            (self.pick(&["bar", "barrier"]), if waits { "sync" } else { "arrive" });
        let text = format!(
            "asm volatile(\"{opcode}.{verb} %0, {threads};\" :: \"r\"({name}) : \"memory\");"
        );
        let wrong =
            [String::new(), format!("if ({}) return; {text}", self.pick(&["lane == 1", "w == 1"]))];
        self.or_slip(text, &wrong)
    }

    pub fn named_barrier(&mut self) {
        if self.rng.bool() { self.team() } else { self.producer_and_consumers() }
    }

    /// Some warps exchange values among themselves.
    fn team(&mut self) {
        let (guard, name, threads) = match self.rng.u8(..4) {
            0 => ("true", "1", self.size),
            1 => ("w < 2", "2", 64),
            2 => ("true", "1 + w", 32),
            _ => ("w < size / 64 * 2", "1 + w / 2", 64),
        };
        let (array, partner) = (self.array(), self.partner(threads));
        let exchange = format!(
            "{array}[t] = t + 1; {}\nv += {array}[{partner}];",
            self.bar(true, name, threads)
        );
        let text = match self.rng.bool() {
            true => exchange,
            false => format!(
                "{}\n{exchange} {}\n}}",
                self.counted_loop().0,
                self.bar(true, name, threads)
            ),
        };
        self.line(&format!("if ({guard}) {{\n{text}\n}}"));
    }

    /// Warp 0 fills a buffer and goes on. At a second barrier it learns that the buffer is free.
    fn producer_and_consumers(&mut self) {
        let (array, threads) = (self.array(), self.pick(&[64, self.size]));
        let (write, read) = (format!("{array}[lane] = v++;"), format!("v += {array}[31 - lane];"));
        let [announce, await_data] = [false, true].map(|waits| self.bar(waits, "1", threads));
        let mut producer =
            self.or_slip(format!("{write} {announce}"), &[format!("{announce} {write}")]);
        let mut consumer = format!("{await_data}\n{read}");
        if self.rng.bool() {
            let [give_back, await_room] = [false, true].map(|waits| self.bar(waits, "2", threads));
            let (opening, _) = self.counted_loop();
            let early = [format!("{await_data} {give_back}\n{read}")];
            producer = format!("{opening}\n{producer}\n{await_room}\n}}");
            consumer = format!(
                "{opening}\n{}\n}}",
                self.or_slip(format!("{consumer} {give_back}"), &early)
            );
        }
        self.line(&format!(
            "if (w == 0) {{\n{producer}\n}} else if (t < {threads}) {{\n{consumer}\n}}"
        ));
    }
}
