//! `list`: what exists, and which go together. The planner decides that, so this cannot disagree with `make`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::{Format, Outcome};
use crate::base::names::{Arch, Name};
use crate::base::version::Version;
use crate::base::{text, ui};
use crate::catalog::cuda_libraries;
use crate::catalog::{Catalog, CxxAbi, PresetRun, Server, Servers, TargetEntry};
use crate::toolchain::choices::{Choices, CudaChoice, LibraryChoice};
use crate::toolchain::plan::{self, Surroundings};
use crate::toolchain::spec::Spec;

#[derive(clap::Args)]
pub struct ListArgs {
    /// How to print it
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,

    /// A file with more targets (repeatable)
    #[arg(long, value_name = "FILE")]
    catalog: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Listing<'a> {
    schema: u32,
    targets: Vec<TargetRow<'a>>,
    servers: Vec<ServerRow<'a>>,
    cuda: Vec<CudaRow>,
    tensorflow: Vec<TensorFlowRow>,
}

#[derive(Serialize)]
struct TargetRow<'a> {
    name: &'a Name,
    arch: Arch,
    title: &'a str,
    aliases: &'a [Name],
    glibc: Version,
    default_gcc: Option<u32>,
    gcc: Vec<u32>,
    clang: Vec<u32>,
    devtoolset: Vec<u32>,
}

#[derive(Serialize)]
struct ServerRow<'a> {
    name: &'a Name,
    title: &'a str,
    aliases: &'a [Name],
    glibc: Version,
    /// The target that `make` builds with.
    target: &'a Name,
}

#[derive(Serialize)]
struct CudaRow {
    version: Version,
    gcc: Vec<u32>,
    clang: Vec<u32>,
    /// The targets on which NVIDIA's shared libraries load.
    library_targets: Vec<Name>,
    /// Each of `--cuda-libraries`, with the targets that can have it.
    libraries: BTreeMap<Name, Vec<Name>>,
}

#[derive(Serialize)]
struct TensorFlowRow {
    version: Version,
    bazel: Version,
    cuda: Version,
    gcc: u32,
    cxx_abi: CxxAbi,
    standard: u32,
    /// What has been built with the preset and loaded into the official wheel.
    run: Option<PresetRun>,
}

pub fn run(args: &ListArgs) -> Result<Outcome> {
    let catalog = Catalog::load(&args.catalog)?;
    let accepted = Accepted { catalog: &catalog, found: Surroundings::plain()? };
    let presets = catalog.tensorflow.iter().flat_map(|table| table.each());
    let servers = Servers::load()?;
    let server_rows = servers.named.iter().map(|server @ Server { name, title, aliases, glibc, .. }| {
        Ok(ServerRow { name, title, aliases, glibc: *glibc, target: &catalog.sysroot_for(server, &servers)?.name })
    });
    let listing = Listing {
        schema: 1,
        targets: catalog
            .targets
            .iter()
            .flat_map(|target| target.arch.keys().map(|arch| accepted.target(target, *arch)))
            .collect(),
        servers: server_rows.collect::<Result<_>>()?,
        cuda: catalog.cudas.iter().filter_map(|cuda| accepted.cuda(cuda.release.series())).collect(),
        tensorflow: presets
            .map(|(version, row)| TensorFlowRow {
                version,
                bazel: row.bazel,
                cuda: row.cuda,
                gcc: row.gcc,
                cxx_abi: row.cxx_abi,
                standard: row.standard,
                run: row.run,
            })
            .collect(),
    };
    ui::result(match args.format {
        Format::Text => listing.text()?,
        Format::Json => serde_json::to_string_pretty(&listing)?,
    })?;
    Ok(Outcome::Fine)
}

struct Accepted<'a> {
    catalog: &'a Catalog,
    found: Surroundings,
}

impl<'a> Accepted<'a> {
    fn spec(&self, target: &TargetEntry, choices: &Choices) -> Option<Spec> {
        plan::plan(self.catalog, target, choices, &self.found).ok().map(|plan| plan.spec)
    }

    /// The major versions that `make` accepts for the flag that `set` sets.
    fn majors(&self, target: &TargetEntry, base: &Choices, set: fn(&mut Choices) -> &mut Option<u32>) -> Vec<u32> {
        let gccs = self.catalog.gccs.iter().map(|gcc| gcc.version);
        let known: BTreeSet<_> =
            gccs.chain(self.catalog.clangs.iter().map(|clang| clang.version)).map(Version::major).collect();
        let is_accepted = |major: &u32| {
            let mut choices = base.clone();
            *set(&mut choices) = Some(*major);
            self.spec(target, &choices).is_some()
        };
        known.into_iter().filter(is_accepted).collect()
    }

