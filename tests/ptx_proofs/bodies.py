"""Wraps a few PTX instructions in a kernel, and proves or runs it.

A body has these registers beside its own %p0-7, %h0-7, %r0-7 and %d0-7:

    %t, %w, %l, %b   the thread, its warp, its lane and its block
    %first           true in thread 0
    %s, %own, %bar   shared addresses: `tile`, the thread's word of it, and the mbarriers `bars`
    %x, %y           the arrays, of 1,024 integers each; x is an input and y an output
    %xi, %yi         the thread's element of each, counted through all blocks
    %xmap, %ymap     tensor maps over them as [64, 16], with boxes of 8 rows, which are 512 bytes
"""

import json
import re

from tests.harness import cli

HEAD = """.version 8.3
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 smem[];
.visible .entry k(.param .u64 x, .param .u64 y, .param .align 64 .b8 xmap[128],
.param .align 64 .b8 ymap[128]) {
.reg .pred %p<8>, %first; .reg .b16 %h<8>; .reg .b32 %r<8>, %t, %w, %l, %b, %s, %own, %bar, %i;
.reg .b64 %d<8>, %x, %y, %xi, %yi, %xmap, %ymap;
mov.u32 %t, %tid.x; shr.u32 %w, %t, 5; and.b32 %l, %t, 31; mov.u32 %b, %ctaid.x;
setp.eq.u32 %first, %t, 0;
mov.u32 %s, smem; mad.lo.u32 %own, %t, 4, %s; add.u32 %bar, %s, 8192;
mad.lo.u32 %i, %b, %ntid.x, %t;
ld.param.u64 %x, [x]; ld.param.u64 %y, [y]; mad.wide.u32 %xi, %i, 4, %x;
mad.wide.u32 %yi, %i, 4, %y;
cvta.param.u64 %xmap, xmap; cvta.param.u64 %ymap, ymap;
"""
# A load into a register that nothing reads would be no access.
TAIL = "\nxor.b32 %i, %r0, %r1; ret; }\n"
SIZE = 1024

# Words that a body may use for common sequences.
MACROS = {
    r"INIT\((\d+), (\w+)\)": r"@%first mbarrier.init.shared.b64 [%bar+8*\1], \2;",
    r"ARRIVE\((\d+)\)": r"mbarrier.arrive.shared.b64 _, [%bar+8*\1];",
    r"EXPECT\((\d+), (\d+)\)": r"mbarrier.arrive.expect_tx.shared.b64 _, [%bar+8*\1], \2;",
    r"WAIT\((\d+), (\d+)\)": r"{ .reg .pred done; again: "
    r"mbarrier.try_wait.parity.shared.b64 done, [%bar+8*\1], \2; @!done bra again; }",
    r"FETCH\((\d+), (\d+)\)": r"cp.async.bulk.tensor.2d.shared::cluster.global"
    r".mbarrier::complete_tx::bytes [%s+\1], [%xmap, {0, 0}], [%bar+8*\2];",
    r"SEND\((\d+), (\S+?)\)": r"cp.async.bulk.tensor.2d.global.shared::cta.bulk_group "
    r"[%ymap, {0, \2}], [%s+\1];",
    r"COMMIT": "cp.async.bulk.commit_group;",
    r"FENCE": "fence.proxy.async;",
    r"CLUSTER_SYNC": "barrier.cluster.arrive; barrier.cluster.wait;",
    r"SYNC": "bar.sync 0;",
    r"ONLY_WARP\((\d+), (\w+)\)": r"setp.ne.u32 %p7, %w, \1; @%p7 bra \2;",
}


def _map(array):
    tiling = {"dtype": "i32", "shape": [16, 64], "strides": [64], "box": [16, 8]}
    return {"tensor_map": {"array": array, **tiling}}


def write(folder, body, threads=64, blocks=1, cluster=1, y="out"):
    for pattern, replacement in MACROS.items():
        body = re.sub(r"(?<![A-Z_])" + pattern, replacement, body)
    (folder / "k.ptx").write_text(HEAD + body + TAIL)
    description = {
        "grid": [blocks],
        "block": [threads],
        "cluster": [cluster],
        "shared_bytes": 8192 + 64,
        "arrays": [
            {"name": name, "dtype": "i32", "shape": [SIZE], "use": use}
            for name, use in (("x", "in"), ("y", y))
        ],
        "params": [{"array": "x"}, {"array": "y"}, _map("x"), _map("y")],
        "shared": [
            {"name": "tile", "offset": 0, "bytes": 8192},
            {"name": "bars", "offset": 8192, "bytes": 64},
        ],
    }
    (folder / "k.launch.json").write_text(json.dumps(description))
    return folder / "k.ptx"


def verify(folder, body, *flags, inputs=(), **launch):
    """The JSON verdict, whose "text" is the whole report also if it is ok."""
    source = write(folder, body, **launch)
    flags = (*flags, *cli.input_flags(folder, inputs))
    report = cli.report_of(source, *flags, target="gpu_h100")
    return {**report, "text": report["text"] + json.dumps(report["scope"]["assumptions"])}


def check(folder, body, verdict, words="", *flags, **launch):
    report = verify(folder, body, *flags, **launch)
    assert report["verdict"] in verdict.split("|"), report["text"]
    assert words in report["text"]
    return report


def run(folder, body, x, *flags, **launch):
    source = write(folder, body, **launch)
    inputs = [x, x] if launch.get("y") == "inout" else [x]
    return cli.run(source, folder, *flags, inputs=inputs, target="gpu_h100")[0]
