// A cost as JSON, and that JSON for a person. docs/cost.md lists the fields.

#include <math.h>

#include "src/base/json.h"
#include "src/cost/cost.h"

static json_t* describe_place(tes_loc_t loc) {
  return json_pack("{so? so?}", "file", loc.file ? json_string(loc.file) : NULL, "line",
                   loc.line ? json_integer(loc.line) : NULL);
}

static json_t* describe_counts(const tes_bundle_span_t* span) {
  return json_pack("{sI sI sI sI}", "bundles", (json_int_t)(span->end - span->first), "spills",
                   (json_int_t)span->spills, "fills", (json_int_t)span->fills, "products",
                   (json_int_t)span->products);
}

static json_t* describe_spans(const tes_kernel_cost_t* kernel, tes_span_kind_t kind) {
  json_t* list = json_array();
  for (size_t i = 0; kernel->schedule && i < kernel->schedule->spans.count; i++) {
    const tes_bundle_span_t* span = &kernel->schedule->spans.items[i];
    const tes_span_cost_t* cost = &kernel->spans[i];
    if (span->kind != kind) continue;
    json_t* entry = describe_place(cost->loc);
    json_object_set_new(entry, "first_bundle", json_integer(span->first));
    json_object_update_new(entry, describe_counts(span));
    json_object_set_new(entry, "trips",
                        cost->is_counted ? json_integer(llround(cost->passes)) : json_null());
    json_array_append_new(list, entry);
  }
  return list;
}

static json_t* describe_estimate(const tes_kernel_cost_t* kernel) {
  if (!kernel->has_estimate) return json_pack("{sn sn}", "estimated_seconds", "bound");
  return json_pack(
      "{sI sI sI sI sI sf sf sf ss}", "launches", (json_int_t)kernel->launches, "executed_bundles",
      (json_int_t)llround(kernel->executed_bundles), "dma_bytes", (json_int_t)kernel->hbm_bytes,
      "exposed_dma_bytes", (json_int_t)kernel->exposed_bytes, "remote_dma_bytes",
      (json_int_t)kernel->remote_bytes, "estimated_compute_seconds", kernel->compute_seconds,
      "estimated_memory_seconds", kernel->memory_seconds, "estimated_seconds", kernel->seconds,
      "bound", kernel->compute_seconds >= kernel->memory_seconds ? "compute" : "memory");
}

void tes_cost_describe(const tes_cost_t* cost, json_t* report) {
  json_t* kernels = json_array();
  for (size_t i = 0; i < cost->kernels.count; i++) {
    const tes_kernel_cost_t* kernel = &cost->kernels.items[i];
    const tes_schedule_t* schedule = kernel->schedule;
    json_t* entry = json_pack("{so?}", "name", json_string(kernel->name));
    json_object_update_new(entry, describe_place(kernel->loc));
    json_object_set_new(entry, "vmem_bytes",
                        schedule ? json_integer(schedule->vmem_bytes) : json_null());
    if (schedule) json_object_update_new(entry, describe_counts(&schedule->spans.items[0]));
    json_object_set_new(entry, "loops", describe_spans(kernel, TES_SPAN_LOOP));
    json_object_set_new(entry, "branches", describe_spans(kernel, TES_SPAN_ARM));
    json_object_update_new(entry, describe_estimate(kernel));
    json_array_append_new(kernels, entry);
  }
  json_object_set_new(report, "kernels", kernels);
  json_object_set_new(report, "estimated_seconds",
                      cost->has_estimate ? json_real(cost->seconds) : json_null());
}

// --- For a person --------------------------------------------------------------------------------

static long long integer(const json_t* object, const char* key) {
  return json_integer_value(json_object_get(object, key));
}

static const char* time_at(tes_arena_t* arena, const json_t* object, const char* key) {
  return tes_format_seconds(arena, json_number_value(json_object_get(object, key)));
}

static void format_loops(tes_text_t* out, const json_t* loops) {
  size_t i;
  const json_t* loop;
  json_array_foreach(loops, i, loop) {
    tes_text_printf(out, "  loop      %lld bundles, %lld spills", integer(loop, "bundles"),
                    integer(loop, "spills"));
    if (json_is_integer(json_object_get(loop, "trips"))) {
      tes_text_printf(out, ", %lld trips", integer(loop, "trips"));
    }
    if (integer(loop, "line")) {
      tes_text_printf(out, ", at %s:%lld", tes_json_string(loop, "file"), integer(loop, "line"));
    }
    tes_text_puts(out, "\n");
  }
}

static void format_kernel(tes_text_t* out, const json_t* kernel) {
  tes_arena_t* arena = out->arena;
  tes_text_printf(out, "\nkernel %s\n", tes_json_string(kernel, "name"));
  if (json_is_integer(json_object_get(kernel, "vmem_bytes"))) {
    tes_text_printf(out, "  VMEM      %s\n  schedule  %lld bundles, %lld spills, %lld fills\n",
                    tes_format_bytes(arena, integer(kernel, "vmem_bytes")),
                    integer(kernel, "bundles"), integer(kernel, "spills"),
                    integer(kernel, "fills"));
  }
  format_loops(out, json_object_get(kernel, "loops"));
  if (!*tes_json_string(kernel, "bound")) {
    tes_text_puts(out, "  estimate  none\n");
    return;
  }
  tes_text_printf(out, "  estimate  %s, bound by %s: %s for %lld bundles, %s for %s of DMAs\n",
                  time_at(arena, kernel, "estimated_seconds"), tes_json_string(kernel, "bound"),
                  time_at(arena, kernel, "estimated_compute_seconds"),
                  integer(kernel, "executed_bundles"),
                  time_at(arena, kernel, "estimated_memory_seconds"),
                  tes_format_bytes(arena, integer(kernel, "dma_bytes")));
  if (integer(kernel, "remote_dma_bytes") > 0) {
    tes_text_printf(out,
                    "            it leaves out %s sent to other devices, and waiting for them\n",
                    tes_format_bytes(arena, integer(kernel, "remote_dma_bytes")));
  }
}

const char* tes_cost_format(tes_arena_t* arena, const json_t* report) {
  tes_text_t out = {.arena = arena};
  tes_text_printf(&out, "%s: libtpu %s builds it for %s", tes_json_string(report, "name"),
                  tes_json_string(report, "libtpu"), tes_json_string(report, "target"));
  if (json_is_number(json_object_get(report, "estimated_seconds"))) {
    tes_text_printf(&out, "; its kernels take an estimated %s",
                    time_at(arena, report, "estimated_seconds"));
  }
  tes_text_puts(&out, "\n");
  size_t i;
  const json_t* kernel;
  json_array_foreach(json_object_get(report, "kernels"), i, kernel) format_kernel(&out, kernel);
  return out.data;
}
