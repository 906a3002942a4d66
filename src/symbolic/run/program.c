// The host's part of a merged run, as src/driver/execution plays it for the machine.

#include "src/symbolic/run/memory.h"

enum { MAX_ELEMENTS_LOOKED_UP = 1 << 14 };

typedef struct {
  tes_merged_t* run;
  const tes_program_t* program;
  tes_sym_memory_t** memories;  // by value
  int* uses;                    // by value: how many are to come
  bool has_control;             // then values are copied, and never share memory for long
  bool keeps_semaphores;        // some outlive a kernel
  TES_VEC(tes_sym_memory_t*) semaphores;
} host_t;

// --- Arrays that are given -----------------------------------------------------------------------

// An input, or a constant.
typedef struct {
  tes_lazy_t lazy;
  tes_merged_t* run;
  const char* name;
  tes_shape_t shape;  // on the device
  const tes_port_t* port;
  int input;
  const void* constant;
} given_t;

// The first device's part starts at the global array's first element.
static int64_t global_index(const given_t* given, int64_t index) {
  if (!given->port->split_count) return index;
  int64_t global = 0;
  int64_t stride = 1;
  for (int d = given->shape.rank - 1; d >= 0; stride *= given->port->global.dims[d--]) {
    global += index % given->shape.dims[d] * stride;
    index /= given->shape.dims[d];
  }
  return global;
}

static tes_sym_t given_element(void* context, int64_t index) {
  const given_t* given = context;
  tes_dtype_t dtype = given->shape.dtype;
  tes_sym_t value =
      given->constant
          ? tes_merged_int(given->run,
                           (int64_t)tes_element_load(dtype, (const char*)given->constant +
                                                                index * tes_dtype_bytes(dtype)))
          : tes_domain_element(given->run->domain, given->input, global_index(given, index));
  return value ? tes_sym_wrap(given->run->table, value, tes_number_bits(dtype), true) : NULL;
}

static tes_element_t find_given(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  const given_t* given = (const given_t*)lazy;
  int64_t candidates = (index->high - index->low) / TES_MAX(tes_sym_stride(index), 1);
  tes_sym_t value = NULL;
  if (candidates < MAX_ELEMENTS_LOOKED_UP && tes_merged_spend(run, candidates)) {
    value = tes_sym_look_up(run->table, index, tes_shape_elements(&given->shape), given_element,
                            (void*)given);
  }
  if (!value) {
    const char* what =
        tes_format(run->arena, "an element of %s, which is too large to follow", given->name);
    value = tes_merged_guess_word(run, given->shape.dtype, what);
  }
  return (tes_element_t){value, run->no};
}

static void fill_given(tes_merged_t* run, tes_sym_memory_t* memory, given_t given) {
  given.lazy.find = find_given;
  given.run = run;
  given.name = memory->name;
  given.shape = memory->shape;
  bool has_elements = tes_shape_elements(&memory->shape) > 0;
  tes_sym_memory_fill(run, memory,
                      has_elements ? tes_arena_copy(run->arena, &given, sizeof given) : NULL,
                      memory->contents.datum.token, run->no);
  memory->is_hosts = true;
}

// --- Steps ---------------------------------------------------------------------------------------

static tes_sym_memory_t* allocate(host_t* host, int value) {
  const tes_value_t* own = &host->program->values.items[value];
  tes_sym_memory_t* memory = tes_sym_memory_create(host->run, own->name, &own->shape, own->space);
  memory->is_programs = true;
  if (tes_sym_memory_has_semaphores(memory)) TES_PUSH(host->run->arena, &host->semaphores, memory);
  return memory;
}

static tes_sym_memory_t** memories_of(const host_t* host, tes_value_ids_t values) {
  tes_sym_memory_t** memories = TES_NEW_ARRAY(host->run->arena, tes_sym_memory_t*, values.count);
  for (size_t i = 0; i < values.count; i++) memories[i] = host->memories[values.items[i]];
  return memories;
}

static tes_sym_memory_t** allocate_all(host_t* host, tes_value_ids_t values) {
  for (size_t i = 0; i < values.count; i++) {
    host->memories[values.items[i]] = allocate(host, values.items[i]);
  }
  return memories_of(host, values);
}

static void check_host_read(const host_t* host, const tes_sym_memory_t* memory) {
  if (tes_sym_memory_has_semaphores(memory)) {
    tes_merged_refuse(host->run, "the host takes the semaphores %s", memory->name);
  }
  tes_merged_fault(host->run, TES_VERDICT_RACE, tes_sym_memory_is_busy(host->run, memory, false));
}

