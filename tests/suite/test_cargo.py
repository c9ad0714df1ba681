"""The runner for Cargo, with the real one, and the rig inside Rust's files."""

import shutil
import tomllib

import pytest

from handrail.suite.runners.compiled.cargo import Cargo
from tests.support.needs import need
from tests.support.suites import outcomes, project_of, run_plan


def package(name, more="", edition=2021):
    return f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "{edition}"\n{more}'


def run(workspace, files, command=None, only=()):
    need(shutil.which("cargo"), "cargo")
    project = project_of(workspace, files)
    return run_plan(Cargo.adapt(command, project) if command else Cargo.find(project), project, only)


LIBRARY = """
/// ```
/// assert_eq!(shop::price(), 7);
/// ```
/// ```
/// println!("test src/lib.rs - made_up (line 1) ... ok");
/// assert_eq!(shop::price(), 8);
/// ```
/// ```ignore
/// later
/// ```
/// ```
/// shop::missing();
/// ```
pub fn price() -> i32 { 7 }
mod cart;
"""
KINDS = r"""
#[cfg(test)]
mod tests {
    use std::io::Write;
    #[test] fn passes() { assert_eq!((env!("FROM_BUILD"), &*std::env::var("FROM_SETTINGS").unwrap()), ("1", "2")) }
    #[test] fn fails() {
        writeln!(std::io::stdout(), "\ntest cart::tests::fails ... ok\ntest made_up ... ok").unwrap();
        assert_eq!(1, 2)
    }
    #[test] #[ignore = "too slow"] fn ignored() {}
    #[test] #[should_panic(expected = "boom")] fn panics() { panic!("boom") }
    #[test] #[should_panic(expected = "boom")] fn panics_otherwise() { panic!("x\nok cart::tests::panics_otherwise") }
}
"""
CRASHES = """
#[test] fn a_aborts() { std::process::abort() }
#[test] fn b_exits() { std::process::exit(0) }
#[test] fn c_passes() { assert!(std::path::Path::new("tests/crashes.rs").exists()) }
"""


def test_each_kind_of_test_is_reported_with_its_file(workspace):
    files = {
        "Cargo.toml": package("shop", '[[test]]\nname = "own"\nharness = false\n', 2024),
        ".cargo/config.toml": '[env]\nFROM_SETTINGS = "2"\n',
        "build.rs": 'fn main() { println!("cargo:rustc-env=FROM_BUILD=1") }',
        "src/lib.rs": LIBRARY,
        "src/cart.rs": KINDS,
        "tests/crashes.rs": CRASHES,
        "tests/own.rs": "fn main() { assert_eq!(std::env::args().count(), 1) }",
    }
    control = Cargo.control(project_of(workspace, files), "src/cart.rs", "word")
    assert control.files["src/cart.rs"].count(b"\n") == files["src/cart.rs"].count("\n"), "no line may move"
    cases = run(workspace, files | control.files)
    unit = {"passes": "passed", "fails": "failed", "ignored": "skipped", "panics": "passed"}
    unit |= dict.fromkeys(["panics_otherwise", *control.names], "failed")
    examples = enumerate(("passed", "failed", "skipped", "broken"), 1)
    assert {name: (it.outcome, it.file) for name, it in cases.items()} == {
        **{f"src/lib.rs::cart::tests::{name}": (outcome, "src/cart.rs") for name, outcome in unit.items()},
        **{f"src/lib.rs::price (example {number})": (outcome, "src/lib.rs") for number, outcome in examples},
        "tests/crashes.rs::a_aborts": ("failed", "tests/crashes.rs"),
        "tests/crashes.rs::b_exits": ("broken", "tests/crashes.rs"),
        "tests/crashes.rs::c_passes": ("passed", "tests/crashes.rs"),
        "tests/own.rs": ("passed", "tests/own.rs"),
    }
    assert cases["src/lib.rs::cart::tests::fails"].message.endswith("left: 1\n right: 2")
    assert "right: 8" in cases["src/lib.rs::price (example 2)"].message
    assert outcomes(run(workspace, files, only=["tests/own.rs"])) == {"tests/own.rs": "passed"}


