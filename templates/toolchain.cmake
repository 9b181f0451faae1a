# cmake -DCMAKE_TOOLCHAIN_FILE=<this file> builds for {{ config }}.
# {{ notice }}
if(CMAKE_CURRENT_LIST_DIR MATCHES "[\";]")
  message(FATAL_ERROR "CMake would misread the quote or semicolon in ${CMAKE_CURRENT_LIST_DIR}. Move the toolchain.")
endif()
{% if target.arch != "x86_64" %}
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR {{ target.arch }})
# Without QEMU, try_run would report a failed program in place of CMake's own explanation.
find_program(FORGE_QEMU NAMES qemu-{{ target.arch }}-static qemu-{{ target.arch }})
if(FORGE_QEMU AND NOT DEFINED CMAKE_CROSSCOMPILING_EMULATOR)
  set(CMAKE_CROSSCOMPILING_EMULATOR "${CMAKE_CURRENT_LIST_DIR}/bin/emulator")
endif()
{% endif %}

set(CMAKE_C_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/cc")
set(CMAKE_CXX_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/c++")
set(CMAKE_ASM_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/cc")
{% for name, path in components.cmake %}
set({{ name }} "${CMAKE_CURRENT_LIST_DIR}/{{ path }}")
{% endfor %}
{% if cuda %}
if(NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "{{ cuda.cmake_gpus }}" CACHE STRING "CUDA architectures")
endif()
{% endif %}
foreach(tool AR RANLIB)
  string(TOLOWER ${tool} script)
  foreach(variable CMAKE_${tool} CMAKE_C_COMPILER_${tool} CMAKE_CXX_COMPILER_${tool})
    set(${variable} "${CMAKE_CURRENT_LIST_DIR}/bin/${script}" CACHE FILEPATH "")
  endforeach()
endforeach()

{% if compiler.clang %}
# CMake would look for C++20 modules in every file, with a program that this toolchain lacks.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF CACHE BOOL "")

{% endif %}
# find_library and the like see the sysroot, and any folder that you or the project name, but not the
# host's own. Python's headers are the exception: a module is built against them and links no library.
{% for prefix in prefixes %}
get_filename_component(forge_prefix "${CMAKE_CURRENT_LIST_DIR}/{{ prefix.folder }}" REALPATH)
list(APPEND CMAKE_SYSTEM_PREFIX_PATH "${forge_prefix}")
{% endfor %}
list(APPEND CMAKE_SYSTEM_PREFIX_PATH "${CMAKE_CURRENT_LIST_DIR}/payload/{{ paths.sysroot }}/usr"{% for dir in components.cmake_roots %} "${CMAKE_CURRENT_LIST_DIR}/{{ dir }}"{% endfor %})
{% for dir in target.library_dirs %}
list(APPEND CMAKE_SYSTEM_LIBRARY_PATH "${CMAKE_CURRENT_LIST_DIR}/payload/{{ paths.sysroot }}/{{ dir }}")
{% endfor %}
{% for dir in target.include_dirs %}
list(APPEND CMAKE_SYSTEM_INCLUDE_PATH "${CMAKE_CURRENT_LIST_DIR}/payload/{{ paths.sysroot }}/{{ dir }}")
{% endfor %}
{% for prefix in prefixes %}
list(APPEND CMAKE_SYSTEM_LIBRARY_PATH{% for dir in prefix.library_dirs %} "${CMAKE_CURRENT_LIST_DIR}/{{ dir }}"{% endfor %})
{% endfor %}
foreach(forge_folder "" /usr /usr/local)
  # A search adds suffixes such as libxml2 before it looks at this list, so the folders below are on it too.
  set(forge_own include include/*-linux-gnu lib lib64 lib/*-linux-gnu)
  list(TRANSFORM forge_own PREPEND "${forge_folder}/")
  list(TRANSFORM forge_own APPEND "/*" OUTPUT_VARIABLE forge_below)
  file(GLOB forge_folders ${forge_own} ${forge_below})
  list(FILTER forge_folders EXCLUDE REGEX "/(python|pypy)[0-9.a-z]*$|[.](so|so[.].*|a|h)$|[][]")
  list(APPEND CMAKE_SYSTEM_IGNORE_PATH ${forge_folder} ${forge_folders})
endforeach()
list(APPEND CMAKE_SYSTEM_IGNORE_PATH /)
list(REMOVE_DUPLICATES CMAKE_SYSTEM_IGNORE_PATH)
set(ENV{PKG_CONFIG_LIBDIR} "{% for dir in pkg_config_dirs %}${CMAKE_CURRENT_LIST_DIR}/{{ dir }}{% if not loop.last %}:{% endif %}{% endfor %}")
