//! Checks that the components which were asked for can be had, and finds their archives.
//!
//! A component is one part of a toolchain, such as GCC or mold. The toolchain's traits, such as `clang` or `cuda`,
//! decide which components it has. A switch is a flag that does nothing but add the component of its name, such as
//! `--mold`. `--clang` is no switch, because it takes a version.

use anyhow::Result;

use super::Question;
use crate::base::error::refuse;
use crate::catalog::components::{self, Component};
use crate::catalog::{Catalog, Offers};
use crate::fetch::{Archive, Role};
use crate::toolchain::spec::Spec;

/// Refuses a component that does not work for the target. A component with `needs` is asked for by the flag of its
/// own name, such as `--clang`.
pub fn check_needs(question: &Question) -> Result<()> {
    let Question { target, choices, .. } = *question;
    let arch = choices.arch.unwrap_or_default();
    for Component { name, title, needs, .. } in components::all() {
        if !choices.has_flag(name) {
            continue;
        }
        if let Some(only) = needs.arch
            && only != arch
        {
            refuse!("{title} is offered only for {only}, not {arch}"; "drop --{name} or --arch");
        }
        if let Some(oldest) = needs.glibc
            && oldest > target.glibc
        {
            refuse!(
                "{title} needs glibc {oldest}, and {} has {}", target.name, target.glibc;
                "drop --{name}, or choose a newer target"
            );
        }
    }
    Ok(())
}

/// The archives of the toolchain's components, in the components' order.
///
/// A component names roles, such as `sanitizers`, and `offers` has the archives that the chosen compiler and CUDA
/// release offer for each role. A role with no offer is skipped, unless a switch asked for its component.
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
    for component in present {
        for role in &component.roles {
            let role = Role::named(role);
            let Some(names) = offers.get(&role) else { continue };
            for name in names {
                archives.push(catalog.archive(name, role.clone())?);
            }
        }
    }
    Ok(archives)
}
