// Programs, the kernels that they launch, and the buffers that both work on.
//
// A file with one kernel is a program of one launch. A kernel's arguments are the buffers that its
// body turns out to use: one with contents is an input, one that it writes is an output, and one
// that is both is an input and an output that aliases it.

#ifndef TESSERA_LANG_EMIT_KERNEL_H_
#define TESSERA_LANG_EMIT_KERNEL_H_

#include "src/lang/emit/arguments.h"
#include "src/lang/emit/emitter.h"

struct tes_buffer_t {
  tes_argument_t as_input;
  tes_argument_t as_output;  // differs only where an output aliases an input
  int value;                 // the program's value that holds its present contents, or -1
  MlirAttribute attributes;  // for a Hopper argument, or null

  // For the kernel that is being emitted:
  MlirValue argument;  // null until it is used
  bool written;
  int position;  // among the final arguments
};

typedef TES_VEC(tes_buffer_t*) tes_buffers_t;

typedef struct {
  const tes_definition_t* binding;
  int buffers;
  int prefetched;
  bool clip;
  tes_buffer_t* slots;  // these two are NULL unless an earlier kernel fills the window
  tes_buffer_t* semaphores;
} tes_window_decl_t;

typedef struct {
  MlirOperation op;
  TES_VEC(tes_window_decl_t) windows;
  bool is_prefetched;
} tes_pipeline_record_t;

// A call of `prefetch`. The kernel is emitted twice: first only to start the copies.
struct tes_prefetch_t {
  const tes_routine_t* kernel;
  tes_term_t arguments;
  int* values;            // the arguments' contents when the copies started
  tes_buffers_t storage;  // each window's slots and semaphores, in the order of the text
  enum { TES_PREFETCH_STARTING, TES_PREFETCH_IN_FLIGHT, TES_PREFETCH_FINISHED } phase;
};

struct tes_kernel_state_t {
  tes_kernel_t* kernel;
  MlirBlock body;  // its arguments are the buffers in the order of their first use
  int body_nesting;
  tes_buffers_t used;  // of the program
  tes_buffers_t written;
  tes_buffers_t scratch;
  TES_VEC(tes_pipeline_record_t) pipelines;
  TES_VEC(tes_attribute_t) attributes;
  tes_prefetch_t* prefetch;  // or NULL
  size_t storage_taken;
  bool in_parallel;
  bool is_explicit_hopper;
  bool is_clause;  // no kernel, but a `requires` clause that is emitted like one
};

// buffers.c

typedef enum { TES_DECLARES_INPUT, TES_DECLARES_OUTPUT, TES_DECLARES_SCRATCH } tes_declares_t;

// `name: type options`.
typedef struct {
  tes_argument_t argument;
  bool states_space;
  bool replicated;
  tes_term_t alias;          // a reference, or TES_TERM_NONE
  MlirAttribute attributes;  // for a Hopper argument, or null
} tes_declaration_t;

bool tes_emit_declaration(tes_emitter_t* e, const tes_definition_t* binding,
                          tes_declares_t declares, tes_declaration_t* out_declaration);

// The space that an `in` option asks for, as the target has it; `fallback` if there is none.
tes_space_t tes_argument_space(tes_arguments_t* a, int i, tes_space_t fallback);

tes_buffer_t* tes_buffer_create(tes_emitter_t* e, tes_argument_t argument);    // without contents
tes_buffer_t* tes_buffer_allocate(tes_emitter_t* e, tes_argument_t argument);  // by a step
void tes_buffer_renew(tes_emitter_t* e, tes_buffer_t* buffer, const char* name);  // a new value
tes_term_t tes_buffer_term(tes_buffer_t* buffer, const char* name);

// A reference's memref.
MlirValue tes_emit_ref(tes_emitter_t* e, tes_term_t ref);

// To call before a store or a copy to `ref`. False if it may not be written.
bool tes_emit_will_write(tes_emitter_t* e, tes_term_t ref);

// Whether scratch here needs a region of its own, rather than an argument.
bool tes_emit_scratch_is_scoped(const tes_emitter_t* e);
void tes_emit_scratch(tes_emitter_t* e, const tes_stmt_t* stmt);

// kernel.c

// Whether a kernel is being emitted, and is for vector subcores.
bool tes_emit_on_vector_subcore(const tes_emitter_t* e);

// Emits the kernel, whose arguments are bound in the present frame, and adds its launch. With
// `takes_all`, every argument is one of the kernel's, in order, whether it is used or not.
void tes_emit_launch(tes_emitter_t* e, const tes_routine_t* routine, tes_arguments_t* options,
                     tes_prefetch_t* prefetch, bool takes_all);
tes_arguments_t* tes_emit_kernel_options(tes_emitter_t* e, const tes_routine_t* kernel);
enum { TES_OPTION_DEVICES };  // the first of both a kernel's and a program's options

// launch.c

// Makes the function, and the program's step. The state's body has had no error.
void tes_emit_finish_kernel(tes_emitter_t* e, tes_kernel_state_t* state);

// program.c

// Fills `e->program` from a kernel or a program.
void tes_emit_entry(tes_emitter_t* e, const tes_routine_t* entry);
void tes_emit_inline_kernel(tes_emitter_t* e, const tes_stmt_t* stmt);
tes_term_t tes_emit_kernel_call(tes_emitter_t* e, const tes_routine_t* kernel, tes_term_t arguments,
                                tes_prefetch_t* prefetch);

// requires.c

// Adds a routine's clauses to the program's precondition. Its inputs are bound in the present
// frame.
void tes_emit_requires(tes_emitter_t* e, const tes_routine_t* routine);
bool tes_emit_in_clause(const tes_emitter_t* e);

// prefetch.c

tes_term_t tes_emit_start_prefetch(tes_emitter_t* e, const tes_routine_t* kernel,
                                   tes_term_t arguments);
tes_term_t tes_emit_finish_prefetch(tes_emitter_t* e, tes_prefetch_t* prefetch);
bool tes_emit_is_starting_prefetch(const tes_emitter_t* e);

// Gives a prefetched window of this shape storage that outlives the kernel.
void tes_emit_window_storage(tes_emitter_t* e, tes_window_decl_t* window, tes_shape_t shape,
                             tes_space_t space);

// Leaves in the body only the prefetching pipelines and what they need.
void tes_emit_keep_only_prefetch(tes_emitter_t* e, tes_kernel_state_t* state);

// pipeline.c and run_ahead.c

// Sets a pipeline's `windows` attribute, once the buffers have their positions.
void tes_emit_describe_windows(tes_emitter_t* e, const tes_pipeline_record_t* pipeline);

// Checks that the positions of all windows can be computed before their steps.
void tes_emit_check_run_ahead(tes_emitter_t* e, const tes_kernel_state_t* state);

#endif  // TESSERA_LANG_EMIT_KERNEL_H_
