//! Runs the groups of a proof in one order of their signals. See [`HandOver`].

use kp_report::{Defect, Undetermined};

use crate::execute::{Executor, Flow, Group, Pause};
use crate::{End, HandOver, Turn};

/// A longer schedule is that of a loop which never settles.
const MAX_TURNS: usize = 256;

pub fn run<'a>(executor: &mut Executor<'a>, order: &HandOver, turns: &mut Vec<Turn>) -> Flow {
    let mut groups: Vec<Group<'a>> = Vec::new();
    for place in 0..order.groups.len() as u64 {
        executor.start(place);
        go_on(executor)?;
        groups.push(executor.set_group_aside());
    }
    let mut asleep = Vec::new();
    while let Some(first) = groups.iter().position(|it| it.signals.pending.is_some()) {
        let pending = Vec::from_iter(groups.iter().map(|it| it.signals.pending));
        if turns.len() == order.schedule.len() {
            asleep = order.asleep.to_vec();
        }
        let mut able =
            (0..groups.len()).filter(|&it| pending[it].is_some_and(|own| own.can_go)).peekable();
        if able.peek().is_none() || turns.len() > MAX_TURNS {
            let what = if able.peek().is_none() {
                Undetermined::Possible(Defect::Deadlock)
            } else {
                Undetermined::OpenHandOver
            };
            std::mem::swap(&mut executor.group, &mut groups[first]);
            return Err(End::Undetermined { loc: executor.loc(), what }.into());
        }
        // If all are asleep, another schedule has covered every way to go on.
        // With the groups kept abreast, few orders are begun only to find that a poll is in vain.
        let taken = |it: &usize| turns.iter().filter(|turn| turn.chosen == *it).count();
        let sleeper = able.peek().copied();
        let last = able.filter(|it| !asleep.contains(it)).min_by_key(taken);
        let Some(chosen) = order.schedule.get(turns.len()).copied().or(last) else {
            turns.extend(sleeper.map(|chosen| Turn { pending, chosen }));
            break;
        };
        let commute =
            |it: &usize| pending[*it].zip(pending[chosen]).is_some_and(|(a, b)| a.commutes_with(b));
        asleep.retain(commute);
        let cell = pending[chosen].map(|it| it.cell);
        turns.push(Turn { pending, chosen });
        for index in std::iter::once(chosen).chain((0..groups.len()).filter(|&it| it != chosen)) {
            // The others at that cell look again whether they can go on.
            if index == chosen || groups[index].signals.pending.map(|it| it.cell) == cell {
                std::mem::swap(&mut executor.group, &mut groups[index]);
                let group = &mut executor.group;
                (group.signals.pending, group.signals.has_turn, group.next) =
                    (None, index == chosen, group.pc);
                go_on(executor)?;
                std::mem::swap(&mut executor.group, &mut groups[index]);
            }
        }
    }
    Ok(())
}

fn go_on(executor: &mut Executor) -> Flow {
    match executor.resume()? {
        Pause::Finished | Pause::AtSignal => Ok(()),
        Pause::Stalled | Pause::AtGridBarrier | Pause::Blocked => {
            Err(End::Undetermined { loc: executor.loc(), what: Undetermined::OpenHandOver }.into())
        }
    }
}
