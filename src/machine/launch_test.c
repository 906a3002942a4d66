// Launches of several parts: a TensorCore and a scalar subcore that share a semaphore and an array.

#include <string.h>

#include "src/ir/ops.h"
#include "src/machine/machine.h"
#include "tests/harness/test.h"

enum { PRODUCER, CONSUMER, KERNELS };
enum { SEMAPHORE, SHARED, RESULT, BUFFERS };

typedef struct {
  tes_diag_t diag;
  tes_ir_t* ir;
  tes_argument_t arguments[BUFFERS];
  tes_kernel_t kernels[KERNELS];
  tes_machine_t* machine;
  tes_trace_t* trace;
  tes_machine_buffer_t* buffers[BUFFERS];
  tes_launch_part_t parts[KERNELS];
} fixture_t;

static void add_part(fixture_t* f, int which, tes_core_kind_t kind, const char* attributes,
                     const char* body) {
  const char* text =
      tes_format(f->diag.arena,
                 "!t = memref<1xi32, #tpu.memory_space<hbm>>\n"
                 "!s = memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>\n"
                 "func.func @k(%%sem: !s, %%shared: !t, %%result: !t) attributes {%s} {\n"
                 "%%0 = arith.constant 0 : index %%one = arith.constant 1 : i32 %s return }",
                 attributes, body);
  tes_kernel_t* kernel = &f->kernels[which];
  *kernel = (tes_kernel_t){.name = which == PRODUCER ? "producer" : "consumer",
                           .arguments = f->arguments,
                           .output_count = BUFFERS,
                           .core_kind = kind,
                           .cores = 1,
                           .collective_id = -1};
  ASSERT_EQ(tes_ir_parse(f->ir, "k.mlir", (tes_bytes_t){text, strlen(text)}, &kernel->module),
            TES_OK);
  kernel->function = mlirBlockGetFirstOperation(mlirModuleGetBody(kernel->module));
  tes_code_t* code = NULL;
  ASSERT_EQ(tes_code_decode(f->ir, kernel, &code), TES_OK);
  f->parts[which] = (tes_launch_part_t){code, tes_code_cores(code), f->buffers};
}

static void create(fixture_t* f, tes_machine_mode_t mode) {
  *f = (fixture_t){.diag = {.arena = tes_arena_create()},
                   .arguments = {{.name = "sem"}, {.name = "shared"}, {.name = "result"}}};
  f->ir = tes_ir_create(&f->diag);
  f->trace = tes_trace_create(f->diag.arena);
  tes_machine_options_t options = {tes_chip_find("tpu_v6e"), 1, mode, .trace = f->trace};
  f->machine = tes_machine_create(&f->diag, &options);
  for (int i = 0; i < BUFFERS; i++) {
    tes_buffer_options_t buffer = {.name = f->arguments[i].name,
                                   .shape = {TES_I32, 1, {1}},
                                   .space = TES_SPACE_HBM,
                                   .has_values = mode == TES_MACHINE_SIMULATE};
    if (i == SEMAPHORE) {
      buffer.shape = (tes_shape_t){.dtype = TES_SEMAPHORE};
      buffer.space = TES_SPACE_SEMAPHORE;
    }
    ASSERT_EQ(tes_machine_buffer_create(f->machine, &buffer, &f->buffers[i]), TES_OK);
  }
  // Each waits for the other, so neither can finish alone.
  add_part(f, PRODUCER, TES_CORE_TENSOR, "",
           "\"tpu.sem_wait\"(%sem, %one) : (!s, i32) -> ()\n"
           "%x = arith.constant 42 : i32 memref.store %x, %shared[%0] : !t\n"
           "%two = arith.constant 2 : i32 \"tpu.sem_signal\"(%sem, %two) : (!s, i32) -> ()\n");
  add_part(f, CONSUMER, TES_CORE_SPARSE_SCALAR, "",
           "\"tpu.sem_signal\"(%sem, %one) : (!s, i32) -> ()\n"
           "%two = arith.constant 2 : i32 \"tpu.sem_wait\"(%sem, %two) : (!s, i32) -> ()\n"
           "%x = memref.load %shared[%0] : !t memref.store %x, %result[%0] : !t\n");
}

static void release(fixture_t* f) {
  tes_machine_destroy(f->machine);
  tes_ir_destroy(f->ir);
  tes_arena_destroy(f->diag.arena);
}