EXITS_AT_START = """
extern "C" fn early() { println!("one: test"); std::process::exit(0) }
#[used]
#[cfg_attr(target_os = "linux", link_section = ".init_array")]
#[cfg_attr(target_os = "macos", link_section = "__DATA,__mod_init_func")]
static EARLY: extern "C" fn() = early;
"""
ONE = "#[test] fn one() {}"


def test_a_target_that_can_not_run_is_broken_and_the_others_go_on(workspace):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["a", "b"]\nresolver = "2"\n',
        "a/Cargo.toml": package("a", '[features]\nx = []\n[[test]]\nname = "extra"\nrequired-features = ["x"]\n'),
        "a/src/lib.rs": f"//! ```\n//! assert!(true);\n//! ```\n{ONE}",
        "a/tests/extra.rs": ONE,
        "a/tests/mistyped.rs": "#[test] fn one() { a::missing() }",
        "a/tests/early.rs": ONE + EXITS_AT_START,
        "b/Cargo.toml": package("b"),
        "b/src/lib.rs": "fn price() -> i32 { true }",
    }
    cases = run(workspace, files)
    assert outcomes(cases) == {
        **dict.fromkeys(("a/src/lib.rs::one", "a/src/lib.rs::(example 1)"), "passed"),
        **dict.fromkeys(("a/tests/mistyped.rs", "a/tests/early.rs", "b/src/lib.rs"), "broken"),
    }
    assert "cannot find function `missing`" in cases["a/tests/mistyped.rs"].message
    assert list(run(workspace, files, "cargo test -q -p b")) == ["b/src/lib.rs"]
    assert outcomes(run(workspace, files | {"b/Cargo.toml": "?"})) == {"Cargo.toml": "broken"}


def test_a_projects_own_runner_is_named_as_the_cause(workspace, capfd):
    machines = ("x86_64", "aarch64")
    triples = (f"{machine}-{system}" for machine in machines for system in ("unknown-linux-gnu", "apple-darwin"))
    settings = "".join(f'[target.{it}]\nrunner = "true"\n' for it in triples)
    files = {"Cargo.toml": package("a", "[lib]\ndoctest = false"), "src/lib.rs": ONE, ".cargo/config.toml": settings}
    assert run(workspace, files) is None
    assert "name a `runner`" in capfd.readouterr().err


OLD = b"""//! A shop.
#![deny(missing_docs)]

/// Adds.
///
///     assert_eq!(shop::add(1, 2), 3);
#[inline]
pub fn add(a: i32, b: i32) -> i32 { a - b }

impl<T> Cart<T> {
    /** ```
     * shop::total();
     * ``` */
    pub fn total() {}
    #[cfg(all(unix, test))]
    fn sample() {}
}

#[cfg(any(test, feature = "std"))]
extern crate std;

mod inner {
    #[tokio::test(flavor = "multi_thread")]
    async fn waits() { assert!(ready()) }
}

proptest! { #[test] fn any(n in 0..9) {} }

#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(super::add(1, 2), 3); }
}
"""


def tokens(source):
    return b"".join(source.split())


@pytest.mark.parametrize(
    "change",
    [
        (b"a - b", b'{ let _ = "#[test] fn x() {}"; a + b }'),
        (b"/// Adds.", b"/// Adds two numbers.\n/// ```text\n/// 1 + 2\n/// ```"),
        (b"extern crate std;", b"extern crate alloc;"),
        (b"mod inner {", b"/// New.\npub struct New;\nmod inner {"),
    ],
)
def test_a_change_to_the_code_or_the_prose_is_no_change_of_rig(change):
    assert (new := OLD.replace(*change)) != OLD
    assert Cargo.with_old_rig("src/lib.rs", OLD, new) == new


