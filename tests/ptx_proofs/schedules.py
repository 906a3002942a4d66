"""Small programs of two or three warps, and a search of all their schedules by the PTX manual.

The search shares nothing with the product. A program is a list of ops for each warp:

    ld, st PLACE           a place is a tile of shared memory, 0 or 1, or a row of y, 2 or 3
    sync, arrive ID WARPS  at a named barrier
    signal, expect, both MBARRIER   an arrival, 128 more bytes, or the two at once
    wait MBARRIER PARITY
    fetch TILE MBARRIER    a bulk copy from x
    send TILE ROW          a bulk copy to y, in a group of its own; `sent LEFT` and `read LEFT` wait
    copy TILE              the same for cp.async, with `copied LEFT`
"""

TILES, MBARRIERS = 2, 2

_PTX = {
    "sync": "bar.sync {0}, 32*{1};",
    "arrive": "bar.arrive {0}, 32*{1};",
    "signal": "@%p6 ARRIVE({0})",
    "expect": "@%p6 mbarrier.expect_tx.shared.b64 [%bar+8*{0}], 128;",
    "both": "@%p6 EXPECT({0}, 128)",
    "wait": "WAIT({0}, {1})",
    "fetch": "@%p6 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
    "[%s+128*{0}], [%x], 128, [%bar+8*{1}];",
    "send": "@%p6 cp.async.bulk.global.shared::cta.bulk_group [%y+128*{1}], [%s+128*{0}], 128;"
    "COMMIT",
    "sent": "cp.async.bulk.wait_group {0};",
    "read": "cp.async.bulk.wait_group.read {0};",
    "copy": "cp.async.ca.shared.global [%r1+128*{0}], [%xi], 4; cp.async.commit_group;",
    "copied": "cp.async.wait_group {0};",
}


def _spell(op):
    if op[0] not in ("ld", "st"):
        return _PTX[op[0]].format(*op[1:])
    space, address = ("shared", "%r1") if op[1] < TILES else ("global", "%d1")
    place = f"[{address}+{128 * op[1]}]"
    return (
        f"ld.{space}.b32 %r0, {place};" if op[0] == "ld" else f"st.{space}.b32 {place}, %t; FENCE"
    )


def body(program, counts):
    """For bodies.py. Every store is fenced, and the tiles start written."""
    lines = ["setp.eq.u32 %p6, %l, 0; mad.lo.u32 %r1, %l, 4, %s; mad.wide.u32 %d1, %l, 4, %y;"]
    lines += [f"INIT({i}, {count})" for i, count in enumerate(counts)]
    lines += ["st.shared.b32 [%own], 0; FENCE SYNC"]
    for warp, ops in enumerate(program):
        lines += [f"ONLY_WARP({warp}, after{warp})", *map(_spell, ops), f"after{warp}:"]
    return "\n".join(lines)


def _accesses(op):
    """What an op reads, and what it writes."""
    reads = {op[1]} if op[0] in ("ld", "send") else set()
    writes = {op[1]} if op[0] in ("st", "fetch", "copy") else {op[2]} if op[0] == "send" else set()
    return reads, writes


def _conflict(a, b):
    return a[1] & (b[0] | b[1]) or a[0] & b[1]


class Faulty(Exception):
    pass


class _Search:
    """A state is (places, named, mbarriers, flights). A flight is (warp, place, has_read)."""

    def __init__(self, program, counts):
        self.program, self.counts = program, counts
        self.phases = {}

    def in_phase(self, who, phase):
        if self.phases.setdefault(who, phase) != phase:
            raise Faulty("which phase something belongs to depends on the schedule")

    def count(self, who, mbarriers, number, arrivals, size):
        phase, arrived, owed = mbarriers[number]
        self.in_phase(who, phase)
        arrived, owed = arrived + arrivals, owed + size
        if arrived > self.counts[number]:
            raise Faulty("too many arrivals")
        after = (
            (phase + 1, 0, 0)
            if (arrived, owed) == (self.counts[number], 0)
            else (phase, arrived, owed)
        )
        return (*mbarriers[:number], after, *mbarriers[number + 1 :])

    def open_accesses(self, flight):
        reads, writes = _accesses(self.program[flight[0]][flight[1]])
        return (set() if flight[2] else reads), writes

    def is_held_by_groups(self, warp, place, flights):
        name, left = self.program[warp][place]
        kind = "copy" if name == "copied" else "send"
        groups = [i for i in range(place) if self.program[warp][i][0] == kind]
        due = groups[: max(len(groups) - left, 0)]
        return any(f[0] == warp and f[1] in due and not (name == "read" and f[2]) for f in flights)

    def meet(self, warp, place, named):
        """`named` maps an id to (phase, warps needed, arrivals, who waits)."""
        name, number, needed = self.program[warp][place]
        phase, before, arrived, waiting = named.get(number, (0, needed, 0, ()))
        if arrived and before != needed:
            raise Faulty("two counts at one barrier")
        self.in_phase((warp, place), phase)
        waiting = tuple(sorted(waiting + (warp,) * (name == "sync")))
        done = arrived + 1 == needed
        return {
            **named,
            number: (phase + 1, 0, 0, ()) if done else (phase, needed, arrived + 1, waiting),
        }

    def step(self, state, warp):
        places, named, mbarriers, flights = state
        place = places[warp]
        op = self.program[warp][place]
        if op[0] in ("sync", "arrive"):
            named = tuple(sorted(self.meet(warp, place, dict(named)).items()))
        elif op[0] in ("signal", "expect", "both"):
            size = 128 * (op[0] != "signal")
            mbarriers = self.count((warp, place), mbarriers, op[1], op[0] != "expect", size)
        elif op[0] == "wait":
            if mbarriers[op[1]][0] % 2 == op[2]:
                return None
            self.in_phase((warp, place), mbarriers[op[1]][0])
        elif op[0] in ("sent", "read", "copied"):
            if self.is_held_by_groups(warp, place, flights):
                return None
        elif op[0] in ("fetch", "send", "copy"):
            flights |= {(warp, place, False)}
        return ((*places[:warp], place + 1, *places[warp + 1 :]), named, mbarriers, flights)

    def land(self, state, flight):
        places, named, mbarriers, flights = state
        op = self.program[flight[0]][flight[1]]
        flights -= {flight}
        if op[0] == "send" and not flight[2]:
            flights |= {(*flight[:2], True)}
        if op[0] == "fetch":
            mbarriers = self.count(flight[:2], mbarriers, op[2], 0, -128)
        return (places, named, mbarriers, flights)

    def successors(self, state):
        places, named, _, flights = state
        waiting = {warp for _, barrier in named for warp in barrier[3]}
        free = [
            w for w, ops in enumerate(self.program) if places[w] < len(ops) and w not in waiting
        ]
        at_hand = [_accesses(self.program[w][places[w]]) for w in free]
        at_hand += map(self.open_accesses, flights)
        if any(_conflict(a, b) for i, a in enumerate(at_hand) for b in at_hand[:i]):
            raise Faulty("race")
        if not free and not waiting and any(not flight[2] for flight in flights):
            raise Faulty("a copy outlives its block")
        found = [self.step(state, warp) for warp in free] + [self.land(state, f) for f in flights]
        found = [each for each in found if each]
        if not found and (free or waiting):
            raise Faulty("deadlock")
        return found


