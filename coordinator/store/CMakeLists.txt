add_library(weir_store
  backup.cc backup_file.cc families.cc folders.cc log_reader.cc log_repair.cc migration.cc
  store.cc)
target_link_libraries(weir_store PUBLIC weir_core PRIVATE PkgConfig::ROCKSDB)
