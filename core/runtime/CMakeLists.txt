# The runtime is built once for each MPI that is installed, as lib/shardlens/runtime-<mpi>.a. Its
# sources lie beside those, for the header and for an MPI that the user names later.
set(folder ${PROJECT_BINARY_DIR}/lib/shardlens)
file(MAKE_DIRECTORY ${folder})
file(RELATIVE_PATH way ${folder} ${CMAKE_CURRENT_SOURCE_DIR})
file(CREATE_LINK ${way} ${folder}/runtime SYMBOLIC)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
install(DIRECTORY ./ DESTINATION lib/shardlens/runtime FILES_MATCHING PATTERN *.c PATTERN *.h)

# Their loops run over a tensor's few dimensions, where the set-up of a vector loop is all cost.
set_source_files_properties(Call.c View.c World.c PROPERTIES COMPILE_OPTIONS
                            "-fno-tree-vectorize;-fno-unroll-loops")

pkg_check_modules(OpenBLAS REQUIRED openblas)
add_custom_target(shardlens_runtime)
add_library(shardlens_npy STATIC NpyHeader.c)

function(shardlens_runtime_for mpi package)
  pkg_check_modules(${mpi} QUIET ${package})
  if(NOT ${mpi}_FOUND)
    return()
  endif()
  set(target shardlens_runtime_${mpi})
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} SYSTEM PRIVATE ${${mpi}_INCLUDE_DIRS} ${OpenBLAS_INCLUDE_DIRS})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                         $<$<BOOL:${SHARDLENS_WARNINGS_AS_ERRORS}>:-Werror>)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME runtime-${mpi}
                        ARCHIVE_OUTPUT_DIRECTORY ${folder})
  install(TARGETS ${target} ARCHIVE DESTINATION lib/shardlens)
  add_dependencies(shardlens_runtime ${target})
endfunction()

shardlens_runtime_for(openmpi ompi-c)
shardlens_runtime_for(mpich mpich)
