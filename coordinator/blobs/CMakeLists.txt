find_package(pugixml REQUIRED)

add_library(weir_blobs aws_client.cc files.cc objects.cc restore_list.cc s3.cc storage.cc)
target_link_libraries(weir_blobs PUBLIC weir_common PRIVATE CURL::libcurl OpenSSL::Crypto pugixml::pugixml)
weir_optimize_less(weir_blobs)
