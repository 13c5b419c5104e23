if(NOT P2B_BPF)
    add_library(p2b_bpf STATIC absent.c)
    target_link_libraries(p2b_bpf PUBLIC p2b_base)
    return()
endif()

pkg_check_modules(libbpf IMPORTED_TARGET libbpf>=1.1)
find_program(P2B_BPF_CLANG NAMES clang-22 clang)
find_program(P2B_BPFTOOL bpftool PATHS /usr/sbin /sbin)
if(NOT libbpf_FOUND OR NOT P2B_BPF_CLANG OR NOT P2B_BPFTOOL)
    message(FATAL_ERROR "The BPF helper needs libbpf 1.1, clang and bpftool; install them, "
                        "or leave it out with -DP2B_BPF=OFF")
endif()

file(GLOB program_sources CONFIGURE_DEPENDS program/*)
# The skeleton embeds the compiled program. `gen object` drops its DWARF and keeps its BTF.
add_custom_command(
    OUTPUT tracker.skel.h
    COMMAND ${P2B_BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Wextra
            $<$<BOOL:${P2B_WERROR}>:-Werror> -iquote ${PROJECT_SOURCE_DIR} ${libbpf_CFLAGS}
            -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -c ${CMAKE_CURRENT_SOURCE_DIR}/program/tracker.bpf.c -o compiled.o
    COMMAND ${P2B_BPFTOOL} gen object tracker.o compiled.o
    COMMAND ${P2B_BPFTOOL} gen skeleton tracker.o >tracker.skel.h
    DEPENDS ${program_sources} messages.h
    COMMAND_EXPAND_LISTS)
add_library(p2b_bpf STATIC call_hooks.c helper.c tracker.skel.h)
target_include_directories(p2b_bpf SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(p2b_bpf PUBLIC p2b_base PkgConfig::libbpf)
