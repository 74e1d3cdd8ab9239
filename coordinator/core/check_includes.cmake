# Fails if a file in FOLDER has an #include that matches the pattern NEVER.
file(GLOB files ${FOLDER}/*.cc ${FOLDER}/*.h)
foreach(file IN LISTS files)
  file(STRINGS ${file} includes REGEX "^ *# *include.*(${NEVER})")
  if(includes)
    message(SEND_ERROR "${file} may not have ${includes}; docs/architecture.md gives the layers")
  endif()
endforeach()
