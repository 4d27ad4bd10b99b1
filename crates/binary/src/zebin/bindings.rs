//! A kernel's binding table and sampler table, against its arguments.

use std::collections::{BTreeMap, BTreeSet};

use super::arguments::{Argument, Object, Role};
use crate::audit::{Audit, fault};
use crate::metadata::Node;

/// Gives the number of entries of the binding table.
pub fn check(kernel: Node<'_>, arguments: &[Argument<'_>], audit: &mut Audit<'_>) -> u64 {
    check_samplers(kernel, arguments, audit);
    let surfaces = arguments.iter().filter(|argument| {
        argument.role == Some(Role::ByPointer) && argument.object() != Some(Object::Sampler)
    });
    let stateful = surfaces.clone().filter(|argument| argument.mode == "stateful");
    let stateful: BTreeMap<_, _> = stateful.filter_map(|one| Some((one.index?, one))).collect();

    let mut slots = BTreeSet::new();
    let mut bound = BTreeSet::new();
    for entry in kernel.records("binding_table_indices") {
        let place = entry.place();
        if let Some(slot) = entry.number("bti_value").filter(|&slot| !slots.insert(slot)) {
            fault!(audit, ZeinfoBindingTable, place, "slot {slot} is given to a second argument");
        }
        let Some(index) = entry.number("arg_index") else { continue };
        if !stateful.contains_key(&index) {
            fault!(
                audit,
                ZeinfoBindingTable,
                place,
                "argument {index} is no stateful buffer or image"
            );
        } else if !bound.insert(index) {
            fault!(audit, ZeinfoBindingTable, place, "argument {index} has a second slot");
        }
    }
    for (index, argument) in stateful.iter().filter(|(index, _)| !bound.contains(index)) {
        let place = argument.node.place();
        fault!(audit, ZeinfoBindingTable, place, "stateful argument {index} has no slot");
    }

    let implicit = arguments.iter().filter(|argument| argument.role == Some(Role::Surface));
    slots.extend(implicit.clone().filter_map(|argument| argument.node.number("bti_value")));
    let debug = kernel.get("debug_env").and_then(|debug| debug.number("sip_surface_bti"));
    slots.extend(debug.filter(|&slot| slot == 0));

    // The loader allows bindless buffers beside stateful images, and the other way round.
    let is_stateful = |object| stateful.values().any(|argument| argument.object() == object);
    let has_stateful = [Object::Buffer, Object::Image].map(|object| is_stateful(Some(object)));
    let mut bindless = surfaces.chain(implicit).filter(|argument| argument.mode == "bindless");
    if let Some(argument) =
        bindless.find(|one| has_stateful[usize::from(one.object() == Some(Object::Image))])
    {
        let place = argument.node.place_of("addrmode");
        fault!(
            audit,
            ZeinfoAddressing,
            place,
            "a bindless argument stands beside stateful ones of its kind"
        );
    }
    slots.last().map_or(0, |last| last + 1)
}

/// Bindless samplers are passed in the payload, and take no index of the table.
fn check_samplers(kernel: Node<'_>, arguments: &[Argument<'_>], audit: &mut Audit<'_>) {
    let stateful = arguments.iter().filter(|argument| {
        argument.mode == "stateful" && argument.object() == Some(Object::Sampler)
    });
    for argument in stateful.clone().filter(|argument| argument.lacks("sampler_index")) {
        fault!(
            audit,
            ZeinfoSampler,
            argument.node.place(),
            "a stateful sampler lacks `sampler_index`"
        );
    }
    let mut taken = BTreeSet::new();
    for node in stateful.map(|argument| argument.node).chain(kernel.records("inline_samplers")) {
        if let Some(index) = node.number("sampler_index").filter(|&index| !taken.insert(index)) {
            fault!(audit, ZeinfoSampler, node.place(), "a second sampler has index {index}");
        }
    }
}
