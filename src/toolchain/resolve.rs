//! From a plan to all of its archives. Only RPMs have to be looked up.

use anyhow::Result;

use crate::base::error::Hint;
use crate::catalog::TargetEntry;
use crate::fetch::centos;
use crate::fetch::store::Store;
use crate::fetch::{Archive, Role};
use crate::toolchain::assemble::NEWEST_RECIPE;
use crate::toolchain::plan::Plan;
use crate::toolchain::spec::Resolved;

/// Looks up the RPMs that the plan needs in the target's repositories. A plan without RPMs needs no network.
pub fn resolve(plan: Plan, target: &TargetEntry, store: &Store) -> Result<Resolved> {
    let packages = plan.spec.rpm_packages();
    if plan.base_rpms.is_empty() && packages.is_empty() {
        return Ok(with_rpms(plan, Vec::new()));
    }
    let other_route = if plan.base_rpms.is_empty() {
        "without RPMs, build the library or install it from conda-forge, and name its folder with --prefix"
    } else {
        "--cxx-abi old --cxx-runtime static, without --devtoolset, gives the old string ABI with no RPMs"
    };
    let rpms = centos::resolve(&target.repositories, &plan.base_rpms, &packages, store).hint(other_route)?;
    Ok(with_rpms(plan, rpms))
}

/// Like `resolve`, but takes the RPMs of the `earlier` toolchain if that toolchain asked for the same RPMs, so that
/// no repository is read.
pub fn resolve_like(plan: Plan, earlier: &Resolved, target: &TargetEntry, store: &Store) -> Result<Resolved> {
    let asks_for_same_rpms = plan.spec.target == earlier.spec.target
        && plan.spec.compiler == earlier.spec.compiler
        && plan.spec.choices.packages == earlier.spec.choices.packages;
    if !asks_for_same_rpms {
        return resolve(plan, target, store);
    }
    let earlier_rpms = earlier.archives.iter().filter(|archive| archive.role == Role::RPM);
    Ok(with_rpms(plan, earlier_rpms.cloned().collect()))
}

pub fn with_rpms(plan: Plan, rpms: Vec<Archive>) -> Resolved {
    Resolved { spec: plan.spec, recipe: NEWEST_RECIPE, archives: [plan.archives, rpms].concat() }
}
