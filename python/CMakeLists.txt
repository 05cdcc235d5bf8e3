# The package is put together in build/python/gloam, where the tests import it.

if(NOT SKBUILD)
  # The system's Python has the system's NumPy; one earlier on the PATH may not.
  find_program(Python_EXECUTABLE python3 HINTS /usr/bin)
  find_file(NANOBIND_CONFIG nanobind-config.cmake HINTS $ENV{XDG_CACHE_HOME} $ENV{HOME}/.cache
            PATH_SUFFIXES gloam/nanobind/nanobind/cmake)
  if(NOT NANOBIND_CONFIG)
    message(WARNING "Building without the Python package, because nanobind was not found. "
                    "scripts/install-deps installs it, and -DGLOAM_PYTHON_PACKAGE=OFF does without.")
    return()
  endif()
  cmake_path(GET NANOBIND_CONFIG PARENT_PATH nanobind_ROOT)
endif()
gloam_require(python3-dev PACKAGE Python 3.10 COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

gloam_sources(sources src)
if(GLOAM_WHEEL)
  # Before Python 3.12, nanobind reaches the stable ABI only with its back end in another package.
  set(split_mode BACKEND_MODULE nanobind_backend)
endif()
nanobind_add_module(gloam_python NB_SUPPRESS_WARNINGS NB_DOMAIN gloam ${split_mode} ${sources})
target_link_libraries(gloam_python PRIVATE gloam_api gloam_explain)
target_link_options(gloam_python PRIVATE LINKER:--exclude-libs,ALL)
target_compile_definitions(gloam_python PRIVATE GLOAM_VERSION="${PROJECT_VERSION}")
if(TARGET nanobind-static)
  # nanobind's own sources are neither held to our warnings nor written to be joined.
  target_compile_options(nanobind-static PRIVATE -w)
  set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
endif()

# Sets `out` to the modules, such as libgloam-images.so, that a folder and those in it declare.
function(gloam_list_modules out folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "MODULE_LIBRARY" AND NOT target STREQUAL "gloam_python")
      list(APPEND ${out} ${target})
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(inner ${folders})
    gloam_list_modules(${out} ${inner})
  endforeach()
  set(${out} ${${out}} PARENT_SCOPE)
endfunction()
gloam_list_modules(modules ${PROJECT_SOURCE_DIR})
add_dependencies(gloam_python gloam ${modules})

set(package ${CMAKE_CURRENT_BINARY_DIR}/gloam)
set_target_properties(gloam_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS gloam/*.py gloam/*.pyi gloam/py.typed)
file(MAKE_DIRECTORY ${package}/bin)
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/gloam ${package}/bin/gloam SYMBOLIC)

if(GLOAM_TESTS)
  # gloam/_native.pyi is checked in, for mypy. A test holds it to this one.
  add_custom_command(TARGET gloam_python POST_BUILD
    COMMAND ${Python_EXECUTABLE} -B ${NB_DIR}/stubgen.py --quiet --import ${CMAKE_CURRENT_BINARY_DIR}
            --module gloam._native --output-file ${CMAKE_CURRENT_BINARY_DIR}/_native.pyi)
endif()

if(SKBUILD)
  # A wheel has its own program and modules.
  set(destination gloam)
  set_target_properties(gloam_python PROPERTIES INSTALL_RPATH $ORIGIN/bin)
  install(TARGETS gloam ${modules} DESTINATION gloam/bin COMPONENT python)
else()
  # Otherwise the package uses those that are built or installed with it.
  set(GLOAM_INSTALL_PYTHONDIR lib/python3/dist-packages
      CACHE STRING "Where the Python package is installed, from the prefix")
  set(destination ${GLOAM_INSTALL_PYTHONDIR}/gloam)
  cmake_path(ABSOLUTE_PATH destination BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full)
  file(RELATIVE_PATH to_modules ${full} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(gloam_python PROPERTIES INSTALL_RPATH "$ORIGIN/${to_modules};$ORIGIN/../..")
  file(RELATIVE_PATH to_program ${full}/bin ${CMAKE_INSTALL_FULL_BINDIR}/gloam)
  file(CREATE_LINK ${to_program} ${CMAKE_CURRENT_BINARY_DIR}/program_link SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/program_link RENAME gloam
          DESTINATION ${destination}/bin COMPONENT python)
endif()
install(TARGETS gloam_python DESTINATION ${destination} COMPONENT python)
install(FILES ${sources} DESTINATION ${destination} COMPONENT python)