    fn target(&self, target: &'a TargetEntry, arch: Arch) -> TargetRow<'a> {
        let base = Choices { arch: Some(arch), ..Choices::default() };
        TargetRow {
            name: &target.name,
            arch,
            title: &target.title,
            aliases: &target.aliases,
            glibc: target.glibc,
            default_gcc: self.spec(target, &base).map(|spec| spec.compiler.gcc.major()),
            gcc: self.majors(target, &base, |choices| &mut choices.gcc),
            clang: self.majors(target, &base, |choices| &mut choices.clang),
            devtoolset: self.majors(target, &base, |choices| &mut choices.devtoolset),
        }
    }

    fn cuda(&self, version: Version) -> Option<CudaRow> {
        let base = Choices { cuda: Some(CudaChoice::Pinned(version)), ..Choices::default() };
        let era = self.catalog.cuda_eras.iter().rfind(|era| era.from <= version)?;
        let targets: Vec<_> = self.catalog.targets.iter().filter(|target| target.glibc >= era.library_glibc).collect();
        Some(CudaRow {
            version,
            gcc: self.majors(targets.first()?, &base, |choices| &mut choices.gcc),
            clang: self.majors(targets.first()?, &base, |choices| &mut choices.clang),
            library_targets: targets.iter().map(|target| target.name.clone()).collect(),
            libraries: cuda_libraries::all().iter().map(|library| self.cuda_library(&library.name, &base)).collect(),
        })
    }

    fn cuda_library(&self, name: &Name, base: &Choices) -> (Name, Vec<Name>) {
        let choices = Choices { cuda_libraries: vec![LibraryChoice::One(name.clone())], ..base.clone() };
        let can_have = |target: &&TargetEntry| self.spec(target, &choices).is_some();
        (name.clone(), self.catalog.targets.iter().filter(can_have).map(|target| target.name.clone()).collect())
    }
}

impl Listing<'_> {
    fn text(&self) -> Result<String> {
        let targets = self.targets.iter().map(|row| {
            let gcc = format!("{} (default {})", ranges(&row.gcc), ranges(row.default_gcc.as_slice()));
            vec![
                row.name.to_string(),
                row.arch.to_string(),
                row.glibc.to_string(),
                gcc,
                ranges(&row.clang),
                ranges(&row.devtoolset),
                row.title.into(),
            ]
        });
        let servers = self
            .servers
            .iter()
            .map(|row| vec![row.name.to_string(), row.glibc.to_string(), row.target.to_string(), row.title.into()]);
        let cuda = self.cuda.iter().map(|row| {
            let lacking = row.libraries.iter().filter(|(_, targets)| targets.is_empty()).map(|(name, _)| name);
            let (targets, lacking) = (text::list(&row.library_targets), text::list(lacking));
            vec![row.version.to_string(), ranges(&row.gcc), ranges(&row.clang), targets, lacking]
        });
        let details = |row: &TensorFlowRow| {
            [
                row.gcc.to_string(),
                row.cxx_abi.to_string(),
                row.standard.to_string(),
                row.bazel.to_string(),
                row.cuda.to_string(),
                match row.run {
                    None => "-".into(),
                    Some(PresetRun::CpuOp) => "an op".into(),
                    Some(PresetRun::GpuOp) => "an op with a GPU kernel".into(),
                },
            ]
        };
        let tensorflow = self.tensorflow.chunk_by(|a, b| details(a) == details(b)).map(|rows| {
            let last = rows.last().filter(|_| rows.len() > 1).map(|last| format!(" to {}", last.version));
            [format!("{}{}", rows[0].version, last.unwrap_or_default())].into_iter().chain(details(&rows[0])).collect()
        });
        let tables = [
            table(&["TARGET", "--arch", "glibc", "--gcc", "--clang", "--devtoolset", "System"], targets)?,
            table(&["TARGET", "glibc", "Built as", "System"], servers)?
                + "manylinux_2_N and glibc2.N stand for any system with that glibc.\n",
            table(&["--cuda", "--gcc", "--clang", "cuBLAS and cuDNN load on", "--cuda-libraries lacks"], cuda)?
                + "--cuda PATH takes an installed toolkit, 9.2 or later.\n",
            table(
                &["--tensorflow", "GCC", "String ABI", "C++", "Bazel", "Released for CUDA", "Run on el7"],
                tensorflow,
            )?,
        ];
        Ok(tables.join("\n").trim_end().to_owned())
    }
}

/// `7-15`, `18, 21`, or `-` for none.
fn ranges(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => text::list(run),
    });
    if numbers.is_empty() { "-".into() } else { text::list(runs) }
}

fn table(heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Result<String> {
    let rows: Vec<Vec<String>> = [heading.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or_default();
    let mut table = String::new();
    for row in &rows {
        let cells: Vec<_> = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        writeln!(table, "{}", cells.join("  ").trim_end())?;
    }
    Ok(table)
}
