pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

p2b_sources(support_sources support)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC p2b_judging PkgConfig::cmocka)
target_compile_definitions(test_support PUBLIC P2B_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Programs that the end-to-end tests drive.
p2b_sources(driver_sources drivers)
foreach(source ${driver_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
endforeach()

p2b_sources(unit_sources unit)
foreach(source ${unit_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    # qemu-user has neither ptrace nor seccomp, so tests/aarch64 runs these in a guest.
    if(CMAKE_CROSSCOMPILING AND source MATCHES "/lookahead/(aarch64/|test_confine|test_trial)")
        continue()
    endif()
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS unit SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
