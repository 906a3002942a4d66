#include "src/lang/syntax/loader.h"

#include <string.h>
#include <sys/stat.h>

#include "src/lang/syntax/limits.h"
#include "src/lang/syntax/parser.h"

typedef struct {
  tes_reporter_t* reporter;
  tes_arena_t* arena;
  tes_import_roots_t roots;
  tes_sources_t done;
  tes_sources_t open;  // the chain of imports that is being followed
  tes_map_t by_identity;
  size_t total_bytes;
} loader_t;

static tes_source_file_t* load(loader_t* loader, const char* path, tes_bytes_t text);

// A file is known by its inode, since many paths lead to it. NULL if there is no such file.
static tes_map_value_t* find_entry(loader_t* loader, const char* path) {
  struct stat status;
  if (stat(path, &status) != 0) return NULL;
  const uint64_t identity[] = {status.st_dev, status.st_ino};
  return tes_map_insert(loader->arena, &loader->by_identity, identity, sizeof identity);
}

static const char* join(tes_arena_t* arena, const char* directory, const char* name) {
  return name[0] == '/' || tes_streq(directory, ".") ? name : tes_path_join(arena, directory, name);
}

static const char* resolve(loader_t* loader, const char* importer, const tes_expr_t* name) {
  tes_text_t searched = {.arena = loader->arena};
  for (size_t i = 0; i <= loader->roots.count; i++) {
    const char* directory =
        i == 0 ? tes_path_directory(loader->arena, importer) : loader->roots.items[i - 1];
    const char* path = join(loader->arena, directory, name->text);
    if (tes_file_exists(path)) return path;
    tes_text_printf(&searched, "%s%s", i == 0 ? "" : ", ", directory);
  }
  tes_report(loader->reporter, name->loc, "cannot find \"%s\"; looked in %s", name->text,
             tes_text_string(&searched));
  return NULL;
}

static void check_cycle(loader_t* loader, const tes_source_file_t* source, tes_loc_t loc) {
  tes_text_t chain = {.arena = loader->arena};
  for (size_t i = 0; i < loader->open.count; i++) {
    if (chain.size > 0 || loader->open.items[i] == source) {
      tes_text_printf(&chain, "%s -> ", loader->open.items[i]->path);
    }
  }
  if (chain.size == 0) return;
  tes_report(loader->reporter, loc, "import cycle: %s%s", tes_text_string(&chain), source->path);
}

static const tes_source_file_t* follow(loader_t* loader, const char* importer,
                                       const tes_expr_t* name) {
  const char* path = resolve(loader, importer, name);
  if (!path) return NULL;
  const tes_map_value_t* known = find_entry(loader, path);
  if (known && known->pointer) {
    check_cycle(loader, known->pointer, name->loc);
    return known->pointer;
  }
  if (loader->open.count > TES_LIMIT_IMPORT_DEPTH) {
    tes_report_limit(loader->reporter, name->loc, "the depth of imports", TES_LIMIT_IMPORT_DEPTH);
  } else if (loader->open.count + loader->done.count >= TES_LIMIT_FILES) {
    tes_report_limit(loader->reporter, name->loc, "the number of files", TES_LIMIT_FILES);
  }
  return loader->reporter->stopped ? NULL : load(loader, path, (tes_bytes_t){0});
}

static bool starts_with(tes_bytes_t text, const char* mark) {
  return text.size >= strlen(mark) && memcmp(text.data, mark, strlen(mark)) == 0;
}

// Reads the text if need be, checks its size and encoding, and drops a byte-order mark.
static bool prepare(loader_t* loader, const char* path, tes_bytes_t* text) {
  tes_reporter_t* reporter = loader->reporter;
  if (!text->data && tes_file_read(reporter->diag, path, TES_LIMIT_FILE_BYTES, text) != TES_OK) {
    reporter->errors++;
    reporter->stopped = true;
    return false;
  }
  loader->total_bytes += text->size;
  if (text->size > TES_LIMIT_FILE_BYTES) {
    tes_report_limit(reporter, TES_IN_FILE(path), "the file's size in bytes", TES_LIMIT_FILE_BYTES);
  } else if (loader->total_bytes > TES_LIMIT_TOTAL_BYTES) {
    tes_report_limit(reporter, TES_IN_FILE(path), "the size in bytes of all sources together",
                     TES_LIMIT_TOTAL_BYTES);
  } else if (starts_with(*text, "\xff\xfe") || starts_with(*text, "\xfe\xff")) {
    tes_report(reporter, TES_IN_FILE(path), "this file is UTF-16; save it as UTF-8");
    return false;
  } else if (starts_with(*text, "\xef\xbb\xbf")) {
    *text = (tes_bytes_t){text->data + 3, text->size - 3};
  }
  return !reporter->stopped;
}

static tes_source_file_t* load(loader_t* loader, const char* path, tes_bytes_t text) {
  tes_source_file_t* source = TES_NEW(loader->arena, tes_source_file_t);
  source->path = path;
  tes_map_value_t* entry = find_entry(loader, path);
  if (entry) entry->pointer = source;
  if (!prepare(loader, path, &text)) return NULL;
  tes_diag_add_source(loader->reporter->diag, path,
                      tes_arena_copy(loader->arena, text.data, text.size));
  source->statements = tes_parse_file(loader->reporter, path, text);
  TES_PUSH(loader->arena, &loader->open, source);
  for (size_t i = 0; i < source->statements.count && !loader->reporter->stopped; i++) {
    tes_stmt_t* stmt = source->statements.items[i];
    if (stmt->kind == TES_STMT_IMPORT) stmt->imported = follow(loader, path, stmt->value);
  }
  loader->open.count--;
  TES_PUSH(loader->arena, &loader->done, source);
  return source;
}

tes_sources_t tes_load_sources(tes_reporter_t* reporter, const char* path, tes_bytes_t text,
                               tes_import_roots_t roots) {
  loader_t loader = {reporter, reporter->diag->arena, .roots = roots};
  load(&loader, path, text);
  return loader.done;
}
