# What `cmake --install` gives: the components "program" and "dev".
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(TARGETS weir)
install(DIRECTORY protos/weir/v1 DESTINATION ${CMAKE_INSTALL_DATADIR}/weir/protos/weir)
install(FILES packaging/completion.bash RENAME weir
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/weir)
# The dashboard embeds Chart.js, whose licence asks that its notice go with it.
install(FILES /usr/share/doc/libjs-chart.js/copyright RENAME copyright.chart.js OPTIONAL
        DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/weir)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME dev)
foreach(name IN ITEMS client worker common grpc net protos)
  set_target_properties(weir_${name} PROPERTIES EXPORT_NAME ${name})
  foreach(property IN ITEMS INTERFACE_INCLUDE_DIRECTORIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES)
    get_property(folders TARGET weir_${name} PROPERTY ${property})
    set_property(TARGET weir_${name} PROPERTY ${property} "$<BUILD_INTERFACE:${folders}>")
  endforeach()
  install(TARGETS weir_${name} EXPORT WeirTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endforeach()
install(DIRECTORY common/include/weir worker/include/weir TYPE INCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/protos/weir/v1 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/weir
        FILES_MATCHING PATTERN *.h)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Weir)
write_basic_package_version_file(WeirConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT WeirTargets NAMESPACE weir:: DESTINATION ${config_folder})
install(FILES cmake/WeirConfig.cmake cmake/WeirDependencies.cmake
              ${PROJECT_BINARY_DIR}/WeirConfigVersion.cmake
        DESTINATION ${config_folder})
