//! The order in which the loader relocates the objects that came last.

use super::process::Process;

/// Each comes after what it needs, starting from the last one that was found.
pub fn depth_first(process: &Process) -> Vec<usize> {
    let first = process.opened_from.unwrap_or(0);
    let (mut order, mut is_seen) = (Vec::new(), vec![false; process.objects.len()]);
    is_seen[..first].fill(true);
    // An object, and how many of its libraries have been visited.
    let mut stack: Vec<_> = (first..process.objects.len()).map(|at| (at, 0)).collect();
    while let Some((at, visited)) = stack.pop() {
        if visited == 0 && std::mem::replace(&mut is_seen[at], true) {
            continue;
        }
        match process.objects[at].libraries.get(visited) {
            Some(library) => stack.extend([(at, visited + 1), (*library, 0)]),
            None => order.push(at),
        }
    }
    order
}

/// An older loader moves each behind all that need it, and then goes backwards.
pub fn by_moving(process: &Process) -> Vec<usize> {
    let mut order: Vec<_> = (process.opened_from.unwrap_or(0)..process.objects.len()).collect();
    for at in 1..order.len() {
        // Libraries that need each other would change places for ever, so it counts their turns.
        let mut turns = vec![0; process.objects.len()];
        loop {
            turns[order[at]] += 1;
            let needs_it = |other: &usize| process.objects[*other].libraries.contains(&order[at]);
            let Some(last @ 1..) = order[at..].iter().rposition(needs_it) else { break };
            order[at..=at + last].rotate_left(1);
            if turns[order[at]] > order.len() - at {
                break;
            }
        }
    }
    order.reverse();
    order
}
