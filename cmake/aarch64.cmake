# Cross-builds for AArch64 against the libraries under P2B_SYSROOT, which tools/cross fetches.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_SYSROOT ${P2B_SYSROOT})
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES P2B_SYSROOT)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${P2B_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${P2B_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR}
    ${P2B_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${P2B_SYSROOT}/usr/share/pkgconfig)
