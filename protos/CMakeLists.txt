# Messages and service stubs are separate targets, so that most code never sees a gRPC header.
set(services weir/v1/admin weir/v1/blobs weir/v1/jobs weir/v1/workers)
set(messages ${services} weir/v1/config weir/v1/fetch weir/v1/ingest weir/v1/job weir/v1/service
             weir/store/records weir/local/command)
list(TRANSFORM messages APPEND .proto OUTPUT_VARIABLE all_protos)

# The generated files, without compiling them.
add_custom_target(weir_generated)

function(weir_generate target suffix)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "NAMES;FLAGS")
  set(outputs)
  foreach(name IN LISTS arg_NAMES)
    set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name}.${suffix})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc -I. ${arg_FLAGS} ${name}.proto
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
      DEPENDS ${name}.proto ${all_protos})
    list(APPEND outputs ${stem}.cc ${stem}.h)
  endforeach()
  add_library(${target} ${outputs})
  target_include_directories(${target} SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
  add_custom_target(${target}_sources DEPENDS ${outputs})
  add_dependencies(${target} ${target}_sources)
  add_dependencies(weir_generated ${target}_sources)
endfunction()

set(cpp_out --cpp_out=${CMAKE_CURRENT_BINARY_DIR})
set(grpc_out --grpc_out=${CMAKE_CURRENT_BINARY_DIR} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})

weir_generate(weir_protos pb NAMES ${messages} FLAGS ${cpp_out})
target_link_libraries(weir_protos PUBLIC protobuf::libprotobuf)
# GCC would clear each new message with `rep stos`, which is slow to start.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(weir_protos PRIVATE -mstringop-strategy=libcall)
endif()
# Protobuf 3.21 gives two static arrays the same names in every file. Other versions may have more.
if(Protobuf_VERSION MATCHES "^3\\.21\\.")
  set_target_properties(weir_protos PROPERTIES UNITY_BUILD_UNIQUE_ID WEIR_FILE_ID
    UNITY_BUILD_CODE_BEFORE_INCLUDE "#include \"${CMAKE_CURRENT_SOURCE_DIR}/unity_names.h\"")
else()
  set_target_properties(weir_protos PROPERTIES UNITY_BUILD OFF)
endif()

weir_generate(weir_grpc grpc.pb NAMES ${services} FLAGS ${grpc_out})
target_link_libraries(weir_grpc PUBLIC weir_protos PkgConfig::GRPC)

# Apart from the rest, so that a program which links Weir's client can have its own copy.
weir_generate(weir_keda_protos pb NAMES externalscaler/externalscaler FLAGS ${cpp_out})
target_link_libraries(weir_keda_protos PUBLIC protobuf::libprotobuf)

weir_generate(weir_keda_grpc grpc.pb NAMES externalscaler/externalscaler FLAGS ${grpc_out})
target_link_libraries(weir_keda_grpc PUBLIC weir_keda_protos PkgConfig::GRPC)

# Stubs only pass calls on to gRPC, and KEDA calls seldom.
weir_optimize_less(weir_grpc weir_keda_protos weir_keda_grpc)

# Only a coordinator needs these.
weir_generate(weir_cluster_protos pb NAMES weir/etcd/etcd weir/store/journal FLAGS ${cpp_out})
target_link_libraries(weir_cluster_protos PUBLIC protobuf::libprotobuf)
set_target_properties(weir_cluster_protos PROPERTIES UNITY_BUILD OFF)
