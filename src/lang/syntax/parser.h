// Tokens to a syntax tree. After a syntax error the tree is incomplete and must not be used.

#ifndef TESSERA_LANG_SYNTAX_PARSER_H_
#define TESSERA_LANG_SYNTAX_PARSER_H_

#include "src/lang/syntax/ast.h"

tes_block_t tes_parse_file(tes_reporter_t* reporter, const char* path, tes_bytes_t text);

// A text that is one expression, such as the value of a -D.
tes_expr_t* tes_parse_lone_expression(tes_reporter_t* reporter, const char* path, tes_bytes_t text);

#endif  // TESSERA_LANG_SYNTAX_PARSER_H_
