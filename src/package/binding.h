// What ties a proof, a test record and the compiled files to one NAME.json: the hashes in each.
// The first release wrote none. Its files are taken, and called unbound.

#ifndef TESSERA_PACKAGE_BINDING_H_
#define TESSERA_PACKAGE_BINDING_H_

#include <jansson.h>

#include "src/base/file.h"

#define TES_CODE_KEY "code_sha256"       // of the code that ships; null if it does not compile
#define TES_SOURCES_KEY "source_sha256"  // of each source file, by name
#define TES_NO_FILES_KEY "not_compiled"  // in NAME.json: why it lists no files
#define TES_FILES_KEY "file_sha256"      // of each compiled file, by name
#define TES_MAIN_SOURCE "<main>"         // among the sources, the file that a command was given

typedef enum {
  TES_BOUND,             // it is about this very code
  TES_BOUND_TO_SOURCES,  // a test of the proof's sources, with other parameters or devices
  TES_NOT_COMPARED,      // such a test, where it or the proof lists no sources
  TES_UNBOUND,           // one of the two has no hash
  TES_BOUND_ELSEWHERE,   // it is about other code
} tes_binding_t;

// `kernel` is what NAME.json holds. A test's `proof` is that kernel's, or NULL.
tes_binding_t tes_binding_of_proof(const json_t* proof, const json_t* kernel);
tes_binding_t tes_binding_of_test(const json_t* test, const json_t* kernel, const json_t* proof);
tes_binding_t tes_binding_of_files(const json_t* kernel);

const char* tes_binding_name(tes_binding_t binding);  // for the manifest

// Appends the files that `kernel`, read from `description`, lists beside itself, under their base
// names. Refuses one that another compile wrote.
tes_status_t tes_binding_read_files(tes_diag_t* diag, const char* description, const json_t* kernel,
                                    tes_files_t* out_files);

#endif  // TESSERA_PACKAGE_BINDING_H_
