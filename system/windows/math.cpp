// The C library's functions that MinGW gets wrong, taken from Windows' own runtime instead. MinGW's
// sine of a large number is noise, its pow and acosh lose digits, and its lgamma overflows early.
#include <windows.h>

namespace {

// Not through system::Library, which allocates: the callers of these functions expect no exception.
template <class Function>
Function* from_windows(const char* name) {
  const HMODULE runtime = LoadLibraryExW(L"ucrtbase.dll", nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  return reinterpret_cast<Function*>(reinterpret_cast<void*>(GetProcAddress(runtime, name)));
}

}  // namespace

#define TENON_FORWARD(T, name)                              \
  extern "C" T name(T x) {                                  \
    static const auto function = from_windows<T(T)>(#name); \
    return function(x);                                     \
  }

TENON_FORWARD(double, acosh)
TENON_FORWARD(float, acoshf)
TENON_FORWARD(double, cos)
TENON_FORWARD(float, cosf)
TENON_FORWARD(double, expm1)
TENON_FORWARD(float, expm1f)
TENON_FORWARD(double, lgamma)
TENON_FORWARD(float, lgammaf)
TENON_FORWARD(double, sin)
TENON_FORWARD(float, sinf)
TENON_FORWARD(double, tan)
TENON_FORWARD(float, tanf)

extern "C" double pow(double x, double y) {
  static const auto function = from_windows<double(double, double)>("pow");
  return function(x, y);
}

extern "C" float powf(float x, float y) {
  static const auto function = from_windows<float(float, float)>("powf");
  return function(x, y);
}
