#pragma once

#include <string>

// Names the compiler and the glibc headers that built the library.
std::string Greeting();

extern "C" long seconds_since_boot();
extern "C" const char motto[];
