<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="text/x-mlir">
    <comment>MLIR program</comment>
    <sub-class-of type="text/plain"/>
    <glob pattern="*.mlir"/>
  </mime-type>
  <mime-type type="application/x-mlir-bytecode">
    <comment>MLIR bytecode</comment>
    <magic><match type="string" offset="0" value="ML\xefR"/></magic>
    <glob pattern="*.mlirbc"/>
  </mime-type>
  <mime-type type="text/x-xla-hlo">
    <comment>XLA HLO module</comment>
    <sub-class-of type="text/plain"/>
    <magic><match type="string" offset="0" value="HloModule "/></magic>
    <glob pattern="*.hlo"/>
  </mime-type>
  <mime-type type="application/x-shardlens-workspace+json">
    <comment>Shardlens workspace</comment>
    <sub-class-of type="application/json"/>
    <icon name="shardlens"/>
    <glob pattern="*.shardlens.json" weight="60"/>
  </mime-type>
</mime-info>
