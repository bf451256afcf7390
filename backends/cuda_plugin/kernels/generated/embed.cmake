# Run as a script: writes the C++ source OUTPUT, which holds the PTX file INPUT as a string.
file(READ "${INPUT}" text)
# Comments and line numbers go, as do the registers that a generated kernel declares for itself.
string(REGEX REPLACE "(//|\\.loc[ \t]|\\.file[ \t])[^\n]*" "" text "${text}")
string(REGEX REPLACE "\\.reg \\.b[0-9]+ (first, second|result);" "" text "${text}")
file(WRITE "${OUTPUT}"
  "namespace tenon::cuda {\n"
  "extern const char kScalarFunctions[] = R\"ptx(${text})ptx\";\n"
  "}\n")
