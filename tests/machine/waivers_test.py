"""A waiver accepts the finding that it names, and whatever lies behind that is still found."""

import itertools
import random

import pytest

from tests.harness import cli

TILE = "f32[8, 128]"


@pytest.fixture
def check(tmp_path):
    """Verifies a source under waivers, in which {mark} is the line that ends in `// mark`."""

    def verify(source, *waivers, flags=(), target="tpu_v5e"):
        lines = {
            line.rpartition("// ")[2]: f"k.tes:{number}"
            for number, line in enumerate(source.splitlines(), 1)
        }
        (tmp_path / "k.tes").write_text(source)
        text = "".join(f"{waiver.format_map(lines)} because it is a test\n" for waiver in waivers)
        (tmp_path / "waivers").write_text(text)
        report = cli.verify(
            tmp_path / "k.tes", "--waivers", tmp_path / "waivers", *flags, target=target
        )
        report["buffers"] = {finding.get("buffer") for finding in report["findings"]}
        return report

    return verify


def expect(report, verdict, *buffers):
    assert report["verdict"] == verdict, report["text"]
    assert set(buffers) <= report["buffers"], report["text"]


# --- Poison that merges ---

MERGES = {
    "sum": "y[...] = x + a + b + c",
    "product": "y[...] = dot(a + c, broadcast(reduce_max(b, 0), [128, 128]))",
    "reduction": "y[...] = x + reduce_sum(concat([a, b, c], 0))",
    "memory": "y[...] = a\n y[...] += b\n y[...] += c",
}


def merging(use):
    return f"""kernel k(x: {TILE} in VMEM) -> (y: {TILE} in VMEM) {{
      scratch sa: {TILE}, sb: {TILE}, sc: {TILE}
      let a = load(sa) // sa
      let b = load(sb) // sb
      let c = load(sc) // sc
      {use}
    }}"""


@pytest.mark.parametrize("merge", MERGES)
@pytest.mark.parametrize("form", ["uninit on NAME", "uninit at {NAME}"])
def test_each_of_three_merged_reads_needs_its_own_waiver(check, merge, form):
    names = ["sa", "sb", "sc"]
    source, waiver = merging(MERGES[merge]), lambda name: form.replace("NAME", name)
    for left in names:
        report = check(source, *[waiver(name) for name in names if name != left])
        expect(report, "uninit")
        assert report["buffers"] == {left}
    expect(check(source, *map(waiver, names)), "ok")


def test_many_waived_reads_hide_no_other(check):
    source = f"""kernel k(x: {TILE} in VMEM) -> (y: {TILE} in VMEM) {{
      scratch acc: {TILE}, padding: f32[300, 8, 128]
      var total = load(acc)
      for i in 300 unroll {{ total += padding[i] }}
      y[...] = total
    }}"""
    expect(check(source, "uninit on padding"), "uninit", "acc")
    expect(check(source, "uninit on padding", "uninit on acc"), "ok")


PRETENDED_TWICE = f"""kernel k(x: {TILE} in VMEM) -> (y: {TILE} in VMEM) {{
  scratch a: {TILE}, b: {TILE}, both: {TILE}
  both[...] = a + b
  pretend(both) // first
  pretend(both) // second
  y[...] = x
}}"""


def test_a_waiver_of_one_use_covers_no_other_use(check):
    every = [f"uninit at {{{use}}} on {name}" for use in ("first", "second") for name in "ab"]
    expect(check(PRETENDED_TWICE, *every), "ok")
    expect(check(PRETENDED_TWICE, "uninit at {first}"), "uninit")
    for count in (2, 3):
        for some in itertools.combinations(every, count):
            expect(check(PRETENDED_TWICE, *some), "uninit")


@pytest.mark.parametrize("order", ["past + acc", "acc + past"])
def test_a_waived_overrun_and_an_unwritten_read_do_not_hide_each_other(check, order):
    loads = {"past": "let past = load(x[i * 8 +: 8])", "acc": "let acc = load(sums)"}
    first, second = (loads[name] for name in order.split(" + "))
    source = f"""kernel k(x: {TILE} in VMEM) -> (y: {TILE} in VMEM) {{
      scratch sums: {TILE}
      for i in 1..2 {{ {first}; {second}; y[...] = past + acc }}
    }}"""
    expect(check(source, "bounds on x"), "uninit", "sums")
    expect(check(source, "uninit on sums"), "bounds", "x")
    expect(check(source, "uninit on sums", "bounds on x"), "ok")


