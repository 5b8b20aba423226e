// It is included in the body of a function.
#pragma clang system_header
value += 3;
