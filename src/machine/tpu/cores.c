// How a TPU's cores are named, started and run.

#include "src/machine/core/decode.h"
#include "src/machine/core/record.h"
#include "src/machine/tpu/dma_size.h"
#include "src/machine/tpu/tpu.h"

static tes_status_t begin_code(tes_decoder_t* d) {
  const tes_kernel_t* kernel = d->code->kernel;
  if (kernel->core_kind == TES_CORE_SPARSE_VECTOR) {
    return tes_fail(d->ir->diag, TES_INCONCLUSIVE, kernel->loc,
                    "cannot check or simulate %s: SparseCore's vector subcores are not modelled",
                    kernel->name);
  }
  d->code->loads_may_overrun = true;
  d->code->cores = TES_MAX(kernel->cores, 1);
  // Pallas's isnan relies on this.
  d->code->nan_is_unequal = kernel->core_kind == TES_CORE_TENSOR;
  return TES_OK;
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

static void init_core(tes_core_t* core, int number) {
  tes_machine_t* machine = core->machine;
  const tes_kernel_t* kernel = core->team->code->kernel;
  bool is_tensor_core = kernel->core_kind == TES_CORE_TENSOR;
  if (!machine->chip_state) machine->chip_state = TES_NEW(machine->arena, tes_pod_t);
  core->chip_state = TES_NEW(machine->arena, tes_pod_core_t);
  core->name = is_tensor_core ? tes_record_core_name(machine, core->device, number)
                              : tes_format(tes_record_arena(machine), "SparseCore %d of device %d",
                                           number, core->device);
  core->home_name = core->name;
  // Of a chip's two TensorCores, only the first waits at the device barrier.
  core->waits_for_all_devices =
      tes_kernel_has_device_barrier(kernel) && (number == 0 || !is_tensor_core);
  if (machine->trace) {
    core->lane = tes_record_lane(machine, core->device, kernel->core_kind, number, core->name);
  }
}

static tes_memory_t* find_barrier(tes_core_t* core, const tes_root_t* root) {
  const tes_kernel_t* kernel = core->team->code->kernel;
  int key[] = {kernel->collective_id, (int)kernel->core_kind, core->device, core->index};
  tes_machine_t* machine = core->machine;
  tes_map_value_t* barrier =
      tes_map_insert(machine->arena, &tes_pod(machine)->barriers, key, sizeof key);
  if (!barrier->pointer) barrier->pointer = tes_core_create_memory(core, root);
  return barrier->pointer;
}

static bool run_launch(tes_machine_t* machine, tes_teams_t teams) {
  tes_cores_t groups[TES_MAX_LAUNCH_PARTS] = {0};
  for (size_t i = 0; i < teams.count; i++) {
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
    .check_launch = check_launch,
    .init_core = init_core,
    .find_lasting_memory = find_barrier,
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

TES_TPU_OPCODE(TPU_REQUEST_P_STATE, .translate = ignore_request);
