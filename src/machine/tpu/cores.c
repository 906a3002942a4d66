// How a TPU's cores are named, started and run.

#include "src/machine/core/decode.h"
#include "src/machine/core/record.h"
#include "src/machine/tpu/dma_size.h"
#include "src/machine/tpu/peers.h"
#include "src/machine/tpu/tpu.h"

static tes_status_t begin_code(tes_decoder_t* d) {
  const tes_kernel_t* kernel = d->code->kernel;
  d->code->loads_may_overrun = true;
  d->code->cores = tes_kernel_core_count(kernel);
  // Pallas's isnan relies on this.
  d->code->nan_is_unequal = kernel->core_kind == TES_CORE_TENSOR;
  return TES_OK;
}

tes_status_t tes_pod_require_vector_subcore(tes_decoder_t* d) {
  tes_core_kind_t kind = d->code->kernel->core_kind;
  if (kind == TES_CORE_SPARSE_VECTOR) return TES_OK;
  return tes_decode_refuse(d, "it is modelled on a vector subcore, and this kernel is for a %s",
                           tes_core_kind_noun(kind));
}

// Vector subcores take turns at every wait, and so keep in step as they tend to on a chip. A kernel
// with a race that this usually hides then simulates to the values that its author has seen.
tes_progress_t tes_pod_end_wait(const tes_core_t* core) {
  TES_GO(tes_go_on(core));
  return tes_core_kind(core) == TES_CORE_SPARSE_VECTOR ? TES_PROGRESS_YIELD : TES_PROGRESS_GO;
}

// A part takes the first cores of its kind, so two of one kind would be on the same ones.
static tes_status_t check_launch(tes_machine_t* machine, const tes_launch_part_t* parts,
                                 size_t count) {
  for (size_t i = 0; i < count; i++) {
    const tes_kernel_t* kernel = parts[i].code->kernel;
    for (size_t earlier = 0; earlier < i; earlier++) {
      const tes_kernel_t* other = parts[earlier].code->kernel;
      if (other->core_kind != kernel->core_kind) continue;
      return tes_error(machine->diag, kernel->loc, "%s and %s cannot run on the same cores at once",
                       other->name, kernel->name);
    }
  }
  return TES_OK;
}

static void name_core(tes_core_t* core) {
  const tes_pod_core_t* own = tes_pod_core(core);
  tes_arena_t* arena = tes_record_arena(core->machine);
  core->name = core->group_name =
      tes_core_kind(core) == TES_CORE_TENSOR
          ? tes_record_core_name(core->machine, core->device, own->number)
          : tes_format(arena, "SparseCore %d of device %d", own->number, core->device);
  if (tes_core_kind(core) == TES_CORE_SPARSE_VECTOR) {
    core->name = tes_format(arena, "subcore %d of %s", own->subcore, core->group_name);
  }
  core->home_name = core->name;
}

static void init_core(tes_core_t* core, int index) {
  tes_machine_t* machine = core->machine;
  const tes_kernel_t* kernel = core->team->code->kernel;
  if (!machine->chip_state) machine->chip_state = TES_NEW(machine->arena, tes_pod_t);
  tes_pod_core_t* own = core->chip_state = TES_NEW(machine->arena, tes_pod_core_t);
  own->number = index / TES_MAX(kernel->subcores, 1);
  own->subcore = index % TES_MAX(kernel->subcores, 1);
  if (kernel->core_kind == TES_CORE_SPARSE_VECTOR) {
    core->seat = own->number * machine->options.chip->sparse_subcores + own->subcore;
  }
  name_core(core);
  // Of a chip's two TensorCores, only the first waits at the device barrier.
  core->waits_for_all_devices =
      tes_kernel_has_device_barrier(kernel) && (index == 0 || kernel->core_kind != TES_CORE_TENSOR);
  if (machine->trace) {
    core->lane = tes_record_lane(machine, core->device, kernel->core_kind, core->seat, core->name);
  }
}

static bool run_launch(tes_machine_t* machine, tes_teams_t teams) {
  tes_cores_t groups[TES_MAX_LAUNCH_PARTS] = {0};
  tes_pod_t* pod = tes_pod(machine);
  for (int kind = 0; kind < TES_CORE_KIND_COUNT; kind++) pod->teams[kind] = NULL;
  for (size_t i = 0; i < teams.count; i++) {
    pod->teams[teams.items[i]->code->kernel->core_kind] = teams.items[i];
    tes_cores_t cores = groups[i] =
        (tes_cores_t){teams.items[i]->cores, teams.items[i]->core_count};
    for (int j = 0; j < cores.count; j++) tes_pod_core(&cores.first[j])->repeat = TES_RUNS_ONCE;
    tes_cores_enter(machine, cores);
  }
  bool have_ended = tes_cores_run(machine, groups, teams.count);
  for (size_t i = 0; i < teams.count; i++) {
    for (int j = 0; j < groups[i].count; j++) tes_mxus_end_launch(&groups[i].first[j]);
    if (machine->trace) tes_record_unopened_scopes(teams.items[i]);
  }
  return have_ended;
}

const tes_chip_rules_t tes_machine_tpu_rules = {
    .begin_code = begin_code,
    .check_code = tes_peer_check_code,
    .check_launch = check_launch,
    .init_core = init_core,
    .find_holder = tes_peer_find_holder,
    .find_lasting_memory = tes_peer_find_barrier,
    .run_launch = run_launch,
    .padding_for = tes_pod_padding_for,
    .describe_wait = tes_pod_describe_wait,
    .finish = tes_dma_size_note_assumptions,
};

// A kernel's request for a state of power changes how fast the cores run, and nothing else.
static tes_status_t ignore_request(tes_decoder_t* d) {
  (void)d;
  return TES_OK;
}

static tes_progress_t run_core_id(tes_core_t* core, const tes_instr_t* in) {
  tes_words(core, &in->out)->i = tes_pod_core(core)->number;
  return TES_PROGRESS_GO;
}

static tes_progress_t run_subcore_id(tes_core_t* core, const tes_instr_t* in) {
  tes_words(core, &in->out)->i = tes_pod_core(core)->subcore;
  return TES_PROGRESS_GO;
}

TES_TPU_OPCODE(TPU_CORE_ID, .run = run_core_id);
TES_TPU_OPCODE(TPU_SUBCORE_ID, .run = run_subcore_id);
TES_TPU_OPCODE(TPU_REQUEST_P_STATE, .translate = ignore_request);
