// The few ops of TensorFlow's dialects that are not printed in the generic form.
#pragma once

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace shardlens::tensorflow {

/// Lets the context parse graphs with their islands and control flow, and `tf_device.replicate`.
/// The last keeps one operand for each argument of its region: that of the first replica.
void loadDialects(mlir::MLIRContext &context);

} // namespace shardlens::tensorflow
