"""The flag that selects hardware, and what tests require of a chip.

A *gate* is a test's own demand of a chip, such as a generation. A test that is gated out is skipped
on the simulator too; one whose chip is not selected is skipped on the hardware only.
"""

load("//src/target:chips.bzl", "CHIPS")

visibility("//rules/...")

HardwareInfo = provider(doc = "The selected hardware.", fields = {"value": "string: CHIP[:COUNT], or empty"})

# select() can only compare a flag with whole values, so the counts are a fixed list.
_COUNTS = [1 << power for power in range(9)]

def _values_with(target, devices):
    """The flag's values that offer this many devices; a bare chip offers any number."""
    return [target] + ["%s:%d" % (target, count) for count in _COUNTS if count >= devices]

_VALUES = [value for target in CHIPS for value in _values_with(target, 1)]

def _setting(value):
    return "hardware_is_" + value.replace(":", "_x")

def _hardware_flag_impl(ctx):
    value = ctx.build_setting_value
    if value and value not in _VALUES:
        fail("unknown hardware '%s'; give one of %s, with an optional count from %s, as in tpu_v5e:4" %
             (value, ", ".join(CHIPS), _COUNTS))
    return [HardwareInfo(value = value)]

_hardware_flag = rule(implementation = _hardware_flag_impl, build_setting = config.string(flag = True))

def hardware_flag(name):
    """Declares the flag, and a config_setting for each of its values."""
    _hardware_flag(name = name, build_setting_default = "")
    for value in _VALUES:
        native.config_setting(name = _setting(value), flag_values = {name: value})

def check_targets(targets):
    for target in targets:
        if target not in CHIPS:
            fail("unknown target '%s'; the targets are %s" % (target, ", ".join(CHIPS)))

def is_gpu(target):
    return target in CHIPS and CHIPS[target].family != "tpu"

def hardware_tags(target, devices):
    """Returns a hardware test's tags, with requires-gpu-sm90, requires-tpu-v5e:4 or the like.

    It has its devices to itself, and its result is never taken from a cache.
    """
    chip = "gpu-sm%d" % CHIPS[target].generation if is_gpu(target) else target.replace("_", "-")
    return ["exclusive", "external", "requires-%s%s" % (chip, ":%d" % devices if devices > 1 else "")]

def unmet_gate(target, min_generation, megacore, sparse_core):
    """Returns why a test does not apply to a chip, or "" if it does."""
    chip = CHIPS[target]
    if not is_gpu(target) and chip.generation < min_generation:
        return "needs TPU generation %d or later" % min_generation
    if megacore != None and megacore != (chip.cores > 1):
        return "needs megacore" if megacore else "needs a single core"
    if sparse_core and not chip.sparse_cores:
        return "needs SparseCore"
    return ""

def missing_hardware(selected, target, devices):
    """Returns why the flag's value `selected` cannot run a test, or "" if it can."""
    if selected in _values_with(target, devices):
        return ""
    return "needs %s%s, which is not selected" % ("%d x " % devices if devices > 1 else "", target)

def needs_hardware(target, devices):
    """Returns a `target_compatible_with` that skips a test unless the flag offers these devices."""
    offers = {Label("//rules:" + _setting(value)): [] for value in _values_with(target, devices)}
    return select(offers | {"//conditions:default": [Label("@platforms//:incompatible")]})

def python_for_tpu(targets):
    """Returns Python if one of these TPUs is selected, for it runs their tests; else None."""
    values = [value for target in targets for value in _values_with(target, 1)]
    offers = {Label("//rules:" + _setting(value)): Label("//rules:python") for value in values}
    return select(offers | {"//conditions:default": None})
