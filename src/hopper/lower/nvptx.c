// Translates the module to LLVM IR, gives the entry the attributes of a kernel, and runs LLVM's
// code generator on it.

#include "src/hopper/lower/nvptx.h"

#include "llvm-c/Target.h"
#include "llvm-c/TargetMachine.h"
#include "mlir-c/Target/LLVMIR.h"

enum { MAP_BYTES = 128, MAP_ALIGNMENT = 64 };

static const char triple[] = "nvptx64-nvidia-cuda";

static void set_bound(tes_arena_t* arena, LLVMValueRef function, const char* name, int value) {
  LLVMAddTargetDependentFunctionAttr(function, name, tes_format(arena, "%d", value));
}

static unsigned attribute_kind(const char* name) {
  return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

// A tensor map is passed by value, and TMA reads it in place, in the constant bank.
static void pass_maps_in_place(tes_arena_t* arena, LLVMModuleRef module, LLVMValueRef function,
                               size_t count) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMTypeRef map = LLVMArrayType2(LLVMInt8TypeInContext(context), MAP_BYTES);
  LLVMMetadataRef* numbers = TES_NEW_ARRAY(arena, LLVMMetadataRef, count);
  for (size_t i = 0; i < count; i++) {
    unsigned number = (unsigned)(LLVMCountParams(function) - count + i + 1);
    LLVMAddAttributeAtIndex(function, number,
                            LLVMCreateTypeAttribute(context, attribute_kind("byval"), map));
    LLVMAddAttributeAtIndex(
        function, number, LLVMCreateEnumAttribute(context, attribute_kind("align"), MAP_ALIGNMENT));
    numbers[i] = LLVMValueAsMetadata(LLVMConstInt(LLVMInt32TypeInContext(context), number, false));
  }
  static const char key[] = "grid_constant";
  LLVMMetadataRef annotation[] = {LLVMValueAsMetadata(function),
                                  LLVMMDStringInContext2(context, key, sizeof key - 1),
                                  LLVMMDNodeInContext2(context, numbers, count)};
  LLVMMetadataRef node = LLVMMDNodeInContext2(context, annotation, TES_COUNT(annotation));
  LLVMAddNamedMetadataOperand(module, "nvvm.annotations", LLVMMetadataAsValue(context, node));
}

static void describe_entry(tes_arena_t* arena, LLVMModuleRef module,
                           const tes_hopper_launch_t* launch, int registers) {
  LLVMValueRef function = LLVMGetNamedFunction(module, launch->entry);
  LLVMSetFunctionCallConv(function, LLVMPTXKernelCallConv);
  set_bound(arena, function, "nvvm.reqntid", launch->threads);
  set_bound(arena, function, "nvvm.minctasm", 1);
  if (launch->cluster > 1) {
    LLVMAddTargetDependentFunctionAttr(function, "nvvm.cluster_dim",
                                       tes_format(arena, "%d,1,1", launch->cluster));
  }
  if (registers) set_bound(arena, function, "nvvm.maxnreg", registers);
  if (launch->maps.count) pass_maps_in_place(arena, module, function, launch->maps.count);
}

static tes_status_t refuse(tes_ir_t* ir, char* message) {
  tes_status_t status = tes_error(ir->diag, TES_NOWHERE, "LLVM cannot emit PTX: %s", message);
  LLVMDisposeMessage(message);
  return status;
}

// ptxas optimises, so LLVM only selects instructions; it must coalesce, though, or it would copy
// accumulators that are in flight.
static tes_status_t emit(tes_ir_t* ir, LLVMModuleRef module, const char** out_ptx) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  char* message = NULL;
  LLVMTargetRef target;
  if (LLVMGetTargetFromTriple(triple, &target, &message)) return refuse(ir, message);
  LLVMTargetMachineRef machine =
      LLVMCreateTargetMachine(target, triple, "sm_90a", "+ptx80", LLVMCodeGenLevelLess,
                              LLVMRelocDefault, LLVMCodeModelDefault);
  LLVMTargetDataRef data_layout = LLVMCreateTargetDataLayout(machine);
  LLVMSetModuleDataLayout(module, data_layout);
  LLVMDisposeTargetData(data_layout);
  LLVMSetTarget(module, triple);
  LLVMMemoryBufferRef text;
  bool failed =
      LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMAssemblyFile, &message, &text);
  LLVMDisposeTargetMachine(machine);
  if (failed) return refuse(ir, message);
  *out_ptx = tes_arena_copy(ir->arena, LLVMGetBufferStart(text), LLVMGetBufferSize(text));
  LLVMDisposeMemoryBuffer(text);
  return TES_OK;
}

tes_status_t tes_nvptx_generate(tes_ir_t* ir, MlirModule module, const tes_hopper_launch_t* launch,
                                int registers, const char** out_ptx) {
  LLVMContextRef context = LLVMContextCreate();
  LLVMModuleRef translated = mlirTranslateModuleToLLVMIR(mlirModuleGetOperation(module), context);
  tes_status_t status = TES_INVALID;  // MLIR has said why
  if (translated) {
    describe_entry(ir->arena, translated, launch, registers);
    status = emit(ir, translated, out_ptx);
    LLVMDisposeModule(translated);
  }
  LLVMContextDispose(context);
  return status;
}
