//! The released locks prove whole payloads. These digests say at once which writer has changed.

use object::elf::{STB_GLOBAL, STT_FUNC, SymbolInfo};

use crate::base::digest::Sha256;
use crate::base::names::Arch;
use crate::elf::generate::{self, StubSymbol};
use crate::elf::relocatable::hide_definitions;
use crate::elf::static_library::{self, IndexPadding, Member};

#[test]
fn the_writers_that_released_recipes_use_keep_their_bytes() {
    let both = |write: &dyn Fn(Arch) -> Vec<u8>| [write(Arch::X86_64), write(Arch::Aarch64)].concat();
    let info = SymbolInfo::new(STB_GLOBAL, STT_FUNC);
    let symbol = |linkable| StubSymbol { name: b"f", version: "GCC_3.0", info, linkable, variable_bytes: None };
    let symbols = [true, false].map(symbol);
    let library = |padding| {
        let mut bytes = generate::forwarder(Arch::X86_64, "ab", "c", false);
        hide_definitions(&mut bytes).unwrap();
        static_library::write(&[Member { name: "a.o".into(), bytes }], padding).unwrap()
    };
    let written = [
        both(&|arch| generate::link_stub(arch, "liba.so.1", &symbols)),
        both(&|arch| generate::object_needing(arch, &["f".into()])),
        both(&|arch| generate::forwarder(arch, "__xstat", "stat", true)),
        library(IndexPadding::After),
        library(IndexPadding::Inside),
    ];
    let digests = written.map(|bytes| format!("{:.12}", Sha256::of(bytes)));
    assert_eq!(digests, ["d5918418a92d", "9690fd77cb4d", "715b73dde55e", "ecb1dd78339b", "45a47eb0ced8"]);
}
