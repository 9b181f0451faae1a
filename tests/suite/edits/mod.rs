//! A file that `repair` has edited behaves as it did before, whatever made it and whatever handles it afterwards.

mod appended;
mod cases;
mod linkers;
mod tables;

use std::process::Command;

use object::LittleEndian;
use object::elf::PT_DYNAMIC;
use object::read::elf::{ElfFile64, ProgramHeader};

use crate::support::{Place, Run, downloads};

/// A folder with the fixtures and a toolchain.
fn with_fixtures(target: &str) -> Place {
    let place = Place::with_toolchain(target);
    place.copy_in("tests/fixtures/edits");
    place
}

fn repair(place: &Place, arguments: &str) -> Command {
    place.forge(&format!("repair --toolchain toolchain {arguments}"))
}

/// Unpacks the target's own `ldconfig` as `./ldconfig`. A toolchain leaves it out, so it comes from the cached archive.
fn unpack_ldconfig(place: &Place) {
    let lock: toml::Table = place.read("toolchain/forge.lock").parse().unwrap();
    let mut archives = lock.values().filter_map(toml::Value::as_array).flatten();
    let is_sysroot = |archive: &&toml::Value| {
        archive.get("name").and_then(toml::Value::as_str).is_some_and(|name| name.starts_with("sysroot_linux"))
    };
    let digest = archives.find(is_sysroot).unwrap()["sha256"].as_str().unwrap().to_owned();
    let script = "unzip -p $(find \"$0\" -type f -path \"*$1*\" -size +1M) 'pkg-*' | tar xO --zstd --wildcards '*/sbin/ldconfig' >bytes
        install bytes ldconfig";
    place.shell(script).arg(downloads("cache/v1/archives")).arg(digest).ok();
}

fn dynamic_address(bytes: &[u8]) -> u64 {
    let file = ElfFile64::<LittleEndian>::parse(bytes).unwrap();
    let mut segments = file.elf_program_headers().iter();
    let dynamic = segments.find(|segment| segment.p_type(LittleEndian) == PT_DYNAMIC).unwrap();
    dynamic.p_vaddr(LittleEndian)
}
