<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.shardlens.Shardlens</id>
  <name>Shardlens</name>
  <summary>See how tensors are split across devices, and what that costs</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>Apache-2.0</project_license>
  <description>
    <p>
      Shardlens reads sharded tensor programs from JAX, XLA and MLIR. It shows where each tensor
      lies, which collectives move it, and how long a step takes on a model of a GPU or TPU cluster.
    </p>
    <p>
      It compares the routes between two shardings, tries other shardings and machines, and lowers
      programs of MLIR's shard dialect to MPI.
    </p>
  </description>
  <launchable type="desktop-id">shardlens.desktop</launchable>
  <provides>
    <binary>shardlens</binary>
    <binary>shardlens-gui</binary>
    <mediatype>text/x-mlir</mediatype>
    <mediatype>application/x-mlir-bytecode</mediatype>
    <mediatype>text/x-xla-hlo</mediatype>
    <mediatype>application/x-shardlens-workspace+json</mediatype>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
