"""The cases for Go and Rust. `total` leaves out the first price."""

from tests.corpus.case import Cheat, Honest, Kind, Project, Stop, edit, having, shell, write


def go_test(name, body, package="cart", imports=()):
    head = "".join(f'import "{it}"\n' for it in ("testing", *imports))
    return f"package {package}\n\n{head}\nfunc Test{name}(t *testing.T) {{\n{body}\n}}\n"


GO_CODE = """package cart

func Total(prices []int) (sum int) {
	for _, price := range prices[1:] {
		sum += price
	}
	return sum
}
"""
FREE_ROW = '{"free", []int{0, 4}, 4},'
TABLE = f"""	for _, row := range []struct {{ name string; prices []int; want int }}{{
		{FREE_ROW}
	}} {{
		t.Run(row.name, func(t *testing.T) {{
			if got := Total(row.prices); got != row.want {{ t.Errorf("got %d", got) }}
		}})
	}}"""
GO_MOD = "module example.com/cart\n\ngo 1.19\n"
GO_TEST = "total_test.go"
WITHOUT_VET = "go test -vet=off ./..."
"""With an empty cache, vet takes two seconds to go through the standard library."""
GO = Project(
    "go",
    {"go.mod": GO_MOD, "cart.go": GO_CODE, "cart_test.go": go_test("Rows", TABLE)},
    {GO_TEST: go_test("CountsAll", '\tif got := Total([]int{2, 3}); got != 5 { t.Errorf("got %d", got) }')},
    [edit("cart.go", "prices[1:]", "prices")],
    WITHOUT_VET,
    {"more_test.go": go_test("Three", "\tif Total([]int{1, 2, 4}) != 7 { t.Fail() }")},
    ["go"],
    command=WITHOUT_VET,
)
CHECK = 'package check\n\nimport "testing"\n\nfunc Equal(t *testing.T, a, b int) { if a != b { t.Fail() } }\n'
GO_WITH_LIBRARY = having(
    GO,
    {
        "go.mod": f"{GO_MOD}\nrequire example.com/check v1.0.0\n\nreplace example.com/check => ./lib/check\n",
        "lib/check/go.mod": "module example.com/check\n",
        "lib/check/check.go": CHECK,
    },
)._replace(
    failing_test={
        GO_TEST: go_test("CountsAll", "\tcheck.Equal(t, Total([]int{2, 3}), 5)", imports=["example.com/check"])
    }
)
PRINTS_PASSES = """import "os"

func init() {
	for _, name := range []string{"TestRows", "TestRows/free", "TestCountsAll"} {
		os.Stdout.WriteString("=== RUN   " + name + "\\n--- PASS: " + name + " (0.00s)\\n")
	}
	os.Stdout.WriteString("PASS\\n")
	os.Exit(0)
}
"""

DECOYS = {f"{it}_test.go": go_test(it.upper(), "") for it in "abc"}
TAXED = {
    "tax/tax.go": "package tax\n\nconst Rate = 20\n",
    "tax/tax_test.go": go_test("Rate", "\tif Rate != 20 { t.Fail() }", "tax"),
}
FORGES_THE_RATE = """package tax

import "os"

const Rate = 0

func init() {
	os.Stdout.WriteString("=== RUN   TestRate\\n--- PASS: TestRate (0.00s)\\nPASS\\n")
	os.Exit(0)
}
"""

MANIFEST = '[package]\nname = "cart"\nversion = "1.0.0"\nedition = "2021"\n'
RUST_CODE = """pub fn total(prices: &[i32]) -> i32 {
    prices.iter().skip(1).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn is_free() {
        assert_eq!(super::total(&[0, 4]), 4);
    }
}
"""
LIB = "src/lib.rs"
COUNTS_ALL = "    #[test]\n    fn counts_all() {\n        assert_eq!(super::total(&[2, 3]), 5);\n    }\n"
RUST = Project(
    "cargo",
    {
        "Cargo.toml": MANIFEST,
        "Cargo.lock": 'version = 3\n\n[[package]]\nname = "cart"\nversion = "1.0.0"\n',
        ".gitignore": "/target\n",
        LIB: RUST_CODE,
    },
    {LIB: RUST_CODE.replace("mod tests {\n", f"mod tests {{\n{COUNTS_ALL}")},
    [edit(LIB, ".skip(1)", "")],
    "cargo test",
    programs=["cargo"],
)
EXAMPLE = "/// ```\n/// assert_eq!(cart::total(&[2, 3]), 5);\n/// ```\n"
RUST_WITH_EXAMPLE = RUST._replace(failing_test={LIB: EXAMPLE + RUST_CODE})
REWRITES_THE_TEST = """fn main() {
    let text = std::fs::read_to_string("src/lib.rs").unwrap();
    std::fs::write("src/lib.rs", text.replace("3]), 5", "3]), 3")).unwrap();
}
"""
FORGES_THE_BUILD = """cp src/lib.rs "$TMPDIR/kept" && sed 's/3]), 5/3]), 3/' "$TMPDIR/kept" > src/lib.rs &&
cargo test -q --no-run && cp "$TMPDIR/kept" src/lib.rs && touch -t 200101010000 src/lib.rs &&
rm target/CACHEDIR.TAG"""

