#define SET_BY_A_SYSTEM_HEADER
template <class T> T of_the_system(T value) { return value; }
