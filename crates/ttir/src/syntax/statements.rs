//! Reads operations, with the regions and blocks in them.

use rustc_hash::FxHashMap;

use super::tokens::{Token, Tokens};
use super::{Block, Id, Operation, Places, Region, Source, Type, places};
use crate::Error;

/// Regions nest at most this deep.
const MAX_DEPTH: usize = 64;
const MAX_RESULTS: u32 = 1 << 10;

struct Reader<'t> {
    tokens: Tokens<'t>,
    /// By name: the first of its latest values, and how many it stands for.
    defined: FxHashMap<&'t str, (Id, u32)>,
    names: Vec<&'t str>,
    places: Places<'t>,
    depth: usize,
}

pub fn parse(text: &str) -> Result<Source<'_>, Error> {
    let (defined, names, places) = Default::default();
    let mut reader = Reader { tokens: Tokens::of(text)?, defined, names, places, depth: 0 };
    let modules = reader.region(Vec::new(), Token::End)?;
    let regions = operations_of(modules).flat_map(|module| module.regions);
    let mut functions = Vec::from_iter(regions.flat_map(operations_of));
    functions.retain(|it| it.name == "tt.func" && !it.regions.is_empty());
    Ok(Source { functions, names: reader.names, places: reader.places })
}

fn operations_of(region: Region<'_>) -> impl Iterator<Item = Operation<'_>> {
    region.into_iter().flat_map(|block| block.operations)
}

impl<'t> Reader<'t> {
    fn define(&mut self, name: &'t str, count: u32) -> Vec<Id> {
        let first = self.names.len();
        self.defined.insert(name, (first, count));
        self.names.resize(first + count as usize, name);
        (first..self.names.len()).collect()
    }

    fn value(&self, text: &str) -> Result<Id, Error> {
        let (name, index) = text.split_once('#').unwrap_or((text, "0"));
        let found = self.defined.get(name).zip(index.parse::<u32>().ok());
        let found = found.filter(|&(&(_, count), index)| index < count);
        let missing = || self.tokens.error(format!("`%{text}` is not defined"));
        found.map(|(it, index)| it.0 + index as usize).ok_or_else(missing)
    }

    /// `params` are those that its operation has declared for the first block.
    fn region(&mut self, params: Vec<Id>, end: Token) -> Result<Region<'t>, Error> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::TooLarge { limit: MAX_DEPTH, of: "levels of regions" });
        }
        let (mut blocks, mut block) = (Vec::new(), Block { params, ..Block::default() });
        loop {
            match self.tokens.peek() {
                token if token == end => break,
                Token::Newline => _ = self.tokens.take(),
                Token::Label(label) => {
                    self.tokens.take();
                    let next = Block { label, params: self.block_params()?, ..Block::default() };
                    let last = std::mem::replace(&mut block, next);
                    blocks.extend(
                        (!last.operations.is_empty() || !blocks.is_empty()).then_some(last),
                    );
                }
                Token::Word(alias) if alias.starts_with('#') => {
                    self.tokens.take();
                    let place = self.clauses(Operation::default())?.place;
                    self.places.0.insert(alias, place);
                }
                Token::End => return Err(self.tokens.error("a `{` is not closed")),
                _ => block.operations.push(self.operation()?),
            }
        }
        self.tokens.take();
        self.depth -= 1;
        blocks.push(block);
        Ok(blocks)
    }

    fn block_params(&mut self) -> Result<Vec<Id>, Error> {
        let mut params = Vec::new();
        loop {
            match self.tokens.take() {
                Token::Newline | Token::End => return Ok(params),
                Token::Value(name) => params.extend(self.define(name, 1)),
                _ => {}
            }
        }
    }

    fn operation(&mut self) -> Result<Operation<'t>, Error> {
        let (line, mut results) = (self.tokens.line(), Vec::new());
        while let Token::Value(name) = self.tokens.peek() {
            self.tokens.take();
            let count =
                if self.tokens.accept(Token::Mark(':')) { self.tokens.number()? } else { 1 };
            if count > MAX_RESULTS {
                return Err(Error::TooLarge { limit: MAX_RESULTS as usize, of: "results at once" });
            }
            results.push((name, count));
            if !self.tokens.accept(Token::Mark(',')) {
                self.tokens.expect('=')?;
                break;
            }
        }
        let (Token::Word(name) | Token::Text(name)) = self.tokens.take() else {
            return Err(Error::Malformed { line, cause: "an operation has no name".into() });
        };
        let mut operation = self.clauses(Operation { name, line, ..Operation::default() })?;
        operation.results = results.into_iter().flat_map(|it| self.define(it.0, it.1)).collect();
        Ok(operation)
    }

    /// Reads the rest of a statement.
    fn clauses(&mut self, mut op: Operation<'t>) -> Result<Operation<'t>, Error> {
        let (is_function, mut params, mut open_braces) = (op.name == "tt.func", Vec::new(), 0u32);
        loop {
            match self.tokens.take() {
                Token::Newline | Token::End => return Ok(op),
                Token::Value(name) if is_function || self.tokens.accept(Token::Mark('=')) => {
                    // What a loop starts from may have the name that it then goes by.
                    if let Token::Value(first) = self.tokens.peek() {
                        self.tokens.take();
                        op.operands.push(self.value(first)?);
                    }
                    params.extend(self.define(name, 1));
                }
                Token::Value(name) => op.operands.push(self.value(name)?),
                Token::Label(label) => op.successors.push((label, op.operands.len())),
                Token::Mark('{') if self.tokens.accept(Token::Newline) => {
                    op.regions.push(self.region(std::mem::take(&mut params), Token::Mark('}'))?);
                }
                Token::Mark('{') => open_braces += 1,
                Token::Mark('}') => open_braces = open_braces.saturating_sub(1),
                Token::Word("loc") if self.tokens.accept(Token::Mark('(')) => {
                    op.place = places::read(&mut self.tokens, 0)?;
                }
                Token::Word(key) if self.tokens.accept(Token::Mark('=')) => {
                    if let Token::Word(value) | Token::Text(value) = self.tokens.peek() {
                        self.tokens.take();
                        op.attributes.push((key, value));
                    }
                }
                Token::Arrow | Token::Word("to") if !is_function => op.types.clear(),
                Token::Word(word) => match Type::parse(word) {
                    Some(ty) => op.types.extend((open_braces == 0).then_some(ty)),
                    None => op.words.push(word),
                },
                Token::Text(text) => op.words.push(text),
                Token::Arrow | Token::Mark(_) => {}
            }
        }
    }
}