static void copy_all(const host_t* host, tes_sym_memory_t* const* targets,
                     tes_sym_memory_t* const* sources, size_t count) {
  for (size_t i = 0; i < count && !tes_merged_is_over(host->run); i++) {
    check_host_read(host, sources[i]);
    tes_sym_memory_copy(host->run, targets[i], sources[i]);
    targets[i]->is_hosts = true;
  }
}

static void run_launch(host_t* host, const tes_step_t* step) {
  tes_merged_t* run = host->run;
  size_t inputs = step->operands.count;
  tes_sym_memory_t** buffers =
      TES_NEW_ARRAY(run->arena, tes_sym_memory_t*, inputs + step->results.count);
  for (size_t i = 0; i < inputs; i++) buffers[i] = host->memories[step->operands.items[i]];
  for (size_t i = 0; i < step->results.count; i++) {
    int alias = step->kernel->arguments[inputs + i].alias;
    tes_sym_memory_t* memory =
        alias < 0 || host->has_control ? allocate(host, step->results.items[i]) : buffers[alias];
    if (alias >= 0 && host->has_control) copy_all(host, &memory, &buffers[alias], 1);
    if (alias >= 0) {
      buffers[alias] = memory;
      memory->is_permanent = false;
    }
    host->memories[step->results.items[i]] = buffers[inputs + i] = memory;
  }
  if (run->problem->code_of(run->problem->context, step)) {
    tes_merged_launch(run, step, buffers);
    return;
  }
  for (size_t i = inputs; i < inputs + step->results.count; i++) {
    tes_sym_memory_fill(run, buffers[i], NULL, (tes_poison_token_t){0}, run->no);
  }
}

static void run_host_op(host_t* host, const tes_step_t* step) {
  tes_sym_memory_t** operands = memories_of(host, step->operands);
  tes_sym_memory_t** results = allocate_all(host, step->results);
  bool is_copy = step->host == TES_HOST_COPY ||
                 (step->host == TES_HOST_RESHARD && tes_mesh_devices(&host->program->mesh) == 1);
  if (is_copy) {
    copy_all(host, results, operands, 1);
    return;
  }
  for (size_t i = 0; i < step->operands.count; i++) check_host_read(host, operands[i]);
  for (size_t i = 0; i < step->results.count; i++) results[i]->is_hosts = true;
  tes_merged_run_segment(host->run, step, operands, results);
}

static void run_steps(host_t* host, const tes_steps_t* steps);

// The value of a scalar that the host's control reads: true is 1.
static tes_sym_t decide(const host_t* host, int value) {
  tes_merged_t* run = host->run;
  const tes_sym_memory_t* memory = host->memories[value];
  tes_element_t element =
      tes_datum_element(run, &memory->contents.datum, memory->shape.dtype, run->no);
  tes_merged_fault(run, TES_VERDICT_UNINIT, element.doubt);
  return tes_sym_times(run->table, element.value, memory->shape.dtype == TES_BOOL ? -1 : 1);
}

// All at once, since a block may yield what it carries in another order.
static void run_block(host_t* host, const tes_step_t* step, size_t index, tes_value_ids_t into) {
  const tes_step_block_t* block = &step->blocks.items[index];
  tes_sym_memory_t** targets = memories_of(host, into);
  run_steps(host, &block->steps);
  if (tes_merged_is_over(host->run)) return;
  host->run->loc = &step->loc;
  tes_sym_memory_t** aside = TES_NEW_ARRAY(host->run->arena, tes_sym_memory_t*, into.count);
  for (size_t i = 0; i < into.count; i++) aside[i] = allocate(host, into.items[i]);
  copy_all(host, aside, memories_of(host, block->yields), into.count);
  copy_all(host, targets, aside, into.count);
}

static void close_forks(tes_merged_t* run, size_t count) {
  while (run->forks.count > count) tes_merged_join(run, INT32_MAX);
}

static void run_branch(host_t* host, const tes_step_t* step) {
  tes_merged_t* run = host->run;
  size_t outer_forks = run->forks.count;
  tes_sym_t index = decide(host, step->operands.items[0]);
  allocate_all(host, step->results);
  for (size_t i = 0; i < step->blocks.count; i++) {
    tes_sym_t is_taken = i + 1 == step->blocks.count
                             ? run->yes
                             : tes_sym_equal(run->table, index, tes_merged_int(run, (int64_t)i));
    if (tes_sym_is_false(is_taken)) continue;
    if (!tes_sym_is_true(is_taken)) tes_merged_fork(run, is_taken);
    run_block(host, step, i, step->results);
    if (tes_sym_is_true(is_taken)) break;
    tes_merged_otherwise(run);
  }
  close_forks(run, outer_forks);
}