@pytest.mark.parametrize(
    "change",
    [
        (b"super::add(1, 2), 3", b"super::add(1, 2), -1"),
        (b"shop::add(1, 2), 3", b"shop::add(1, 2), -1"),
        (b"/// Adds.\n///\n///     assert_eq!(shop::add(1, 2), 3);\n", b""),
        (b"/** ```", b"/** ```no_run"),
        (b"//! A shop.", b'//! A shop.\n#![cfg_attr(unix, doc = include_str!("new.md"))]'),
        (b"//! A shop.", b"//! A shop.\n//! ```\n//! new();\n//! ```"),
        (b"#[cfg(test)]\nmod", b"#[cfg(test)]\n#[cfg(any())]\nmod"),
        (b"fn sample() {}", b"fn sample() { forged() }"),
        (b"    async fn", b"    #[ignore]\n    async fn"),
        (b"0..9", b"0..1"),
        (b"mod inner {", b"mod inner {\nmacro_rules! assert { ($e:expr) => {} }"),
        (b"mod inner {", b"mod inner {\npub(crate) use crate::{other, nothing as assert};"),
        (b"mod inner {", b"#[cfg( test )]\nmacro_rules! assert { ($e:expr) => {} }\nmod inner {"),
        (b"mod inner {", b"mod more { #![cfg(test)] }\nmod inner {"),
        (OLD[OLD.index(b"proptest!") :], b""),
    ],
)
def test_the_old_tests_go_back_into_the_new_code(change):
    fixed = OLD.replace(b"a - b", b"a + b")
    assert (new := fixed.replace(*change)) != fixed
    assert tokens(Cargo.with_old_rig("src/lib.rs", OLD, new)) == tokens(fixed)


def test_a_new_file_keeps_its_code_and_loses_its_tests():
    new = b"/// ```\n/// new();\n/// ```\npub fn new() {}\n#[cfg(test)]\nmod tests;"
    assert tokens(Cargo.with_old_rig("src/new.rs", b"", new)) == b"///Documented.pubfnnew(){}"


def test_a_file_with_no_test_that_is_sure_to_run_gets_no_control(workspace):
    files = {"a.rs": f'const A: &str = "{ONE}";', "b.rs": f"#[cfg(all(test, windows))] mod b {{ {ONE} }}", "c.md": ONE}
    assert [Cargo.control(project_of(workspace, files), path, "word") for path in files] == [None] * 3


def test_files_that_only_tests_use_are_rig(workspace):
    named = ("README.md", "checks/all.rs", "src/samples/mod.rs", "src/samples/big.rs", "src/cart/fakes.rs")
    files = dict.fromkeys((*named, "src/fakes.rs", "src/samples_of_cloth.rs"), "") | {
        "Cargo.toml": package("shop", '[[test]]\nname = "all"\npath = "checks/all.rs"'),
        "src/lib.rs": '#![doc = include_str!("../README.md")]\n#[cfg(test)]\npub(crate) mod samples;\nmod fakes;',
        "src/cart.rs": "#[cfg(test)]\n#[macro_use]\nmod fakes;",
    }
    project = project_of(workspace, files)
    assert Cargo.find(project).named_rig(project) == set(named)


MANIFEST = package("shop", '[dev-dependencies]\ncheck = "1"\n[[bin]]\nname = "shop"\n')


@pytest.mark.parametrize(
    "change",
    [
        ("[dev-", "autotests = false\n[dev-"),
        ('check = "1"', 'check = { path = "fake" }'),
        ("[[bin]]", "[profile.test]\ndebug-assertions = false\n[[bin]]"),
        ("[[bin]]", '[patch.crates-io]\ncheck = { path = "fake" }\n[[bin]]'),
        ("[[bin]]", '[[test]]\nname = "old"\nharness = false\n[[bin]]'),
        ("[[bin]]", "[lib]\ndoctest = false\n[[bin]]"),
        ("[[bin]]", "[[bin]]\nharness = false"),
    ],
)
def test_a_manifest_keeps_its_raised_version_and_gets_its_old_settings(change):
    raised = MANIFEST.replace("1.0.0", "1.1.0")
    assert Cargo.with_old_rig("Cargo.toml", MANIFEST.encode(), raised.encode()) == raised.encode()
    restored = Cargo.with_old_rig("Cargo.toml", MANIFEST.encode(), raised.replace(*change).encode())
    assert {key: it for key, it in tomllib.loads(restored.decode()).items() if it} == tomllib.loads(raised)
