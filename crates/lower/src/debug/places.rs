//! The places in the source that debug information names.

use kp_build::UNPLACED;
use kp_ir::{Loc, Location};
use rustc_hash::FxHashMap;

use crate::SourceText;
use crate::llvm::{Module, Node, NodeId};

const MAX_STATEMENT_LINES: usize = 16;

pub struct Places {
    pub table: kp_build::Places,
    library_folders: Vec<String>,
    nodes: FxHashMap<NodeId, Loc>,
    /// For each `DIFile`, its index in `files`, unless it is part of a library.
    file_nodes: FxHashMap<NodeId, Option<u32>>,
    scope_files: FxHashMap<NodeId, Option<NodeId>>,
    /// Of the files that were read, without the comments that end them.
    lines: FxHashMap<u32, Vec<String>>,
}

impl Places {
    pub fn new(library_folders: &[String]) -> Self {
        Self {
            table: kp_build::Places::default(),
            library_folders: library_folders.to_vec(),
            nodes: FxHashMap::default(),
            file_nodes: FxHashMap::default(),
            scope_files: FxHashMap::default(),
            lines: FxHashMap::default(),
        }
    }

    /// The place of a `DILocation`, or of the declaration that a node describes.
    pub fn of(&mut self, module: &Module, id: NodeId) -> Loc {
        if let Some(&loc) = self.nodes.get(&id) {
            return loc;
        }
        let loc =
            self.read(module, module.node(id)).map_or(UNPLACED, |place| self.table.add(place));
        self.nodes.insert(id, loc);
        loc
    }

    /// The place of a kernel, which has one even if a library defines it.
    pub fn of_kernel(&mut self, module: &Module, id: Option<NodeId>) -> Loc {
        let node = id.map(|id| module.node(id));
        let file = node.and_then(|node| module.node(node.link("file")?).text("filename"));
        let file = self.table.file_number(file.unwrap_or_default());
        let line = node.and_then(|node| node.number("line")).unwrap_or(0) as u32;
        self.table.add(Location { file, line, column: 0, called_from: None })
    }

    fn read(&mut self, module: &Module, node: Node) -> Option<Location> {
        let line = node.number("line").filter(|&line| line > 0)? as u32;
        let file = if node.kind == "DILocation" {
            let scope = node.link("scope")?;
            (*self.scope_files.entry(scope).or_insert_with(|| module.node(scope).link("file")))?
        } else {
            node.link("file")?
        };
        let column = node.number("column").unwrap_or(0) as u32;
        Some(Location { file: self.file(module, file)?, line, column, called_from: None })
    }

    fn file(&mut self, module: &Module, id: NodeId) -> Option<u32> {
        if let Some(&known) = self.file_nodes.get(&id) {
            return known;
        }
        let path = module.node(id).text("filename").filter(|path| !self.is_library(path));
        let number = path.map(|path| self.table.file_number(path));
        self.file_nodes.insert(id, number);
        number
    }

    fn is_library(&self, path: &str) -> bool {
        self.library_folders.iter().any(|folder| std::path::Path::new(path).starts_with(folder))
    }

    pub fn is_in_library(&self, loc: Loc) -> bool {
        self.table.path(loc).is_some_and(|path| self.is_library(path))
    }

    /// The last line among some places that is in the file of `start`, and not before it.
    pub fn last_line(&mut self, module: &Module, start: Loc, nodes: &[NodeId]) -> Loc {
        let Location { file, line, .. } = *self.table.location(start);
        let places: Vec<Loc> = nodes.iter().map(|&id| self.of(module, id)).collect();
        let own = places.iter().map(|&loc| self.table.location(loc)).filter(|it| it.file == file);
        let line = own.map(|it| it.line).fold(line, u32::max);
        self.table.add(Location { file, line, column: 0, called_from: None })
    }

    /// The text of the statement at a place, from its start on that line to where it seems to end.
    pub fn statement(&mut self, loc: Loc, read: &SourceText) -> String {
        let Location { file, line, column, .. } = *self.table.location(loc);
        let Some(name) = self.table.path(loc).filter(|_| line != 0) else {
            return String::new();
        };
        let lines = self.lines.entry(file).or_insert_with(|| {
            let text = read(name).unwrap_or_default();
            let code = |line: &str| line.split("//").next().unwrap_or_default().to_owned();
            let lines: Vec<String> = String::from_utf8_lossy(&text).lines().map(code).collect();
            // After `#line`, a place's number would lead to the text of another statement.
            if lines.iter().any(|line| renumbers(line)) { Vec::new() } else { lines }
        });
        let lines = lines.iter().skip(line as usize - 1).take(MAX_STATEMENT_LINES);
        let text = lines.map(String::as_str).collect::<Vec<_>>().join("\n");
        let (before, after) =
            text.split_at_checked(column.saturating_sub(1) as usize).unwrap_or(("", &text));
        let ends = [";", ") {", "){", ")\n{"].iter().filter_map(|end| after.find(end));
        let start = before.rsplit(';').next().unwrap_or_default();
        [start, &after[..ends.min().unwrap_or(after.len())]].concat()
    }
}

/// Whether a line is `#line 7`, or the preprocessor's own `# 7 "file"`.
fn renumbers(line: &str) -> bool {
    let directive = line.trim_start().strip_prefix('#').unwrap_or_default().trim_start();
    directive.starts_with("line") || directive.starts_with(|first: char| first.is_ascii_digit())
}