# --- The part of an overrun that is inside ---

# Each takes rows 8 to 23 of `a`, which has 16, or of `head`, its first 16 of 24.
OVERRUNS = {
    "load": "y[...] = VIEW",
    "store": "VIEW = 1.0",
    "source": "sync_copy(VIEW, y)",
    "target": "sync_copy(x, VIEW)",
    "pretend": "pretend(VIEW)",
}


def overrunning(access, racing_row, rows, written=True):
    return f"""kernel k(x: f32[16, 128]) -> (y: f32[16, 128] in VMEM) {{
      scratch a: f32[{rows}, 128], done: dma_sem
      {"a[...] = 0.0" if written else "a[0 +: 8] = 0.0"}
      y[...] = 0.0
      let head = annotate(a[0 +: 16], no_bank_conflict = true)
      let other = copy(x[0 +: 8], a[{racing_row} +: 8], done)
      start(other)
      for i in 1..2 {{ {OVERRUNS[access].replace("VIEW", "head[i * 8 +: 16]")} }}
      wait(other)
    }}"""


@pytest.mark.parametrize("access", OVERRUNS)
@pytest.mark.parametrize(
    ("racing_row", "rows", "verdict"),
    [(0, 16, "ok"), (8, 16, "race"), (0, 24, "ok"), (16, 24, "race")],
)
def test_a_waived_overrun_races_wherever_it_lies_in_its_array(
    check, access, racing_row, rows, verdict
):
    source = overrunning(access, racing_row, rows)
    expect(check(source), "bounds", "a")
    expect(check(source, "bounds on a"), verdict)


@pytest.mark.parametrize("access", ["load", "source", "pretend"])
def test_a_waived_overrun_still_reads_what_is_unwritten(check, access):
    expect(check(overrunning(access, 0, 16, written=False), "bounds on a"), "uninit", "a")


@pytest.mark.parametrize("write", ["y[i * 8 +: 16] = a", "sync_copy(a, y[i * 8 +: 16])"])
@pytest.mark.parametrize(("written", "verdict"), [(0, "ok"), (8, "uninit")])
def test_a_waived_overrun_still_writes_what_is_inside(check, write, written, verdict):
    source = f"""kernel k(x: {TILE} in VMEM) -> (y: f32[16, 128] in VMEM) {{
      scratch a: f32[16, 128]
      a[{written} +: 8] = x
      for i in 1..2 {{ {write} }}
    }}"""
    expect(check(source, "bounds on y"), verdict)


def test_a_waived_overrun_of_shared_memory_on_hopper(check):
    source = f"""kernel k(x: {TILE}) -> (y: f32[16, 128]) grid [1] warpgroups 2 {{
      scratch a: f32[16, 128]
      warpgroup(0) {{ a[8 +: 8] = x }}
      warpgroup(1) {{ for i in 1..2 {{ y[...] = a[i * 8 +: 16] }} }}
    }}"""
    expect(check(source, "bounds on a", target="gpu_h100"), "race", "a")


# --- What a waived fault decides ---

