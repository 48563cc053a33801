// Lowers MPI ops to calls of core/runtime, in two steps. Buffers are freed between them, which
// needs ops whose effects are known and whose operands are still memrefs.
#include "core/codegen/passes/Passes.h"
#include "core/runtime/Abi.h"
#include "core/sharding/TensorType.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Arith/Utils/Utils.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>

namespace shardlens::codegen {
namespace {

using namespace mlir;

/// The attributes of our ops that the runtime takes, in the order in which it does.
constexpr std::array kPassedAttributes{"reduction", "dim",    "split_dim", "concat_dim", "axes",
                                       "order",     "blocks", "loops",     "overwrite"};

/// By the shard dialect's name, or MPI's.
std::optional<int64_t> reductionCode(StringRef name) {
  return llvm::StringSwitch<std::optional<int64_t>>(name)
      .Cases({"sum", "MPI_SUM"}, ShardlensSum)
      .Cases({"product", "MPI_PROD"}, ShardlensProduct)
      .Cases({"min", "MPI_MIN"}, ShardlensMin)
      .Cases({"max", "MPI_MAX"}, ShardlensMax)
      .Case("min_unsigned", ShardlensMinUnsigned)
      .Case("max_unsigned", ShardlensMaxUnsigned)
      .Case("average", ShardlensAverage)
      .Cases({"bitwise_and", "MPI_BAND"}, ShardlensAnd)
      .Cases({"bitwise_or", "MPI_BOR"}, ShardlensOr)
      .Cases({"bitwise_xor", "MPI_BXOR"}, ShardlensXor)
      .Case("MPI_LAND", ShardlensLogicalAnd)
      .Case("MPI_LOR", ShardlensLogicalOr)
      .Case("MPI_LXOR", ShardlensLogicalXor)
      .Default(std::nullopt);
}

/// Communicators, requests and return values all become i64. Every call succeeds, or stops.
class CallWriter {
public:
  explicit CallWriter(ModuleOp module) : module_(module), symbols_(module), builder_(module) {}

  LogicalResult rewrite(Operation *op) {
    builder_.setInsertionPoint(op);
    op_ = op;
    const FailureOr<Value> result =
        isa<mpi::MPIDialect>(op->getDialect()) ? rewriteMpiOp() : rewriteOurOp();
    if (failed(result)) {
      return failure();
    }
    for (OpResult old : op->getResults()) {
      old.replaceAllUsesWith(isa<mpi::RetvalType>(old.getType()) ? number(0) : *result);
    }
    op->erase();
    return success();
  }

private:
  Value number(int64_t value) {
    return arith::ConstantOp::create(builder_, op_->getLoc(), builder_.getI64IntegerAttr(value));
  }

  Value table(ArrayRef<int64_t> numbers) {
    const auto content = builder_.getI64TensorAttr(numbers);
    const auto type = MemRefType::get({std::ssize(numbers)}, builder_.getI64Type());
    memref::GlobalOp &global = tables_[content];
    if (!global) {
      OpBuilder unplaced(module_.getContext());
      global = memref::GlobalOp::create(unplaced, op_->getLoc(), "shardlens.table",
                                        unplaced.getStringAttr("private"), type, content,
                                        /*constant=*/true, IntegerAttr());
      symbols_.insert(global);
    }
    return memref::GetGlobalOp::create(builder_, op_->getLoc(), type, global.getSymName());
  }

  /// With the op's operands, and then `more`.
  Value call(StringRef name, ValueRange more = {}) {
    SmallVector<Value> arguments;
    for (const Value operand : op_->getOperands()) {
      arguments.push_back(operand.getType().isIntOrIndex()
                              ? getValueOrCreateCastToIndexLike(builder_, op_->getLoc(),
                                                                builder_.getI64Type(), operand)
                              : operand);
    }
    llvm::append_range(arguments, more);
    const bool returns =
        llvm::any_of(op_->getResultTypes(), std::not_fn(llvm::IsaPred<mpi::RetvalType>));
    auto made =
        ops::CallOp::create(builder_, op_->getLoc(), returns ? builder_.getI64Type() : Type(),
                            ("shardlens" + name).str(), arguments);
    return made.getResult();
  }