static void run_loop(host_t* host, const tes_step_t* step) {
  enum { STEPS_PER_TRIP = 100 };
  tes_merged_t* run = host->run;
  size_t outer_forks = run->forks.count;
  copy_all(host, allocate_all(host, step->carried), memories_of(host, step->operands),
           step->carried.count);
  for (int64_t trip = 0; tes_merged_spend(run, STEPS_PER_TRIP); trip++) {
    const tes_step_block_t* test = &step->blocks.items[TES_LOOP_TEST];
    run_steps(host, &test->steps);
    if (tes_merged_is_over(run) || (run->mode == TES_MERGED_AIM && trip == TES_TRIPS_WHEN_AIMING)) {
      break;
    }
    run->loc = &step->loc;
    run->trip = trip;
    tes_sym_t goes_on =
        tes_sym_not(run->table, tes_sym_is_zero(run->table, decide(host, test->yields.items[0])));
    if (tes_merged_is_never(run, TES_TOPIC_TRIP, goes_on)) break;
    if (!tes_sym_is_constant(goes_on)) tes_merged_fork(run, goes_on);
    run_block(host, step, TES_LOOP_BODY, step->carried);
  }
  tes_merged_leave_loop(run, outer_forks, INT32_MAX);
  for (size_t i = 0; i < step->results.count; i++) {
    host->memories[step->results.items[i]] = host->memories[step->carried.items[i]];
  }
}

static void run_step(host_t* host, const tes_step_t* step) {
  switch (step->kind) {
    case TES_STEP_LAUNCH:
    case TES_STEP_PTX:
      run_launch(host, step);
      break;
    case TES_STEP_ALLOCATE:
      allocate_all(host, step->results);
      break;
    case TES_STEP_VIEW:
      host->memories[step->results.items[0]] = host->memories[step->operands.items[0]];
      break;
    case TES_STEP_CONSTANT: {
      tes_sym_memory_t* memory = allocate_all(host, step->results)[0];
      fill_given(host->run, memory, (given_t){.constant = step->constant.data});
      memory->is_permanent = true;
      break;
    }
    case TES_STEP_HOST:
      run_host_op(host, step);
      break;
    case TES_STEP_BRANCH:
      run_branch(host, step);
      break;
    case TES_STEP_LOOP:
      run_loop(host, step);
      break;
  }
}

// XLA frees a buffer after its last use, whatever DMA a kernel has left on it.
static void check_frees(const host_t* host, const tes_step_t* step) {
  size_t count = step->operands.count + step->results.count;
  for (size_t i = 0; i < step->results.count; i++) {
    host->memories[step->results.items[i]]->uses += host->uses[step->results.items[i]];
  }
  for (size_t i = 0; i < step->operands.count; i++) host->memories[step->operands.items[i]]->uses--;
  for (size_t i = 0; i < count; i++) {
    tes_sym_memory_t* memory = host->memories[tes_step_value(step, i)];
    memory->is_xlas |= step->kernel && step->kernel->imported;
    if (memory->uses > 0 || memory->is_permanent || !memory->is_xlas) continue;
    if (!tes_sym_memory_has_semaphores(memory)) tes_sym_memory_check_end(host->run, memory);
  }
}

static void run_steps(host_t* host, const tes_steps_t* steps) {
  for (size_t i = 0; i < steps->count && tes_merged_spend(host->run, 1); i++) {
    host->run->loc = &steps->items[i].loc;
    run_step(host, &steps->items[i]);
    if (host->keeps_semaphores && !host->has_control) check_frees(host, &steps->items[i]);
  }
}

// --- The program ---------------------------------------------------------------------------------

typedef struct {
  bool has_two_cores;
  bool writes_an_operand;  // that no result aliases
} survey_t;