USES = {
    "address": "y[n * 8 +: 8] = x",
    "address of a load": "y[0 +: 8] = y[n * 8 +: 8]",
    "address of a copy": "sync_copy(x, y[n * 8 +: 8])",
    "branch": "if n > 0 { wait(never) }",
    "loop": "for j in n { wait(never) }",
    "amount": "wait(never, n)",
    "size": "pretend(y[0 +: n])",
}
SOURCES = {
    "uninit on table": "let n = table[1]",
    "bounds on table": "let n = table[i + 1]",
    "bounds on given": "sync_copy(given[i +: 2], table); let n = table[1]",
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("waiver", SOURCES)
def test_control_that_depends_on_a_waived_fault_is_inconclusive(check, use, waiver):
    source = f"""kernel k(x: {TILE} in VMEM) -> (y: f32[16, 128] in VMEM) {{
      scratch table: i32[2] in SMEM, given: i32[2] in SMEM, never: sem
      table[0] = 0; given[0] = 0; given[1] = 0
      y[...] = 0.0
      for i in 1..2 {{ {SOURCES[waiver]}; {USES[use]} }}
    }}"""
    expect(check(source), waiver.split()[0])
    expect(check(source, waiver), "inconclusive")


def test_more_waived_findings_than_a_report_holds(check):
    overruns = "\n".join("for i in 1..2 { y[i * 8 +: 8] = x }" for _ in range(25))
    source = f"""kernel k(x: {TILE} in VMEM) -> (y: {TILE} in VMEM) {{
      scratch acc: {TILE}
      {overruns}
      y[...] = acc
    }}"""
    assert check(source)["more_findings"]
    expect(check(source, "bounds on y"), "uninit", "acc")


# --- Leftovers ---


def leaving_bytes(body):
    """Each run leaves one copy's bytes in `done`, where the next run's first wait finds them."""
    return f"""kernel k(x: {TILE}) -> (y: {TILE} in VMEM) {{
      for run in RUNS {{
        scratch a: {TILE}, b: {TILE}, done: dma_sem
        let first = copy(x, a, done)
        start(first); wait(first)
        {body}
        start(copy(x, b, done)) // unawaited
      }}
    }}
    param RUNS = 1"""


@pytest.mark.parametrize("again", [["-D", "RUNS=2"], ["--launches", "2"]])
def test_a_waived_leftover_lets_the_next_runs_wait_pass_early(check, again):
    source, waiver = leaving_bytes("y[...] = a"), "leftover at {unawaited}"
    expect(check(source, waiver), "ok")
    expect(check(source, waiver, flags=again), "race", "a")


def test_a_waived_transfer_may_not_reach_into_the_next_run(check):
    source = leaving_bytes("b[...] = 0.0; y[...] = b").replace("start(first); wait(first)", "")
    expect(check(source, "leftover at {unawaited}"), "ok")
    expect(check(source, "leftover at {unawaited}", flags=["--launches", "2"]), "inconclusive")


def test_a_waived_leftover_that_no_wait_relies_on(check):
    source = f"""kernel k(x: {TILE} in VMEM) -> (y: {TILE} in VMEM) {{
      for run in 3 {{
        scratch count: sem
        signal(count, run == 0 ? 2 : 1) // signal
        wait(count)
      }}
      y[...] = x
    }}"""
    expect(check(source), "leftover")
    expect(check(source, "leftover at {signal}", flags=["--launches", "2"]), "ok")


# --- Any mixture ---

# By waiver. Each adds to `total`, so that all their values meet in every element of the output.
FAULTS = [
    ("uninit on a#", "total += a#[0 +: 8]"),
    ("uninit on a#", "sync_copy(a#, b#); total += b#[8 +: 8]"),
    ("bounds on a#", "a#[...] = 0.0; total += a#[one * 16 +: 8]"),
    ("bounds on a#", "a#[...] = 0.0; sync_copy(a#[one * 8 +: 16], b#); total += b#[8 +: 8]"),
    ("bounds on a#", "a#[one * 8 +: 16] = 1.0; total += a#[8 +: 8]"),
    ("race on a#", "let c = copy(x, a#[0 +: 8], d#); start(c); total += a#[0 +: 8]; wait(c)"),
    ("leftover on s#", "signal(s#)"),
]


@pytest.mark.parametrize("seed", range(20))
def test_of_several_faults_just_those_that_are_not_waived_are_left(check, seed):
    chosen = random.Random(seed).choices(FAULTS, k=4)
    waivers = [waiver.replace("#", str(i)) for i, (waiver, _) in enumerate(chosen)]
    scratch = "scratch a#: f32[16, 128], b#: f32[16, 128], d#: dma_sem, s#: sem"
    body = "\n".join(
        f"{scratch}; for one in 1..2 {{ {code} }}".replace("#", str(i))
        for i, (_, code) in enumerate(chosen)
    )
    source = f"""kernel k(x: {TILE}) -> (y: {TILE} in VMEM) {{
      var total = zeros({TILE})
      {body}
      y[...] = total
    }}"""
    expect(check(source, *waivers), "ok")
    for left in waivers:
        report = check(source, *(waiver for waiver in waivers if waiver != left))
        named = [
            f"{finding['kind']} on {finding.get('buffer', finding.get('semaphore'))}"
            for finding in report["findings"]
        ]
        assert named == [left], report["text"]
