#include "greeting.h"

#include <future>
#include <sstream>

std::string Greeting() {
  return std::async(std::launch::async, [] {
           std::ostringstream text;
           text << motto << ": compiler " << __VERSION__ << ", glibc " << __GLIBC__ << '.' << __GLIBC_MINOR__;
           return text.str();
         }).get();
}
