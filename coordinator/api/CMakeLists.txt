add_library(weir_api api.cc keyring.cc keys.cc methods.cc parse.cc vitals.cc)
target_link_libraries(weir_api PUBLIC weir_cluster weir_loop weir_store)
