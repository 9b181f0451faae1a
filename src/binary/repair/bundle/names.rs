//! Gives the libraries that were taken from the host their final names.
//!
//! While a repair is planned, a copy's name holds the digest of its original. But two repairs may edit one original
//! differently, because its own needs were served by other files. So the final name holds a digest of the original, of
//! every change to the copy, and of the same for each copy that the copy loads. The digest of the edited bytes could
//! not serve, because libraries that need each other hold each other's names.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::digest::Sha256;
use crate::binary::repair::binary::Binary;
use crate::binary::repair::library::{digest_in_name, stem_of};
use crate::binary::repair::report::ChangeKind;
use crate::binary::repair::shipment::Shipment;

/// For each draft stem, such as `libyaml-0-1a2b3c4d`, the texts that tell what is done to its copies.
type Descriptions<'a> = BTreeMap<&'a str, BTreeSet<String>>;

pub fn settle(shipment: &mut Shipment) {
    let mut descriptions = Descriptions::new();
    for binary in &shipment.binaries {
        if let Some(name) = &binary.draft_name {
            descriptions.entry(stem_of(name)).or_default().insert(describe(binary));
        }
    }
    let renamings: Vec<_> =
        descriptions.keys().map(|&stem| (stem.to_owned(), final_stem(stem, &descriptions))).collect();
    let renamed = |text: &str| renamings.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new));
    if renamings.is_empty() {
        return;
    }
    for binary in &mut shipment.binaries {
        binary.rename_bundled_libraries(&renamed);
    }
    let licences = std::mem::take(&mut shipment.licences);
    shipment.licences = licences.into_iter().map(|(path, text)| (renamed(&path), text)).collect();
}

/// The changes to a copy. Where its original lies has no effect on the result, and is left out.
fn describe(copy: &Binary) -> String {
    let mut lines = Vec::new();
    for change in copy.all_changes() {
        let from = if change.kind == ChangeKind::Bundled { "" } else { &change.from };
        lines.push(format!("{from} -> {}", change.to));
    }
    lines.join("\n")
}

fn final_stem(stem: &str, descriptions: &Descriptions) -> String {
    // A copy loads each library whose stem is in its needed names or its search path.
    let mut loaded = vec![stem];
    let mut whole = String::new();
    let mut next = 0;
    while let Some(&current) = loaded.get(next) {
        for description in &descriptions[current] {
            whole.extend([current, "\n", description, "\n"]);
            for other in descriptions.keys() {
                if description.contains(other) && !loaded.contains(other) {
                    loaded.push(other);
                }
            }
        }
        next += 1;
    }
    let without_digest = stem.strip_suffix(digest_in_name(stem)).unwrap_or(stem);
    format!("{without_digest}{:.8}", Sha256::of(whole))
}
