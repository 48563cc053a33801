// The ops that LLVM 22's shard and mpi dialects lack.

include "mlir/IR/OpBase.td"
include "mlir/Dialect/MPI/IR/MPITypes.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Shardlens_Dialect : Dialect {
  let name = "shardlens";
  let cppNamespace = "::shardlens::ops";
  let dependentDialects = ["::mlir::mpi::MPIDialect", "::mlir::memref::MemRefDialect"];
}

class Shardlens_Op<string mnemonic, list<Trait> traits = []>
    : Op<Shardlens_Dialect, mnemonic, traits>;

def BlocksAttr : TypedArrayAttrBase<DenseI64ArrayAttr, "one array for each block">;

// Per-device programs. These two keep the generic form, so that any MLIR tool can parse them.

def PermuteOp : Shardlens_Op<"permute", [AllTypesMatch<["input", "result"]>]> {
  let summary = "Device d gets the tensor of device `sources[d]`, or none if that is -1";
  let arguments = (ins AnyRankedTensor:$input, FlatSymbolRefAttr:$grid, DenseI64ArrayAttr:$sources);
  let results = (outs AnyRankedTensor:$result);
  let hasVerifier = 1;
}

def ExchangeOp : Shardlens_Op<"exchange", [
    AllRanksMatch<["input", "result"]>, AllElementTypesMatch<["input", "result"]>]> {
  let summary = "Copies blocks from the devices' inputs into their results";
  let description = [{
    A block is its source device, its target device, its offsets in the input, its offsets in the
    result, and its sizes. Elements that no block covers are undefined.
  }];
  let arguments = (ins AnyStaticShapeTensor:$input, FlatSymbolRefAttr:$grid, BlocksAttr:$blocks);
  let results = (outs AnyStaticShapeTensor:$result);
  let hasVerifier = 1;
}

// On the way to buffers.

def OnBuffersOp : Shardlens_Op<"on_buffers", [
    AttrSizedOperandSegments, NoTerminator, SingleBlock]> {
  let summary = "Runs its body on the buffers of its operands";
  let description = [{
    It keeps ops on memrefs apart from tensor ops until bufferization inlines them. The body reads
    the inputs and updates the outputs, whose new values are the results.
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$inputs, Variadic<AnyRankedTensor>:$outputs);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)? (`outs` `(` $outputs^ `:` type($outputs) `)`)?
    $region attr-dict (`->` type($results)^)?
  }];
}

// The MPI stage. Buffers may have any strides. Each op becomes a call of the runtime's function
// of the same name, with its operands and then its attributes.

def CommAlongOp : Shardlens_Op<"comm_along"> {
  let summary = "The communicator of the ranks that differ from this one only along some axes";
  let description = [{ `axes` has each axis' size and its stride in ranks, major to minor. }];
  let arguments = (ins DenseI64ArrayAttr:$axes);
  let results = (outs MPI_Comm:$comm);
  let assemblyFormat = "$axes attr-dict `:` type($comm)";
}

def CommAlongOrderedOp : Shardlens_Op<"comm_along_ordered"> {
  let summary = "The same along axes of positions, where `order` has the rank at each";
  let arguments = (ins DenseI64ArrayAttr:$axes, DenseI64ArrayAttr:$order);
  let results = (outs MPI_Comm:$comm);
  let assemblyFormat = "$axes `order` $order attr-dict `:` type($comm)";
}

class Shardlens_MpiOp<string mnemonic, dag more, string operands, string attributes = "">
    : Shardlens_Op<mnemonic, [AllElementTypesMatch<["send", "recv"]>]> {
  let arguments = !con((ins AnyMemRef:$send, AnyMemRef:$recv), more);
  let assemblyFormat = "`(` $send `,` $recv " # operands # " `)` " # attributes #
                       " attr-dict `:` type($send) `,` type($recv)";
}

def AllgatherOp : Shardlens_MpiOp<"allgather",
    (ins MPI_Comm:$comm, I64Attr:$dim), "`,` $comm", "`dim` $dim">;

def AlltoallOp : Shardlens_MpiOp<"alltoall",
    (ins MPI_Comm:$comm, I64Attr:$split_dim, I64Attr:$concat_dim), "`,` $comm",
    "`split_dim` $split_dim `concat_dim` $concat_dim">;

def AllreduceOp : Shardlens_MpiOp<"allreduce",
    (ins MPI_Comm:$comm, StrAttr:$reduction), "`,` $comm", "$reduction"> {
  let summary = "For the reductions that `mpi.allreduce` cannot name";
}

def ReduceScatterBlockOp : Shardlens_MpiOp<"reduce_scatter_block",
    (ins MPI_Comm:$comm, StrAttr:$reduction, I64Attr:$dim), "`,` $comm", "$reduction `dim` $dim">;

def BcastOp : Shardlens_MpiOp<"bcast", (ins Index:$root, MPI_Comm:$comm), "`,` $root `,` $comm">;

def GatherOp : Shardlens_MpiOp<"gather",
    (ins Index:$root, MPI_Comm:$comm, I64Attr:$dim), "`,` $root `,` $comm", "`dim` $dim">;

def ScatterOp : Shardlens_MpiOp<"scatter",
    (ins Index:$root, MPI_Comm:$comm, I64Attr:$dim), "`,` $root `,` $comm", "`dim` $dim">;

def ReduceOp : Shardlens_MpiOp<"reduce",
    (ins Index:$root, MPI_Comm:$comm, StrAttr:$reduction), "`,` $root `,` $comm", "$reduction">;

def SendrecvOp : Shardlens_MpiOp<"sendrecv",
    (ins Index:$target, Index:$source), "", "`to` $target `from` $source"> {
  let summary = "Between ranks of the world. A negative rank stands for nobody";
}

def SendrecvBlocksOp : Shardlens_MpiOp<"sendrecv_blocks", (ins BlocksAttr:$blocks), "", "$blocks"> {
  let summary = "`shardlens.exchange` on buffers";
}

def MultiplyOp : Shardlens_Op<"multiply"> {
  let summary = "A sum of products, by BLAS";
  let description = [{ `loops` is the table that core/runtime/Abi.h describes. }];
  let arguments = (ins AnyMemRef:$left, AnyMemRef:$right, AnyMemRef:$target,
                       BlocksAttr:$loops, BoolAttr:$overwrite);
  let assemblyFormat = [{
    `(` $left `,` $right `,` $target `)` attr-dict `:` type($left) `,` type($right) `,` type($target)
  }];
}

// The last step before LLVM.

def FreeOp : Shardlens_Op<"free", [MemoryEffects<[MemWrite]>]> {
  let summary = "`memref.dealloc`, in a form that LLVM's deallocation passes leave alone";
  let arguments = (ins AnyMemRef:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def CallOp : Shardlens_Op<"call", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Calls the runtime, passing memrefs by reference and integers as i64";
  let arguments = (ins StrAttr:$callee, Variadic<AnyTypeOf<[AnyMemRef, I64]>>:$arguments);
  let results = (outs Optional<I64>:$result);
  let assemblyFormat = "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, results)";
}
