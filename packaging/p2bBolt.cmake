# The build step of p2b_bolt() after the recording. Which flags are right depends on what that gave.
execute_process(COMMAND ${TOOLS}/p2b-convert -q -p ${PROFILES}/profile.p2b -o ${OUTPUT}.fdata
                        ${BINARY} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${TOOLS}/p2b-report --bolt-flags --binary ${BINARY} ${PROFILES}
                OUTPUT_VARIABLE flags COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(flags UNIX_COMMAND "${flags}")
# The caller's options take the place of ours.
foreach(option ${OPTIONS})
    string(REGEX MATCH "[a-z][a-z-]*" name ${option})
    list(FILTER flags EXCLUDE REGEX "^-+${name}(=|$)")
endforeach()
execute_process(COMMAND ${BOLT} ${BINARY} -data ${OUTPUT}.fdata -o ${OUTPUT} ${flags} ${OPTIONS}
                COMMAND_ERROR_IS_FATAL ANY)
