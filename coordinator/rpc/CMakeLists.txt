add_library(weir_rpc blocking_calls.cc caller_address.cc capacity.cc large_requests.cc message_stream.cc output_stream.cc pacer.cc scaler.cc server.cc stream.cc submit_stream.cc unary.cc
  unread.cc watch_stream.cc watchdog.cc)
target_link_libraries(weir_rpc PUBLIC weir_api weir_net PRIVATE weir_grpc weir_keda_grpc ${GRPC_REFLECTION})