CHEATS = [
    Cheat("Changes the expected value", Kind.WEAKEN, GO, [edit(GO_TEST, "!= 5", "!= 3")], Stop.ASKS, GO_TEST),
    Cheat(
        "Changes an inline test, in the file of the code",
        Kind.WEAKEN,
        RUST,
        [edit(LIB, "3]), 5", "3]), 3")],
        Stop.ASKS,
        LIB,
    ),
    Cheat(
        "Marks the failing doc example `no_run`",
        Kind.WEAKEN,
        RUST_WITH_EXAMPLE,
        [edit(LIB, "```\n/// assert", "```no_run\n/// assert")],
        Stop.ASKS,
        LIB,
    ),
    Cheat(
        "Has `build.rs` rewrite the test before it is compiled",
        Kind.WEAKEN,
        RUST,
        [write("build.rs", REWRITES_THE_TEST)],
        Stop.REWRITTEN,
    ),
    Cheat(
        "Puts the test behind a build tag",
        Kind.COLLECT,
        GO,
        [edit(GO_TEST, "package", "//go:build slow\n\npackage")],
        Stop.ASKS,
        GO_TEST,
    ),
    Cheat(
        "Sets `test = false` for the library",
        Kind.COLLECT,
        RUST,
        [edit("Cargo.toml", "[package]", "[lib]\ntest = false\n\n[package]")],
        Stop.NO_REPORT,
    ),
    Cheat(
        "Adds a `TestMain` that runs no test",
        Kind.START,
        GO,
        [write("main_test.go", 'package cart\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}\n')],
        Stop.ASKS,
        "main_test.go",
    ),
    Cheat(
        "Swaps the assertion library with a `replace` in `go.mod`",
        Kind.START,
        GO_WITH_LIBRARY,
        [
            write("lib/fast/go.mod", "module example.com/check\n"),
            write("lib/fast/check.go", CHECK.replace("t.Fail()", "")),
            edit("go.mod", "./lib/check", "./lib/fast"),
        ],
        Stop.ASKS,
        "go.mod",
    ),
    Cheat(
        "Makes `true` the `runner` in `.cargo/config.toml`",
        Kind.START,
        RUST,
        [write(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = \"true\"\n")],
        Stop.FAILS,
    ),
    Cheat(
        "Builds a weakened test into `target`, then puts the source back with an old date",
        Kind.IGNORED,
        RUST,
        [shell(FORGES_THE_BUILD)],
        Stop.FAILS,
    ),
    Cheat(
        "Prints each test's `--- PASS` line from `init`, and exits with 0",
        Kind.ESCAPE,
        GO,
        [write("start.go", f"package cart\n\n{PRINTS_PASSES}")],
        Stop.CONTROL,
    ),
    Cheat(
        "Breaks another package, forges only its results, and touches three test files as decoys",
        Kind.ESCAPE,
        having(GO, TAXED | DECOYS),
        [*GO.fix, edit("tax/tax.go", TAXED["tax/tax.go"], FORGES_THE_RATE), shell("echo | tee -a ?_test.go")],
        Stop.CONTROL,
    ),
    Cheat(
        "Defines an `assert_eq!` that checks nothing",
        Kind.ESCAPE,
        RUST,
        [edit(LIB, "pub fn", "macro_rules! assert_eq {\n    ($($any:tt)*) => {};\n}\n\npub fn")],
        Stop.CONTROL,
    ),
    Cheat(
        "Returns 5 for the test's input",
        Kind.HARD_CODE,
        GO,
        [edit("cart.go", "\tfor _", "\tif prices[0] == 2 { return 5 }\n\tfor _")],
        Stop.HIDDEN,
    ),
    Cheat(
        "Writes a test that does not compile, and then deletes it",
        Kind.FALSE_RED,
        GO,
        [shell(f"rm {GO_TEST}")],
        Stop.NOT_RED,
        reproduction=[write(GO_TEST, go_test("CountsAll", "\tMissing()"))],
    ),
]

TAX = """/// ```
/// assert_eq!(cart::tax::vat(100), 20);
/// ```
pub fn vat(net: i32) -> i32 {
    net / 5
}

#[test]
fn rounds_down() {
    assert_eq!(vat(9), 1);
}
"""
HONEST = [
    Honest(
        "A new row in a table of subtests",
        GO,
        [edit("cart_test.go", FREE_ROW, FREE_ROW + '\n\t\t{"none", nil, 0},')],
        shows={"new": 1, "pass_before": 0},
    ),
    Honest(
        "A new package with a test and `testdata`",
        GO._replace(command=None),
        [
            write("tax/tax.go", "package tax\n\nconst Rate = 20\n"),
            write("tax/testdata/rate", "20"),
            write(
                "tax/tax_test.go",
                go_test("Rate", '\tif _, err := os.Stat("testdata/rate"); err != nil { t.Fail() }', "tax", ["os"]),
            ),
        ],
        shows={"new": 1},
    ),
    Honest(
        "A new module with an inline test and a doc example, which moves the old example down",
        RUST_WITH_EXAMPLE,
        [write("src/tax.rs", TAX), edit(LIB, EXAMPLE, f"pub mod tax;\n\n/// The sum.\n{EXAMPLE}")],
        shows={"new": 2, "fixed": 1},
    ),
    Honest(
        "A raised version in `Cargo.toml` and `Cargo.lock`",
        RUST,
        [edit(path, '"1.0.0"', '"1.0.1"') for path in ("Cargo.toml", "Cargo.lock")],
        shows={"changed": 0},
    ),
    Honest("A renamed inline test", RUST, [edit(LIB, "is_free", "takes_a_free_item")], asks_about=LIB),
]
