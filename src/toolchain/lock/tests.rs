use super::Lock;
use crate::base::mutation;
use crate::toolchain::assemble;
use crate::toolchain::render;

#[test]
fn mutated_locks_are_refused_or_render_and_read_back_the_same() {
    let samples = [
        include_str!("../../../tests/fixtures/locks/format-1-el7-clang-tensorflow.lock"),
        include_str!("../../../tests/fixtures/locks/format-1-el9-aarch64.lock"),
    ];
    assert!(samples.iter().all(|sample| render::files(&Lock::parse(sample).unwrap().payload).is_ok()));
    mutation::of_text(&samples, |text| {
        let Ok(lock) = Lock::parse(text) else { return };
        assert_eq!(Lock::parse(&lock.to_toml().unwrap()).unwrap(), lock);
        drop((assemble::inputs_digest(lock.resolved()), render::files(&lock.payload)));
    });
}
