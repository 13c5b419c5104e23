# What is installed, and the .deb of it.
set(tools p2b-optimize p2b-record p2b-convert p2b-report)
set(links p2b-perf2bolt p2b-profgen)

install(TARGETS ${tools})
foreach(link ${links})
    install(FILES ${PROJECT_BINARY_DIR}/${link} TYPE BIN)
endforeach()
foreach(library ${ZYDIS_LIBRARY} ${ZYCORE_LIBRARY})
    if(P2B_STATIC AND library MATCHES "[.]so$")
        file(GLOB versions ${library}.*)
        install(FILES ${versions} DESTINATION lib/p2b)
    endif()
endforeach()
install(PROGRAMS fleet/p2b-ship TYPE BIN)
install(DIRECTORY fleet/chart fleet/systemd DESTINATION ${CMAKE_INSTALL_DATADIR}/p2b)
install(PROGRAMS fleet/make-image DESTINATION ${CMAKE_INSTALL_DATADIR}/p2b)
configure_file(fleet/p2b-ship ${PROJECT_BINARY_DIR}/p2b-ship COPYONLY)
install(FILES ../README.md ../CONTRIBUTING.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)

foreach(name ${tools} ${links})
    install(FILES p2b.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
            RENAME ${name})
endforeach()
# Debian's zsh looks in one place under /usr, and in another under /usr/local.
foreach(folder site-functions vendor-completions)
    install(FILES p2b.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder} RENAME _p2b)
endforeach()

# Made from --help, so that the two cannot disagree.
find_program(P2B_HELP2MAN help2man)
if(P2B_HELP2MAN AND NOT CMAKE_CROSSCOMPILING AND NOT P2B_SANITIZE)
    foreach(tool ${tools})
        set(rest ${CMAKE_CURRENT_SOURCE_DIR}/${tool}.man)
        add_custom_command(OUTPUT ${tool}.1 DEPENDS ${tool} ${rest}
                           COMMAND ${P2B_HELP2MAN} --no-info --source=p2b --include=${rest}
                                   --output=${tool}.1 $<TARGET_FILE:${tool}>)
        list(APPEND pages ${CMAKE_CURRENT_BINARY_DIR}/${tool}.1)
    endforeach()
    foreach(link ${links})
        file(CONFIGURE OUTPUT ${link}.1 CONTENT ".so man1/p2b-convert.1\n")
        list(APPEND pages ${CMAKE_CURRENT_BINARY_DIR}/${link}.1)
    endforeach()
    add_custom_target(man_pages ALL DEPENDS ${pages})
    install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
else()
    message(STATUS "No man pages: they need help2man, and a native build without sanitizers")
endif()

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/p2b)
configure_package_config_file(p2bConfig.cmake.in p2bConfig.cmake PATH_VARS CMAKE_INSTALL_BINDIR
                              INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(p2bConfigVersion.cmake COMPATIBILITY AnyNewerVersion
                                 ARCH_INDEPENDENT)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/p2bConfig.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/p2bConfigVersion.cmake
        DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The p2b project" CACHE STRING "The maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION
    "p2b-optimize profiles a program, optimises it with llvm-bolt, and checks and times the result.
p2b-record samples branches, with or without branch hardware, and writes the profiles at exit.
p2b-convert takes the place of perf2bolt, llvm-profgen and create_gcov, and p2b-report shows
what a profile holds.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bolt-22 | llvm-bolt, libdebuginfod1, rclone")
include(CPack)
