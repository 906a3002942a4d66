// A call stack is spelled as JAX spells it: callsite("function"("file":line:column) at CALLER).
// JAX also wraps the whole in names of its own, which are skipped.

#include <string.h>

#include "src/ir/context.h"

enum { MAX_FRAMES = 128, MAX_NESTING = 512 };

MlirLocation tes_ir_location(tes_ir_t* ir, tes_loc_t loc) {
  if (!loc.file) return mlirLocationUnknownGet(ir->context);
  MlirLocation frame = mlirLocationFileLineColGet(ir->context, tes_ref(loc.file),
                                                  (unsigned)loc.line, (unsigned)loc.column);
  if (loc.function) frame = mlirLocationNameGet(ir->context, tes_ref(loc.function), frame);
  return loc.caller ? mlirLocationCallSiteGet(frame, tes_ir_location(ir, *loc.caller)) : frame;
}

typedef struct {
  tes_loc_t items[MAX_FRAMES];
  int count;
} frames_t;

static const char* text_of(MlirIdentifier identifier) {
  return mlirIdentifierStr(identifier).data;  // MLIR terminates these
}

static void add_frame(tes_ir_t* ir, MlirLocation place, const char* function, frames_t* frames) {
  const char* file = text_of(mlirLocationFileLineColRangeGetFilename(place));
  if (!*file || strstr(file, "jax/_src/")) return;
  // JAX gives a range, with columns from 0; everything else gives a point, with columns from 1.
  int line = mlirLocationFileLineColRangeGetStartLine(place);
  int column = mlirLocationFileLineColRangeGetStartColumn(place);
  bool is_range = mlirLocationFileLineColRangeGetEndColumn(place) != column ||
                  mlirLocationFileLineColRangeGetEndLine(place) != line;
  frames->items[frames->count++] = (tes_loc_t){
      .file = tes_arena_strdup(ir->arena, file),
      .line = line,
      .column = column + (is_range && column >= 0 && column < INT32_MAX),
      .function = function ? tes_arena_strdup(ir->arena, function) : NULL,
  };
}

static void collect_frames(tes_ir_t* ir, MlirLocation location, const char* function, int nesting,
                           frames_t* frames) {
  if (frames->count == MAX_FRAMES || nesting == MAX_NESTING) return;
  if (mlirLocationIsAFileLineColRange(location)) {
    add_frame(ir, location, function, frames);
  } else if (mlirLocationIsAName(location)) {
    collect_frames(ir, mlirLocationNameGetChildLoc(location),
                   text_of(mlirLocationNameGetName(location)), nesting + 1, frames);
  } else if (mlirLocationIsACallSite(location)) {
    collect_frames(ir, mlirLocationCallSiteGetCallee(location), NULL, nesting + 1, frames);
    collect_frames(ir, mlirLocationCallSiteGetCaller(location), NULL, nesting + 1, frames);
  } else if (mlirLocationIsAFused(location) && mlirLocationFusedGetNumLocations(location) > 0) {
    MlirLocation* parts =
        TES_NEW_ARRAY(ir->arena, MlirLocation, mlirLocationFusedGetNumLocations(location));
    mlirLocationFusedGetLocations(location, parts);
    collect_frames(ir, parts[0], NULL, nesting + 1, frames);
  }
}

const tes_loc_t* tes_ir_loc(tes_ir_t* ir, MlirLocation location) {
  tes_loc_t* stack = tes_map_get_by_address(&ir->locations, location.ptr);
  if (stack) return stack;
  frames_t frames;
  frames.count = 0;
  collect_frames(ir, location, NULL, 0, &frames);
  stack = TES_NEW_ARRAY(ir->arena, tes_loc_t, TES_MAX(frames.count, 1));
  for (int i = 0; i < frames.count; i++) {
    stack[i] = frames.items[i];
    if (i > 0) stack[i - 1].caller = &stack[i];
  }
  tes_map_put_by_address(ir->arena, &ir->locations, location.ptr, stack);
  return stack;
}

const tes_loc_t* tes_op_loc(tes_ir_t* ir, MlirOperation op) {
  for (;;) {
    const tes_loc_t* loc = tes_ir_loc(ir, mlirOperationGetLocation(op));
    op = mlirOperationGetParentOperation(op);
    if (loc->file || mlirOperationIsNull(op)) return loc;
  }
}
