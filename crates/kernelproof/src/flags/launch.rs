//! The flags that describe a launch, in our spelling and in GPUVerify's.

use kp_launch::{Data, Dims, HostArgument, Launch, NamedBuffer, Positional, Sizes, Span};

use super::assignment;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Launch")]
pub struct LaunchFlags {
    /// Threads in a group; in `verify`, * is any size
    #[arg(long, value_name = "X[,Y[,Z]]", aliases = ["local_size", "blockDim"])]
    local_size: Option<Dims>,
    /// Groups in the launch
    #[arg(long, value_name = "X[,Y[,Z]]", aliases = ["num_groups", "gridDim"])]
    num_groups: Option<Dims>,
    /// Threads in the launch
    #[arg(long, value_name = "X[,Y[,Z]]", alias = "global_size", conflicts_with = "num_groups")]
    global_size: Option<Dims>,
    /// The first global id (OpenCL)
    #[arg(long, value_name = "X[,Y[,Z]]", alias = "global_offset")]
    global_offset: Option<Dims>,
    /// One kernel [default: all in the file]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// A scalar, such as n=64 or p.width=8; in `verify`, one left out takes every value
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = assignment::<String>)]
    values: Vec<(String, String)>,
    /// A buffer's size in bytes, or its contents as FILE.npy; also `null`, `freed`, `host`, * or an image's WxH
    #[arg(long = "buffer", value_name = "NAME=BYTES", value_parser = assignment::<NamedBuffer>)]
    buffers: Vec<(String, NamedBuffer)>,
    /// Bytes of dynamic shared memory
    #[arg(long, value_name = "N")]
    shared_bytes: Option<u64>,
    /// A precondition: a C expression over scalar arguments and launch sizes
    #[arg(long = "assume", value_name = "EXPR", allow_hyphen_values = true)]
    assumptions: Vec<String>,
    /// Two pointer arguments are the same buffer; with A=B+N, A is N bytes past B
    #[arg(long = "alias", value_name = "A=B", value_parser = assignment::<String>)]
    aliases: Vec<(String, String)>,
    /// Take nothing from the host code: no launch, argument or buffer
    #[arg(long)]
    no_host: bool,
    #[arg(long, hide = true, value_name = "KERNEL,0xA,...", value_parser = scalars)]
    kernel_args: Vec<KernelList>,
    #[arg(long, hide = true, value_name = "KERNEL,BYTES,...", value_parser = arrays)]
    kernel_arrays: Vec<KernelList>,
}

#[derive(Clone, Debug)]
struct KernelList {
    kernel: String,
    arguments: Vec<HostArgument>,
}

fn scalars(text: &str) -> Result<KernelList, String> {
    kernel_list(text, HostArgument::from_hex)
}

fn arrays(text: &str) -> Result<KernelList, String> {
    kernel_list(text, |word| {
        let size = word.parse().map_err(|_| format!("`{word}` is not a number of bytes"))?;
        Ok(HostArgument::buffer(Some(size), Data::Arbitrary))
    })
}

fn kernel_list(
    text: &str,
    parse: fn(&str) -> Result<HostArgument, String>,
) -> Result<KernelList, String> {
    let mut words = text.split(',').map(str::trim);
    let kernel = words.next().unwrap_or_default().to_owned();
    let each = |word| if word == "*" { Ok(HostArgument::Unknown) } else { parse(word) };
    Ok(KernelList { kernel, arguments: words.map(each).collect::<Result<_, _>>()? })
}

impl LaunchFlags {
    /// One launch, or one for each kernel that GPUVerify's lists name.
    pub fn launches(&self) -> Vec<Launch> {
        let groups = self.num_groups.clone().map(Span::Groups);
        let launch = Launch {
            kernel: self.kernel.clone(),
            sizes: Sizes {
                local: self.local_size.clone(),
                span: groups.or(self.global_size.clone().map(Span::Threads)),
                offset: self.global_offset.clone(),
                driver_picks_local: false,
            },
            values: self.values.clone(),
            buffers: self.buffers.clone(),
            aliases: self.aliases.clone(),
            shared_bytes: self.shared_bytes,
            assumptions: self.assumptions.clone(),
            ignores_host: self.no_host,
            ..Launch::default()
        };
        let mut names: Vec<&String> = self.kernel.iter().collect();
        for list in self.kernel_args.iter().chain(&self.kernel_arrays) {
            if self.kernel.is_none() && !names.contains(&&list.kernel) {
                names.push(&list.kernel);
            }
        }
        let for_kernel = |name: &&String| {
            let find = |lists: &[KernelList]| {
                lists.iter().rfind(|list| list.kernel == **name).map(|list| list.arguments.clone())
            };
            let positional = match (find(&self.kernel_args), find(&self.kernel_arrays)) {
                (None, None) => Positional::None,
                (scalars, arrays) => Positional::ByKind { scalars, arrays },
            };
            Launch { kernel: Some((*name).clone()), positional, ..launch.clone() }
        };
        if names.is_empty() { vec![launch] } else { names.iter().map(for_kernel).collect() }
    }
}
