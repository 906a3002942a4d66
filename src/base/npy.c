// A file is the magic string, a version, the header's length, a header that is a Python dictionary,
// and the elements:
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (8, 128), }

#include "src/base/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"

// NumPy's own types. The first row for a code is the one that it is read as.
static const struct {
  const char* code;
  tes_dtype_t dtype;
} codes[] = {
    {"b1", TES_BOOL}, {"i1", TES_I8},  {"i2", TES_I16},  {"i4", TES_I32}, {"i8", TES_I64},
    {"u1", TES_U8},   {"u2", TES_U16}, {"u4", TES_U32},  {"u8", TES_U64}, {"f2", TES_F16},
    {"f4", TES_F32},  {"f8", TES_F64}, {"f4", TES_TF32},
};

static const char* code_of(tes_dtype_t dtype) {
  for (size_t i = 0; i < TES_COUNT(codes); i++) {
    if (codes[i].dtype == dtype) return codes[i].code;
  }
  return NULL;
}

typedef struct {
  tes_shape_t shape;
  bool big_endian;
  bool fortran_order;
} header_t;

static const char* skip_spaces(const char* text) { return text + strspn(text, " \t"); }

// The text after "'key':", or "" if the key is absent.
static const char* find_value(const char* header, const char* key) {
  const char* found = strstr(header, key);
  if (!found || !found[strlen(key)]) return "";
  const char* colon = skip_spaces(found + strlen(key) + 1);
  return *colon == ':' ? skip_spaces(colon + 1) : "";
}

static bool parse_dims(const char* text, tes_shape_t* shape) {
  if (*text != '(') return false;
  for (text = skip_spaces(text + 1); isdigit((unsigned char)*text);) {
    if (shape->rank == TES_MAX_RANK) return false;
    char* end = NULL;
    shape->dims[shape->rank++] = strtoll(text, &end, 10);
    text = end + strspn(end, "L, ");
  }
  return *text == ')' && tes_shape_is_valid(shape);
}

static bool find_dtype(const char* code, tes_dtype_t untyped, tes_dtype_t* out_dtype) {
  // ml_dtypes' types are saved as "V" and their size, except that float8_e5m2 says "f1".
  bool is_untyped = tes_streq(code, "V1") || tes_streq(code, "V2") || tes_streq(code, "f1");
  if (is_untyped && !code_of(untyped) && code[1] - '0' == tes_dtype_bytes(untyped)) {
    *out_dtype = untyped;
    return true;
  }
  if (is_untyped && !tes_streq(code, "V1")) {
    *out_dtype = code[0] == 'V' ? TES_BF16 : TES_F8E5M2;
    return true;
  }
  for (size_t i = 0; i < TES_COUNT(codes); i++) {
    if (!tes_streq(code, codes[i].code)) continue;
    *out_dtype = codes[i].dtype == TES_F32 && untyped == TES_TF32 ? TES_TF32 : codes[i].dtype;
    return true;
  }
  return false;
}

static tes_status_t parse_header(tes_diag_t* diag, tes_loc_t loc, const char* text,
                                 tes_dtype_t untyped, header_t* header) {
  const char* descr = find_value(text, "descr");
  const char* order = find_value(text, "fortran_order");
  header->fortran_order = tes_starts_with(order, "True");
  if (!header->fortran_order && !tes_starts_with(order, "False")) {
    return tes_error(diag, loc, "the .npy header has no valid 'fortran_order'");
  }
  if (!parse_dims(find_value(text, "shape"), &header->shape)) {
    return tes_error(diag, loc, "the .npy header has no valid 'shape' of rank %d or less",
                     TES_MAX_RANK);
  }
  if (*descr != '\'' && *descr != '"') {
    return tes_error(diag, loc, "the .npy header's 'descr' is not a plain number type");
  }
  const char* type = tes_arena_copy(diag->arena, descr + 1, strcspn(descr + 1, "'\""));
  header->big_endian = type[0] == '>';
  if (!find_dtype(type + strspn(type, "<>|="), untyped, &header->shape.dtype)) {
    return tes_error(diag, loc, "elements of type '%.20s' cannot be read as %s or any other type",
                     type, tes_dtype_name(untyped));
  }
  return TES_OK;
}

static int64_t fortran_position(const tes_shape_t* shape, int64_t element) {
  int64_t position = 0;
  for (int i = shape->rank - 1; i >= 0; i--) {
    position = position * shape->dims[i] + element % shape->dims[i];
    element /= shape->dims[i];
  }
  return position;
}

static void copy_elements(const header_t* header, const char* from, char* to) {
  if (!header->big_endian && !header->fortran_order) {
    memcpy(to, from, (size_t)tes_shape_bytes(&header->shape));
    return;
  }
  int64_t size = tes_dtype_bytes(header->shape.dtype);
  int64_t count = tes_shape_elements(&header->shape);
  for (int64_t i = 0; i < count; i++) {
    int64_t position = header->fortran_order ? fortran_position(&header->shape, i) : i;
    for (int64_t byte = 0; byte < size; byte++) {
      to[i * size + byte] = from[position * size + (header->big_endian ? size - 1 - byte : byte)];
    }
  }
}

