#!/usr/bin/env python3
"""benchmark.py [SECTION...]: times the release files' program beside its alternatives, and prints a table.

Run scripts/install-test-tools first. Needs root, and 10 GB in the temporary folder.
The sections are make, bazel, wrapper, compiling, linking, assembling, running, gcc_7, audit, repair,
in_place, wheel, module and scaling.
SYSROOT_FORGE may name the program to time; otherwise it is built.
docs/reference/performance.md has the method.
"""

import ctypes
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
DOWNLOADS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "sysroot-forge-tests"
CHECKERS = DOWNLOADS / "tools/checkers/bin"
WHEELS = [("tensorflow==2.2.0", "3.8", "manylinux2010"), ("tensorflow-cpu==2.15.1", "3.11", "manylinux2014")]
MAKE = "sysroot-forge make el7 --mirror mirror --offline --cache-dir cache --out made"
GOOGLETEST = Path("/usr/src/googletest")
INCLUDES = " ".join(
    f"-I{GOOGLETEST}/{part}{below}" for part in ("googletest", "googlemock") for below in ("", "/include")
)
CLONE_NEWNET = 0x40000000


@dataclass
class Job:
    command: str
    prepare: str = ""


@dataclass
class Cost:
    seconds: float
    user_seconds: float
    processor_seconds: float
    megabytes: float


def shell(script: str) -> str:
    return subprocess.run(["bash", "-euc", script], check=True, stdout=subprocess.PIPE, text=True).stdout


def run_once(job: Job) -> Cost:
    if job.prepare:
        shell(f"{job.prepare}; sync")
    words = shlex.split(job.command)
    with open("log", "w") as log:
        redirect = [(os.POSIX_SPAWN_DUP2, log.fileno(), stream) for stream in (1, 2)]
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawnp(words[0], words, os.environ, file_actions=redirect), 0)
        seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{job.command} failed:\n{Path('log').read_text()}")
    return Cost(seconds, usage.ru_utime, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def race(jobs: list[Job], rounds: int, warm_up: int = 1) -> list[Cost]:
    """The jobs take turns, so that a noisy moment hits all of them. Gives median time and peak memory."""
    runs = [[run_once(job) for job in jobs] for _ in range(warm_up + rounds)][warm_up:]
    return [
        Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.user_seconds for cost in costs),
            statistics.median(cost.processor_seconds for cost in costs),
            max(cost.megabytes for cost in costs),
        )
        for costs in zip(*runs)
    ]


def row(work: str, ours: float, baseline: float, unit: str) -> None:
    print(f"| {work} | {ours:.3g} {unit} | {baseline:.3g} {unit} | {ours / baseline:.3g} |", flush=True)


def megabytes(folder: str) -> float:
    return int(shell(f"du -sb {folder}").split()[0]) / 1e6


def make() -> None:
    archives = sorted(Path("mirror").resolve().iterdir())
    Path("explicit.txt").write_text("@EXPLICIT\n" + "".join(f"{path.as_uri()}\n" for path in archives))
    conda = "micromamba create --no-rc -qy --offline -r mamba -p ./conda -f explicit.txt"
    ours, theirs = race([Job(MAKE, "rm -rf cache made"), Job(conda, "rm -rf mamba conda")], 21)
    row("make, empty cache", ours.seconds, theirs.seconds, "s")
    row("its memory", ours.megabytes, theirs.megabytes, "MB")
    sync = Job("sysroot-forge sync made --offline --cache-dir cache")
    ours, idle, theirs = race([Job(MAKE, "rm -rf made"), sync, Job(conda, "rm -rf conda")], 21)
    row("make, warm cache", ours.seconds, theirs.seconds, "s")
    row("sync with nothing to do, against that make", idle.seconds * 1000, ours.seconds * 1000, "ms")
    row("size", megabytes("made"), megabytes("conda"), "MB")


