//! The rows of `list` as tables for a terminal: targets, servers, CUDA, TensorFlow and Python.

use super::listing::{CudaRow, Listing, PythonRow, ServerRow, TargetRow, TensorFlowRow};
use crate::base::table::TextTable;
use crate::base::text;
use crate::catalog::PresetRun;

pub fn tables(listing: &Listing) -> String {
    let tables = [
        targets_table(&listing.targets),
        servers_table(&listing.servers),
        cuda_table(&listing.cuda),
        tensorflow_table(&listing.tensorflow),
        python_table(&listing.python),
    ];
    tables.join("\n").trim_end().to_owned()
}

fn targets_table(rows: &[TargetRow]) -> String {
    let mut table = TextTable::new(&["TARGET", "--arch", "glibc", "--gcc", "--clang", "--devtoolset", "System"]);
    for row in rows {
        table.add(vec![
            row.name.to_string(),
            row.arch.to_string(),
            row.glibc.to_string(),
            format!("{} (default {})", ranges(&row.gcc), ranges(row.default_gcc.as_slice())),
            ranges(&row.clang),
            ranges(&row.devtoolset),
            row.title.clone(),
        ]);
    }
    table.aligned()
}

fn python_table(rows: &[PythonRow]) -> String {
    let mut table = TextTable::new(&["From glibc", "--arch", "--python"]);
    for row in rows {
        table.add(vec![row.glibc.to_string(), row.arch.to_string(), text::list(&row.pythons)]);
    }
    table.aligned()
}

fn servers_table(rows: &[ServerRow]) -> String {
    let mut table = TextTable::new(&["TARGET", "glibc", "Built as", "System"]);
    for row in rows {
        table.add(vec![row.name.to_string(), row.glibc.to_string(), row.target.to_string(), row.title.clone()]);
    }
    table.aligned() + "manylinux_2_N and glibc2.N stand for any system with that glibc.\n"
}

fn cuda_table(rows: &[CudaRow]) -> String {
    let mut table =
        TextTable::new(&["--cuda", "--gcc", "--clang", "cuBLAS and cuDNN load on", "--cuda-libraries lacks"]);
    for row in rows {
        let on_no_target = row.libraries.iter().filter(|(_, targets)| targets.is_empty());
        let lacking = text::list(on_no_target.map(|(library, _)| library));
        let targets = text::list(&row.library_targets);
        table.add(vec![row.version.to_string(), ranges(&row.gcc), ranges(&row.clang), targets, lacking]);
    }
    table.aligned() + "--cuda PATH takes an installed toolkit, 9.2 or later.\n"
}

/// Neighbouring releases whose presets are the same share a line.
fn tensorflow_table(rows: &[TensorFlowRow]) -> String {
    let mut table =
        TextTable::new(&["--tensorflow", "GCC", "String ABI", "C++", "Bazel", "Released for CUDA", "Run on el7"]);
    for releases in rows.chunk_by(|earlier, later| preset_cells(earlier) == preset_cells(later)) {
        let first = &releases[0];
        let versions = match releases {
            [_, .., last] => format!("{} to {}", first.version, last.version),
            _ => first.version.to_string(),
        };
        let mut cells = vec![versions];
        cells.extend(preset_cells(first));
        table.add(cells);
    }
    table.aligned()
}

fn preset_cells(row: &TensorFlowRow) -> Vec<String> {
    let run = match row.run {
        None => "-",
        Some(PresetRun::CpuOp) => "an op",
        Some(PresetRun::GpuOp) => "an op with a GPU kernel",
    };
    vec![
        row.gcc.to_string(),
        row.cxx_abi.to_string(),
        row.standard.to_string(),
        row.bazel.to_string(),
        row.cuda.to_string(),
        run.to_owned(),
    ]
}

/// Rising numbers as `7-15` or `18, 21`, and no numbers as `-`.
fn ranges(numbers: &[u32]) -> String {
    if numbers.is_empty() {
        return "-".into();
    }
    let runs = numbers.chunk_by(|number, next| number + 1 == *next);
    text::list(runs.map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        single => text::list(single),
    }))
}
