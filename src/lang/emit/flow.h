// Regions, and how variables pass through them.
//
// Which variables a region assigns is known only once it has been emitted, since it may call
// blocks. So its ops go into a block of their own, and the op that owns it is built afterwards.

#ifndef TESSERA_LANG_EMIT_FLOW_H_
#define TESSERA_LANG_EMIT_FLOW_H_

#include "src/lang/emit/emitter.h"

typedef TES_VEC(MlirValue) tes_value_list_t;

typedef enum {
  TES_BODY_SCOPE,   // runs once
  TES_BODY_BRANCH,  // runs at most once
  TES_BODY_LOOP,    // gets the variables as arguments
} tes_body_kind_t;

typedef struct {
  tes_body_kind_t kind;
  MlirBlock block;
  MlirBlock outer;
  size_t count;         // variables that were in scope
  MlirValue* on_entry;  // by variable; null for one that holds an error
  MlirValue* on_exit;   // null for one that the region left alone
  size_t outer_frozen;
  const char* outer_frozen_by;
} tes_body_t;

// Until it is closed, ops go into the region, whose first arguments have the types `leading`.
tes_body_t tes_body_open(tes_emitter_t* e, tes_body_kind_t kind, tes_types_t leading);

// Forbids assigning outer variables in the region. `construct` is for the message.
void tes_body_freeze(tes_emitter_t* e, const char* construct);

// Variables go back to their values on entry.
void tes_body_close(tes_emitter_t* e, tes_body_t* region);

// Ends a closed region's block with this op.
void tes_body_terminate(tes_emitter_t* e, const tes_body_t* region, tes_op_kind_t kind,
                        tes_values_t operands);

// Builds `op` around closed regions, which it then owns.
MlirOperation tes_body_attach(tes_emitter_t* e, tes_op_t op, const tes_body_t* regions, int count);

// Builds an op that runs one of `arms` and gives the variables their values after it. Each arm also
// yields its `extra` values, which are the op's first results.
MlirOperation tes_body_merge(tes_emitter_t* e, tes_op_t op, tes_op_kind_t terminator,
                             const tes_body_t* arms, const tes_values_t* extra, int count);

// Builds a loop whose last region is its body. The variables that the body assigns are added to the
// operands, yielded, and take the results. Other regions are the caller's to terminate, before.
MlirOperation tes_body_loop(tes_emitter_t* e, tes_op_t op, tes_op_kind_t terminator,
                            const tes_body_t* regions, int count);

// Drops from a loop's region the arguments for variables that `body` leaves alone.
void tes_body_prune(const tes_body_t* region, const tes_body_t* body);

// The extents of `parallel` or `pipeline`, and a region that has their indices bound.
tes_value_list_t tes_emit_extents(tes_emitter_t* e, const tes_stmt_t* stmt);
tes_body_t tes_body_open_grid(tes_emitter_t* e, tes_body_kind_t kind, const tes_stmt_t* stmt,
                              tes_types_t after_indices);
MlirAttribute tes_emit_index_names(tes_emitter_t* e, const tes_stmt_t* stmt);

#endif  // TESSERA_LANG_EMIT_FLOW_H_
