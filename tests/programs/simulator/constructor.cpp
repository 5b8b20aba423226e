// A library that calls back into the program that opens it.
extern "C" void library_is_loading();

__attribute__((constructor)) static void announce() { library_is_loading(); }
