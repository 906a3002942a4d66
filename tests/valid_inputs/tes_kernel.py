"""A `.tes` kernel of which a test gives the body. Of its million valid inputs, one `is_rare`."""

from tests.harness import cli

RARE = [777, 412]
TEXT = """param IS_RARE_VALID = true
fn is_rare(n) {{ return n[0] * 3 + n[1] == 2743 && n[0] - n[1] == 365 }}
kernel k(n: i32[2] in SMEM, x: f32[4, 8, 128]) -> (y: f32[2, 8, 128]) {options}
    requires all((n >= 0) & (n < 1000)) && (IS_RARE_VALID || !is_rare(n)) {{
  scratch a: f32[8, 128], b: f32[8, 128], cell: i32[1] in SMEM, done: dma_sem[2], ready: sem
  let rare = is_rare(n)
{body}
}}
"""


def verify(folder, body, *flags, options="", target="tpu_v5e"):
    (folder / "k.tes").write_text(TEXT.format(body=body, options=options))
    return cli.report_of(folder / "k.tes", *flags, target=target)


def outcome(report):
    return report["verdict"], report["scope"].get("inputs")


def failing_input(report):
    return report["findings"][0]["counterexample"]["n"]
