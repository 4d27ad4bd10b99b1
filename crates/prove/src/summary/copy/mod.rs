//! Asynchronous copies, whose accesses last from their start until they are waited for.

pub mod cp_async;
pub mod group;

use super::access::Accesses;
use super::memory::History;
use super::pointer::Objects;
use super::recorder::Recorder;
use super::state::State;

pub struct Copies<'w, 'a> {
    pub recorder: &'w mut Recorder<'a>,
    pub objects: &'w mut Objects<'a>,
    pub history: &'w mut History,
    pub state: &'w mut State,
}

impl<'a> Copies<'_, 'a> {
    fn accesses(&mut self) -> Accesses<'_, 'a> {
        let Self { recorder, objects, history, state } = self;
        Accesses { recorder, objects, history, state }
    }
}
