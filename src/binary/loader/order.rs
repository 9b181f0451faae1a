//! The order in which the loader relocates the objects of a process. glibc has had two ways to sort them.
//!
//! Both functions return indexes of objects. After a `dlopen` they sort only the objects that came in with it,
//! because all earlier objects have been relocated already.

use super::process::Process;

/// The newer way: a depth-first walk from the last object, which puts each object after the libraries it needs.
pub fn depth_first(process: &Process) -> Vec<usize> {
    let first = process.first_opened.unwrap_or(0);
    let mut is_seen = vec![false; process.objects.len()];
    is_seen[..first].fill(true);
    let mut order = Vec::new();
    // Each item is an object, and how many of the object's libraries have been visited.
    let mut stack: Vec<_> = (first..process.objects.len()).map(|object| (object, 0)).collect();
    while let Some((object, libraries_visited)) = stack.pop() {
        let is_arriving = libraries_visited == 0;
        if is_arriving {
            if is_seen[object] {
                continue;
            }
            is_seen[object] = true;
        }
        if let Some(library) = process.objects[object].libraries.get(libraries_visited) {
            stack.push((object, libraries_visited + 1));
            stack.push((*library, 0));
        } else {
            order.push(object);
        }
    }
    order
}

/// The older way: moves each object behind all objects that need it, and then goes through the list backwards.
pub fn by_moving(process: &Process) -> Vec<usize> {
    let first = process.first_opened.unwrap_or(0);
    let mut order: Vec<_> = (first..process.objects.len()).collect();
    // The program or the opened library keeps its place at the front.
    for position in 1..order.len() {
        settle_front(&mut order[position..], process);
    }
    order.reverse();
    order
}

/// Moves the front object behind the last object that needs it, until no later object needs the front object.
fn settle_front(objects: &mut [usize], process: &Process) {
    // Libraries that need each other would change places for ever, so glibc counts each object's turns in front.
    let mut turns = vec![0; process.objects.len()];
    loop {
        let front = objects[0];
        turns[front] += 1;
        let needs_front = |other: &usize| process.objects[*other].libraries.contains(&front);
        let last_needer = objects.iter().rposition(needs_front).unwrap_or(0);
        if last_needer == 0 {
            return;
        }
        objects[..=last_needer].rotate_left(1);
        if turns[objects[0]] > objects.len() {
            return;
        }
    }
}
