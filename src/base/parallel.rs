//! Work shared between a few threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Result, anyhow};

/// Threads for work that the processor limits. The cap bounds memory on large machines.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(4)
}

/// Maps `items` on several threads. The items are started in order, and the results keep that order.
/// After a failure no new item is started, and the error of the earliest failed item is returned.
pub fn try_map<T: Sync, U: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> Result<U> + Sync) -> Result<Vec<U>> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return done };
            let result = work(item);
            if result.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    let mut results = thread::scope(|scope| -> Result<_> {
        // If no thread can be started, the calling thread does all the work.
        let helpers: Vec<_> = (1..threads.min(items.len()))
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, worker).ok())
            .collect();
        let mut results = worker();
        for helper in helpers {
            results.extend(helper.join().map_err(|_| anyhow!("a worker thread failed"))?);
        }
        Ok(results)
    })?;
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
