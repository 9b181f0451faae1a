#include <stdexcept>

#include "greeting.h"

extern "C" void ThrowGreeting() { throw std::runtime_error(Greeting()); }
