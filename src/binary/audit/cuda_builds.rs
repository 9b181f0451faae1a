//! Checks the `needs` of `sysroots/cuda-builds.toml` against the binaries, and prints the right ones.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::base::version::Version;
use crate::catalog::{Catalog, CudaBuild, SymbolVersion};
use crate::elf::dynamic::Loadable;
use crate::fetch::Role;
use crate::fetch::archive::{self, Content};
use crate::fetch::store::Store;

#[test]
#[ignore = "downloads 13 GB"]
fn by_hand_cuda_builds_need_what_the_catalog_says() -> Result<()> {
    let (catalog, store) = (Catalog::load(&[])?, Store::for_tests()?);
    let mut wrong = Vec::new();
    for build in &catalog.cuda_builds {
        let mut listed: Vec<_> = build.needs.iter().map(ToString::to_string).collect();
        listed.sort();
        let found = newest_imports(build, &catalog, &store)?;
        if found != listed {
            wrong.push(format!("{}: needs = {found:?}", build.archives[0]));
        }
    }
    assert!(!catalog.cuda_builds.is_empty() && wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

fn newest_imports(build: &CudaBuild, catalog: &Catalog, store: &Store) -> Result<Vec<String>> {
    let mut newest: BTreeMap<String, Version> = BTreeMap::new();
    for name in &build.archives {
        let file = store.archives(&[catalog.archive(name, Role::named("cuda-library"))?])?.remove(0);
        archive::read(&file, name, &mut |path, content| {
            let is_library = path.file_name().contains(".so") && !path.contains("/stubs/");
            let (Content::File { data, .. }, true) = (content, is_library) else { return Ok(()) };
            let mut bytes = Vec::new();
            data.read_to_end(&mut bytes)?;
            for version in Loadable::read(&mut bytes.as_slice())?.versions.values() {
                if let Some(SymbolVersion { family, number: Some(number) }) = SymbolVersion::parse(&version.name) {
                    let known = newest.entry(family.to_owned()).or_insert(number);
                    *known = number.max(*known);
                }
            }
            Ok(())
        })?;
    }
    let mut names: Vec<_> = newest.iter().map(|(family, number)| format!("{family}_{number}")).collect();
    names.sort();
    Ok(names)
}
