# Compiled with the tests too, so that it keeps up with the code.
add_library(fuzz_targets OBJECT exercise.c targets.c)
target_link_libraries(fuzz_targets PUBLIC p2b_collector)
if(P2B_FUZZ)
    add_executable(fuzzer)
    target_link_libraries(fuzzer PRIVATE fuzz_targets)
    target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
