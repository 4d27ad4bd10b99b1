//! The flags that say how to compile a source.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use kp_compile::Unit;
use kp_formats::Program;
use kp_front::Source;
use kp_ir::{Arch, Language};

const SUB_GROUP_SIZES: [&str; 5] = ["4", "8", "16", "32", "64"];

#[derive(Clone, Copy, Debug, ValueEnum)]
enum LanguageName {
    Opencl,
    Cuda,
    Hip,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Compiler")]
pub struct CompileFlags {
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Look for headers in this folder
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<String>,
    /// Further flags for clang, such as -cl-std=CL2.0
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, value_parser = words)]
    clang_opt: Vec<Words>,
    /// The GPU to compile for, such as sm_90a or gfx942; repeatable [default: those of the build, or
    /// each that gives other code]
    #[arg(long = "arch", value_name = "NAME", value_delimiter = ',')]
    pub archs: Vec<Arch>,
    /// Use the headers of this CUDA toolkit
    #[arg(long, value_name = "DIR")]
    cuda_path: Option<PathBuf>,
    /// The language of the sources [default: by their names]
    #[arg(long, value_enum, ignore_case = true)]
    language: Option<LanguageName>,
    #[arg(long, hide = true, conflicts_with_all = ["language", "cuda"])]
    opencl: bool,
    #[arg(long, hide = true, conflicts_with = "language")]
    cuda: bool,
    /// Bits in a pointer
    #[arg(long, value_name = "BITS", default_value = "64")]
    #[arg(value_parser = PossibleValuesParser::new(["32", "64"]).try_map(|n| n.parse::<u32>()))]
    pointer_bitwidth: u32,
    /// Work-items in an OpenCL sub-group, unless the kernel says [default: 32]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = PossibleValuesParser::new(SUB_GROUP_SIZES).try_map(|n| n.parse::<u32>()))]
    sub_group_size: Option<u32>,
}

#[derive(Clone, Debug)]
struct Words(Vec<String>);

fn words(text: &str) -> Result<Words, &'static str> {
    shlex::split(text).map(Words).ok_or("a quote is not closed")
}

pub fn language_flag(language: Language) -> String {
    let name = match language {
        Language::OpenCl => "opencl",
        Language::Cuda => "cuda",
        Language::Hip => "hip",
    };
    format!("--language={name}")
}

impl CompileFlags {
    fn language_name(&self) -> Option<LanguageName> {
        let opencl = self.opencl.then_some(LanguageName::Opencl);
        self.language.or(opencl).or(self.cuda.then_some(LanguageName::Cuda))
    }

    pub fn language(&self) -> Option<Language> {
        self.language_name().map(|name| match name {
            LanguageName::Opencl => Language::OpenCl,
            LanguageName::Cuda => Language::Cuda,
            LanguageName::Hip => Language::Hip,
        })
    }

    fn preprocessor(&self) -> impl Iterator<Item = String> {
        let defines = self.defines.iter().map(|define| format!("-D{define}"));
        let folders = self.includes.iter().filter(|folder| !folder.is_empty());
        defines.chain(folders.map(|folder| format!("-I{folder}")))
    }

    /// Lets clang read the source as a driver does under these options.
    pub fn follow(&mut self, build_options: &str) {
        self.clang_opt.push(Words(kp_driver::opencl::meaning_of(build_options)));
    }

    /// `configured` are the targets of the source's project, which those of the flags replace.
    pub fn unit(&self, program: &Program, configured: &[Arch]) -> Unit {
        let fitting = |archs: &[Arch]| -> BTreeSet<Arch> {
            archs.iter().copied().filter(|arch| arch.language() == program.language).collect()
        };
        let given = Some(fitting(&self.archs)).filter(|archs| !archs.is_empty());
        let given = given.or(program.arch.map(|arch| fitting(&[arch])).filter(|it| !it.is_empty()));
        let archs = given.unwrap_or_else(|| fitting(configured)).into_iter().collect();
        Unit { source: self.source(program), archs }
    }

    fn source(&self, program: &Program) -> Source {
        let further = self.clang_opt.iter().flat_map(|words| words.0.iter().cloned());
        Source {
            path: program.path.clone(),
            text: program.text.clone(),
            arch: Arch::default_for(program.language),
            flags: program
                .flags
                .iter()
                .cloned()
                .chain(self.preprocessor())
                .chain(further)
                .collect(),
            cuda_path: self.cuda_path.clone(),
            pointer_bits: self.pointer_bitwidth,
            sub_group_size: self.sub_group_size,
        }
    }

    pub fn newest_arch(&self, language: Language) -> Arch {
        let fitting = self.archs.iter().copied().filter(|it| it.language() == language);
        fitting.max().unwrap_or(Arch::default_for(language))
    }

    /// These flags as words of a command line, but for `--arch`.
    pub fn words(&self) -> Vec<String> {
        let mut words: Vec<String> = self.preprocessor().collect();
        let further = self.clang_opt.iter().map(|words| kp_child::shell::join(&words.0));
        words.extend(further.map(|flags| format!("--clang-opt={flags}")));
        words.extend(self.cuda_path.iter().map(|path| format!("--cuda-path={}", path.display())));
        words.extend(self.language().map(language_flag));
        if self.pointer_bitwidth != 64 {
            words.push(format!("--pointer-bitwidth={}", self.pointer_bitwidth));
        }
        words.extend(self.sub_group_size.map(|size| format!("--sub-group-size={size}")));
        words
    }
}
