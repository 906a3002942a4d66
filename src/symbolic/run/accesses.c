// Loads, stores, and the verifier's controls that name memory, by the rules of src/machine/ops.

#include "src/ir/ops.h"
#include "src/machine/ops/details.h"
#include "src/symbolic/run/memory.h"

// A fault unless the view's address is sound, given that it `is_used`.
static void check_address(tes_merged_t* run, const tes_sym_view_t* view, tes_sym_t is_used) {
  tes_sym_t doubt = tes_sym_or(run->table, view->offset_doubt, view->size_doubt);
  tes_merged_fault(run, TES_VERDICT_BOUNDS, tes_sym_and(run->table, is_used, doubt));
}

static void touch(tes_merged_t* run, const tes_sym_access_t* access, bool writes) {
  tes_sym_memory_t* memory = access->view->memory;
  if (!memory->is_shared && tes_sym_is_false(tes_sym_memory_is_busy(run, memory, writes))) return;
  tes_sym_memory_touch(run, access->view, tes_sym_access_covers(run, access, memory->watched, NULL),
                       writes);
}

static tes_sym_access_t find_box(tes_merged_t* run, const tes_instr_t* in, int view_index) {
  const tes_access_detail_t* box = in->detail;
  tes_sym_view_t* view =
      tes_sym_view_copy(run, tes_merged_operand(run, &in->args[view_index])->view);
  tes_sym_access_t access = {.view = view};
  for (int d = 0; d < view->rank; d++) {
    tes_element_t index = box->is_indexed ? tes_merged_scalar(run, &in->args[view_index + 1 + d])
                                          : (tes_element_t){run->no, run->no};
    tes_sym_view_slice(run, view, d, index.value, tes_merged_int(run, box->sizes[d]),
                       (int)box->steps[d]);
    view->offset_doubt = tes_sym_or(run->table, view->offset_doubt, index.doubt);
    access.dims[d] = box->sizes[d];
  }
  return access;
}

// What is out of range is poison, and no fault until it is used.
static void run_load(tes_merged_t* run, const tes_instr_t* in) {
  tes_sym_access_t access = find_box(run, in, 0);
  check_address(run, access.view, run->yes);
  touch(run, &access, false);
  tes_datum_t tile = tes_sym_access_read(run, &access);
  if (in->out.count == 1 && tile.elements && tes_merged_follows(run, &in->out)) {
    tes_element_t element = tes_lazy_element(run, tile.elements, run->no);
    tes_poison_token_t doubt = tes_token_at(tes_merged_in_context(run, element.doubt), run->no);
    tes_merged_give(run, in,
                    (tes_datum_t){.scalar = tes_merged_in_context(run, element.value),
                                  .token = tes_token_settle(run, doubt)});
    return;
  }
  tes_poison_token_t token =
      tes_token_either(run, tile.token, tes_sym_access_overrun(run, &access));
  tes_merged_give_tile(run, in, tile.elements, tes_token_settle(run, token));
}

static void run_store(tes_merged_t* run, const tes_instr_t* in) {
  const tes_access_detail_t* box = in->detail;
  tes_sym_access_t access = find_box(run, in, 1);
  for (int d = 0; d < access.view->rank; d++) {
    if (box->steps[d] == 0 && box->sizes[d] > 1) {
      tes_merged_refuse(run, "this stores several elements to one place");
    }
  }
  tes_merged_fault(run, TES_VERDICT_RACE, tes_merged_int(run, access.view->no_store));
  tes_sym_t is_used = run->yes;
  tes_sym_t overruns = tes_sym_not(run->table, tes_sym_view_fits(run, access.view, false));
  if (box->is_masked) {
    const tes_operand_t* mask = &in->args[in->arg_count - 1];
    access.mask = tes_merged_operand(run, mask);
    tes_merged_fault(run, TES_VERDICT_UNINIT, tes_token_exists(run, access.mask->token));
    tes_sym_t any = tes_sym_variable(run->table, 0, mask->count - 1);
    is_used = tes_sym_not(
        run->table,
        tes_sym_is_zero(run->table, tes_datum_element(run, access.mask, TES_BOOL, any).value));
    overruns = tes_token_exists(run, tes_sym_access_overrun(run, &access));
  }
  check_address(run, access.view, is_used);
  tes_merged_fault(run, TES_VERDICT_BOUNDS, overruns);
  touch(run, &access, true);
  tes_sym_access_write(run, &access, tes_merged_operand(run, &in->args[0]));
}

// For an op that takes a whole view, which may point anywhere if it is empty.
static tes_sym_access_t check_whole(tes_merged_t* run, const tes_operand_t* operand) {
  tes_sym_table_t* t = run->table;
  const tes_sym_view_t* view = tes_merged_operand(run, operand)->view;
  tes_sym_t is_used = tes_sym_not(t, tes_sym_view_is_empty(run, view));
  check_address(run, view, is_used);
  tes_merged_fault(run, TES_VERDICT_BOUNDS,
                   tes_sym_and(t, is_used, tes_sym_not(t, tes_sym_view_fits(run, view, false))));
  return tes_sym_access_of(view);
}

static void run_discard(tes_merged_t* run, const tes_instr_t* in) {
  tes_sym_access_t access = check_whole(run, &in->args[0]);
  tes_sym_access_discard(run, &access, false);
}

static void run_pretend(tes_merged_t* run, const tes_instr_t* in) {
  MlirAttribute flag = tes_op_attribute(in->op, "unwritten");
  bool is_unwritten = !mlirAttributeIsNull(flag) && tes_attribute_int(flag, 1) != 0;
  for (int i = 0; i < in->arg_count; i++) {
    tes_sym_access_t access = check_whole(run, &in->args[i]);
    tes_merged_fault(run, TES_VERDICT_BOUNDS,
                     tes_sym_or(run->table, access.view->size_doubt,
                                tes_sym_view_has_negative_size(run, access.view)));
    if (is_unwritten) {
      tes_sym_access_discard(run, &access, true);
      continue;
    }
    touch(run, &access, i >= in->immediate);
    if (i < in->immediate) {
      tes_merged_fault(run, TES_VERDICT_UNINIT,
                       tes_token_exists(run, tes_sym_access_read(run, &access).token));
    } else {
      const tes_lazy_t* unknown =
          tes_lazy_unknown(run, access.view->dtype, (tes_poison_token_t){0}, "what pretend wrote");
      tes_sym_access_write(run, &access, &(tes_datum_t){.elements = unknown});
    }
  }
}

bool tes_merged_run_access(tes_merged_t* run, const tes_instr_t* in) {
  switch (in->opcode->kind) {
    case TES_OP_TES_LOAD:
    case TES_OP_MEMREF_LOAD:
    case TES_OP_VECTOR_LOAD:
    case TES_OP_TPU_STRIDED_LOAD:
    case TES_OP_TPU_VECTOR_LOAD:
      run_load(run, in);
      return true;
    case TES_OP_TES_STORE:
    case TES_OP_MEMREF_STORE:
    case TES_OP_VECTOR_STORE:
    case TES_OP_TPU_STRIDED_STORE:
    case TES_OP_TPU_VECTOR_STORE:
      run_store(run, in);
      return true;
    case TES_OP_TES_DISCARD:
      run_discard(run, in);
      return true;
    case TES_OP_TES_PRETEND:
      run_pretend(run, in);
      return true;
    default:
      return false;
  }
}
