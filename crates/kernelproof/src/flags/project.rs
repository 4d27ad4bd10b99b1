//! The flags that name a project's files.

use std::path::PathBuf;

use kp_project::Search;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Project")]
pub struct ProjectFlags {
    /// Files, launches and accepted findings [default: the nearest kernelproof.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Each source's flags [default: the nearest compile_commands.json, also in build/]
    #[arg(long, value_name = "FILE")]
    compile_commands: Option<PathBuf>,
}

impl ProjectFlags {
    pub fn search(&self) -> Search {
        Search::new(self.config.clone(), self.compile_commands.clone())
    }
}