def bazel() -> None:
    def job(folder: str, flags: str) -> Job:
        shell(f"mkdir {folder}; cp -a toolchain {folder}; touch {folder}/WORKSPACE")
        Path(folder, ".bazelrc").write_text("import %workspace%/toolchain/toolchain.bazelrc\n")
        Path(folder, "BUILD").write_text('cc_library(name = "tiny", srcs = glob(["*.cc"]), linkstatic = True)\n')
        edit = f'for n in $(seq 100); do echo "long f$n() {{ return $(date +%s%N); }}" >{folder}/$n.cc; done'
        return Job(f"env -C {folder} {launcher} build --spawn_strategy=linux-sandbox {flags} //:tiny", edit)

    launcher = f"{shlex.quote(str(PROJECT / 'scripts/offline-bazel'))} 7.7.1"
    os.environ["OFFLINE_BAZEL_OUTPUT"] = str(Path("bazel-output").resolve())
    try:
        ours, theirs = race([job("ours", "--config=el7"), job("host", "")], 9, warm_up=3)
    finally:
        shell(f"env -C ours {launcher} shutdown; env -C host {launcher} shutdown")
    row("100 tiny compiles in the sandbox", ours.seconds, theirs.seconds, "s")


def module() -> None:
    """A fetch by Bazel whose archives are in its repository cache, against a `make` with an empty cache."""
    shell(f"{shlex.quote(str(PROJECT / 'scripts/release-module'))} $(command -v sysroot-forge) release")
    shell(f"cp -R {shlex.quote(str(PROJECT / 'examples/module'))} fetching")
    launcher = f"env -C fetching OFFLINE_BAZEL_JIT_LEVEL=4 {shlex.quote(str(PROJECT / 'scripts/offline-bazel'))} 8.7.0"
    os.environ["OFFLINE_BAZEL_OUTPUT"] = str(Path("bazel-output").resolve())
    here = Path.cwd()
    sources = f"--registry={here.as_uri()}/release/registry --repo_env=SYSROOT_FORGE_MIRROR={here}/mirror --repo_env=SYSROOT_FORGE_OFFLINE=1"
    fetch = f"{launcher} fetch {sources} --repository_cache={here}/repositories --repo_contents_cache= --repo=@@sysroot_forge++forge+el7_files"
    # Another name for the same target makes Bazel fetch only this toolchain again. `--force` would unpack the module too.
    shell("""sed 's/target = "el7"/target = "centos7"/' fetching/MODULE.bazel >other""")
    swap = "mv other last; mv fetching/MODULE.bazel other; mv last fetching/MODULE.bazel"
    remove = f"rm -rf bazel-output/*/external/*el7_files; {swap}"
    try:
        fetched, made = race([Job(fetch, remove), Job(MAKE, "rm -rf cache made")], 9, warm_up=3)
    finally:
        shell(f"{launcher} shutdown")
    row("the module's second fetch, against make with an empty cache", fetched.seconds, made.seconds, "s")


def wrapper() -> None:
    # With -dumpversion, GCC starts and does nothing.
    flags = " ".join(f"-iquote external/lib{n} -DFLAG_{n}=1" for n in range(20)) + " -c a.cc -o a.o -dumpversion"
    [driver] = Path("toolchain/payload/gcc/bin").glob("*-g++")
    jobs = [f"toolchain/bin/crosstool_wrapper_driver_is_not_gcc {flags}", f"{driver} {flags}"]
    wrapped, bare, python = race([*map(Job, jobs), Job("/usr/bin/python3 -I -c 'import argparse, subprocess'")], 300)
    row("the wrapper's own cost", (wrapped.seconds - bare.seconds) * 1000, python.seconds * 1000, "ms")


def compilers() -> list[str]:
    """Such as gcc-12, which is also the name of its toolchain's folder."""
    [el7, *_] = (
        row for row in json.loads(shell("sysroot-forge list --format json"))["targets"] if row["name"] == "el7"
    )
    return [f"{kind}-{major}" for kind in ("gcc", "clang") for major in el7[kind]]


