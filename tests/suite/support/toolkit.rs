//! CUDA toolkits that hold only what `make` looks for. Their nvcc records its arguments.

use super::{Place, Run};

pub const RECORD: &str = r#"printf '%s\0' "$@" >"$RECORD_TO""#;
const CALL_BACK: &str = r#"while [ "$1" != -ccbin ]; do shift; done
RECORD_TO=preprocessed "$2" -E -D__CUDACC__ NVCC && RECORD_TO=compiled "$2" NVCC && exit "${status:-0}""#;

/// The compiler and runtime in `kit`, beside a header of the host's.
pub fn write_toolkit(place: &Place, version: u32, include: &str, libraries: &str) {
    place.write_script("kit/bin/nvcc", &format!("echo >>runs; RECORD_TO=nvcc; {RECORD}\n{CALL_BACK}"));
    for file in ["bin/cudafe++", "bin/ptxas", "bin/fatbinary", "nvvm/bin/cicc", "nvvm/libdevice/libdevice.10.bc"] {
        place.write(&format!("kit/{file}"), "");
    }
    place.write(&format!("kit/{libraries}/libcudart_static.a"), "");
    place.write(&format!("kit/{include}/cuda_runtime_api.h"), format!("#define CUDART_VERSION  {version}\r\n"));
    place.write("kit/include/hosts_own.h", "");
}

/// All that TensorFlow needs but cuDNN, in NVIDIA's layout.
pub fn write_whole_toolkit(place: &Place, version: u32) {
    write_toolkit(place, version, "include", "lib64");
    let script = "cd kit; mkdir -p bin/crt lib64/stubs include/{cub,thrust} extras/CUPTI/{include,lib64}
        touch bin/{nvprune,nvlink,bin2c,crt/link.stub} lib64/stubs/libcuda.so
        touch include/{cuda,cublas_api,cublasLt,cufft,curand,cusolverDn,cusparse,nvml,nvJitLink}.h
        touch lib64/lib{cudart,cublas,cublasLt,cufft,curand,cusolver,cusparse,nvJitLink}.so.11
        touch extras/CUPTI/{include/{cupti,generated_cuda_meta}.h,lib64/libcupti.so.11}";
    place.shell(script).ok();
}

pub fn write_library(place: &Place, folder: &str, name: &str, major: u32) {
    place.write(&format!("{folder}/include/{name}.h"), "");
    place.write(&format!("{folder}/lib/lib{name}.so.{major}"), "");
}
