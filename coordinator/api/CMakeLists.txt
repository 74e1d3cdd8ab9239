# It needs only the core, so that the scenarios and the simulation can use it too.
add_library(weir_methods keys.cc methods.cc parse.cc signals.cc submissions.cc)
target_link_libraries(weir_methods PUBLIC weir_loop)

add_library(weir_api api.cc demand.cc keyring.cc places.cc sweeper.cc transfers.cc vitals.cc)
target_link_libraries(weir_api PUBLIC weir_blobs weir_cluster weir_methods weir_store)