def compiling() -> None:
    flags = f"-std=c++17 -O2 {INCLUDES} -c {GOOGLETEST}/googletest/src/gtest-all.cc -o gtest.o"
    *ours, host = race([*(Job(f"{name}/bin/c++ {flags}") for name in compilers()), Job(f"g++ {flags}")], 3, warm_up=0)
    for name, cost in zip(compilers(), ours):
        row(f"compiling with {name.replace('-', ' ')}", cost.seconds, host.seconds, "s")


def linking() -> None:
    sources = "*/src/*-all.cc googlemock/test/gmock-{matchers-*,actions}_test.cc"
    compile_each = f"xargs -n1 -P$(nproc) ../toolchain/bin/c++ -g -fPIC {INCLUDES} -Dmain=unused_main -c"
    shell(f"mkdir objects; cd objects; (cd {GOOGLETEST}; realpath {sources}) | {compile_each}")
    flags = f"-shared {' '.join(map(str, Path('objects').iterdir()))} -Wl,-z,muldefs -o large.so"
    # mold would otherwise return before it has finished freeing its memory.
    linkers = ["mold/bin/c++ -Wl,--no-fork", "toolchain/bin/c++", "clang-18/bin/c++", "g++"]
    *ours, host = race([Job(f"{linker} {flags}", "rm -f large.so") for linker in linkers], 7)
    for name, cost in zip(["--mold", "GNU ld", "Clang's lld"], ours):
        row(f"linking {megabytes('objects'):.0f} MB of objects with {name}", cost.seconds, host.seconds, "s")
    row("processor time of that link with GNU ld", ours[1].processor_seconds, host.processor_seconds, "s")


def assembling() -> None:
    shell(f"g++ -O2 -g {INCLUDES} -S {GOOGLETEST}/googletest/src/gtest-all.cc -o gtest.s")
    assembled, host = race([Job(f"{compiler} -c gtest.s") for compiler in ("toolchain/bin/c++", "g++")], 9)
    row("processor time of assembling", assembled.processor_seconds, host.processor_seconds, "s")


def running() -> None:
    source = shlex.quote(str(PROJECT / "scripts/benchmark-library.cc"))
    shell(f"toolchain/bin/c++ -std=c++17 -O2 {source} -o by-ours; g++ -std=c++17 -O2 {source} -o by-host")
    for work in ["strings", "to_chars", "from_chars", "streams"]:
        if shell(f"./by-ours {work}") != shell(f"./by-host {work}"):
            sys.exit(f"the two programs disagree on {work}")
        ours, host = race([Job(f"./by-ours {work}"), Job(f"./by-host {work}")], 9, warm_up=0)
        row(f"processor time of running {work}", ours.processor_seconds, host.processor_seconds, "s")


def gcc_7() -> None:
    old = MAKE.replace("--mirror mirror", "--gcc 7 --mirror mirror-7")
    ours, default = race([Job(command, "rm -rf cache made") for command in (old, MAKE)], 3, warm_up=0)
    row("processor time of make --gcc 7, against the default", ours.processor_seconds, default.processor_seconds, "s")
    [bare] = race([Job("sh -c 'bzip2 -t mirror-7/*.bz2'")], 3, warm_up=0)
    row("the same, against bzip2 alone", ours.processor_seconds, bare.processor_seconds, "s")


def audit() -> None:
    for wheel in sorted((DOWNLOADS / "benchmark").glob("*.whl")):
        jobs = [Job(f"sysroot-forge audit --target el7 {wheel}"), Job(f"{CHECKERS}/auditwheel show {wheel}")]
        ours, theirs = race(jobs, 3, warm_up=0)
        row(f"audit of {' '.join(wheel.name.split('-')[:2])}", ours.seconds, theirs.seconds, "s")
        row("its memory", ours.megabytes, theirs.megabytes, "MB")


