# gloam_require(DEBIAN_PACKAGES [OPTION option] KIND argument...) finds something on the system. If
# that is missing it stops, with the Debian packages to install and the option that does without.
#
#   PACKAGE    the arguments of find_package
#   PKG_CONFIG PREFIX module..., which gives the target PkgConfig::PREFIX
#   HEADER, LIBRARY or PROGRAM    the arguments of find_path, find_library or find_program
#
# If the option is in GLOAM_IF_PRESENT, it is turned off instead, and the calling folder ends there.
#
# It is a macro so that the caller sees the variables that the search sets.
set(GLOAM_IF_PRESENT "" CACHE STRING "Options that are turned off if their packages are missing")
macro(gloam_require debian_packages)
  cmake_parse_arguments(need "" "OPTION" "PACKAGE;PKG_CONFIG;HEADER;LIBRARY;PROGRAM" ${ARGN})
  if(need_PACKAGE)
    find_package(${need_PACKAGE} QUIET)
    list(GET need_PACKAGE 0 need_name)
    _gloam_stop_unless("${${need_name}_FOUND}" ${need_name} "${debian_packages}" "${need_OPTION}")
  elseif(need_PKG_CONFIG)
    find_package(PkgConfig QUIET)
    _gloam_stop_unless("${PkgConfig_FOUND}" pkg-config pkg-config "${need_OPTION}")
    list(POP_FRONT need_PKG_CONFIG need_name)
    pkg_check_modules(${need_name} QUIET IMPORTED_TARGET ${need_PKG_CONFIG})
    list(JOIN need_PKG_CONFIG " or " need_modules)
    _gloam_stop_unless("${${need_name}_FOUND}" "${need_modules}" "${debian_packages}" "${need_OPTION}")
  else()
    if(need_HEADER)
      find_path(${need_HEADER})
    elseif(need_LIBRARY)
      find_library(${need_LIBRARY})
    else()
      find_program(${need_PROGRAM})
    endif()
    set(need_arguments ${need_HEADER} ${need_LIBRARY} ${need_PROGRAM})
    list(REMOVE_ITEM need_arguments NAMES)
    list(POP_FRONT need_arguments need_variable need_name)
    _gloam_stop_unless("${${need_variable}}" ${need_name} "${debian_packages}" "${need_OPTION}")
  endif()
  if(need_OPTION IN_LIST GLOAM_IF_PRESENT AND NOT ${need_OPTION})
    return()
  endif()
endmacro()

function(_gloam_stop_unless found what debian_packages option)
  if(found)
    return()
  endif()
  if(option IN_LIST GLOAM_IF_PRESENT)
    if(${option})
      message(WARNING "Building with ${option}=OFF, because ${what} is missing, or too old. "
                      "On Debian and Ubuntu:\n  sudo apt install ${debian_packages}")
    endif()
    set_property(CACHE ${option} PROPERTY VALUE OFF)
    return()
  endif()
  set(advice "scripts/install-deps installs all that the build needs.")
  if(option STREQUAL "GLOAM_TESTS")
    set(advice "`scripts/install-deps test` installs all that the tests need.")
  endif()
  if(option)
    string(APPEND advice " To build without this part: -D${option}=OFF")
  endif()
  message(FATAL_ERROR "${what} is missing, or too old. On Debian and Ubuntu:\n"
                      "  sudo apt install ${debian_packages}\n" "${advice}")
endfunction()
