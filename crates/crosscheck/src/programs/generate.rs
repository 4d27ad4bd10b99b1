//! Random host code with a kernel, about half of it correct.
//!
//! A program works out a count, and takes it by different routes to its buffers, its grid and its
//! kernel. It is correct if they all arrive unchanged. At a slip, one does not.
//!
//! In the tables, `$e` is the value that goes in, `$v` the variable that comes out, `$t` a further
//! name, `$k` a small constant and `$c` a condition on the inputs.

use std::fmt::Write;

use fastrand::Rng;

/// The most that a program accepts for its inputs `a` and `b`. The least is 1.
pub const MAX_INPUTS: [u32; 2] = [40, 4];

/// Each makes a positive number of at most 8 times `$e`, or 64.
const COMPUTATIONS: [&str; 14] = [
    "int $v = $e * $k;",
    "int $v = $e + b;",
    "int $v = $e * b;",
    "int $v = ($e + $k - 1) / $k;",
    "int $v = ($e + 7) & ~7;",
    "int $v = $e % $k + 1;",
    "int $v = min($e, 8 * $k);",
    "int $v = max($e, 4 * b);",
    "int $v = $c ? $e : 8 * $k;",
    "int $v = (int)ceil($e / (float)$k);",
    "int $v = (int)sqrt((double)$e);",
    "int $v = 1; while ($v < $e) $v *= 2;",
    "int $v = $e; if ($v % $k) return 0;",
    "int $v; switch (b) { case 1: $v = 16; break; case 2: return 0; default: $v = $e; }",
];

/// Each keeps its value.
const ROUTES: [&str; 20] = [
    "int $v = same($e);",
    "int $v; set(&$v, $e);",
    "int $v = $e - $k; bump($v, $k);",
    "setting = $e; int $v = setting;",
    "settings.list[1] = $e; settings.list[b % 2 * 2] = 0; int $v = settings.list[1];",
    "Config $t = configured($e); int $v = $t.count;",
    "Config $t = configured($e); memcpy(&settings, &$t, sizeof $t); int $v = settings.wide;",
    "int $t[2] = {$e, $e}; int $v = $t[a % 2];",
    "int $v = 0; for (int i = 0; i < $e; i++) $v++;",
    "int $v = $e; for (int i = 0; i < 100 * $k; i++) $v += i % 2 ? 1 : -1;",
    "int $v = $e; if ($c) $v += b; if ($c) $v -= b;",
    "auto $t = [&] { return $e; }; int $v = $t();",
    "Box $t($e); int $v = static_cast<Box &>($t).get();",
    "std::vector<int> $t($e); int $v = $t.size();",
    "std::vector<int> $t; $t.push_back(3); $t.push_back($e); int $v = $t.back();",
    "int $v = (size_t)$e * 4 / 4;",
    "int $v = depth($e);",
    "int $v = 0, $t = 0; *($c ? &$v : &$t) = $e; $v += $t;",
    "int *$t = (int *)malloc(8); $t[1] = $e; int $v = $t[1]; free($t);",
    "int $v = $e; for (int i = 0; i < b; i++) if (i == 4) $v = 0;",
];

/// Each changes its value by one, for some inputs or all.
const DETOURS: [&str; 10] = [
    "int $v = $e; if ($c) $v++;",
    "int $v = $e; if ($c && $v > 1) $v--;",
    "int $v = $e; int *$t = &$v; if ($c) bump(*$t, 1);",
    "int $v = ($c ? next : same)($e);",
    "int $t[2] = {$e, $e}; $t[b % 2]++; int $v = $t[a % 2];",
    "int $v = 0; for (int i = 0; i <= $e; i++) $v++;",
    "Box $t($e); Bigger $t_($e); int $v = ($c ? &$t : &$t_)->get();",
    "settings.list[1] = $e; settings.list[b % 3]++; int $v = settings.list[1]; settings = {};",
    "int $v = $e; for (int i = 0; i < a; i++) if (i == 36) $v++;",
    "int $v = $e > 1 ? $e / 2 * 2 : 1;",
];

const CONDITIONS: [&str; 7] =
    ["b > 2", "a < 20", "a % 2 == 0", "a == 33", "a > 8 * b", "(b == 1 && a > 30)", "b > 4"];

