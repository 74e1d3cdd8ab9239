# The rules, which the simulation runs too. They have no thread or clock of their own.
add_library(weir_journal election.cc entries.cc leader.cc standby.cc tenure.cc trimming.cc)
target_link_libraries(weir_journal PUBLIC weir_core weir_cluster_protos)

add_library(weir_cluster commit_objects.cc diagnosis.cc diverged.cc trimmer.cc seed.cc spool.cc
  etcd.cc etcd_journal.cc folder.cc front.cc membership.cc
  elector.cc leadership.cc peers.cc replica.cc router.cc peer_codec.cc self_check.cc)
target_link_libraries(weir_cluster PUBLIC weir_blobs weir_journal weir_loop weir_store weir_net PRIVATE OpenSSL::Crypto weir_client weir_grpc)
