// Sizes of shapes, and copies between an array and a box of another.

#include "src/base/array.h"

#include <inttypes.h>
#include <string.h>

bool tes_shape_is_valid(const tes_shape_t* shape) {
  if (shape->rank < 0 || shape->rank > TES_MAX_RANK) return false;
  int64_t room = (int64_t)1 << 48;
  for (int i = 0; i < shape->rank; i++) {
    if (shape->dims[i] < 0 || shape->dims[i] >= room) return false;
    if (shape->dims[i] > 1) room = (room - 1) / shape->dims[i] + 1;
  }
  return true;
}

int64_t tes_shape_elements(const tes_shape_t* shape) {
  int64_t elements = 1;
  for (int i = 0; i < shape->rank; i++) elements *= shape->dims[i];
  return elements;
}

int64_t tes_shape_bytes(const tes_shape_t* shape) {
  return tes_shape_elements(shape) * tes_dtype_bytes(shape->dtype);
}

bool tes_shape_equal(const tes_shape_t* a, const tes_shape_t* b) {
  return a->dtype == b->dtype && a->rank == b->rank &&
         memcmp(a->dims, b->dims, (size_t)a->rank * sizeof a->dims[0]) == 0;
}

const char* tes_shape_format(tes_arena_t* arena, const tes_shape_t* shape) {
  tes_text_t text = {.arena = arena};
  tes_text_printf(&text, "%s[", tes_dtype_name(shape->dtype));
  for (int i = 0; i < shape->rank; i++) {
    if (i > 0) tes_text_puts(&text, ", ");
    if (shape->dims[i] == TES_DYNAMIC) {
      tes_text_puts(&text, "?");
    } else {
      tes_text_printf(&text, "%" PRId64, shape->dims[i]);
    }
  }
  tes_text_puts(&text, "]");
  return text.data;
}

tes_status_t tes_array_allocate(tes_diag_t* diag, const tes_shape_t* shape,
                                tes_array_t* out_array) {
  void* data = tes_shape_is_valid(shape)
                   ? tes_arena_try_alloc(diag->arena, (size_t)tes_shape_bytes(shape))
                   : NULL;
  if (!data) {
    return tes_error(diag, TES_NOWHERE, "not enough memory for an array of %s",
                     tes_shape_format(diag->arena, shape));
  }
  *out_array = (tes_array_t){*shape, data};
  return TES_OK;
}

// The byte offset in `whole` of a row of `block`.
static int64_t row_offset(const tes_shape_t* whole, const int64_t* offsets,
                          const tes_shape_t* block, int64_t row) {
  int64_t offset = 0;
  int64_t stride = tes_dtype_bytes(whole->dtype);
  for (int i = block->rank - 1; i >= 0; i--) {
    offset += offsets[i] * stride;
    if (i < block->rank - 1) {
      offset += row % block->dims[i] * stride;
      row /= block->dims[i];
    }
    stride *= whole->dims[i];
  }
  return offset;
}

static void copy_rows(const tes_array_t* whole, const int64_t* offsets, const tes_array_t* block,
                      bool into_whole) {
  const tes_shape_t* shape = &block->shape;
  int64_t row_bytes =
      (shape->rank ? shape->dims[shape->rank - 1] : 1) * tes_dtype_bytes(shape->dtype);
  int64_t rows = row_bytes ? tes_shape_bytes(shape) / row_bytes : 0;
  for (int64_t row = 0; row < rows; row++) {
    char* outer = (char*)whole->data + row_offset(&whole->shape, offsets, shape, row);
    char* inner = (char*)block->data + row * row_bytes;
    memcpy(into_whole ? outer : inner, into_whole ? inner : outer, (size_t)row_bytes);
  }
}

void tes_array_extract(const tes_array_t* whole, const int64_t* offsets, tes_array_t* block) {
  copy_rows(whole, offsets, block, false);
}

void tes_array_insert(tes_array_t* whole, const int64_t* offsets, const tes_array_t* block) {
  copy_rows(whole, offsets, block, true);
}

const void* tes_array_stretch(const tes_array_t* whole, const int64_t* offsets,
                              const tes_shape_t* block) {
  bool has_rows = false;
  for (int i = 0; i < block->rank; i++) {
    if (block->dims[i] == 0 || (has_rows && block->dims[i] != whole->shape.dims[i])) return NULL;
    has_rows |= block->dims[i] > 1;
  }
  return (const char*)whole->data + row_offset(&whole->shape, offsets, block, 0);
}