def repair() -> None:
    [wheel] = (DOWNLOADS / "benchmark").glob("tensorflow_cpu*.whl")
    # As a build leaves it: with a local tag.
    built = shell(f"cp {wheel} .; {CHECKERS}/wheel tags --remove --platform-tag linux_x86_64 {wheel.name}").strip()
    ours_job = Job(f"sysroot-forge repair --toolchain toolchain {built} --out ours", "rm -rf ours")
    plat = "--plat manylinux2014_x86_64 --exclude 'libtensorflow*' --exclude '_pywrap*'"
    theirs_job = Job(f"env PATH={CHECKERS}:/usr/bin auditwheel repair {plat} {built} -w theirs", "rm -rf theirs")
    ours, theirs = race([ours_job, theirs_job], 1, warm_up=0)
    row("repair of tensorflow_cpu 2.15.1", ours.seconds, theirs.seconds, "s")
    row("its memory", ours.megabytes, theirs.megabytes, "MB")


def in_place() -> None:
    wheels, python = (DOWNLOADS / "tools/newest_tensorflow/wheels", DOWNLOADS / "tools/builders/bin/python")
    fresh = f"rm -rf venv uv-cache; {CHECKERS}/uv venv --quiet --no-cache --python {python} venv"
    source = f"--offline --no-index --find-links {wheels} --cache-dir uv-cache"
    install = Job(f"{CHECKERS}/uv pip install --python venv {source} tensorflow-cpu", fresh)
    retrofit = (
        "sysroot-forge repair --retrofit --in-place --target el7 --mirror mirror-all --offline --cache-dir cache venv"
    )
    # A job that is prepared starts after a `sync`, so it does not pay for writing out the job before it.
    jobs = [install, Job(retrofit, "true"), Job(retrofit, "true")]
    theirs, first, second = race(jobs, 5)
    row("in-place retrofit of TensorFlow, against uv's install", first.seconds, theirs.seconds, "s")
    row("its memory", first.megabytes, theirs.megabytes, "MB")
    row("a second run", second.seconds, theirs.seconds, "s")
    theirs, first = race([install, Job(retrofit, "rm -rf cache")], 3, warm_up=0)
    row("the first run, if it also makes its toolchain", first.seconds, theirs.seconds, "s")
    shell("rm -rf venv uv-cache cache")


def wheel() -> None:
    """Both build MarkupSafe with the same Python and compiler, from the same folder of wheels."""
    projects = DOWNLOADS / "tools/wheel_projects"
    sdist = projects / "markupsafe-3.0.2.tar.gz"
    no_index = f"env PIP_NO_INDEX=1 PIP_FIND_LINKS={projects}/wheels"
    flags = f"--python 3.13 --no-test --offline --cache-dir {DOWNLOADS}/cache"
    ours_job = Job(f"{no_index} sysroot-forge wheel --toolchain toolchain {flags} {sdist} --out ours", "rm -rf ours")
    plain = f". toolchain/env.sh; python-3.13/bin/pip wheel --no-cache-dir --no-deps -w theirs {sdist}"
    ours, theirs = race([ours_job, Job(f"{no_index} bash -c '{plain}'", "rm -rf theirs")], 7)
    row("wheel of MarkupSafe, against pip wheel", ours.seconds, theirs.seconds, "s")


