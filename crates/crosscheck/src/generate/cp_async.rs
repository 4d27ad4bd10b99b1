//! Idioms of `cp.async`, as inline PTX and as the `__pipeline_*` functions.

use super::writer::Writer;

/// How a kernel copies.
#[derive(Clone, Copy)]
struct Style {
    is_ptx: bool,
    /// Elements in one copy.
    elements: u32,
    /// The buffer that is copied from.
    source: &'static str,
}

impl Style {
    fn commit(self) -> &'static str {
        if self.is_ptx {
            "asm volatile(\"cp.async.commit_group;\");"
        } else {
            "__pipeline_commit();"
        }
    }

    /// Waits for all groups of copies but the `newest`.
    fn wait(self, newest: u32) -> String {
        if self.is_ptx {
            format!("asm volatile(\"cp.async.wait_group {newest};\" ::: \"memory\");")
        } else {
            format!("__pipeline_wait_prior({newest});")
        }
    }

    /// The first element that a thread has in a stage.
    fn slot(self, stage: &str, thread: &str) -> String {
        format!("(({stage}) * 128 + {thread}) * {}", self.elements)
    }
}

impl Writer {
    /// Starts the thread's copy of a tile of the source into a stage.
    fn start(&mut self, style: Style, stage: &str, tile: &str) -> String {
        let to = format!("&s[{}]", style.slot(stage, self.or_slip("t", &["t / 2", "lane"])));
        let from = format!("&{}[{}]", style.source, style.slot(tile, "t"));
        let bytes = 4 * style.elements;
        // The source may be shorter than the copy, and the rest is then zero.
        let read = self.pick(&[bytes, bytes, bytes - 4]);
        if !style.is_ptx {
            return format!("__pipeline_memcpy_async({to}, {from}, {bytes}, {});", bytes - read);
        }
        let cache = if bytes == 16 { self.pick(&["ca", "cg"]) } else { "ca" };
        let size = if read == bytes { String::new() } else { format!(", {read}") };
        format!(
            "asm volatile(\"cp.async.{cache}.shared.global [%0], [%1], {bytes}{size};\" \
             :: \"r\"((unsigned)__cvta_generic_to_shared({to})), \"l\"({from}) : \"memory\");"
        )
    }

    fn start_and_commit(&mut self, style: Style, stage: &str, tile: &str) -> String {
        format!("{}\n{}", self.start(style, stage, tile), self.or_slip(style.commit(), &[""]))
    }

    /// Waits for a stage and reads it. Returns that, and the barrier that the reader needs.
    fn consume(&mut self, style: Style, stage: &str, wait: &str) -> (String, &'static str) {
        let (reader, barrier) = match self.rng.u8(..3) {
            0 => (self.or_slip("t", &["(t ^ 1)"]).to_owned(), ""),
            1 => (self.partner(32), "__syncwarp();"),
            _ => (self.partner(self.size), "__syncthreads();"),
        };
        let wrong = [
            format!("{barrier} {wait}"),
            wait.to_owned(),
            barrier.to_owned(),
            format!("if (t == 1) return; {wait} {barrier}"),
        ];
        let order = self.or_slip(format!("{wait} {barrier}"), &wrong);
        let element = self.rng.u32(..style.elements);
        (format!("{order}\nv += s[{} + {element}];", style.slot(stage, &reader)), barrier)
    }

    pub fn cp_async(&mut self) {
        let (is_ptx, elements) = (self.rng.bool(), self.pick(&[1, 2, 4]));
        let style = Style { is_ptx, elements, source: self.pick(&["in", "in", "own"]) };
        let [wait, wait_for_older] =
            [0, 1].map(|newest| style.wait(self.or_slip(newest, &[newest + 1])));
        let text = match self.rng.u8(..5) {
            // One copy. Its source is free again after the wait.
            0 => {
                let start = self.start_and_commit(style, "0", "0");
                let (read, _) = self.consume(style, "0", &wait);
                let write = format!("own[{}] = v + 1;", style.slot("0", "t"));
                self.or_slip(
                    format!("{start}\n{read}\n{write}"),
                    &[format!("{start}\n{write}\n{read}")],
                )
            }
            // `wait_all` needs no commit, and only some threads copy.
            1 => {
                let (guard, start) = (self.condition(false), self.start(style, "0", "0"));
                let all = match is_ptx {
                    true => "asm volatile(\"cp.async.wait_all;\" ::: \"memory\");".to_owned(),
                    false => format!("{} {wait}", style.commit()),
                };
                let own = style.slot("0", "t");
                let clear = format!("for (int e = 0; e < {elements}; e++) s[{own} + e] = 0;");
                format!("if {guard} {start}\nelse {clear}\n{}", self.consume(style, "0", &all).0)
            }
            // Two groups, which end in their order.
            2 => {
                let starts = ["0", "1"].map(|stage| self.start_and_commit(style, stage, stage));
                let [first, second] = self.or_slip(["0", "1"], &[["1", "0"]]);
                let (first, _) = self.consume(style, first, &wait_for_older);
                format!("{}\n{first}\n{}", starts.join("\n"), self.consume(style, second, &wait).0)
            }
            // One stage that a loop fills again.
            3 => {
                let (opening, i) = self.counted_loop();
                let start = self.start_and_commit(style, "0", &format!("{i} % 2"));
                let (read, barrier) = self.consume(style, "0", &wait);
                format!("{opening}\n{start}\n{read} {}\n}}", self.or_slip(barrier, &[""]))
            }
            // Double buffering: one stage is filled while the other is read.
            _ => {
                let (first, (opening, i)) =
                    (self.start_and_commit(style, "0", "0"), self.counted_loop());
                let (now, next) = (format!("{i} % 2"), format!("({i} + 1) % 2"));
                let filled = self.or_slip(&next, &[&now]);
                let start = self.start_and_commit(style, filled, &next);
                let (read, barrier) = self.consume(style, &now, &wait_for_older);
                format!(
                    "{first}\n{opening}\n{start}\n{read} {}\n}}\n{wait}",
                    self.or_slip(barrier, &[""])
                )
            }
        };
        self.line(&text);
    }
}