/// Each with the same after a slip. `in` and `out` have `n` elements, and so has `ids` if it is read.
const BODIES: [[&str; 2]; 5] = [
    ["if (i < n) PUT(out, i, GET(in, i) + i);", "if (i <= n) PUT(out, i, GET(in, i) + i);"],
    ["if (i < n) PUT(out, i, GET(in, n - 1 - i) + i);", "PUT(out, i, GET(in, i) + i);"],
    [
        "for (; i < n; i += gridDim.x * blockDim.x) PUT(out, i, GET(in, i) + i);",
        "for (; i < n; i += blockDim.x) PUT(out, i, GET(in, i) + i + blockIdx.x);",
    ],
    [
        "if (i + 1 < n) PUT(out, i, GET(in, i + 1) + i);",
        "if (i < n) PUT(out, i, GET(in, i + 1) + i);",
    ],
    [
        "SHARED(t); PUT(t, threadIdx.x, i); if (i < n) PUT(out, i, GET(t, threadIdx.x));",
        "SHARED(t); PUT(t, threadIdx.x + 1, i); if (i < n) PUT(out, i, GET(in, i) + i);",
    ],
];
const GATHER: &str = "if (i < n) PUT(out, i, GET(in, GET(ids, i)) + i);";

/// Each makes `$v` point to `$e` elements, with the same after a slip.
const BUFFERS: [[&str; 2]; 6] = [
    ["int *$v = ints($e);", "int *$v; cudaMalloc(&$v, $e);"],
    ["int *$v = ints($e + $k) + $k;", "int *$v = ints($e) + ($c);"],
    ["int *$v = ints($e + b); $v += b;", "int *$v = ints($e + 1); $v += b;"],
    ["int *$v = $c ? ints($e) : ints($e + 1);", "int *$v = $c ? ints($e - 1) : ints($e);"],
    [
        "int *$v = ints(1); cudaFree($v); $v = ints($e);",
        "int *$v = ints($e); if ($c) cudaFree($v);",
    ],
    [
        "int *$t[2] = {ints($e), ints($e)}; int *$v = $t[b % 2];",
        "int *$t[2] = {ints($e), ints($e - 1)}; int *$v = $t[b % 2];",
    ],
];

/// Each fills `ids` with `$e` indices below `$e`, with the same after a slip.
const TABLES: [[&str; 2]; 3] = [
    ["cudaMemset(ids, 0, $e * sizeof(int));", "cudaMemset(ids, 1, $e * sizeof(int));"],
    [
        "int *$t = (int *)malloc($e * 4); for (int i = 0; i < $e; i++) $t[i] = $e - 1 - i;
cudaMemcpy(ids, $t, $e * 4, cudaMemcpyHostToDevice); free($t);",
        "int *$t = (int *)malloc($e * 4); for (int i = 0; i < $e; i++) $t[i] = $e - i;
cudaMemcpy(ids, $t, $e * 4, cudaMemcpyHostToDevice); free($t);",
    ],
    [
        "std::vector<int> $t($e); for (int i = 0; i < $e; i++) $t[i] = i * 7 % $e;
cudaMemcpy(ids, $t.data(), $e * 4, cudaMemcpyHostToDevice);",
        "std::vector<int> $t($e); for (int i = 0; i < $e; i++) $t[i] = i % ($e + 1) + 1;
cudaMemcpy(ids, $t.data(), $e * 4, cudaMemcpyHostToDevice);",
    ],
];

const BLOCKS: [[&str; 2]; 4] = [
    ["int $v = 4 * $k;", "int $v = 512 * b;"],
    ["int $v = 8 * b;", "int $v = 30 * a;"],
    ["int $v = $c ? 32 : 8;", "int $v = $c ? 2048 : 8;"],
    ["int $v = min($e, 16);", "int $v = 16 * b * b * b * b;"],
];

