//! The messages between a program and its runtime. `client/channel.c` is the other end.
//!
//! A request is six words (the lengths of its four parts, its thread, and whether it waits for an
//! answer), and then a name, return addresses, arguments and bytes. An answer is five words, of which
//! the first is its kind. Only the last of a request's answers lets the program go on.

use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::os::unix::net::UnixStream;

/// No part of a request has more elements.
const MAX_PART: u64 = 1 << 24;

pub struct Request {
    pub name: String,
    pub frames: Vec<u64>,
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
    pub thread: u64,
    pub waits: bool,
}

/// What a call gives the program.
pub enum Reply {
    Number(u64),
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    NoAccess = 0,
    ReadOnly = 1,
    Open = 3,
}

enum Answer {
    Return,
    ReturnText,
    Print,
    Map,
    Release,
    Protect,
    Invoke,
    Defer,
    DeferAside,
}

pub struct Client(BufReader<UnixStream>);

impl Client {
    pub fn new(stream: UnixStream) -> Self {
        Self(BufReader::with_capacity(1 << 16, stream))
    }

    fn part<T: bytemuck::Pod>(&mut self, count: u64) -> io::Result<Vec<T>> {
        if count > MAX_PART {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut part = vec![T::zeroed(); count as usize];
        self.0.read_exact(bytemuck::cast_slice_mut(&mut part)).map(|()| part)
    }

    /// An error once the program has ended.
    pub fn request(&mut self) -> io::Result<Request> {
        let head: Vec<u64> = self.part(6)?;
        Ok(Request {
            name: String::from_utf8_lossy(&self.part(head[0])?).into_owned(),
            frames: self.part(head[1])?,
            words: self.part(head[2])?,
            bytes: self.part(head[3])?,
            thread: head[4],
            waits: head[5] != 0,
        })
    }

    /// A program that has died gets no answer, and its next request says so.
    fn send(&mut self, kind: Answer, words: &[u64], text: &str) {
        let mut head = [kind as u64, 0, 0, 0, 0];
        head[1..=words.len()].copy_from_slice(words);
        _ = self.0.get_mut().write_all(&[bytemuck::cast_slice(&head), text.as_bytes()].concat());
    }

    fn order(&mut self, kind: Answer, words: &[u64]) -> Option<u64> {
        self.send(kind, words, "");
        Some(self.part(1).ok()?[0])
    }

    /// `launches_wait` if a later `<<<...>>>` is to wait for its answer.
    pub fn reply(&mut self, reply: Reply, launches_wait: bool, has_guards: bool) {
        match reply {
            Reply::Number(number) => {
                self.send(Answer::Return, &[number, launches_wait.into(), has_guards.into()], "")
            }
            Reply::Text(text) => {
                self.send(Answer::ReturnText, &[text.len() as u64, 0, has_guards.into()], &text)
            }
        }
    }

    /// On the program's `stdout`, after what it has printed itself.
    pub fn print(&mut self, text: &str) {
        self.send(Answer::Print, &[text.len() as u64], text);
    }

    /// New pages in the program.
    pub fn map(&mut self, bytes: u64) -> Option<u64> {
        self.order(Answer::Map, &[bytes]).filter(|&address| address != u64::MAX)
    }

    /// Gives the memory back, and keeps its addresses from being used again.
    pub fn release(&mut self, pages: Range<u64>) {
        self.order(Answer::Release, &[pages.start, pages.end - pages.start]);
    }

    pub fn protect(&mut self, pages: Range<u64>, protection: Protection) {
        self.order(Answer::Protect, &[pages.start, pages.end - pages.start, protection as u64]);
    }

    /// Says whether the function has returned within some seconds.
    pub fn invoke(&mut self, function: u64, [a, b, c]: [u64; 3]) -> bool {
        self.order(Answer::Invoke, &[function, a, b, c]) != Some(0)
    }

    /// As [`Self::defer`], on a thread of its own.
    pub fn defer_aside(&mut self, function: u64, [a, b, c]: [u64; 3]) {
        self.send(Answer::DeferAside, &[function, a, b, c], "");
    }

    /// Calls a function just before the call returns, so that it may make calls of its own.
    pub fn defer(&mut self, function: u64, [a, b, c]: [u64; 3]) {
        self.send(Answer::Defer, &[function, a, b, c], "");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_is_cut_short_or_too_long_is_an_error() {
        for head in [[1, 0, 0, 0, 0, 0], [0, 0, u64::MAX, 0, 0, 0]] {
            let (mut program, runtime) = UnixStream::pair().unwrap();
            program.write_all(bytemuck::cast_slice(&head)).unwrap();
            drop(program);
            assert!(Client::new(runtime).request().is_err());
        }
    }
}
