// SHA-256 (FIPS 180-4).

#ifndef TESSERA_BASE_SHA256_H_
#define TESSERA_BASE_SHA256_H_

#include "src/base/file.h"

// 64 lower-case hexadecimal digits.
const char* tes_sha256(tes_arena_t* arena, tes_bytes_t bytes);

#endif  // TESSERA_BASE_SHA256_H_
