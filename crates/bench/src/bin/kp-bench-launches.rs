//! Times `verify` on launch files of growing size, with its cache cold and warm, and `merge`.

use std::path::Path;
use std::process::Command;

use anyhow::ensure;
use kp_bench::measure::{self, Times};
use serde_json::json;

/// The best of this many runs counts.
const REPEATS: usize = 5;

/// The bodies of the kernels, which have `i` as their global and `l` as their local id.
const KERNELS: [&str; 10] = [
    "if (i < n) out[i] += s * in[i];",
    "for (; i < n; i += get_global_size(0)) out[i] = s * in[i];",
    "if (i > 0 && i < n - 1) out[i] = in[i - 1] + in[i + 1];",
    "if (i < n) out[n - 1 - i] = in[i];",
    "out[i + n] = in[i];",
    "if (i < 4) for (int c = 0; c < n; c++) out[i * n + c] = in[i * n + c];",
    "if (i < 4 * n) out[i % 4 * n + i / 4] = in[i];",
    "float sum = 0; for (int k = 0; k < n; k++) sum += in[k]; out[i] = sum;",
    "local float t[64]; t[l] = i < n ? in[i] : 0;
     for (int d = 32; d > 0; d /= 2) { barrier(CLK_LOCAL_MEM_FENCE); if (l < d) t[l] += t[l + d]; }
     if (l == 0) out[get_group_id(0)] = t[0];",
    "local float t[64]; t[l] = i < n ? in[i] : 0;
     for (int d = 1; d < 64; d *= 2) {
       barrier(CLK_LOCAL_MEM_FENCE); s = l >= d ? t[l - d] : 0; barrier(CLK_LOCAL_MEM_FENCE); t[l] += s;
     }
     out[i] = t[l];",
];

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    for (index, body) in KERNELS.iter().enumerate() {
        let source = format!(
            "kernel void k(global const float *in, global float *out, int n, float s) {{\n\
             int i = get_global_id(0), l = get_local_id(0);\n{body}\n}}\n"
        );
        std::fs::write(folder.join(format!("{index}.cl")), source)?;
    }
    println!("{:>8} {:>20} {:>20} {:>20}", "launches", "first run", "second run", "merge");
    for launches in [10, 1000, 10_000] {
        std::fs::write(folder.join("launches.json"), launch_file(launches))?;
        let verify =
            |cache: usize| format!("verify launches.json --format=json --cache={launches}-{cache}");
        let rows = [
            best(folder, verify)?,
            best(folder, verify)?,
            best(folder, |_| "merge report.json".into())?,
        ];
        let [first, second, merge] =
            rows.map(|times| format!("{:.0} ms, {:.0} CPU", times.wall * 1e3, times.cpu * 1e3));
        println!("{launches:>8} {first:>20} {second:>20} {merge:>20}");
    }
    Ok(())
}

/// The kernels in turn, each time with other scalars.
fn launch_file(launches: usize) -> String {
    let buffer = json!({"type": "array", "size": 1 << 20});
    let scalar = |bits: usize| json!({"type": "scalar", "value": format!("{bits:#010x}")});
    let entry = |index: usize| {
        json!({
            "language": "OpenCL", "kernel_file": format!("{}.cl", index % KERNELS.len()),
            "entry_point": "k", "global_size": [4096], "local_size": [64],
            "kernel_arguments": [buffer, buffer, scalar(100 + index), scalar(0x3f80_0000 + index)],
        })
    };
    serde_json::Value::from_iter((0..launches).map(entry)).to_string()
}

/// Every result must be a `pass`. A report in JSON is left in `report.json`.
fn best(folder: &Path, arguments: impl Fn(usize) -> String) -> anyhow::Result<Times> {
    let mut best = Times { wall: f64::INFINITY, cpu: f64::INFINITY };
    for repeat in 0..REPEATS {
        let mut command = Command::new(std::env::current_exe()?.with_file_name("kernelproof"));
        let (output, times) =
            measure::run(command.args(arguments(repeat).split(' ')).current_dir(folder))?;
        ensure!(output.status.success(), "{command:?}: {}", output.status);
        if output.stdout.starts_with(b"{") {
            std::fs::write(folder.join("report.json"), output.stdout)?;
        }
        best = Times { wall: best.wall.min(times.wall), cpu: best.cpu.min(times.cpu) };
    }
    Ok(best)
}