static const char* first_message(const fixture_t* f) {
  return f->diag.messages.count ? f->diag.messages.items[0].text : "";
}

TEST(launch, its_parts_run_together) {
  fixture_t f;
  create(&f, TES_MACHINE_SIMULATE);
  EXPECT_EQ(tes_machine_launch(f.machine, f.parts, KERNELS), TES_OK);
  EXPECT_EQ(tes_machine_finish(f.machine), TES_OK);
  EXPECT_EQ(*(const int32_t*)tes_machine_buffer_data(f.buffers[RESULT], 0), 42);
  release(&f);
}

TEST(launch, either_part_alone_is_a_deadlock) {
  for (int which = 0; which < KERNELS; which++) {
    fixture_t f;
    create(&f, TES_MACHINE_SIMULATE);
    EXPECT_EQ(tes_machine_launch(f.machine, &f.parts[which], 1), TES_FINDING);
    EXPECT_CONTAINS(first_message(&f),
                    which == PRODUCER ? "deadlock: device 0" : "deadlock: SparseCore 0");
    release(&f);
  }
}

TEST(launch, its_parts_enter_the_same_launch_on_lanes_of_their_own) {
  fixture_t f;
  create(&f, TES_MACHINE_TRACE);
  EXPECT_EQ(tes_machine_launch(f.machine, f.parts, KERNELS), TES_OK);
  EXPECT_EQ(f.trace->lanes.count, KERNELS);
  int entered[KERNELS] = {0};
  for (size_t i = 0; i < f.trace->events.count; i++) {
    const tes_event_t* event = &f.trace->events.items[i];
    if (event->kind != TES_EVENT_ENTER || !EXPECT_TRUE(event->lane < KERNELS)) continue;
    EXPECT_EQ(event->amount, 0);
    entered[event->lane]++;
  }
  EXPECT_TRUE(entered[PRODUCER] == 1 && entered[CONSUMER] == 1);
  release(&f);
}

// The verifier must then show that the write and the read come in one order only.
TEST(launch, says_whether_one_parts_control_reads_what_another_writes) {
  static const char* const bodies[] = {
      "%x = memref.load %result[%0] : !t",
      "%x = memref.load %shared[%0] : !t",
  };
  for (int reads_shared = 0; reads_shared < 2; reads_shared++) {
    fixture_t f;
    create(&f, TES_MACHINE_TRACE);
    tes_machine_buffer_reset(f.buffers[RESULT]);
    add_part(&f, PRODUCER, TES_CORE_TENSOR, "", "memref.store %one, %shared[%0] : !t");
    add_part(&f, CONSUMER, TES_CORE_SPARSE_SCALAR, "",
             tes_format(f.diag.arena, "%s \"cf.assert\"(%%x) : (i32) -> ()", bodies[reads_shared]));
    tes_machine_launch(f.machine, f.parts, KERNELS);
    EXPECT_EQ(f.trace->control_reads_writable, reads_shared);
    release(&f);
  }
}

TEST(launch, a_part_says_how_many_cores_run_it) {
  fixture_t f;
  create(&f, TES_MACHINE_TRACE);
  add_part(&f, CONSUMER, TES_CORE_SPARSE_SCALAR, "", "");
  f.parts[CONSUMER].cores = 2;
  EXPECT_EQ(tes_machine_launch(f.machine, &f.parts[CONSUMER], 1), TES_OK);
  EXPECT_EQ(f.trace->lanes.count, 2);
  release(&f);
}

TEST(launch, refuses_two_parts_on_the_same_cores) {
  fixture_t f;
  create(&f, TES_MACHINE_SIMULATE);
  add_part(&f, CONSUMER, TES_CORE_TENSOR, "", "");
  EXPECT_EQ(tes_machine_launch(f.machine, f.parts, KERNELS), TES_INVALID);
  EXPECT_CONTAINS(first_message(&f), "producer and consumer cannot run on the same cores");
  release(&f);
}

TEST(launch, refuses_parts_for_two_kinds_of_chip) {
  fixture_t f;
  create(&f, TES_MACHINE_SIMULATE);
  add_part(&f, CONSUMER, TES_CORE_TENSOR, "hopper.grid = array<i64: 1>", "");
  EXPECT_EQ(tes_machine_launch(f.machine, f.parts, KERNELS), TES_INVALID);
  EXPECT_CONTAINS(first_message(&f), "another kind of chip");
  release(&f);
}