def fault_of(program, counts):
    """Why some schedule is wrong, or None."""
    search = _Search(program, counts)
    start = ((0,) * len(program), (), ((0, 0, 0),) * len(counts), frozenset())
    seen, stack = {start}, [start]
    try:
        while stack:
            fresh = set(search.successors(stack.pop())) - seen
            seen |= fresh
            stack += fresh
    except Faulty as fault:
        return str(fault)
    return None


def _meet(program):
    for ops in program:
        ops.append(("sync", 1, len(program)))


def _hand_over(rng, program, phases, giver, taker):
    """Orders what `giver` has done before what `taker` will do."""
    way = rng.choice(["all", "named", "mbarrier"])
    if way == "all":
        _meet(program)
    elif way == "named" and giver != taker:
        number = rng.randrange(2, 5)
        program[giver].append(("arrive", number, 2))
        program[taker].append(("sync", number, 2))
    else:
        number = rng.randrange(MBARRIERS)
        program[giver].append(("signal", number))
        program[taker].append(("wait", number, phases[number] % 2))
        phases[number] += 1


def _work(rng, program, phases, warp):
    ops, tile, row = program[warp], rng.randrange(TILES), TILES + rng.randrange(2)
    kind = rng.choice(["plain", "plain", "fetch", "send", "copy"])
    if kind == "plain":
        ops.append((rng.choice(["ld", "st"]), rng.choice([tile, tile, row])))
    elif kind == "send":
        ops += [("send", tile, row), (rng.choice(["sent", "read"]), 0)]
    elif kind == "copy":
        ops += [("copy", tile), ("copied", 0)]
    else:
        number = rng.randrange(MBARRIERS)
        fetch = ("fetch", tile, number)
        ops += rng.choice(
            [[("both", number), fetch], [("expect", number), fetch, ("signal", number)]]
        )
        ops.append(("wait", number, phases[number] % 2))
        phases[number] += 1


def _mutate(rng, program):
    ops = rng.choice([ops for ops in program if ops])
    at = rng.randrange(len(ops))
    op = ops.pop(at)
    change = rng.choice(["delete", "move", "give", "alter"])
    if change == "alter":
        last = op[-1] ^ 1 if op[0] not in ("sync", "arrive") else 5 - op[-1]
        ops.insert(at, (*op[:-1], last))
    elif change != "delete":
        ops = rng.choice(program) if change == "give" else ops
        ops.insert(max(0, min(len(ops), at + rng.choice([-2, -1, 1, 2]))), op)


def generate(rng):
    """Warps take turns at work, and hand over to each other. Then up to two ops are changed."""
    program = [[] for _ in range(rng.choice([2, 3]))]
    phases = [0] * MBARRIERS
    warp = 0
    for _ in range(rng.randrange(2, 5)):
        _work(rng, program, phases, warp)
        giver, warp = warp, rng.randrange(len(program))
        _hand_over(rng, program, phases, giver, warp)
    for _ in range(rng.choice([0, 1, 1, 2])):
        _mutate(rng, program)
    return program, [1 + (rng.random() < 0.05) for _ in range(MBARRIERS)]


def generate_phase(rng):
    """All that one or two phases need, in any order and dealt to any warp. The sums are right."""
    program = [[] for _ in range(rng.choice([1, 2, 2, 3]))]
    count = rng.choice([1, 1, 2])
    for phase in range(rng.choice([1, 1, 2])):
        copies = rng.choice([1, 2, 2])
        joint = rng.randint(0, min(copies, count))
        ops = [("fetch", tile, 0) for tile in range(copies)]
        ops += [("both", 0)] * joint + [("expect", 0)] * (copies - joint)
        ops += [("signal", 0)] * (count - joint)
        rng.shuffle(ops)
        for op in ops:
            rng.choice([program[0], *program]).append(op)
            if rng.random() < 0.25:
                _meet(program)
        for ops in program:
            ops.append(("wait", 0, phase))
        _meet(program)
    return program, [count, 1]
