#include "greeting.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include <fstream>
#include <iostream>
#include <stdexcept>

static std::string ThrownByPlugin() {
  void* plugin = dlopen("./libplugin.so", RTLD_NOW);
  if (plugin == nullptr) return dlerror();
  try {
    reinterpret_cast<void (*)()>(dlsym(plugin, "ThrowGreeting"))();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

int main() {
  std::string from_tool, from_plugin = ThrownByPlugin();
  std::getline(std::ifstream("tool_greeting.txt"), from_tool);
  std::cout << "test:   " << Greeting() << "\nplugin: " << from_plugin << "\ntool:   " << from_tool
            << "\nrunning on glibc " << gnu_get_libc_version() << std::endl;
  return from_plugin == Greeting() && from_tool == Greeting() && seconds_since_boot() >= 0 ? 0 : 1;
}