def scaling() -> None:
    def make_job(copies: int) -> Job:
        # el7's own archives, and a whole payload's worth of files in each further archive.
        names = [path.name for path in Path("mirror").glob("sysroot_*")]
        catalog = "format = 1\n"
        for n in range(1, copies):
            name = f"copy{n}.tar.zst"
            shell(f"tar --zstd -C toolchain --transform s,^payload,usr/include/copy{n},S -cf {name} payload")
            digest = shell(f"sha256sum {name}").split()[0]
            catalog += f"pins.'{name}' = {{ size = {Path(name).stat().st_size}, sha256 = '{digest}' }}\n"
            names.append(name)
        [headers] = Path("mirror").glob("kernel-headers_*")
        sysroot = f"{{ sysroot = {names}, kernel_headers = '{headers.name}' }}"
        catalog += f"target = [{{ name = 'site', based_on = 'el7', arch.x86_64 = {sysroot} }}]"
        Path(f"site{copies}.toml").write_text(catalog)
        return Job(MAKE.replace("el7", f"site --catalog site{copies}.toml"), "rm -rf cache made")

    def audit_job(copies: int) -> Job:
        shell(f"for n in $(seq {copies}); do install -D -t wheels{copies}/$n {DOWNLOADS}/benchmark/*cpu*.whl; done")
        return Job(f"sysroot-forge audit --target el7 wheels{copies}")

    for name, job in [("make", make_job), ("audit", audit_job)]:
        large, usual = race([job(10), job(1)], 5)
        row(f"{name} of ten times the input", large.seconds, usual.seconds, "s")
        row("its processor time outside the kernel", large.user_seconds, usual.user_seconds, "s")
        row("its memory", large.megabytes, usual.megabytes, "MB")
        shell("rm -rf cache made")


SECTIONS: list[Callable[[], None]] = [
    make,
    bazel,
    module,
    wrapper,
    compiling,
    linking,
    assembling,
    running,
    gcc_7,
    audit,
    repair,
    in_place,
    wheel,
    scaling,
]


def download(chosen: list[Callable[[], None]]) -> None:
    cache = f"--quiet --cache-dir {DOWNLOADS}/cache"
    shell(f"sysroot-forge make el7 --bazel 7.7.1 --out toolchain {cache}")
    shell(f"sysroot-forge mirror toolchain --bare --out mirror {cache}")
    others = {*(compilers() if compiling in chosen else []), *(["mold", "clang-18"] if linking in chosen else [])}
    for name in others:
        shell(f"sysroot-forge make el7 --{name.replace('-', ' ')} --out {name} {cache}")
    if wheel in chosen:
        shell(f"sysroot-forge venv --target el7 --python 3.13 python-3.13 {cache}")
    if in_place in chosen:
        shell(f"sysroot-forge mirror --target el7 --out mirror-all {cache}")
    if gcc_7 in chosen:
        shell(f"sysroot-forge make el7 --gcc 7 --out gcc-7 {cache}")
        shell(f"sysroot-forge mirror gcc-7 --bare --out mirror-7 {cache}")
    for requirement, python, platform in WHEELS if {audit, repair, scaling}.intersection(chosen) else []:
        shell(f"""{CHECKERS}/python -m pip -q --disable-pip-version-check download --no-deps --only-binary :all: \
            --python-version {python} --platform {platform}_x86_64 -d {DOWNLOADS}/benchmark {requirement}""")


def leave_the_network() -> None:
    """With only loopback, offline-bazel keeps its server, so Java's start-up is not timed."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET) != 0:
        sys.exit("cannot create a network namespace: run this as root")
    shell("ip link set lo up")


def program() -> Path:
    if "SYSROOT_FORGE" in os.environ:
        return Path(os.environ["SYSROOT_FORGE"]).resolve()
    subprocess.run(["cargo", "build", "--profile", "dist", "--locked"], cwd=PROJECT, check=True)
    return PROJECT / os.environ.get("CARGO_TARGET_DIR", "target") / "dist/sysroot-forge"


def main(names: list[str]) -> None:
    chosen = [section for section in SECTIONS if section.__name__ in names or not names]
    if len(chosen) < len(names) or not CHECKERS.exists():
        sys.exit(__doc__)
    timed_program = program()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        # The program's file may have any name, and may lie beside another build.
        Path("bin").mkdir()
        Path("bin/sysroot-forge").symlink_to(timed_program)
        os.environ["PATH"] = f"{scratch}/bin:{os.environ['PATH']}"
        download(chosen)
        leave_the_network()
        print("| Work | sysroot-forge | Baseline | Ratio |\n| --- | --- | --- | --- |")
        for section in chosen:
            section()


if __name__ == "__main__":
    main(sys.argv[1:])
