//! The table of source locations.

use kp_ir::{Loc, Location, PrimaryMap};
use rustc_hash::FxHashMap;

use crate::SourceText;
use crate::llvm::{Module, Node, NodeId};

/// Code from a library, or that clang made up. It takes the place of the call that inlines it.
pub const UNPLACED: Loc = Loc::FIRST;

const MAX_STATEMENT_LINES: usize = 16;

pub struct Places {
    pub locations: PrimaryMap<Loc, Location>,
    pub files: Vec<String>,
    library_folders: Vec<String>,
    numbers: FxHashMap<Location, Loc>,
    nodes: FxHashMap<NodeId, Loc>,
    /// For each `DIFile`, its index in `files`, unless it is part of a library.
    file_nodes: FxHashMap<NodeId, Option<u32>>,
    scope_files: FxHashMap<NodeId, Option<NodeId>>,
    /// Of the files that were read, without the comments that end them.
    lines: FxHashMap<u32, Vec<String>>,
}

impl Places {
    pub fn new(library_folders: &[String]) -> Self {
        let nowhere = Location { file: 0, line: 0, column: 0, called_from: None };
        Self {
            locations: [nowhere].into_iter().collect(),
            files: Vec::new(),
            library_folders: library_folders.to_vec(),
            numbers: FxHashMap::default(),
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
        let loc = self.read(module, module.node(id)).map_or(UNPLACED, |place| self.add(place));
        self.nodes.insert(id, loc);
        loc
    }

    /// The place of a kernel, which has one even if a library defines it.
    pub fn of_kernel(&mut self, module: &Module, id: Option<NodeId>) -> Loc {
        let node = id.map(|id| module.node(id));
        let file = node.and_then(|node| module.node(node.link("file")?).text("filename"));
        let file = self.file_number(file.unwrap_or_default());
        let line = node.and_then(|node| node.number("line")).unwrap_or(0) as u32;
        self.add(Location { file, line, column: 0, called_from: None })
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
        let number = path.map(|path| self.file_number(path));
        self.file_nodes.insert(id, number);
        number
    }

    fn is_library(&self, path: &str) -> bool {
        self.library_folders.iter().any(|folder| std::path::Path::new(path).starts_with(folder))
    }

    pub fn is_in_library(&self, loc: Loc) -> bool {
        self.is_library(&self.files[self.locations[loc].file as usize])
    }

    /// The last line among some places that is in the file of `start`, and not before it.
    pub fn last_line(&mut self, module: &Module, start: Loc, nodes: &[NodeId]) -> Loc {
        let Location { file, line, .. } = self.locations[start];
        let places: Vec<Loc> = nodes.iter().map(|&id| self.of(module, id)).collect();
        let own = places.iter().map(|&loc| &self.locations[loc]).filter(|it| it.file == file);
        let line = own.map(|it| it.line).fold(line, u32::max);
        self.add(Location { file, line, column: 0, called_from: None })
    }

    fn file_number(&mut self, path: String) -> u32 {
        let known = self.files.iter().position(|file| *file == path);
        known.unwrap_or_else(|| {
            self.files.push(path);
            self.files.len() - 1
        }) as u32
    }

    fn add(&mut self, place: Location) -> Loc {
        *self.numbers.entry(place).or_insert_with_key(|place| self.locations.push(place.clone()))
    }

    /// The text of the statement at a place, from its start on that line to where it seems to end.
    pub fn statement(&mut self, loc: Loc, read: &SourceText) -> String {
        let Location { file, line, column, .. } = self.locations[loc];
        let Some(name) = self.files.get(file as usize).filter(|_| line != 0) else {
            return String::new();
        };
        let lines = self.lines.entry(file).or_insert_with(|| {
            let text = read(name).unwrap_or_default();
            let code = |line: &str| line.split("//").next().unwrap_or_default().to_owned();
            String::from_utf8_lossy(&text).lines().map(code).collect()
        });
        let lines = lines.iter().skip(line as usize - 1).take(MAX_STATEMENT_LINES);
        let text = lines.map(String::as_str).collect::<Vec<_>>().join("\n");
        let (before, after) =
            text.split_at_checked(column.saturating_sub(1) as usize).unwrap_or(("", &text));
        let ends = [";", ") {", "){", ")\n{"].iter().filter_map(|end| after.find(end));
        let start = before.rsplit(';').next().unwrap_or_default();
        [start, &after[..ends.min().unwrap_or(after.len())]].concat()
    }

    /// Where `loc` is once its function is inlined at `call`.
    pub fn inlined(&mut self, loc: Loc, call: Loc) -> Loc {
        if loc == UNPLACED || call == UNPLACED {
            return loc.max(call);
        }
        let place = self.locations[loc].clone();
        let caller = place.called_from.map_or(call, |inner| self.inlined(inner, call));
        self.add(Location { called_from: Some(caller), ..place })
    }
}
