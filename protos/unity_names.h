// Lets the files that protoc writes be compiled as one, by giving each its own names for the arrays
// that they all define. CMake sets WEIR_FILE_ID anew before each file.
#pragma once

// First, because it uses one of the names for a member.
#include <google/protobuf/generated_message_reflection.h>

#define WEIR_PASTE(name, id) name##id
#define WEIR_IN_FILE(name, id) WEIR_PASTE(name, id)
#define schemas WEIR_IN_FILE(schemas_, WEIR_FILE_ID)
#define file_default_instances WEIR_IN_FILE(file_default_instances_, WEIR_FILE_ID)