  std::string ownName() {
    return llvm::convertToCamelFromSnakeCase(op_->getName().stripDialect(), true);
  }

  FailureOr<Value> reduction(StringRef name) {
    if (const std::optional<int64_t> code = reductionCode(name)) {
      return number(*code);
    }
    return op_->emitError() << "the reduction " << name << " is not supported";
  }

  FailureOr<Value> argumentFor(Attribute attribute) {
    if (const auto name = dyn_cast<StringAttr>(attribute)) {
      return reduction(name);
    }
    if (const auto integer = dyn_cast<IntegerAttr>(attribute)) {
      return number(static_cast<int64_t>(integer.getValue().getZExtValue()));
    }
    if (const auto row = dyn_cast<DenseI64ArrayAttr>(attribute)) {
      return table(row);
    }
    SmallVector<int64_t> numbers;
    for (const DenseI64ArrayAttr row : cast<ArrayAttr>(attribute).getAsRange<DenseI64ArrayAttr>()) {
      llvm::append_range(numbers, row.asArrayRef());
    }
    return table(numbers);
  }

  FailureOr<Value> rewriteOurOp() {
    SmallVector<Value> more;
    for (const StringRef name : kPassedAttributes) {
      if (const Attribute attribute = op_->getAttr(name)) {
        const FailureOr<Value> argument = argumentFor(attribute);
        if (failed(argument)) {
          return failure();
        }
        more.push_back(*argument);
      }
    }
    return call(ownName(), more);
  }

  FailureOr<Value> rewriteMpiOp() {
    return TypeSwitch<Operation *, FailureOr<Value>>(op_)
        .Case([&](mpi::InitOp) { return call("StartMpi"); })
        .Case([&](mpi::FinalizeOp) { return call("EndMpi"); })
        .Case<mpi::CommWorldOp, mpi::ErrorClassOp>([&](auto) { return number(0); })
        .Case<mpi::CommRankOp, mpi::CommSizeOp>([&](auto) -> Value {
          return arith::TruncIOp::create(builder_, op_->getLoc(), builder_.getI32Type(),
                                         call(ownName()));
        })
        .Case([&](mpi::AllReduceOp op) -> FailureOr<Value> {
          const FailureOr<Value> code = reduction(stringifyEnum(op.getOp()));
          return failed(code) ? code : call(ownName(), *code);
        })
        .Case([&](mpi::RetvalCheckOp op) -> Value {
          const bool success = op.getErrclass() == mpi::MPI_ErrorClassEnum::MPI_SUCCESS;
          return arith::ConstantOp::create(builder_, op.getLoc(), builder_.getBoolAttr(success));
        })
        .Case([&](mpi::Wait) {
          // Naming the message's buffer, which the runtime ignores, keeps it from being freed.
          auto start = op_->getOperand(0).getDefiningOp<ops::CallOp>();
          return call("Wait", start ? start.getArguments().take_front() : ValueRange());
        })
        .Default([&](Operation *) { return call(ownName()); });
  }

  ModuleOp module_;
  SymbolTable symbols_;
  OpBuilder builder_;
  DenseMap<Attribute, memref::GlobalOp> tables_;
  Operation *op_ = nullptr;
};

struct MpiToRuntime : ModulePass<MpiToRuntime> {
  static constexpr StringLiteral kArgument = "shardlens-mpi-to-runtime";
  static constexpr StringLiteral kDescription = "Turn MPI and BLAS ops into calls of the runtime";

