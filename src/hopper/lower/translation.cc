// C++, because MLIR offers the translation of a single dialect only there.

#include "src/hopper/lower/translation.h"

#include "mlir/CAPI/IR.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

void tes_llvm_load_dialect(MlirContext context) {
  mlir::registerBuiltinDialectTranslation(*unwrap(context));
  mlir::registerLLVMDialectTranslation(*unwrap(context));
  unwrap(context)->getOrLoadDialect("llvm");
}
