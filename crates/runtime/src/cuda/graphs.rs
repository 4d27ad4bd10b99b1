//! Graphs, captured from streams or built node by node. Nodes that no path orders may race.

use rustc_hash::{FxHashMap, FxHashSet};

use super::errors::Error;
use super::kernels::Configuration;
use super::memory::misuse;
use super::streams::no_such;
use super::{Failure, Runtime, Status, Table, succeed};
use crate::context::{Origin, Work};
use crate::copy::{Copy, Fill, Region};
use crate::order::{Clock, StreamId};
use crate::serve::{Call, unsigned};

pub const CALLS: Table = &[
    ("StreamBeginCapture", |it, call| {
        let id = it.refuse_capture(call.word(0)).and(it.stream(call.word(0)))?;
        it.next_handle += 16;
        it.graphs.all.insert(it.next_handle, Vec::new());
        it.graphs.captures.insert(id, Capture { graph: it.next_handle, last: Vec::new() });
        Ok(())
    }),
    ("StreamEndCapture", |it, call| {
        let id = it.stream(call.word(0))?;
        let graph = it.graphs.capture(id).map(|it| it.graph);
        let graph =
            graph.ok_or_else(|| misuse(Error::InvalidValue, "no capture began in this stream"))?;
        let mut reached = FxHashSet::from_iter(it.graphs.captures[&id].last.iter().copied());
        it.graphs.captures.retain(|_, capture| capture.graph != graph);
        for (index, node) in it.graph(graph)?.iter().enumerate().rev() {
            if !reached.contains(&index) {
                return Err(misuse(
                    Error::StreamCaptureUnsupported,
                    "the capture ends before its stream has waited for the work of another",
                ));
            }
            reached.extend(&node.after);
        }
        it.put(call.word(1), graph)
    }),
    ("StreamIsCapturing", |it, call| {
        let is_capturing = it.is_capturing(call.word(0));
        it.put(call.word(1), i32::from(is_capturing))
    }),
    ("GraphCreate", |it, call| it.add_graph(call.word(0), Vec::new())),
    ("GraphInstantiate GraphInstantiateWithFlags GraphClone", |it, call| {
        let nodes = it.graph(call.word(1))?.clone();
        it.add_graph(call.word(0), nodes)
    }),
    ("GraphExecUpdate", |it, call| {
        *it.graph(call.word(0))? = it.graph(call.word(1))?.clone();
        it.put(call.word(2), 0i32)
    }),
    ("GraphLaunch", launch),
    ("GraphUpload", succeed),
    ("GraphGetNodes", |it, call| match call.words() {
        [graph, 0, slot] => {
            let count = it.graph(graph)?.len() as u64;
            it.put(slot, count)
        }
        _ => Err(Failure::Unmodelled),
    }),
    ("GraphDestroy GraphExecDestroy", |it, call| {
        it.graphs.all.remove(&call.word(0)).map(drop).ok_or_else(|| no_such("graph"))
    }),
    ("GraphAddEmptyNode", |it, call| it.add_node(call, None)),
    ("GraphAddKernelNode", |it, call| {
        let work = it.kernel_node(call, call.word(4))?;
        it.add_node(call, Some(work))
    }),
    ("GraphExecKernelNodeSetParams", |it, call| {
        let (work, index) = (it.kernel_node(call, call.word(2))?, it.node(call.word(1))?);
        it.graph(call.word(0))?.get_mut(index).ok_or_else(|| no_such("node"))?.work = Some(work);
        Ok(())
    }),
    ("GraphAddMemcpyNode", |it, call| it.add_work(call, Work::Copy(it.volumes(call.word(4))?.0))),
    ("GraphAddMemcpyNode1D", |it, call| {
        let [to, from] = [4, 5].map(|at| Region::flat(call.word(at), call.word(6)));
        it.add_work(call, Work::Copy(Copy { to, from }))
    }),
    ("GraphAddMemsetNode", |it, call| {
        let [address, pitch, both, width, rows] =
            it.context.process.get::<[u64; 5]>(call.word(4))?;
        let size = (both >> 32).clamp(1, 4);
        let to =
            Region { address, extent: [width.saturating_mul(size), rows, 1], pitches: [pitch, 0] };
        it.add_work(
            call,
            Work::Fill(Fill { to, pattern: both.to_le_bytes()[..size as usize].into() }),
        )
    }),
    ("GraphAddHostNode", |it, call| {
        let [function, data] = it.context.process.get::<[u64; 2]>(call.word(4))?;
        it.add_work(call, Work::Callback(function, [data, 0, 0]))
    }),
];

#[derive(Clone)]
struct Node<'m> {
    work: Option<(Work<'m>, Origin)>,
    /// Each is earlier in the graph.
    after: Vec<usize>,
}