  void runOnOperation() override {
    CallWriter writer(getOperation());
    const WalkResult result = getOperation().walk([&](Operation *op) -> WalkResult {
      // The next passes free every buffer, and refuse to work beside a program's own frees.
      if (isa<memref::DeallocOp>(op)) {
        op->erase();
        return success();
      }
      const bool ours = isa_and_present<mpi::MPIDialect, ops::ShardlensDialect>(op->getDialect());
      return ours && !isa<ops::CallOp, ops::FreeOp>(op) ? writer.rewrite(op) : success();
    });
    if (result.wasInterrupted()) {
      return signalPassFailure();
    }
    AttrTypeReplacer replacer;
    replacer.addReplacement([&](Type type) -> std::optional<Type> {
      if (isa<mpi::CommType, mpi::RequestType, mpi::RetvalType>(type)) {
        return IntegerType::get(&getContext(), 64);
      }
      return std::nullopt;
    });
    replacer.recursivelyReplaceElementsIn(getOperation(), /*replaceAttrs=*/true,
                                          /*replaceLocs=*/false, /*replaceTypes=*/true);
  }
};

/// The bits that an element takes in a message, where a report counts less than a byte. Else 0.
int64_t narrowBitsOf(Type element) {
  if (!element.isIntOrFloat() || element.getIntOrFloatBitWidth() >= CHAR_BIT) {
    return 0;
  }
  std::string name;
  llvm::raw_string_ostream(name) << element;
  const int bits = ElementType::fromName(name).value_or(ElementType()).bits();
  return bits < CHAR_BIT ? bits : 0;
}

/// Stores the runtime's `Operand` for `buffer`. The slot lies in the function's first block, or a
/// call in a loop would use up the stack. Null after an error.
Value passByReference(OpBuilder &builder, ops::CallOp call, Value buffer,
                      const LLVMTypeConverter &converter) {
  const Location location = call.getLoc();
  const auto type = cast<MemRefType>(buffer.getType());
  const std::optional<int64_t> element = runtimeTypeOf(type.getElementType());
  const Type descriptorType = converter.convertType(type);
  if (!element || !descriptorType || type.getRank() >= ShardlensMaxRank) {
    call.emitError() << "the runtime cannot handle a " << type;
    return nullptr;
  }
  const Type word = builder.getI64Type();
  const auto operandType =
      LLVM::LLVMStructType::getLiteral(builder.getContext(), {word, word, descriptorType});
  OpBuilder entry = OpBuilder::atBlockBegin(&call->getParentOfType<func::FuncOp>().front());
  const Value slot =
      LLVM::AllocaOp::create(entry, location, entry.getType<LLVM::LLVMPointerType>(), operandType,
                             LLVM::ConstantOp::create(entry, location, word, 1));
  const std::array<Value, 3> fields{
      LLVM::ConstantOp::create(builder, location, word,
                               *element +
                                   (narrowBitsOf(type.getElementType()) << ShardlensNarrowShift)),
      LLVM::ConstantOp::create(builder, location, word, type.getRank()),
      UnrealizedConversionCastOp::create(builder, location, descriptorType, buffer).getResult(0)};
  Value operand = LLVM::PoisonOp::create(builder, location, operandType);
  for (const auto [position, field] : llvm::enumerate(fields)) {
    operand = LLVM::InsertValueOp::create(builder, location, operand, field,
                                          ArrayRef{static_cast<int64_t>(position)});
  }
  LLVM::StoreOp::create(builder, location, operand, slot);
  return slot;
}

struct RuntimeToLlvm : ModulePass<RuntimeToLlvm> {
  static constexpr StringLiteral kArgument = "shardlens-runtime-to-llvm";
  static constexpr StringLiteral kDescription = "Lower calls of the runtime to the LLVM dialect";

  /// The runtime only reads a slot, so later calls of its block can pass it again.
  DenseMap<std::pair<Block *, Value>, Value> slots;