static tes_status_t read_header(tes_diag_t* diag, const char* path, tes_bytes_t file,
                                tes_dtype_t untyped, header_t* header, const char** out_elements) {
  tes_loc_t loc = TES_IN_FILE(path);
  if (file.size < 12 || memcmp(file.data, MAGIC, 6) != 0) {
    return tes_error(diag, loc, "not a .npy file; numpy.save writes one");
  }
  int version = (unsigned char)file.data[6];
  if (version < 1 || version > 3) {
    return tes_error(diag, loc, "the .npy version is %d; 1 to 3 are supported", version);
  }
  size_t start = version == 1 ? 10 : 12;
  uint32_t length = 0;
  memcpy(&length, file.data + 8, start - 8);
  if (length > file.size - start) return tes_error(diag, loc, "the .npy header is cut short");
  const char* text = tes_arena_copy(diag->arena, file.data + start, length);
  TES_TRY(parse_header(diag, loc, text, untyped, header));
  size_t present = file.size - start - length;
  if (present != (size_t)tes_shape_bytes(&header->shape)) {
    return tes_error(diag, loc, "%s takes %" PRId64 " bytes, but the file holds %zu",
                     tes_shape_format(diag->arena, &header->shape), tes_shape_bytes(&header->shape),
                     present);
  }
  *out_elements = file.data + start + length;
  return TES_OK;
}

tes_status_t tes_npy_decode(tes_diag_t* diag, const char* path, tes_bytes_t file,
                            tes_dtype_t untyped, tes_array_t* out_array) {
  header_t header = {0};
  const char* elements = NULL;
  TES_TRY(read_header(diag, path, file, untyped, &header, &elements));
  TES_TRY(tes_array_allocate(diag, &header.shape, out_array));
  copy_elements(&header, elements, out_array->data);
  return TES_OK;
}

tes_status_t tes_npy_read(tes_diag_t* diag, const char* path, tes_dtype_t untyped,
                          tes_array_t* out_array) {
  tes_bytes_t file;
  TES_TRY(tes_file_map(diag, path, TES_NPY_MAX_BYTES, &file));
  header_t header = {0};
  const char* elements = NULL;
  TES_TRY(read_header(diag, path, file, untyped, &header, &elements));
  if (header.big_endian || header.fortran_order || (uintptr_t)elements % 16 != 0) {
    return tes_npy_decode(diag, path, file, untyped, out_array);
  }
  *out_array = (tes_array_t){header.shape, (void*)elements};  // the arena's own copy of the file
  return TES_OK;
}

tes_status_t tes_npy_read_as(tes_diag_t* diag, const char* path, const char* name,
                             const tes_shape_t* expected, tes_array_t* out_array) {
  TES_TRY(tes_npy_read(diag, path, expected->dtype, out_array));
  if (tes_shape_equal(&out_array->shape, expected)) return TES_OK;
  return tes_error(diag, TES_IN_FILE(path), "the file holds %s, but %s is %s",
                   tes_shape_format(diag->arena, &out_array->shape), name,
                   tes_shape_format(diag->arena, expected));
}

static tes_text_t encode_header(tes_arena_t* arena, const tes_shape_t* shape) {
  int size = tes_dtype_bytes(shape->dtype);
  const char* code = code_of(shape->dtype);
  tes_text_t file = {.arena = arena};
  tes_text_append(&file, MAGIC "\1\0\0\0", 10);
  tes_text_printf(&file, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                  size == 1 ? '|' : '<', code ? code : tes_format(arena, "V%d", size));
  for (int i = 0; i < shape->rank; i++) {
    tes_text_printf(&file, "%s%" PRId64, i ? ", " : "", shape->dims[i]);
  }
  tes_text_puts(&file, shape->rank == 1 ? ",), }" : "), }");
  tes_text_printf(&file, "%*s\n", (int)(63 - file.size % 64), "");
  uint16_t length = (uint16_t)(file.size - 10);
  memcpy(file.data + 8, &length, sizeof length);
  return file;
}

tes_bytes_t tes_npy_header(tes_arena_t* arena, const tes_shape_t* shape) {
  tes_text_t header = encode_header(arena, shape);
  return (tes_bytes_t){header.data, header.size};
}

tes_bytes_t tes_npy_encode(tes_arena_t* arena, const tes_array_t* array) {
  tes_text_t file = encode_header(arena, &array->shape);
  tes_text_append(&file, array->data, (size_t)tes_shape_bytes(&array->shape));
  return (tes_bytes_t){file.data, file.size};
}

tes_status_t tes_npy_write_all(tes_diag_t* diag, const char* directory, const char* stem,
                               const tes_array_t* arrays, size_t count) {
  tes_files_t headers = {0};
  tes_bytes_t* elements = TES_NEW_ARRAY(diag->arena, tes_bytes_t, count);
  for (size_t i = 0; i < count; i++) {
    const char* name = tes_format(diag->arena, "%s%zu.npy", stem, i);
    TES_PUSH(diag->arena, &headers,
             (tes_file_t){name, tes_npy_header(diag->arena, &arrays[i].shape)});
    elements[i] = (tes_bytes_t){arrays[i].data, (size_t)tes_shape_bytes(&arrays[i].shape)};
  }
  return tes_file_write_all_with_tails(diag, directory, &headers, elements);
}
