cmake_minimum_required(VERSION 3.20)
project(p2b VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Turns a running program into profiles for BOLT, clang and GCC")

option(P2B_TESTS "Build the tests (needs cmocka)" OFF)
option(P2B_BPF "Build the BPF helper (needs libbpf, clang and bpftool)" ON)
option(P2B_STATIC "Need no library but glibc where it is installed" OFF)
option(P2B_WERROR "Make warnings errors" OFF)
option(P2B_SANITIZE "Build with ASan and UBSan" OFF)
option(P2B_FUZZ "Build the fuzzer (needs clang)" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE)
# -iquote, because the folders elf/ and bpf/ must not shadow system headers.
add_compile_options(-iquote${PROJECT_SOURCE_DIR} -Wall -Wextra -Wshadow -Wformat=2
                    -Wmissing-prototypes -Wstrict-prototypes)
if(P2B_WERROR)
    add_compile_options(-Werror)
endif()
if(P2B_SANITIZE)
    add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
    add_link_options(-fsanitize=address,undefined)
endif()
if(P2B_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
    add_link_options(-fsanitize=fuzzer-no-link)
endif()
if(P2B_STATIC)
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a .so)
    set(PKG_CONFIG_ARGN --static)
    # What has no static form is installed with us. The older tag also serves what that needs.
    set(CMAKE_INSTALL_RPATH $ORIGIN/../lib/p2b)
    add_link_options(-static-libgcc LINKER:--disable-new-dtags)
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
foreach(library libelf libdw libmd capstone jansson zlib libzstd libprotobuf-c)
    pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)
if(P2B_STATIC)
    find_library(ZYCORE_LIBRARY Zycore REQUIRED)
endif()

function(p2b_sources result folder)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
    set(others x86_64 aarch64)
    if(NOT CMAKE_SYSTEM_PROCESSOR IN_LIST others)
        list(FILTER sources EXCLUDE REGEX /${folder}/lookahead/)
    endif()
    list(REMOVE_ITEM others ${CMAKE_SYSTEM_PROCESSOR})
    foreach(other ${others})
        list(FILTER sources EXCLUDE REGEX /${folder}/lookahead/${other}/)
    endforeach()
    set(${result} ${sources} PARENT_SCOPE)
endfunction()

# One library for each folder; the links say which way dependencies point.
function(p2b_library folder)
    p2b_sources(sources ${folder})
    get_filename_component(name ${folder} NAME)
    add_library(p2b_${name} STATIC ${sources})
    target_link_libraries(p2b_${name} PUBLIC ${ARGN})
endfunction()

# Only elf/ uses libiberty. It has an xcalloc of its own, so the linker must come to ours first.
p2b_library(base ${IBERTY_LIBRARY})
add_subdirectory(bpf)
p2b_library(elf p2b_base PkgConfig::libelf PkgConfig::libdw PkgConfig::capstone PkgConfig::zlib
            PkgConfig::libzstd PkgConfig::libmd ${ZYDIS_LIBRARY} ${ZYCORE_LIBRARY})
target_include_directories(p2b_elf SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
find_program(PROTOC protoc-c REQUIRED)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${generated}/pprof.pb-c.c ${generated}/pprof.pb-c.h
                   COMMAND ${PROTOC} --c_out=${generated} pprof.proto
                   WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/aggregator/formats
                   DEPENDS aggregator/formats/pprof.proto)
add_library(p2b_protobuf STATIC ${generated}/pprof.pb-c.c)
target_include_directories(p2b_protobuf SYSTEM PUBLIC ${generated})
target_link_libraries(p2b_protobuf PUBLIC PkgConfig::libprotobuf-c)
p2b_library(aggregator p2b_elf p2b_protobuf PkgConfig::jansson Threads::Threads m ${CMAKE_DL_LIBS})
p2b_library(collector p2b_aggregator p2b_bpf PkgConfig::libzstd)

p2b_library(tools/common p2b_collector)
target_compile_definitions(p2b_common PUBLIC P2B_VERSION="${PROJECT_VERSION}")

foreach(tool record convert report optimize)
    file(GLOB tool_sources CONFIGURE_DEPENDS tools/${tool}/*.c)
    add_executable(p2b-${tool} ${tool_sources})
    target_link_libraries(p2b-${tool} PRIVATE p2b_common)
endforeach()
# p2b-optimize carries this library inside it, for the user's programs, which have no sanitizers.
add_library(p2b_redirect MODULE tools/optimize/redirect/redirect.c)
target_compile_options(p2b_redirect PRIVATE -fno-sanitize=all -g0)
target_link_options(p2b_redirect PRIVATE -fno-sanitize=all)
set(redirect_library ${PROJECT_BINARY_DIR}/libp2b_redirect.so)
set_source_files_properties(tools/optimize/running/substitution.c PROPERTIES
                            COMPILE_DEFINITIONS P2B_REDIRECT_LIBRARY="${redirect_library}"
                            OBJECT_DEPENDS ${redirect_library})
p2b_library(tools/optimize/running p2b_common)
add_dependencies(p2b_running p2b_redirect)
p2b_library(tools/optimize/judging p2b_running)
target_link_libraries(p2b-optimize PRIVATE p2b_judging)
# Under these names it has that tool's defaults.
foreach(link p2b-perf2bolt p2b-profgen)
    file(CREATE_LINK p2b-convert ${PROJECT_BINARY_DIR}/${link} SYMBOLIC)
endforeach()
file(GLOB page_files CONFIGURE_DEPENDS tools/report/page/*)
set_source_files_properties(tools/report/print_page.c PROPERTIES
                            COMPILE_DEFINITIONS P2B_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                            OBJECT_DEPENDS "${page_files}")

add_subdirectory(packaging)

if(P2B_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
if(P2B_TESTS OR P2B_FUZZ)
    add_subdirectory(tests/fuzz)
endif()
