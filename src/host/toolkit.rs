//! An installed CUDA toolkit, in NVIDIA's, conda's or a distribution's layout. It is read, never run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::Glob;

use super::entries;
use crate::base::error::Hint;
use crate::base::text;
use crate::base::version::Version;
use crate::elf::dynamic::Loadable;
use crate::elf::source::FileSource;
use crate::lock::SymbolVersion;
use crate::plan::ToolkitFacts;

// Debian's /usr/bin/nvcc is a script that starts the real one, so its folder comes second.
const TOOL_DIRS: [&str; 6] =
    ["lib/nvidia-cuda-toolkit/bin", "bin", "nvvm/bin", "libexec/cuda", "libexec/cuda/bin", "targets/x86_64-linux/bin"];
const LIBDEVICE_DIRS: [&str; 4] =
    ["nvvm/libdevice", "lib/nvidia-cuda-toolkit/libdevice", "share/cuda", "share/cuda/libdevice"];
const INCLUDE_DIRS: [&str; 3] = ["targets/x86_64-linux/include", "include/cuda", "include"];
const LIBRARY_DIRS: [&str; 4] = ["targets/x86_64-linux/lib", "lib64", "lib/x86_64-linux-gnu", "lib"];

// Some layouts mix CUDA's files with the host's own, which must stay out.
const HEADERS: &str = "{cuda*,cublas*,cufft*,cufile*,curand*,cusolver*,cusparse*,cupti*,cudnn*,cuComplex.h,cub,cccl,crt,\
    thrust,nv,nv[A-Z]*,nv{blas,functional,jpeg,ml,perf,rtc,tx}*,npp*,nccl*,cooperative_groups*,builtin_types.h,\
    channel_descriptor.h,common_functions.h,device_*,driver_{functions,types}.h,fat[bB]inary*,host_{config,defines}.h,\
    library_types.h,math_{constants,functions}*,mma.h,sm_[0-9]*,surface_*,texture_*,vector_{functions,types}.h*}";
const LIBRARIES: &str = "lib{cudart,cudadevrt,culibos,cublas,cufft,cufile,curand,cusolver,cusparse,cupti,cudnn,nccl,npp,nvblas,nvjpeg,nvrtc,nvJitLink,nvToolsExt}*";

pub struct Toolkit {
    pub root: PathBuf,
    pub version: Version,
    /// Its parts, by the paths that they have in a downloaded toolkit.
    pub parts: BTreeMap<String, PathBuf>,
}

impl Toolkit {
    pub fn find(path: &Path) -> Result<Self> {
        Self::find_parts(path).with_context(|| format!("cannot use the CUDA toolkit at {}", path.display())).hint(
            "name the folder that holds bin/nvcc, such as /usr/local/cuda or /usr, or a version for `make` to download",
        )
    }

    fn find_parts(path: &Path) -> Result<Self> {
        // People also name bin/nvcc itself, or include/cuda.
        let path = fs_err::canonicalize(path)?;
        let is_part = path.is_file() || path.ends_with("include/cuda");
        let root = path.ancestors().nth(if is_part { 2 } else { 0 }).unwrap_or(&path).to_owned();
        let holder = |dirs: &[&str], file: &str| {
            let mut dirs = dirs.iter().map(|dir| root.join(dir));
            dirs.find(|dir| dir.join(file).exists()).with_context(|| format!("it has no {file}"))
        };

        let mut parts = BTreeMap::new();
        for tool in ["nvcc", "cudafe++", "ptxas", "fatbinary"] {
            parts.insert(format!("bin/{tool}"), holder(&TOOL_DIRS, tool)?.join(tool));
        }
        for tool in ["nvlink", "bin2c", "crt/link.stub", "crt/prelink.stub", "__nvcc_device_query"] {
            parts.extend(holder(&TOOL_DIRS, tool).map(|dir| (format!("bin/{tool}"), dir.join(tool))));
        }
        parts.insert("nvvm/bin/cicc".into(), holder(&TOOL_DIRS, "cicc")?.join("cicc"));

        let include = holder(&INCLUDE_DIRS, "cuda_runtime_api.h")?;
        let libraries =
            holder(&LIBRARY_DIRS, "libcudart_static.a").or_else(|_| holder(&LIBRARY_DIRS, "libcudart.so"))?;
        let folders = [
            ("nvvm/libdevice", holder(&LIBDEVICE_DIRS, "libdevice.10.bc")?, "*.bc"),
            ("include", include.clone(), if include.ends_with("include/cuda") { "*" } else { HEADERS }),
            ("lib64", libraries, LIBRARIES),
        ];
        for (place, folder, pattern) in folders {
            let pattern = Glob::new(pattern)?.compile_matcher();
            let wanted = entries(&folder).into_iter().filter(|(name, path)| pattern.is_match(name) && path.exists());
            parts.extend(wanted.map(|(name, path)| (format!("{place}/{name}"), path)));
        }
        // Some distributions ship no stub, but the driver's own library links as well.
        let driver = ["stubs/libcuda.so", "libcuda.so"]
            .iter()
            .find_map(|file| Some(holder(&LIBRARY_DIRS, file).ok()?.join(file)));
        parts.extend(driver.map(|driver| ("lib64/stubs/libcuda.so".into(), driver)));

        let number = number_after(&include.join("cuda_runtime_api.h"), "#define CUDART_VERSION");
        let number = number.context("its cuda_runtime_api.h states no version")?;
        Ok(Self { root, version: Version::new(number / 1000, number % 1000 / 10), parts })
    }

    pub fn facts(&self) -> ToolkitFacts {
        let host_config = self.parts.get("include/crt").map(|crt| crt.join("host_config.h"));
        let libraries = self.parts.iter().filter(|(place, _)| place.starts_with("lib64/lib") && place.contains(".so"));
        ToolkitFacts {
            version: self.version,
            newest_gcc: host_config.and_then(|header| number_after(&header, "#if __GNUC__ >")),
            libraries: libraries.filter_map(|(_, path)| needed_glibc(path)).collect(),
        }
    }
}

/// The largest number that follows `start` on a line of the header.
fn number_after(header: &Path, start: &str) -> Option<u32> {
    let header = text::read(header).ok()?;
    header.lines().filter_map(|line| line.trim().strip_prefix(start)?.split_whitespace().next()?.parse().ok()).max()
}

fn needed_glibc(library: &Path) -> Option<(String, Version)> {
    let file = Loadable::read(&mut FileSource::open(library).ok()?).ok()?;
    let needs = file.versions.values().filter_map(|version| SymbolVersion::parse(&version.name));
    let glibc = needs.filter(|version| version.family == "GLIBC").filter_map(|version| version.number).max()?;
    Some((file.soname.or_else(|| Some(library.file_name()?.to_str()?.to_owned()))?, glibc))
}
