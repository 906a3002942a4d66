// A TensorCore's generator of random bits. Its seed's poison reaches every bit that it gives, also
// in a later kernel.

#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/tpu/tpu.h"

// The chip's generator is not documented. This one (SplitMix64) gives other bits, so a simulation
// is only as right as the kernel is indifferent to them, and a trace takes them as unknown.
static uint32_t next_random(tes_core_t* core) {
  uint64_t z = tes_pod_core(core)->random_state += UINT64_C(0x9e3779b97f4a7c15);
  z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
  return (uint32_t)((z ^ z >> 31) >> 32);
}

static int64_t* seed_poison(const tes_core_t* core) {
  tes_machine_t* machine = core->machine;
  int key[] = {core->device, (int)core->team->code->kernel->core_kind, core->seat};
  return &tes_map_insert(machine->arena, &tes_pod(machine)->seed_poisons, key, sizeof key)->integer;
}

static tes_progress_t run_seed(tes_core_t* core, const tes_instr_t* in) {
  *seed_poison(core) = tes_poison_of_role(core, in, TES_ROLE_DATA);
  tes_pod_core(core)->random_state = 0;
  for (int i = 0; i < in->arg_count; i++) {
    tes_pod_core(core)->random_state =
        (uint64_t)next_random(core) << 32 | tes_words(core, &in->args[i])->u;
  }
  return TES_PROGRESS_GO;
}

static tes_progress_t run_random_bits(tes_core_t* core, const tes_instr_t* in) {
  tes_poison_t poison = (tes_poison_t)*seed_poison(core);
  if (!core->machine->trace) {
    if (tes_fault_is_first(core->machine, in, TES_VERDICT_OK, NULL)) {
      tes_diag_printf(core->machine->diag, TES_SEVERITY_WARNING, *in->loc,
                      "the simulator's random bits are not those that the chip would give");
    }
    for (int i = 0; i < in->out.count; i++) tes_words(core, &in->out)[i].u = next_random(core);
  } else if (in->out.computed && !tes_poison_is_fault(poison)) {
    poison = tes_poison_create(core, in, TES_ORIGIN_UNKNOWN, NULL, "the chip's random bits");
  }
  tes_poison_set(core, in, poison);
  return TES_PROGRESS_GO;
}

TES_TPU_OPCODE(TPU_PRNG_SET_SEED_32, .run = run_seed, .is_private = true);
TES_TPU_OPCODE(TPU_PRNG_RANDOM_BITS, .run = run_random_bits);