  LLVM::LLVMFuncOp declare(SymbolTable &symbols, StringRef name, Type result, TypeRange arguments) {
    auto function = symbols.lookup<LLVM::LLVMFuncOp>(name);
    if (!function) {
      OpBuilder builder(&getContext());
      function = LLVM::LLVMFuncOp::create(
          builder, builder.getUnknownLoc(), name,
          LLVM::LLVMFunctionType::get(result ? result : LLVM::LLVMVoidType::get(&getContext()),
                                      llvm::to_vector(arguments)));
      symbols.insert(function);
    }
    return function;
  }

  LogicalResult lower(ops::CallOp call, SymbolTable &symbols, const LLVMTypeConverter &converter) {
    OpBuilder builder(call);
    SmallVector<Value> arguments = call.getArguments();
    if (call.getCallee() == "shardlensWait") {
      arguments.truncate(1);
    }
    for (Value &argument : arguments) {
      if (isa<MemRefType>(argument.getType())) {
        Value &slot = slots[{call->getBlock(), argument}];
        slot = slot ? slot : passByReference(builder, call, argument, converter);
        if (!slot) {
          return failure();
        }
        argument = slot;
      }
    }
    const Type result = call.getResult() ? call.getResult().getType() : Type();
    const LLVM::LLVMFuncOp callee =
        declare(symbols, call.getCallee(), result, ValueRange(arguments).getTypes());
    call->replaceAllUsesWith(LLVM::CallOp::create(builder, call.getLoc(), callee, arguments));
    call.erase();
    return success();
  }

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    const LLVMTypeConverter converter(&getContext());
    slots.clear();
    const WalkResult result = getOperation().walk(
        [&](ops::CallOp call) -> WalkResult { return lower(call, symbols, converter); });
    if (result.wasInterrupted()) {
      return signalPassFailure();
    }
    getOperation().walk([](ops::FreeOp op) {
      IRRewriter(op).replaceOpWithNewOp<memref::DeallocOp>(op, op.getBuffer());
    });
    // LLVM vectorises more loops when it knows that buffers do not overlap.
    Builder builder(&getContext());
    declare(symbols, "_mlir_memref_to_llvm_alloc", builder.getType<LLVM::LLVMPointerType>(),
            builder.getI64Type())
        .setResultAttr(0, LLVM::LLVMDialect::getNoAliasAttrName(), builder.getUnitAttr());
    // Two generated objects may be linked into one program, and have the same helpers.
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>()) {
      if (function.isPrivate() && !function.isExternal()) {
        function->setAttr("llvm.linkage",
                          LLVM::LinkageAttr::get(&getContext(), LLVM::Linkage::Internal));
      }
    }
  }
};

} // namespace

std::optional<int64_t> runtimeTypeOf(Type element) {
  if (element.isIndex()) {
    return ShardlensSigned + sizeof(int64_t);
  }
  if (const auto complex = dyn_cast<ComplexType>(element)) {
    const Type part = complex.getElementType();
    return part.isF32() || part.isF64()
               ? std::optional<int64_t>(ShardlensComplex + (part.getIntOrFloatBitWidth() / 4))
               : std::nullopt;
  }
  if (!element.isIntOrFloat() || element.getIntOrFloatBitWidth() > 64) {
    return std::nullopt;
  }
  const int64_t bits = element.getIntOrFloatBitWidth();
  const auto bytes = static_cast<int64_t>(llvm::PowerOf2Ceil(llvm::divideCeil(bits, 8)));
  if (element.isBF16()) {
    return ShardlensBFloat + bytes;
  }
  if (element.isF16() || element.isF32() || element.isF64()) {
    return ShardlensFloat + bytes;
  }
  if (element.isInteger(1)) {
    return ShardlensBoolean + bytes;
  }
  if (element.isInteger() && bits == 8 * bytes) {
    return (element.isUnsignedInteger() ? ShardlensUnsigned : ShardlensSigned) + bytes;
  }
  return ShardlensOpaque + bytes;
}

void registerRuntimePasses() {
  PassRegistration<MpiToRuntime>();
  PassRegistration<RuntimeToLlvm>();
}

} // namespace shardlens::codegen