/// A point in the capture of a graph.
#[derive(Clone)]
pub struct Capture {
    graph: u64,
    /// The nodes that the next one follows.
    last: Vec<usize>,
}

#[derive(Default)]
pub struct Graphs<'m> {
    /// These two by their handles.
    all: FxHashMap<u64, Vec<Node<'m>>>,
    nodes: FxHashMap<u64, usize>,
    captures: FxHashMap<StreamId, Capture>,
}

impl<'m> Graphs<'m> {
    pub fn capture(&self, stream: StreamId) -> Option<&Capture> {
        self.captures.get(&stream)
    }

    pub fn captured(&self) -> impl Iterator<Item = StreamId> {
        self.captures.keys().copied()
    }

    /// The stream waits for an event that was recorded at `point`.
    pub fn join(&mut self, stream: StreamId, point: Capture) {
        if self.captures.values().any(|it| it.graph == point.graph) {
            let own = self.captures.entry(stream).or_insert(Capture { last: Vec::new(), ..point });
            own.last.extend(point.last.into_iter().filter(|_| own.graph == point.graph));
        }
    }

    pub fn record(&mut self, stream: StreamId, work: Work<'m>, origin: &Origin) {
        if let Some(Capture { graph, last }) = self.captures.get_mut(&stream) {
            let nodes = self.all.entry(*graph).or_default();
            let after = std::mem::replace(last, vec![nodes.len()]);
            nodes.push(Node { work: Some((work, origin.clone())), after });
        }
    }
}

fn launch(runtime: &mut Runtime, call: &Call) -> Status {
    let [graph, stream] = call.words();
    if runtime.is_capturing(stream) {
        return Err(Failure::Unmodelled);
    }
    let (nodes, id) = (runtime.graph(graph)?.clone(), runtime.stream(stream)?);
    let (start, mut ends) = (runtime.context.order.submit(id).clone(), Vec::<Clock>::new());
    for Node { work, after } in &nodes {
        let mut clock = start.clone();
        after.iter().for_each(|&index| clock.join(&ends[index]));
        if let Some((work, origin)) = work {
            let lane = runtime.context.order.lane_after(&clock);
            let status = runtime.context.perform(work, lane, origin).map_err(Failure::from);
            runtime.conclude(status, origin);
            clock = runtime.context.order.end_of(lane).clone();
        }
        ends.push(clock);
    }
    ends.iter().for_each(|end| runtime.context.order.make_wait(id, end));
    Ok(())
}

impl<'m> Runtime<'m> {
    fn graph(&mut self, handle: u64) -> Result<&mut Vec<Node<'m>>, Failure> {
        self.graphs.all.get_mut(&handle).ok_or_else(|| no_such("graph"))
    }

    fn node(&self, handle: u64) -> Result<usize, Failure> {
        self.graphs.nodes.get(&handle).copied().ok_or_else(|| no_such("node"))
    }

    fn add_graph(&mut self, slot: u64, nodes: Vec<Node<'m>>) -> Status {
        let handle = self.new_handle(slot)?;
        self.graphs.all.insert(handle, nodes);
        Ok(())
    }

    fn add_work(&mut self, call: &Call, work: Work<'m>) -> Status {
        self.add_node(call, Some((work, call.origin.clone())))
    }

    fn add_node(&mut self, call: &Call, work: Option<(Work<'m>, Origin)>) -> Status {
        let [slot, graph, earlier, count] = call.words();
        let (index, mut after) = (self.graph(graph)?.len(), Vec::new());
        for at in (earlier..).step_by(8).take(count as usize) {
            let other = self.node(self.context.process.get(at)?)?;
            after.push(Some(other).filter(|&it| it < index).ok_or_else(|| no_such("node"))?);
        }
        self.graph(graph)?.push(Node { work, after });
        let handle = self.new_handle(slot)?;
        self.graphs.nodes.insert(handle, index);
        Ok(())
    }

    /// From a `cudaKernelNodeParams`.
    fn kernel_node(&mut self, call: &Call, params: u64) -> Result<(Work<'m>, Origin), Failure> {
        let process = self.context.process;
        let [handle, _, _, _, shared_bytes, array] = process.get::<[u64; 6]>(params)?;
        let [grid, block] = process.get::<[[u32; 3]; 2]>(params + 8)?.map(|it| it.map(u64::from));
        let (shared_bytes, origin) = (unsigned(shared_bytes), self.origin_of(handle, call)?);
        let configuration = Configuration {
            handle,
            grid,
            block,
            shared_bytes,
            is_cooperative: false,
            cluster: None,
        };
        Ok((self.prepare(&configuration, &self.arguments_behind(handle, array)?, &origin)?, origin))
    }
}
