#include "src/ir/dialects.h"

#include <memory>

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Parser/Parser.h"

namespace tessera {

template <typename Storage>
struct SpellingStorage : Storage {
  using KeyTy = llvm::StringRef;

  static SpellingStorage* construct(mlir::StorageUniquer::StorageAllocator& allocator, KeyTy key) {
    auto* storage = new (allocator.allocate<SpellingStorage>()) SpellingStorage;
    storage->spelling = allocator.copyInto(key);
    return storage;
  }
  bool operator==(KeyTy key) const { return key == spelling; }

  llvm::StringRef spelling;
};

// A type belongs to one dialect, so these are templates over the dialect's names.
template <typename Names>
struct SpelledType
    : mlir::Type::TypeBase<SpelledType<Names>, mlir::Type, SpellingStorage<mlir::TypeStorage>,
                           mlir::MemRefElementTypeInterface::Trait> {
  using SpelledType::StorageUserBase::StorageUserBase;
  static constexpr llvm::StringLiteral name = Names::spelled_name;
  llvm::StringRef spelling() const { return this->getImpl()->spelling; }
};

template <typename Names>
struct SpelledAttribute : mlir::Attribute::AttrBase<SpelledAttribute<Names>, mlir::Attribute,
                                                    SpellingStorage<mlir::AttributeStorage>> {
  using SpelledAttribute::StorageUserBase::StorageUserBase;
  static constexpr llvm::StringLiteral name = Names::spelled_name;
  llvm::StringRef spelling() const { return this->getImpl()->spelling; }
};

struct NoEffects : mlir::MemoryEffectOpInterface::FallbackModel<NoEffects> {
  static bool classof(mlir::Operation*) { return true; }
  void getEffects(mlir::Operation*,
                  llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance>&) const {}
};

// Inside a class template, its own name is ambiguous between TypeID's two `get`s.
template <typename Class>
mlir::TypeID Id() {
  return mlir::TypeID::get<Class>();
}

template <typename Names>
class SpelledDialect : public mlir::Dialect {
 public:
  static llvm::StringRef getDialectNamespace() { return Names::dialect_name; }

  SpelledDialect(mlir::MLIRContext* context, tes_op_predicate_t is_pure)
      : Dialect(Names::dialect_name, context, Id<SpelledDialect>()), is_pure_(is_pure) {
    addTypes<SpelledType<Names>>();
    addAttributes<SpelledAttribute<Names>>();
    allowUnknownOperations();
  }

  mlir::Type parseType(mlir::DialectAsmParser& parser) const override {
    return SpelledType<Names>::get(getContext(), parser.getFullSymbolSpec());
  }
  mlir::Attribute parseAttribute(mlir::DialectAsmParser& parser, mlir::Type) const override {
    return SpelledAttribute<Names>::get(getContext(), parser.getFullSymbolSpec());
  }
  void printType(mlir::Type type, mlir::DialectAsmPrinter& printer) const override {
    printer << llvm::cast<SpelledType<Names>>(type).spelling();
  }
  void printAttribute(mlir::Attribute attribute, mlir::DialectAsmPrinter& printer) const override {
    printer << llvm::cast<SpelledAttribute<Names>>(attribute).spelling();
  }

  void* getRegisteredInterfaceForOp(mlir::TypeID interface, mlir::OperationName op) override {
    bool asks_for_effects = interface == mlir::TypeID::get<mlir::MemoryEffectOpInterface>();
    return asks_for_effects && is_pure_(wrap(op.getStringRef())) ? &no_effects_ : nullptr;
  }

 private:
  tes_op_predicate_t is_pure_;
  NoEffects no_effects_;
};

template <typename Names>
void Load(mlir::MLIRContext* context, tes_op_predicate_t is_pure) {
  context->getOrLoadDialect(Names::dialect_name, Id<SpelledDialect<Names>>(), [&] {
    return std::make_unique<SpelledDialect<Names>>(context, is_pure);
  });
}

struct Tpu {
  static constexpr llvm::StringLiteral dialect_name = "tpu", spelled_name = "tpu.spelled";
};
struct Tes {
  static constexpr llvm::StringLiteral dialect_name = "tes", spelled_name = "tes.spelled";
};
struct Hopper {
  static constexpr llvm::StringLiteral dialect_name = "hopper", spelled_name = "hopper.spelled";
};

}  // namespace tessera

void tes_dialects_load(MlirContext context, tes_op_predicate_t is_pure) {
  tessera::Load<tessera::Tpu>(unwrap(context), is_pure);
  tessera::Load<tessera::Tes>(unwrap(context), is_pure);
  tessera::Load<tessera::Hopper>(unwrap(context), is_pure);
}

MlirModule tes_dialects_parse(MlirContext context, MlirStringRef name, MlirStringRef source) {
  mlir::ParserConfig config(unwrap(context), /*verifyAfterParse=*/false);
  return wrap(
      mlir::parseSourceString<mlir::ModuleOp>(unwrap(source), config, unwrap(name)).release());
}
