//! Checks that the components which were asked for can be had, and finds their archives.

use anyhow::Result;

use super::Question;
use crate::base::error::refuse;
use crate::catalog::components::{self, Component, Needs};
use crate::catalog::{Catalog, Offers};
use crate::fetch::{Archive, Role};
use crate::toolchain::spec::Spec;

/// A component that has needs is asked for by the flag of its own name.
pub fn check_needs(question: &Question) -> Result<()> {
    let Question { target, choices, .. } = *question;
    let (flags, arch) = (choices.flags(), choices.arch.unwrap_or_default());
    let is_asked_for = |component: &&Component| {
        flags.iter().any(|flag| flag.split(' ').next() == Some(&format!("--{}", component.name)))
    };
    for Component { name, title, needs, .. } in components::all().iter().filter(is_asked_for) {
        match *needs {
            Needs { arch: Some(only), .. } if only != arch => {
                refuse!("{title} is offered only for {only}, not {arch}"; "drop --{name} or --arch");
            }
            Needs { glibc: Some(oldest), .. } if oldest > target.glibc => refuse!(
                "{title} needs glibc {oldest}, and {} has {}", target.name, target.glibc;
                "drop --{name}, or choose a newer target"
            ),
            _ => {}
        }
    }
    Ok(())
}

pub fn archives(spec: &Spec, offers: &Offers, catalog: &Catalog) -> Result<Vec<Archive>> {
    let present = components::having(&spec.traits());
    let is_offered =
        |component: &'static Component| component.roles.iter().all(|role| offers.contains_key(&Role::named(role)));
    for name in spec.choices.switches.names() {
        if !present.iter().any(|component| component.name == name && is_offered(component)) {
            refuse!("--{name} is not offered for {}", spec.summary(); "drop it, or choose another compiler");
        }
    }
    let mut archives = Vec::new();
    for role in present.iter().flat_map(|component| &component.roles).map(|role| Role::named(role)) {
        for name in offers.get(&role).into_iter().flatten() {
            archives.push(catalog.archive(name, role.clone())?);
        }
    }
    Ok(archives)
}