/// Each launches the kernel, as `GO(in, out, n)`, with the same after a slip.
const CALLS: [[&str; 2]; 6] = [
    ["GO(in, out, $e);", "GO(out, out, $e);"],
    ["if ($c) GO(in, out, $e);", "GO($c ? out : in, out, $e);"],
    [
        "for (int i = 0; i < a; i++) { GO(in, out, $e); int *t = in; in = out; out = t; }",
        "for (int i = 0; i < a; i++) { GO(in, out, $e); in = out; }",
    ],
    [
        "for (int i = 0; i < $e; i += 8) GO(in + i, out + i, min(8, $e - i));",
        "for (int i = 0; i < $e; i += 8) GO(in + i, out + i, 8);",
    ],
    [
        "int *$t[2] = {in, out}; for (int i = 0; i < 50; i++) GO($t[i % 2], $t[(i + 1) % 2], $e);",
        "int *$t[2] = {in, out}; for (int i = 0; i < 50; i++) GO($t[i % 2], $t[i / 45], $e);",
    ],
    [
        "for (int i = $e; i > 0; i /= 2) GO(in, out, i);",
        "for (int i = 0; i < b; i++) { GO(in, out, $e); cudaFree(in); }",
    ],
];

struct Writer {
    rng: Rng,
    text: String,
    names: usize,
    /// The choices that are left until the one that slips.
    patience: Option<u8>,
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn slips(&mut self) -> bool {
        let slips = self.patience == Some(0);
        self.patience = self.patience.and_then(|left| left.checked_sub(1));
        slips
    }

    fn pick_side(&mut self, pairs: &[[&'static str; 2]]) -> &'static str {
        self.pick(pairs)[usize::from(self.slips())]
    }

    /// Gives the name of `$v`.
    fn write(&mut self, template: &str, value: &str) -> String {
        self.names += 1;
        let (name, other) = (format!("v{}", self.names), format!("t{}", self.names));
        let (constant, condition) = (self.rng.u8(2..=8).to_string(), self.pick(&CONDITIONS));
        let words =
            [("$e", value), ("$v", &name), ("$t", &other), ("$k", &constant), ("$c", condition)];
        let line =
            words.iter().fold(template.to_owned(), |line, (from, to)| line.replace(from, to));
        let _ = writeln!(self.text, "{line}");
        name
    }

    fn route(&mut self, value: &str) -> String {
        let template = match self.slips() {
            true => self.pick(&DETOURS),
            false if self.rng.bool() => return value.to_owned(),
            false => self.pick(&ROUTES),
        };
        self.write(template, value)
    }

    fn buffer(&mut self, name: &str, count: &str) {
        let (count, template) = (self.route(count), self.pick_side(&BUFFERS));
        let pointer = self.write(template, &count);
        self.write(&format!("int *{name} = $e;"), &pointer);
    }
}

/// The kernel `k{seed}`, and the function `p{seed}(a, b)` that launches it.
pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let patience = Some(rng.u8(..16));
    let mut writer = Writer { rng, text: String::new(), names: 0, patience };
    let gathers = writer.rng.u8(..6) == 0;
    let body = if gathers { GATHER } else { writer.pick_side(&BODIES) };
    let mut count = writer.pick(&["a", "a", "a", "24", "100"]).to_owned();
    for _ in 0..writer.rng.u8(..2) {
        let template = writer.pick(&COMPUTATIONS);
        count = writer.write(template, &count);
    }
    writer.buffer("in", &count);
    writer.buffer("out", &count);
    writer.write("int *ids = ints($e);", &count);
    if gathers {
        let template = writer.pick_side(&TABLES);
        writer.write(template, &count);
    }
    let template = writer.pick_side(&BLOCKS);
    let block = writer.write(template, &count);
    let (threads, slots, passed) =
        (writer.route(&count), writer.route(&block), writer.route(&count));
    let grid = format!("({threads} + {block} - 1) / {block}");
    // A part of `in` does not have all that `ids` points to.
    let call = writer.pick_side(if gathers { &CALLS[..3] } else { &CALLS });
    let launch = format!("LAUNCH(k{seed}, {grid}, {block}, {slots} * sizeof(int), ids, ");
    writer.write(&call.replace("GO(", &launch), &passed);
    format!(
        "__global__ void k{seed}(const int *ids, const int *in, int *out, int n) {{
int i = blockIdx.x * blockDim.x + threadIdx.x;
{body}
}}
static int p{seed}(int a, int b) {{
{}return 0;
}}
",
        writer.text
    )
}
