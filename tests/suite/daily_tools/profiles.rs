//! Clang's profile-guided optimisation and source coverage.

use crate::support::{Place, Run};

const COUNTING: &str = "int odd(int n) { return n % 2; }
int main(void) {
  int sum = 0;
  for (int n = 0; n < 37; n++)
    sum += odd(n);
  return sum != 18;
}
";

#[test]
#[ignore = "needs user namespaces, and downloads Clang"]
fn a_profile_from_the_target_gives_coverage_and_guides_the_optimiser() {
    let place = Place::with_toolchain("el7 --clang 18");
    place.write("count.c", COUNTING);
    place.command("toolchain/bin/cc -fprofile-instr-generate -fcoverage-mapping count.c -o count").ok();
    place.on_target("./count").ok();
    place.command("toolchain/bin/llvm-profdata merge default.profraw -o count.profdata").ok();

    let show = "toolchain/bin/llvm-cov show count -instr-profile=count.profdata";
    place.command(show).ok().says(&["37|    sum += odd(n);"]);
    let optimise = "toolchain/bin/cc -O1 -fprofile-instr-use=count.profdata -S -emit-llvm count.c -o -";
    place.command(optimise).ok().says(&["\"function_entry_count\", i64 1"]);
}
