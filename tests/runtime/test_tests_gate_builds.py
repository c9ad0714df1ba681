"""What the `tests` gate compiles, with the real Cargo in the real sandbox."""

import shutil
import time

from tests.support.needs import need
from tests.support.projects import write
from tests.support.rig import report, stage
from tests.support.scripted import call

STAMPS = """fn main() {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    println!("cargo:rustc-env=BUILT={}", now);
}"""


def package(name, source):
    manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n[lib]\ndoctest = false\n'
    return {f"{name}/Cargo.toml": manifest, f"{name}/src/lib.rs": source}


async def test_a_changed_package_is_compiled_again_and_an_untouched_one_is_not(rig):
    need(shutil.which("cargo"), "cargo")
    files = {"Cargo.toml": '[workspace]\nmembers = ["base", "cart"]\n', "base/build.rs": STAMPS}
    files |= package("base", 'pub const BUILT: &str = env!("BUILT");\n#[test] fn holds() {}')
    files |= package("cart", "mod a;\nmod b;\nconst PRICE: i32 = 1;\n#[test] fn costs() { assert!(PRICE > 0) }")
    files |= {f"cart/src/{it}.rs": "#[test] fn holds() {}" for it in "ab"}
    files["cart/Cargo.toml"] += '[dependencies]\nbase = { path = "../base" }\n'
    write(rig.workspace, files)
    rig.workflow(stage("fix", tests=True))

    def fix(seen):
        deadline = time.monotonic() + 120
        while not any(rig.home.glob("sandbox/*/results/*/*-built")) and time.monotonic() < deadline:
            time.sleep(0.05)
        check = f"assert!(PRICE == 2 && base::BUILT.parse::<f64>().unwrap() < {time.time()})"
        is_old = f"extern crate base;\n#[test] fn is_old() {{ {check} }}"
        return call("edit_file", path="cart/src/lib.rs", old="= 1;", new=f"= 2;\n{is_old}")

    rig.script(fix, report())
    snapshot = await rig.start()
    assert snapshot.status == "done", snapshot.tests
    result = snapshot.tests.result
    assert (result.new.first, result.pass_before.first) == (("cart/src/lib.rs::is_old",), ())
