# A CMake build that runs `mcldsl gen` itself, and runs it again when prime.txt changes.
cmake_minimum_required(VERSION 3.20)
project(field_example C)

find_program(MCLDSL mcldsl REQUIRED)
set(prime "${CMAKE_CURRENT_SOURCE_DIR}/prime.txt")
set(out "${CMAKE_CURRENT_BINARY_DIR}/generated")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${prime}")
execute_process(
  COMMAND "${MCLDSL}" gen "@${prime}" --ops add,mul,sqr,set_u64,equal,from_bytes -o "${out}"
  COMMAND_ERROR_IS_FATAL ANY)
find_package(fp CONFIG REQUIRED PATHS "${out}" NO_DEFAULT_PATH)

add_executable(field ../field.c)
target_link_libraries(field PRIVATE fp::fp)
