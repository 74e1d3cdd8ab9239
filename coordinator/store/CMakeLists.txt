add_library(weir_store
  backup.cc backup_file.cc database.cc examine.cc families.cc folders.cc loader.cc log_reader.cc
  migration.cc reclaimer.cc salvage.cc store.cc witness.cc)
target_link_libraries(weir_store PUBLIC weir_core PRIVATE PkgConfig::ROCKSDB)