static void survey_launch(host_t* host, const tes_step_t* step, survey_t* found) {
  tes_merged_t* run = host->run;
  const tes_kernel_t* kernel = step->kernel;
  const tes_code_t* code = run->problem->code_of(run->problem->context, step);
  if (run->mode == TES_MERGED_AIM) return;
  if (run->problem->chip->family != TES_FAMILY_TPU) {
    tes_merged_refuse(run, "%s is for a GPU", kernel->name);
  } else if (kernel->core_kind != TES_CORE_TENSOR || kernel->next_part) {
    tes_merged_refuse(run, "%s runs on a SparseCore", kernel->name);
  } else if (!code || step->alone || code->cores > 2) {
    tes_merged_refuse(run, "%s is not modelled", kernel->name);
  }
  if (tes_merged_is_over(run)) return;
  found->has_two_cores |= code->cores > 1;
  for (int i = 0; i < tes_kernel_buffer_count(kernel); i++) {
    host->keeps_semaphores |= kernel->arguments[i].space == TES_SPACE_SEMAPHORE;
    bool is_aliased = i >= kernel->input_count;
    for (int k = kernel->input_count; k < tes_kernel_buffer_count(kernel); k++) {
      is_aliased |= kernel->arguments[k].alias == i;
    }
    found->writes_an_operand |= !is_aliased && code->roots.items[i].is_written;
  }
}

static void survey(host_t* host, const tes_steps_t* steps, survey_t* found) {
  for (size_t i = 0; i < steps->count && !tes_merged_is_over(host->run); i++) {
    const tes_step_t* step = &steps->items[i];
    host->run->loc = &step->loc;
    if (step->kernel) survey_launch(host, step, found);
    host->has_control |= step->blocks.count > 0;
    for (size_t k = 0; k < step->operands.count; k++) host->uses[step->operands.items[k]]++;
    for (size_t k = 0; k < step->blocks.count; k++) {
      survey(host, &step->blocks.items[k].steps, found);
    }
  }
}

static void refuse_what_is_not_modelled(host_t* host) {
  tes_merged_t* run = host->run;
  int devices = tes_mesh_devices(&host->program->mesh);
  if (devices > 1 && run->mode != TES_MERGED_AIM) {
    tes_merged_refuse(run, "the program runs on %d devices", devices);
  }
  survey_t found = {0};
  survey(host, &host->program->steps, &found);
  if (host->keeps_semaphores && (found.has_two_cores || host->has_control)) {
    tes_merged_refuse(run, "semaphores outlive kernels in a program with %s",
                      host->has_control ? "a host's branch or loop" : "two cores");
  }
  if (found.writes_an_operand && host->has_control) {
    tes_merged_refuse(run,
                      "a kernel writes to an operand in a program with a host's branch or loop");
  }
}

// An output that is partly unwritten is no fault, but the verdict warns of it.
static void deliver(const host_t* host) {
  tes_merged_t* run = host->run;
  for (size_t i = 0; i < host->program->outputs.count && !tes_merged_is_over(run); i++) {
    const tes_sym_memory_t* memory = host->memories[host->program->outputs.items[i].value];
    if (tes_sym_memory_has_semaphores(memory)) continue;
    tes_merged_fault(run, TES_VERDICT_UNINIT, tes_token_exists(run, memory->contents.datum.token));
    tes_merged_witness(run, memory->is_unwritten.datum.scalar);
  }
}

// An input keeps its memory from one run of the program to the next, and any poison in it.
static void run_once(host_t* host) {
  const tes_program_t* program = host->program;
  for (size_t i = 0; i < program->inputs.count; i++) {
    const tes_port_t* port = &program->inputs.items[i];
    if (!host->memories[port->value]) host->memories[port->value] = allocate(host, port->value);
    tes_sym_memory_t* memory = host->memories[port->value];
    if (tes_sym_memory_has_semaphores(memory)) continue;
    fill_given(host->run, memory, (given_t){.port = port, .input = (int)i});
    memory->is_permanent = true;
    memory->uses = host->uses[port->value];
  }
  run_steps(host, &program->steps);
  if (host->run->mode == TES_MERGED_AIM) return;
  for (size_t i = 0; i < host->semaphores.count; i++) {
    tes_sym_memory_check_end(host->run, host->semaphores.items[i]);
  }
  deliver(host);
}

void tes_merged_run_program(tes_merged_t* run) {
  const tes_program_t* program = run->problem->program;
  host_t host = {.run = run,
                 .program = program,
                 .memories = TES_NEW_ARRAY(run->arena, tes_sym_memory_t*, program->values.count),
                 .uses = TES_NEW_ARRAY(run->arena, int, program->values.count)};
  for (size_t i = 0; i < program->outputs.count; i++) host.uses[program->outputs.items[i].value]++;
  refuse_what_is_not_modelled(&host);
  for (int i = 0; i < run->problem->launches && !tes_merged_is_over(run); i++) run_once(&host);
  if (run->mode != TES_MERGED_AIM) tes_merged_note_inferred_sizes(run);
}
