# cmake -DCMAKE_TOOLCHAIN_FILE=<this file> builds for {{ config }}.
# {{ notice }}
if(CMAKE_CURRENT_LIST_DIR MATCHES "[\";]")
  message(FATAL_ERROR "CMake would misread the quote or semicolon in ${CMAKE_CURRENT_LIST_DIR}. Move the toolchain.")
endif()
{% if target.arch != "x86_64" %}
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR {{ target.arch }})
{% endif %}

set(CMAKE_C_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/cc")
set(CMAKE_CXX_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/c++")
set(CMAKE_ASM_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/cc")
{% for name, path in components.cmake %}
set({{ name }} "${CMAKE_CURRENT_LIST_DIR}/{{ path }}")
{% endfor %}
foreach(tool AR RANLIB)
  string(TOLOWER ${tool} script)
  foreach(variable CMAKE_${tool} CMAKE_C_COMPILER_${tool} CMAKE_CXX_COMPILER_${tool})
    set(${variable} "${CMAKE_CURRENT_LIST_DIR}/bin/${script}" CACHE FILEPATH "")
  endforeach()
endforeach()

# find_library and the like see the sysroot and CMAKE_PREFIX_PATH, never the host's /usr.
list(APPEND CMAKE_FIND_ROOT_PATH "${CMAKE_CURRENT_LIST_DIR}/payload/{{ paths.sysroot }}"{% for dir in components.cmake_roots %} "${CMAKE_CURRENT_LIST_DIR}/{{ dir }}"{% endfor %} ${CMAKE_PREFIX_PATH})
list(APPEND CMAKE_LIBRARY_PATH{% for dir in target.library_dirs %} /{{ dir }}{% endfor %})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} "{% for dir in paths.pkg_config_dirs %}${CMAKE_CURRENT_LIST_DIR}/payload/{{ dir }}{% if not loop.last %}:{% endif %}{% endfor %}")
{% if has_pkg_config_files %}
set(ENV{PKG_CONFIG_SYSROOT_DIR} "${CMAKE_CURRENT_LIST_DIR}/payload/{{ paths.sysroot }}")
{% endif %}
